"""Example: what the five agent-program adapters share. Copy it together with the one you use.

An adapter supplies two functions: `command` starts its program in a run's folder, and `watch`
reads the program's JSON events. Two environment variables apply to all of them:

    AGENT_ARGS    more arguments for the program, such as "--model NAME"
    AGENT_SHELL   1 lets task runs use a shell that nothing confines; set it only in a container
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TASK_NOTE = (
    "Save any files in the current folder. If you lack a tool that this needs, reply `CANNOT: why`."
)
STOP_SECONDS = 15
QUOTED_CHARACTERS = 400


@dataclass(frozen=True)
class Run:
    """One start of the program, in a fresh folder. `folder.parent` is free for its settings."""

    folder: Path
    skills: Path
    skill_name: str
    may_write: bool

    @property
    def skill_file(self) -> Path:
        """Where the skill under test is. A baseline run has no such file."""
        return self.skills / self.skill_name / "SKILL.md"

    @property
    def may_use_shell(self) -> bool:
        return self.may_write and os.environ.get("AGENT_SHELL") == "1"

    def is_skill_file(self, path: str) -> bool:
        return (self.folder / path).resolve() == self.skill_file


@dataclass(frozen=True)
class Load:
    """A call that asked for the skill under test by name, and why it failed if it did."""

    tool: str
    failure: str | None = None


@dataclass(frozen=True)
class Finished:
    """The program ended its turn normally. Without this, a run is an error and never a "no"."""

    text: str
    tokens: int | None
    has_loaded: bool = False  # filled in here, from the loads that came before


@dataclass(frozen=True)
class Runtime:
    skills_folder: str
    command: Callable[[Run], tuple[list[str], dict[str, str]]]  # arguments and added environment
    watch: Callable[[Iterable[Json], Run], Iterator[Load | Finished]]  # raises on a failed turn

    def run_query_with_skill(
        self, query: str, skill_name: str, skill_description: str, other_skills: Sequence[Json] = ()
    ) -> Json:
        """Install the skill and its neighbours, send the query, and stop once the skill loads."""
        if re.search(rf"(^\s*/(skill:)?|\$){re.escape(skill_name)}(?![\w-])", query):
            return {
                "error": "the query calls the skill as a command, which bypasses its description"
            }
        with self._fresh_run(skill_name) as run:
            for skill in [*other_skills, {"name": skill_name, "description": skill_description}]:
                _write_skill(run.skills, skill["name"], skill["description"])
            end = self._start(run, query, stop_at_load=True)
        if isinstance(end, Load):
            return {
                "triggered": True,
                "evidence": f"{end.tool} loaded {skill_name}",
                "method": "observed",
            }
        if not end.text.strip():
            return {"error": "the model's reply is empty"}
        evidence = f"finished without loading it: {end.text[:QUOTED_CHARACTERS]}"
        return {"triggered": False, "evidence": evidence, "method": "observed"}

    def run_task(self, request: Json) -> Json:
        """Do the task on copies of its inputs, and hand over the files that it made or changed."""
        text = f"{request['task']}\n\n{TASK_NOTE}"
        with self._fresh_run(request["skill_name"], may_write=True) as run:
            if request["files"]:
                shutil.copytree(request["input_dir"], run.folder, dirs_exist_ok=True)
                names = (os.path.relpath(file, request["input_dir"]) for file in request["files"])
                text += f"\nInput files: {', '.join(names)}"
            if request["skill_dir"]:
                shutil.copytree(request["skill_dir"], run.skill_file.parent)
            if request["skill_dir"] and request.get("name_skill", True):
                text += f"\nUse the {run.skill_name} skill."  # triggering is measured apart
            before = _work_files(run)
            answer = self._answer(run, text)
            made = _work_files(run).items() - before.items()
            if made and not answer["reply"].strip():
                answer["output"] = ""  # silence is an error only when there is nothing to show
            for name, content in made:
                target = Path(request["output_dir"], name)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        return {**answer, "method": "observed"}

    def reply(self, request: Json) -> Json:
        """Answer a judge or propose request, with read-only copies of any files that it names."""
        text = request["prompt"]
        with self._fresh_run(skill_name="") as run:
            for number, file in enumerate(request.get("files", []), 1):
                copy = shutil.copy(file, run.folder / f"{number}-{Path(file).name}")
                text += f"\nA copy of {file} is at {copy}"
            return self._answer(run, text)

    @contextmanager
    def _fresh_run(self, skill_name: str, may_write: bool = False) -> Iterator[Run]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            # Some programs keep notes under the folder's name, so each gets its own.
            folder = Path(temporary, Path(temporary).name).resolve()
            run = Run(folder, folder / self.skills_folder, skill_name, may_write)
            run.skills.mkdir(parents=True)
            yield run

    def _answer(self, run: Run, text: str) -> Json:
        started = time.monotonic()
        end = self._start(run, text, stop_at_load=False)
        assert isinstance(end, Finished)
        milliseconds = round(1000 * (time.monotonic() - started))
        answer: Json = {"reply": end.text, "tokens": end.tokens, "duration_ms": milliseconds}
        return answer | {"triggered": end.has_loaded} if run.may_write else answer

    def _start(self, run: Run, text: str, stop_at_load: bool) -> Load | Finished:
        """The text goes in on stdin, where it may have any length or a leading dash."""
        (program, *arguments), environment = self.command(run)
        if not (executable := shutil.which(program)):
            raise RuntimeError(f"{program} is not on PATH")
        installed = run.skill_file.exists()
        question, log = run.folder.parent / "question", run.folder.parent / "log"
        question.write_text(text, encoding="utf-8")
        with question.open("rb") as stdin, log.open("wb") as stderr:
            process = subprocess.Popen(
                [executable, *arguments, *shlex.split(os.environ.get("AGENT_ARGS", ""))],
                cwd=run.folder,
                env={**os.environ, "PWD": str(run.folder), **environment},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        try:
            if end := _outcome(
                self.watch(_events(process.stdout or ()), run), installed, stop_at_load
            ):
                return end
        finally:
            _stop(process)
        complaint = log.read_text(encoding="utf-8", errors="replace").strip()[-QUOTED_CHARACTERS:]
        raise RuntimeError(
            f"{program} ended without finishing (exit {process.returncode}): {complaint}"
        )


def identity() -> Json | None:
    """Answers are reused only while this stays the same. A program's default model can change."""
    arguments = os.environ.get("AGENT_ARGS", "")
    if not re.search(r"(^|\s)(--model|-m)[\s=]", arguments):
        return None
    return {"arguments": arguments, "shell": os.environ.get("AGENT_SHELL") == "1"}


def skill_body(name: str) -> str:
    """A trigger run needs no real instructions: the agent chooses before it sees them."""
    return f"Say that {name} is loaded, then stop."


def _outcome(
    steps: Iterable[Load | Finished], installed: bool, stop_at_load: bool
) -> Load | Finished | None:
    """An agent that chose the skill and could not get it says nothing about the skill: an error."""
    loads: list[Load] = []
    for step in steps:
        if isinstance(step, Finished):
            if installed and loads and all(load.failure for load in loads):
                raise RuntimeError(
                    f"{loads[-1].tool} could not load the skill: {loads[-1].failure}"
                )
            return replace(step, has_loaded=any(not load.failure for load in loads))
        if stop_at_load and not step.failure:
            return step
        loads.append(step)
    return None


def _write_skill(skills: Path, name: str, description: str) -> None:
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise ValueError(f"{name!r} cannot be the name of a skill's folder")
    # JSON strings are valid YAML, so a colon or a # in a description survives.
    quoted = [json.dumps(value, ensure_ascii=False) for value in (name, description)]
    text = f"---\nname: {quoted[0]}\ndescription: {quoted[1]}\n---\n\n{skill_body(name)}\n"
    (skills / name).mkdir(exist_ok=True)
    (skills / name / "SKILL.md").write_text(text, encoding="utf-8")


def _work_files(run: Run) -> dict[Path, bytes]:
    """Leave out the program's own folder, which would tell a judge which side it reads."""
    return {
        path.relative_to(run.folder): path.read_bytes()
        for path in run.folder.rglob("*")
        if path.is_file() and not path.is_symlink() and run.skills.parent not in path.parents
    }


def _events(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        with suppress(ValueError):  # programs print notices among their events
            if isinstance(event := json.loads(line), dict):
                yield event


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ask first: a launcher passes the signal on to the program that it started."""
    with process:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=STOP_SECONDS)
        process.kill()
