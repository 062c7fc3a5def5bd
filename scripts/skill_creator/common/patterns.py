"""Searching with a user's regular expression, which could otherwise backtrack for years."""

import json
import re
import signal
import subprocess
import sys
import threading
import warnings
from itertools import islice

from .errors import UserError
from .text import clip

MAX_SECONDS = 5.0
_SEARCH_PROGRAM = """
import itertools, json, re, sys
pattern, texts, flags, limit = json.load(sys.stdin)
found = (itertools.islice(re.finditer(pattern, text, flags), limit) for text in texts)
print(json.dumps([[match[0] for match in matches] for matches in found]))
"""


def require_usable(pattern: str) -> None:
    if "\b" in pattern:
        raise UserError(r"JSON reads \b as a backspace. For a word boundary write \\b.")
    if re.fullmatch(r"/.+/[gimsu]{1,3}", pattern):
        raise UserError(r"write /pattern/i as (?i)pattern. For a slash write \/.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # [[:alpha:]] means something else here
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError, Warning) as error:
        raise UserError(f"the pattern is not a Python regular expression: {error}.") from None


def search(pattern: str, text: str, flags: int = 0) -> str | None:
    """The first match."""
    (found,) = find(pattern, [text], flags, limit=1)
    return found[0] if found else None


def found_in(pattern: str, texts: list[str], flags: int = 0) -> set[str]:
    """Those of the texts that have a match."""
    matches = find(pattern, texts, flags, limit=1) if texts else []
    return {text for text, found in zip(texts, matches, strict=True) if found}


def find(pattern: str, texts: list[str], flags: int, limit: int) -> list[list[str]]:
    """Each text's first matches. Only a Unix main thread has an alarm; any other uses a child."""
    has_alarm = hasattr(signal, "setitimer")
    try:
        if has_alarm and threading.current_thread() is threading.main_thread():
            return _find_with_alarm(pattern, texts, flags, limit)
        return _find_in_child(pattern, texts, flags, limit)
    except (TimeoutError, subprocess.TimeoutExpired):
        raise UserError(
            f"the pattern /{clip(pattern)}/ ran for over {MAX_SECONDS:g} seconds. "
            "Simplify it: a repeat inside a repeat is the usual cause."
        ) from None


def _find_with_alarm(pattern: str, texts: list[str], flags: int, limit: int) -> list[list[str]]:
    def give_up(*_: object) -> None:
        raise TimeoutError

    earlier_handler = signal.signal(signal.SIGALRM, give_up)
    earlier_timer = signal.setitimer(signal.ITIMER_REAL, MAX_SECONDS)
    try:
        found = (islice(re.finditer(pattern, text, flags), limit) for text in texts)
        return [[match[0] for match in matches] for matches in found]
    finally:
        signal.setitimer(signal.ITIMER_REAL, *earlier_timer)
        signal.signal(signal.SIGALRM, earlier_handler)


def _find_in_child(pattern: str, texts: list[str], flags: int, limit: int) -> list[list[str]]:
    child = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH_PROGRAM],
        input=json.dumps([pattern, texts, int(flags), limit]).encode(),
        capture_output=True,
        timeout=MAX_SECONDS,
        check=True,
    )
    found: list[list[str]] = json.loads(child.stdout)
    return found
