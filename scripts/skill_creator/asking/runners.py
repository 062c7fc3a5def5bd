"""The forms that an adapter takes: a Python file, a filter, or an object in this process."""

import ast
import asyncio
import inspect
import json
import os
import shlex
import shutil
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ..common.data import Json, plain
from ..common.errors import UserError
from ..common.snapshots import File, load_file
from ..skills.secrets import without_secrets
from . import adapter_host
from .kinds import KINDS, TIMEOUT_SECONDS
from .processes import Ending, OnAnswer, exchange, timed_out

T = TypeVar("T")
FUNCTIONS = {name: kind.function for name, kind in KINDS.items()}
# Of the files that a filter's command names, these are its own. Others may be logs that it writes.
OWN_SUFFIXES = frozenset(
    ".py .js .mjs .cjs .ts .sh .bash .ps1 .rb .pl .php .lua .go .jar "  # noqa: SIM905
    ".json .yaml .yml .toml .ini .cfg .conf .env".split()
)


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it also works for a caller that is inside an event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


class Runner(ABC):
    name: str  # fit to be shown
    command: object  # what makes it this adapter and no other

    @abstractmethod
    async def exchange(
        self, messages: Sequence[Json], timeout: float, on_answer: OnAnswer
    ) -> Ending: ...

    @abstractmethod
    def _named_files(self) -> Iterable[Path]: ...

    @abstractmethod
    def _may_have_identity(self) -> bool: ...

    @cached_property
    def files(self) -> list[File]:
        """Its own files, with the modules beside them that they import."""
        pending = [path.resolve() for path in self._named_files()]
        found: dict[Path, File] = {}
        while pending:
            path = pending.pop()
            if path not in found:
                found[path] = load_file(path)
                pending += _imported_beside(path, found[path].text or "")
        return list(found.values())

    def identity(self) -> Any:
        """What the adapter's `identity()` says of its model and settings, or None."""
        if not self._may_have_identity():
            return None
        said: Json = {}

        def keep(message: Json) -> bool:
            said.update(message)
            return False

        request = {"id": adapter_host.IDENTITY, "kind": adapter_host.IDENTITY}
        ending = run_to_end(self.exchange([request], TIMEOUT_SECONDS, keep))
        if adapter_host.IDENTITY not in said:
            cause = without_secrets(said.get("error", ending.cause))
            raise UserError(f"nothing measured: the adapter `{self.name}` cannot start: {cause}")
        return said[adapter_host.IDENTITY]


def _imported_beside(path: Path, source: str) -> Iterator[Path]:
    if path.suffix != ".py":
        return
    for module in _imported_names(source):
        parts = module.split(".")
        for depth in range(1, len(parts) + 1):
            stem = path.parent.joinpath(*parts[:depth])
            yield from filter(os.path.isfile, (Path(f"{stem}.py"), stem / "__init__.py"))


def _imported_names(source: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # running it will say what is wrong
        for node in ast.walk(ast.parse(source.lstrip("\ufeff"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module or ''}.{one.name}".lstrip(".") for one in node.names)


class ProcessRunner(Runner):
    """A Python file runs inside our host. Anything else is a filter, started without a shell."""

    def __init__(self, command: str) -> None:
        self.name = without_secrets(command)
        self.command = command
        self._words = _split(command)
        self._is_hosted = len(self._words) == 1 and self._words[0].endswith(".py")
        self._program = self._host_program() if self._is_hosted else self._filter_program()

    def _host_program(self) -> list[str]:
        if not os.path.isfile(self._words[0]):
            raise UserError("there is no such adapter file.", self._words[0])
        return [sys.executable, adapter_host.__file__, self._words[0], json.dumps(FUNCTIONS)]

    def _filter_program(self) -> list[str]:
        name, *arguments = self._words or [""]
        program = shutil.which(name) or shutil.which(name, path=".")
        if not program:
            raise UserError("the adapter is not a program on PATH or an executable file.", name)
        return [os.path.abspath(program), *arguments]

    async def exchange(
        self, messages: Sequence[Json], timeout: float, on_answer: OnAnswer
    ) -> Ending:
        return await exchange(self._program, messages, timeout, on_answer)

    def _named_files(self) -> Iterable[Path]:
        if self._is_hosted:
            return [Path(self._words[0])]
        arguments = (Path(word.rpartition("=")[2]) for word in self._program[1:])
        own = [path for path in arguments if path.suffix in OWN_SUFFIXES and os.path.isfile(path)]
        return [Path(self._program[0]), *own]

    def _may_have_identity(self) -> bool:
        texts = (file.text or "" for file in self.files)
        return self._is_hosted and any(adapter_host.IDENTITY in text for text in texts)


def _split(command: str) -> list[str]:
    if os.path.isfile(command):
        return [command]
    try:
        words = shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise UserError(f"the adapter command cannot be read: {error}.") from None
    return [word.strip('"') for word in words] if os.name == "nt" else words


class ObjectRunner(Runner):
    """An object or a module with the contract's functions, each call in a thread of its own."""

    def __init__(self, adapter: object) -> None:
        self._adapter = adapter
        self._functions = [
            getattr(adapter, name) for name in FUNCTIONS.values() if hasattr(adapter, name)
        ]
        self.name = getattr(adapter, "__name__", type(adapter).__name__)
        if not self._functions:
            wanted = ", ".join(FUNCTIONS.values())
            raise UserError(f"the adapter `{self.name}` has none of {wanted}.")
        self.command = [self.name, *map(_defined_at, self._functions)]

    async def exchange(
        self, messages: Sequence[Json], timeout: float, on_answer: OnAnswer
    ) -> Ending:
        for message in messages:
            try:
                line = await asyncio.wait_for(asyncio.wrap_future(self._start(message)), timeout)
            except asyncio.TimeoutError:
                return timed_out(timeout)
            if not on_answer(json.loads(line)):
                break
        return Ending("stopped")

    def _start(self, message: Json) -> "Future[str]":
        """A thread cannot be ended, so one that hangs is left behind, and must not hold up exit."""
        line: Future[str] = Future()
        line.set_running_or_notify_cancel()

        def work() -> None:
            line.set_result(adapter_host.answer(self._adapter, FUNCTIONS, plain(message)))

        threading.Thread(target=work, daemon=True).start()
        return line

    def _named_files(self) -> Iterable[Path]:
        paths = []
        for function in self._functions:
            with suppress(TypeError):  # built in, or not a plain function
                paths.append(inspect.getsourcefile(function) or "")
        return [Path(path) for path in paths if os.path.isfile(path)]

    def _may_have_identity(self) -> bool:
        return hasattr(self._adapter, adapter_host.IDENTITY)


def _defined_at(function: object) -> str:
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{function.__module__}.{name}"


def runner_for(adapter: object) -> Runner:
    if isinstance(adapter, (str, Path)):
        return ProcessRunner(os.fspath(adapter))
    return ObjectRunner(adapter)
