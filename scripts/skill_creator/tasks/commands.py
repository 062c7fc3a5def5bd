"""Running the commands of an eval file: a case's `setup`, and its `command` checks.

They run only with permission, in a throw-away folder, and each outcome is logged like an answer.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from ..asking.log import Journal
from ..asking.plan import Answer
from ..asking.processes import end_with_children
from ..asking.staging import copy_files
from ..common.data import Json
from ..common.schemas import Schema
from ..common.snapshots import File, digest, file_of, fingerprint, load_file, load_stored, store
from ..common.steps import cut
from ..common.text import clip
from ..skills.secrets import without_credentials
from ..skills.walk import is_marked, is_own_folder, list_folder, load_folder, walk
from .file_rules import COMMAND_SECONDS
from .inputs import Case
from .outputs import Outcome

CHECKS_FILE = "commands.jsonl"
SETUPS_FILE = "setups.jsonl"
NOT_ALLOWED = "commands run only with --allow-commands"
MAX_FILES = 20_000  # that a setup may leave, and that a command may use of the evals
MAX_OUTPUT = 2_000
MAX_READ = 2**16
INHERITED = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")
REFRESH_INDEX = "git update-index -q --refresh"  # or some of git takes a copied file for changed
# With these, git can commit, and the same setup gives the same commits.
GIT = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (
        ("NAME", "Fixture"),
        ("EMAIL", "fixture@example.invalid"),
        ("DATE", "2020-01-01T00:00:00Z"),
    )
}

_SCHEMA = Schema("answer-log.json#/$defs/command")
_OUTSIDE_EVALS = re.compile(r"""EVAL_DIR[}%]?"?[/\\](\.\.[^"';&|<>() \n]+)""")
_NO_PROGRAM = re.compile(r"(?m)^(?:(.*): )?([\w.+-]+): (?:command )?not found$")
_NOT_STARTED = re.compile(
    r"(?m)^(?:timeout: failed to run command|xargs:|make:|\S*env:) \W?([\w.+-]+)\W?: No such file"
)
_NO_TOOL = re.compile(
    r"(?m)^\S*python[\d.]*: No module named (pytest|coverage|ruff|mypy|flake8|pylint|black|tox)$"
)
# Each folder that is not collected, and how a command complains of its absence.
_INSTALLED = {
    "node_modules/": re.compile(r"node_modules|Cannot find (?:module|package)|: not found"),
    ".venv/": re.compile(r"\.venv|No module named"),
    "pyvenv.cfg": re.compile(r"bin/python.*not found"),  # without its link to Python
}


class Ran(NamedTuple):
    status: int | None  # None if it ran out of time
    output: str


class Commands:
    def __init__(self, workspace: Path, phase: str, is_allowed: bool) -> None:
        self.is_allowed = is_allowed
        self._workspace = workspace
        self._phase = phase
        self._setups = Journal(workspace / SETUPS_FILE, _SCHEMA)
        self._checks = Journal(workspace / CHECKS_FILE, _SCHEMA)
        journals = (self._setups, self._checks)
        self._logged = {record["id"]: record for one in journals for record in one.records()}
        self._used: dict[tuple[Path, ...], str] = {}

    def set_up(self, case: Case) -> Case:
        """The case with the folder that its setup leaves, or with the reason why it is not run."""
        setup = case.task.setup
        if not setup or case.task.not_run:
            return case
        name = digest(self._phase, setup, fingerprint(case.files), self._used_by(setup, case))
        files = self._logged_folder(name)
        if files is None:
            if why_not := self._run_setup(case, name):
                return replace(case, task=replace(case.task, not_run=why_not))
            files = self._logged_folder(name)
        return replace(case, files=files or ())

    def _logged_folder(self, name: str) -> list[File] | None:
        if name not in self._logged:
            return None
        stored = self._logged[name].get("files", ())
        files = [load_stored(file_of(one), self._workspace) for one in stored]
        return None if any(file.is_lost for file in files) else files

    def _run_setup(self, case: Case, name: str) -> str | None:
        """Why it left no folder, if it did not. A failure is not logged, so it is tried again."""
        if not self.is_allowed:
            return f"it has a setup, and {NOT_ALLOWED}"
        with _throw_away(case.files) as folder:
            ran = _run(case.task.setup, folder, case.folder, COMMAND_SECONDS)
            if ran.status != 0:
                return f"its setup failed, with {_ending(ran, COMMAND_SECONDS)}"
            files = list(islice(load_folder(folder), MAX_FILES + 1))
            if len(files) > MAX_FILES:
                return f"its setup left more than the limit of {MAX_FILES:,} files"
            self._log(self._setups, name, ran, files=store(files, self._workspace))
        return None

    def check(self, case: Case, answer: Answer, command: str, seconds: float) -> Outcome:
        """Each run has an outcome of its own, even if another left the very same files."""
        files = _final_folder(case, answer)
        name = digest(answer.id, command, seconds, fingerprint(files), self._used_by(command, case))
        if name not in self._logged:
            if not self.is_allowed:
                return Outcome(None, NOT_ALLOWED)
            with _throw_away(files) as folder:
                if "git" in command and (folder / ".git").is_dir():
                    _run(REFRESH_INDEX, folder, case.folder, seconds)
                ran = _run(command, folder, case.folder, seconds)
            if absent := _absent_program(command, ran):
                return Outcome(None, f"`{absent}` is not installed, so the command could not run")
            self._log(self._checks, name, ran)
        ran = Ran(self._logged[name]["status"], self._logged[name]["output"])
        for installed, complaint in _INSTALLED.items():
            was_made = any(file.name.endswith(installed) for file in answer.files)
            if ran.status and was_made and complaint.search(ran.output):
                cause = f"the run's {installed} is not collected, so install it in the command"
                return Outcome(None, f"{cause}: {_ending(ran, seconds)}")
        return Outcome(None if ran.status is None else ran.status == 0, _ending(ran, seconds))

    def _log(self, journal: Journal, name: str, ran: Ran, **more: object) -> None:
        record: Json = {"id": name, "status": ran.status, "output": ran.output, **more}
        journal.append(record)
        self._logged[name] = record

    def _used_by(self, command: str, case: Case) -> str:
        """A digest of all that it could use among the evals, so that an edit runs it again."""
        if "EVAL_DIR" not in command:
            return ""
        paths = [case.folder, *(case.folder / name for name in _OUTSIDE_EVALS.findall(command))]
        key = (case.source, *paths)
        if key not in self._used:
            files = (file for path in paths for file in _files_in(path) if file != case.source)
            contents = [(file.name, load_file(file).digest) for file in islice(files, MAX_FILES)]
            self._used[key] = digest(contents)
        return self._used[key]


def _final_folder(case: Case, answer: Answer) -> list[File]:
    removed = {*answer.deleted, *(file.name for file in answer.files)}
    links = tuple(f"{file.name}/" for file in answer.files if file.is_link)
    kept = [one for one in case.files if one.name not in removed and not one.name.startswith(links)]
    # To a tool such as make, the inputs must be older than what was made from them.
    before = min((file.modified - 1 for file in answer.files if file.modified), default=None)
    return [*answer.files, *(replace(file, modified=file.modified or before) for file in kept)]


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and not is_marked(entries := list_folder(path)):
        yield from (Path(entry) for _, entry in walk(entries, is_own_folder) if entry.is_file())


@contextmanager
def _throw_away(files: Sequence[File]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary, "work").resolve()
        folder.mkdir()
        copy_files(files, folder)
        yield folder


def _run(command: str, folder: Path, evals: Path, seconds: float) -> Ran:
    home = folder.with_name("home")
    home.mkdir(exist_ok=True)
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(home))
    environment |= {"LANG": "C.UTF-8", "EVAL_DIR": str(evals.resolve()), **GIT}
    environment["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    status = None
    with tempfile.TemporaryFile() as printed:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(seconds)
        finally:
            end_with_children(process.pid)
            process.wait()
        output = _end_of(printed).replace(str(folder), ".")
    output = output.replace(environment["EVAL_DIR"], "$EVAL_DIR")
    return Ran(status, cut(without_credentials(output), MAX_OUTPUT).strip())


def _end_of(stream: IO[bytes]) -> str:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(max(0, size - MAX_READ))
    text = stream.read().decode("utf-8", "replace")
    return text if size <= MAX_READ else text.partition("\n")[2]  # not half of a secret


def _absent_program(command: str, ran: Ran) -> str | None:
    """That this machine lacks a program says nothing about the run, whatever the exit status.

    One that only the run's own code asks for is the run's mistake.
    """
    words = set(re.findall(r"[\w.+-]+", command))
    for caller, program in _NO_PROGRAM.findall(ran.output):
        is_the_shells = re.search(r"(?:sh|\d)$", caller)
        if is_the_shells and (program in words or caller.startswith("$EVAL_DIR")):
            return clip(program)
    tool = _NO_TOOL.search(ran.output) or _NOT_STARTED.search(ran.output)
    return tool[1] if tool else None


def _ending(ran: Ran, seconds: float) -> str:
    how = f"no end within {seconds:g} seconds" if ran.status is None else f"exit {ran.status}"
    return f"{how}: {ran.output}" if ran.output else how
