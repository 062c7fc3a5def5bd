"""Driving an adapter: parallel jobs, bounded retries, and stopping when it is dead."""

import asyncio
import re
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.data import Json
from ..common.errors import Place, UserError
from ..common.rows import Row
from ..skills.secrets import without_secrets
from .answerers import Meter
from .kinds import KINDS, read_answer
from .plan import UNSUPPORTED, Answer, Request
from .runners import Runner, run_to_end
from .staging import deleted_in, digests_of_inputs, needs_folder, outputs_in, stage

ATTEMPTS = 3
DEAD_AFTER = 6  # failures in a row; twice as many once it has answered something
MAX_CHUNK = 64
QUICK_SECONDS = 30
BUSY = re.compile(r"(?i)\b(429|529)\b|rate.?limit|overloaded")
BUSY_WAIT_SECONDS = 2.0

Record = Callable[[Request, Answer, int], None]  # the last argument is the tries that are left


@dataclass(slots=True)
class Pending:
    request: Request
    tries_left: int = ATTEMPTS
    error: str | None = None  # of its last try, in this command or an earlier one
    is_settled: bool = False


class Adapter:
    def __init__(self, runner: Runner, *, jobs: int, timeout: float | None, meter: Meter) -> None:
        self.name = runner.name
        self.unsupported: set[str] = set()
        self.last_error = ""
        self._runner = runner
        self._jobs = jobs
        self._timeout = timeout
        self._meter = meter
        self._failures_in_a_row = 0
        self._has_answered = False
        # A filter may read all its input before it answers, so each start gets a closed batch.
        # Batches grow while they come back quickly, which spreads the cost of starting.
        self._chunk_size = 1

    @property
    def is_dead(self) -> bool:
        limit = 2 * DEAD_AFTER if self._has_answered else DEAD_AFTER
        return self._failures_in_a_row >= limit

    def ask(self, pending: Sequence[Pending], record: Record) -> None:
        """Record each answer as it comes, and at the end each error, with the tries it has left.

        A dead adapter's errors say nothing about their requests, and are not recorded.
        """
        for sweep in range(ATTEMPTS):
            waiting = [one for one in pending if not one.is_settled and one.tries_left]
            if not waiting or self.is_dead or not self._meter.allows(1):
                break
            if sweep and BUSY.search(self.last_error):
                time.sleep(BUSY_WAIT_SECONDS * sweep)
            run_to_end(self._sweep(deque(waiting), record))
        if not self.is_dead:
            for one in pending:
                if one.error and not one.is_settled:
                    record(one.request, Answer(error=one.error), one.tries_left)

    async def _sweep(self, queue: deque[Pending], record: Record) -> None:
        async def work() -> None:
            while queue and not self.is_dead and self._meter.allows(1):
                if chunk := self._take_chunk(queue):
                    self._meter.spent += len(chunk)
                    await self._call(chunk, record)

        await asyncio.gather(*(work() for _ in range(self._jobs)))

    def _take_chunk(self, queue: deque[Pending]) -> list[Pending]:
        size = max(1, min(self._chunk_size, len(queue) // self._jobs))
        if queue[0].error:  # it may be what crashes the adapter
            size = 1
        chunk = []
        for _ in range(self._meter.allows(size)):
            one = queue.popleft()
            if one.request.kind in self.unsupported:
                one.is_settled = True
            else:
                chunk.append(one)
        return chunk

    async def _call(self, chunk: list[Pending], record: Record) -> None:
        by_id = {one.request.id: one for one in chunk}
        folders = {
            name: Path(tempfile.mkdtemp()) for name in by_id if needs_folder(by_id[name].request)
        }
        answered: dict[str, Answer] = {}

        def on_answer(message: Json) -> bool:
            one = by_id[message["id"]]
            answer = _read(message, one.request, folders.get(message["id"]))
            if first := answered.get(message["id"]):
                self._take_back(one, first, answer, record)
            else:
                answered[message["id"]] = answer
                self._settle(one, answer, record)
            return not self.is_dead

        timeout = self._timeout or max(KINDS[one.request.kind].timeout for one in chunk)
        started = time.monotonic()
        try:
            messages = [stage(by_id[name].request, folders.get(name)) for name in by_id]
            ending = await self._runner.exchange(messages, timeout, on_answer)
        finally:
            for folder in folders.values():
                shutil.rmtree(folder, ignore_errors=True)
        unanswered = [one for name, one in by_id.items() if name not in answered]
        if unanswered and not self.is_dead:
            self._fail_together(unanswered, ending.cause, ending.is_timeout)
        elif time.monotonic() - started < min(timeout / 4, QUICK_SECONDS):
            self._grow_chunks(len(chunk))

    def _grow_chunks(self, size: int) -> None:
        if not self._failures_in_a_row:
            self._chunk_size = min(MAX_CHUNK, max(self._chunk_size, 2 * size))

    def _settle(self, one: Pending, answer: Answer, record: Record) -> None:
        if answer.error == UNSUPPORTED:
            one.is_settled = True
            self.unsupported.add(one.request.kind)
            self._meter.spent -= 1
        elif answer.is_final:
            one.is_settled = True
            self._failures_in_a_row = 0
            self._has_answered = True
            record(one.request, answer, 0)
        else:
            self._fail(one, answer.error or "")

    def _take_back(self, one: Pending, first: Answer, second: Answer, record: Record) -> None:
        """An answer that a later line denies or contradicts is an error."""
        if one.is_settled and not first.error and second.decision != first.decision:
            one.is_settled = False
            self._fail(one, second.error or "the adapter gave two different answers")
            record(one.request, Answer(error=one.error), one.tries_left)

    def _fail(self, one: Pending, error: str) -> None:
        if one.error is None:  # that a request fails again says nothing of the adapter's health
            self._failures_in_a_row += 1
        one.error = error
        one.tries_left -= 1
        self.last_error = error
        self._chunk_size = 1

    def _fail_together(self, unanswered: list[Pending], cause: str, is_timeout: bool) -> None:
        """One crash is one failure. The first of them was being worked on."""
        first, *others = unanswered
        self._fail(first, cause)
        if is_timeout and KINDS[first.request.kind].does_work:
            first.tries_left = 0
        for one in others:
            one.error = cause
            one.tries_left -= 1


def _read(message: Json, request: Request, folder: Path | None) -> Answer:
    try:
        answer = read_answer(Row.of(Place(""), message), request.kind, request.fields)
    except UserError as error:
        return Answer(error=without_secrets(f"unreadable answer: {error.cause}"))
    if folder and KINDS[request.kind].does_work and not answer.error:
        inputs = digests_of_inputs(request)
        deleted = sorted({*answer.deleted, *(deleted_in(folder, inputs) or ())})
        return replace(answer, files=outputs_in(folder, inputs), deleted=deleted)
    return answer
