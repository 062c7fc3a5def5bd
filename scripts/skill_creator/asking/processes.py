"""One start of an adapter: send it requests, stream its answers, and leave nothing running."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from ..common.data import DECODER, Json
from ..common.text import clip
from ..skills.secrets import without_secrets

MAX_LINE_BYTES = 32 * 2**20
GRACE_SECONDS = 2.0  # to exit after the last answer

OnAnswer = Callable[[Json], bool]  # returns whether to go on


class Ending(NamedTuple):
    """Why any request that is still unanswered got no answer."""

    cause: str
    is_timeout: bool = False


def timed_out(seconds: float) -> Ending:
    return Ending(f"no answer within {seconds:g} seconds (--timeout)", is_timeout=True)


async def exchange(
    command: Sequence[str], messages: Sequence[Json], timeout: float, on_answer: OnAnswer
) -> Ending:
    """Pass on each line that has a request's id, a second one for the same id too."""
    with (
        tempfile.TemporaryFile() as requests,
        tempfile.TemporaryFile() as errors,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        requests.write("".join(json.dumps(message) + "\n" for message in messages).encode())
        requests.seek(0)
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=requests,
            stdout=subprocess.PIPE,
            stderr=errors,
            limit=MAX_LINE_BYTES,
            start_new_session=True,
            env=os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch),  # we tidy up for it
        )
        reader = _Reader({message["id"] for message in messages}, timeout, on_answer)
        try:
            ending = await reader.read(process)
        finally:
            end_with_children(process.pid)
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(process.communicate(), GRACE_SECONDS)
        causes = [ending.cause]
        if said := _last_line(errors):
            causes.append(f"it said: {clip(without_secrets(said), 300)}")
    if reader.stray:
        stray = clip(without_secrets(reader.stray), 120)
        causes.append(f"it printed a line that is not JSON with a request's id: {stray}")
    return Ending("; ".join(causes), ending.is_timeout)


class _Reader:
    def __init__(self, ids: set[str], timeout: float, on_answer: OnAnswer) -> None:
        self._ids = ids
        self._timeout = timeout
        self._on_answer = on_answer
        self.stray = ""

    async def read(self, process: asyncio.subprocess.Process) -> Ending:
        assert process.stdout
        waiting = set(self._ids)
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._timeout
        try:
            while line := await asyncio.wait_for(process.stdout.readline(), deadline - clock()):
                message = self._message(line.decode("utf-8-sig", "replace"))
                if message is None:
                    continue
                if not self._on_answer(message):
                    return Ending("stopped")
                if message["id"] in waiting:
                    waiting.remove(message["id"])
                    deadline = clock() + (self._timeout if waiting else GRACE_SECONDS)
            status = await asyncio.wait_for(process.wait(), GRACE_SECONDS)
        except asyncio.TimeoutError:
            return timed_out(self._timeout)
        except ValueError:
            return Ending(f"an answer is over the limit of {MAX_LINE_BYTES >> 20} MB")
        return Ending(f"the adapter exited with status {status} and no answer")

    def _message(self, line: str) -> Json | None:
        with suppress(ValueError, RecursionError):
            value = DECODER.decode(line)
            if isinstance(value, dict) and str(value.get("id")) in self._ids:
                return value
        self.stray = line.strip() or self.stray
        return None


def _last_line(stream: IO[bytes]) -> str:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(max(0, size - 2000))
    return stream.read().decode("utf-8", "replace").strip().rpartition("\n")[2]


def end_with_children(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
