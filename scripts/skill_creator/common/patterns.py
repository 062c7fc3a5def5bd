"""Searching with a user's regular expression, which could otherwise backtrack for years."""

import json
import re
import signal
import subprocess
import sys
import threading

from .errors import UserError
from .text import clip

MAX_SECONDS = 5.0
_SEARCH_PROGRAM = """
import json, re, sys
found = re.search(*json.load(sys.stdin))
print(json.dumps(found and found[0]))
"""


def search(pattern: str, text: str, flags: int = 0) -> str | None:
    """The first match. Only a Unix main thread has an alarm; any other uses a child process."""
    has_alarm = hasattr(signal, "setitimer")
    try:
        if has_alarm and threading.current_thread() is threading.main_thread():
            return _search_with_alarm(pattern, text, flags)
        return _search_in_child(pattern, text, flags)
    except (TimeoutError, subprocess.TimeoutExpired):
        raise UserError(
            f"the pattern /{clip(pattern)}/ ran for over {MAX_SECONDS:g} seconds. "
            "Simplify it: a repeat inside a repeat is the usual cause."
        ) from None


def _search_with_alarm(pattern: str, text: str, flags: int) -> str | None:
    def give_up(*_: object) -> None:
        raise TimeoutError

    earlier_handler = signal.signal(signal.SIGALRM, give_up)
    earlier_timer = signal.setitimer(signal.ITIMER_REAL, MAX_SECONDS)
    try:
        found = re.search(pattern, text, flags)
    finally:
        signal.setitimer(signal.ITIMER_REAL, *earlier_timer)
        signal.signal(signal.SIGALRM, earlier_handler)
    return found[0] if found else None


def _search_in_child(pattern: str, text: str, flags: int) -> str | None:
    child = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH_PROGRAM],
        input=json.dumps([pattern, text, int(flags)]).encode(),
        capture_output=True,
        timeout=MAX_SECONDS,
        check=True,
    )
    found: str | None = json.loads(child.stdout)
    return found
