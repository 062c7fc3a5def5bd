"""Example: what the five agent adapters share. Copy it and run_files.py with the one you use.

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
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import run_files

Json = dict[str, Any]
Purpose = Literal["trigger", "task", "reply"]

TASK_NOTE = (
    "Save any files in the current folder. If you lack a tool that this needs, reply `CANNOT: why`."
)
# Besides the description, these decide whether and how a program lists a skill.
LISTING_FIELDS = ("when_to_use", "paths", "disable-model-invocation")
GIT_SETTINGS = "[user]\nname = Agent\nemail = agent@example.invalid\n"
PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$")
NO_RESULT = "the call never got a result"
STOP_SECONDS = 15
QUOTED_CHARACTERS = 400


class NeedsTools(Exception):
    """This program cannot do the task as the adapter starts it, so asking again is of no use."""


@dataclass(frozen=True)
class Run:
    """One start of the program. The agent works in `folder`, and all that is ours is beside it."""

    purpose: Purpose
    folder: Path
    skills: Path
    skill_name: str

    @property
    def private(self) -> Path:
        """A place for the program's settings and records."""
        return self.folder.parent

    @property
    def log(self) -> Path:
        """What the program printed to standard error."""
        return self.private / "log"

    @property
    def skill_file(self) -> Path:
        """Where the skill under test is. A baseline run has no such file."""
        return self.skills / self.skill_name / "SKILL.md"

    @property
    def may_write(self) -> bool:
        return self.purpose == "task"

    @property
    def may_use_shell(self) -> bool:
        return self.may_write and os.environ.get("AGENT_SHELL") == "1"

    def first_input(self, *names: str) -> Path | None:
        return next((self.folder / name for name in names if (self.folder / name).is_file()), None)


@dataclass
class Step:
    """One tool call. It counts as failed until its result comes."""

    tool: str
    kind: str  # shell, read, write, search, web, skill, agent or other
    input: Json | str
    output: str = ""
    error: str | None = NO_RESULT

    def finish(self, output: str, error: str | None) -> "Step":
        self.output = output
        self.error = error
        return self

    def argument(self, *names: str) -> str:
        arguments = self.input if isinstance(self.input, dict) else {}
        return next((str(arguments[name]) for name in names if name in arguments), "")


@dataclass(frozen=True, kw_only=True)
class Finished:
    """The program ended its turn normally. Without this, a run is an error and never a "no"."""

    text: str
    steps: Sequence[Step]
    tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None


@dataclass
class Loads:
    """What a run's calls show about the skill under test."""

    run: Run
    loaded_by: Step | None = None
    failed: Step | None = None
    _body_line: str = field(init=False)

    def __post_init__(self) -> None:
        self._body_line = _telling_line(self.run.skill_file)

    def note(self, step: Step) -> None:
        if not self._body_line:  # no skill is installed
            return
        is_request = self._asks_for_skill(step)
        if step.kind == "shell":
            has_loaded = self._prints_body(step)
        else:
            has_loaded = is_request and not step.error
        if has_loaded:
            self.loaded_by = step
        elif is_request and step.error:
            self.failed = step

    def _asks_for_skill(self, step: Step) -> bool:
        name = self.run.skill_name
        if step.kind == "skill":
            return step.argument("skill", "name").rpartition(":")[2].lstrip("/") == name
        if step.kind == "read":
            path = self.run.folder / step.argument("path", "file_path", "filePath")
            return os.path.realpath(path) == str(self.run.skill_file)
        command = step.argument("command", "cmd")
        return bool(re.search(rf"[/\\]{re.escape(name)}[/\\]+SKILL\.md", command))

    def _prints_body(self, step: Step) -> bool:
        command = step.argument("command", "cmd")
        is_about_skill = "SKILL.md" in command or self.run.skill_name in command
        return is_about_skill and self._body_line in step.output


@dataclass(frozen=True)
class Runtime:
    skills_folder: str
    # The program's arguments, and what to add to its environment.
    command: Callable[[Run], tuple[list[str], dict[str, str]]]
    # Yields each step when its result comes, and then Finished. Raises on a failed turn.
    watch: Callable[[Iterable[Json], Run], Iterator[Step | Finished]]
    # A pattern for what, before a skill's name, makes the program load it without any event.
    command_sign: str | None = None
    # Files that the program leaves in the agent's folder.
    own_files: tuple[str, ...] = ()

    def run_query_with_skill(
        self,
        query: str,
        skill_name: str,
        skill_description: str,
        other_skills: Sequence[Json] = (),
        skill_frontmatter: Json | None = None,
    ) -> Json:
        """Install the skill and its neighbours, send the query, and stop once the skill loads."""
        if _calls_as_command(query, r"^\s*/(skill:)?|\$", skill_name):
            return {
                "error": "the query calls the skill as a command, which bypasses its description"
            }
        with self._fresh_run("trigger", skill_name) as run:
            for other in other_skills:
                _write_stub(run, other["name"], other["description"], other.get("frontmatter"))
            _write_stub(run, skill_name, skill_description, skill_frontmatter)
            loads = Loads(run)
            end = self._start(run, query, loads)
        if loads.loaded_by:
            evidence = f"{loads.loaded_by.tool} loaded {skill_name}"
            return {"triggered": True, "evidence": evidence, "method": "observed"}
        if loads.failed:  # an agent that chose the skill and could not get it did not say "no"
            raise RuntimeError(
                f"{loads.failed.tool} could not load the skill: {loads.failed.error}"
            )
        if not end.text.strip():
            return {"error": "the model's reply is empty"}
        evidence = f"finished without loading it: {end.text[:QUOTED_CHARACTERS]}"
        return {"triggered": False, "evidence": evidence, "method": "observed"}

    def run_task(self, request: Json) -> Json:
        """Do the task in a copy of its input folder, and hand back what changed there."""
        inputs = Path(request["input_dir"])
        with self._fresh_run("task", request["skill_name"]) as run:
            shutil.copytree(inputs, run.folder, symlinks=True, dirs_exist_ok=True)
            if request["skill_dir"]:
                shutil.copytree(request["skill_dir"], run.skill_file.parent)
            loads = Loads(run)
            try:
                end, answer = self._answer(run, _task_text(request), loads)
            except NeedsTools as cause:
                return {"error": f"needs tools: {cause}"}
            output = Path(request["output_dir"])
            changed = run_files.hand_back(run.folder, inputs, output, self.own_files)
            answer["deleted"] = run_files.deleted(run.folder, inputs)
        if (changed or answer["deleted"]) and not end.text.strip():
            answer["output"] = ""  # silence is an error only when there is nothing to show
        if request["skill_dir"]:
            is_called = _calls_as_command(request["task"], self.command_sign, run.skill_name)
            answer["triggered"] = is_called or loads.loaded_by is not None
        return {**answer, "steps": [asdict(step) for step in end.steps], "method": "observed"}

    def reply(self, request: Json) -> Json:
        """Answer a judge or propose request, with read-only copies of any files that it names."""
        text = request["prompt"]
        with self._fresh_run("reply", skill_name="") as run:
            if files := request.get("files"):
                source = os.path.commonpath([Path(file).parent for file in files])
                copies = run.folder / "files"  # one level down, where none passes for settings
                for file in files:
                    copy = copies / Path(file).relative_to(source)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
                text += f"\nOpen the files of {source} in its copy, {copies}: "
                text += run_files.listing(files, source)
            _, answer = self._answer(run, text, Loads(run))
        return answer

    @contextmanager
    def _fresh_run(self, purpose: Purpose, skill_name: str) -> Iterator[Run]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            # Some programs keep notes under the folder's name, so each gets its own.
            folder = Path(temporary, Path(temporary).name).resolve()
            folder.mkdir()
            # A task's skill stays out of its folder, where git and the agent's commands would
            # find it. A trigger run's folder holds nothing else, so its skills are the project's.
            skills = (folder if purpose == "trigger" else folder.parent) / self.skills_folder
            skills.mkdir(parents=True)
            yield Run(purpose, folder, skills, skill_name)

    def _answer(self, run: Run, text: str, loads: Loads) -> tuple[Finished, Json]:
        started = time.monotonic()
        end = self._start(run, text, loads)
        milliseconds = round(1000 * (time.monotonic() - started))
        answer: Json = {"reply": end.text, "tokens": end.tokens, "duration_ms": milliseconds}
        if end.cost_usd:  # programs report 0 when they know no price
            answer["cost_usd"] = end.cost_usd
        if model := end.model or named_model():
            answer["model"] = model
        return end, answer

    def _start(self, run: Run, text: str, loads: Loads) -> Finished:
        """Run the program to its end or, in a trigger run, until the skill loads."""
        arguments, environment = self.command(run)
        with _running(run, arguments, environment, text) as process:
            for event in self.watch(json_lines(process.stdout or ()), run):
                if isinstance(event, Finished):
                    for step in event.steps:
                        loads.note(step)
                    return event
                loads.note(event)
                if run.purpose == "trigger" and loads.loaded_by:
                    return Finished(text="", steps=[event])
        log = run.log.read_text(encoding="utf-8", errors="replace").strip()
        raise RuntimeError(
            f"{arguments[0]} ended without finishing (exit {process.returncode}): "
            f"{log[-QUOTED_CHARACTERS:]}"
        )


def identity() -> Json | None:
    """Answers are reused only while this stays the same. A program's default model can change."""
    if not named_model():
        return None
    return {"arguments": os.environ["AGENT_ARGS"], "shell": os.environ.get("AGENT_SHELL") == "1"}


def agent_args() -> list[str]:
    words = shlex.shlex(os.environ.get("AGENT_ARGS", ""), posix=True)
    words.whitespace_split = True
    words.commenters = ""
    if sys.platform == "win32":
        words.escape = ""  # there, a backslash is part of a path
    return list(words)


def named_model() -> str | None:
    words = [part for word in agent_args() for part in word.split("=", 1)]
    models = [value for flag, value in pairwise(words) if flag in ("--model", "-m")]
    return models[-1] if models else None


def exit_error(code: int | str | None) -> str | None:
    if code is None:
        return "the command was refused or did not run to its end"
    return f"exit code {code}" if int(code) else None


def one_step_a_file(step: Step, patch: str) -> list[Step]:
    """A call of `apply_patch` as a write of each file that it names."""
    paths = PATCHED_FILE.findall(patch)
    writes = [replace(step, kind="write", input={"path": path, "patch": patch}) for path in paths]
    return writes or [step]


def text_of(content: str | list[Json]) -> str:
    """The text of a message or a tool's result, which may come as a list of blocks."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")


def json_lines(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        with suppress(ValueError):  # programs print notices among their events
            if isinstance(event := json.loads(line), dict):
                yield event


def _task_text(request: Json) -> str:
    text = f"{request['task']}\n\n{TASK_NOTE}"
    if request["files"]:
        text += f"\nInput files: {run_files.listing(request['files'], request['input_dir'])}"
    if request["skill_dir"] and request.get("name_skill", True):
        text += f"\nUse the {request['skill_name']} skill."
    return text


def _calls_as_command(text: str, sign: str | None, name: str) -> bool:
    return bool(sign and re.search(rf"({sign}){re.escape(name)}(?![\w-])", text))


def _write_stub(run: Run, name: str, description: str, frontmatter: Json | None) -> None:
    """A trigger run needs no real instructions: the agent chooses before it sees them."""
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise ValueError(f"{name!r} cannot be the name of a skill's folder")
    fields = {"name": name, "description": description}
    fields |= {key: value for key, value in (frontmatter or {}).items() if key in LISTING_FIELDS}
    # JSON is valid YAML, so a colon or a # in a description survives.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    # An agent that loads a neighbour first must stay free to load the skill under test.
    body = f"The skill {name} is loaded. Carry on with the request."
    file = run.skills / name / "SKILL.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(["---", *lines, "---", "", body, ""]), encoding="utf-8")


def _telling_line(skill_file: Path) -> str:
    """The longest of the body's first lines. A command that prints it has loaded the skill."""
    if not skill_file.exists():
        return ""
    text = skill_file.read_text(encoding="utf-8", errors="replace")
    body = text.partition("\n---")[2].strip() or text
    lines = [line.strip() for line in body.splitlines() if line.strip()]
    return max(lines[:3], key=len)


@contextmanager
def _running(
    run: Run, arguments: list[str], environment: dict[str, str], text: str
) -> Iterator[subprocess.Popen[bytes]]:
    """The text goes in on stdin, where it may have any length or a leading dash."""
    if not (executable := shutil.which(arguments[0])):
        raise RuntimeError(f"{arguments[0]} is not on PATH")
    question = run.private / "question"
    question.write_text(text, encoding="utf-8")
    git_settings = run.private / "gitconfig"
    git_settings.write_text(GIT_SETTINGS, encoding="utf-8")
    shared = {
        "PWD": str(run.folder),
        "GIT_CONFIG_GLOBAL": str(git_settings),  # a commit needs a name, and not the user's key
        "GIT_OPTIONAL_LOCKS": "0",  # or the program's own `git status` rewrites the index
    }
    with question.open("rb") as stdin, run.log.open("wb") as stderr:
        process = subprocess.Popen(
            [executable, *arguments[1:], *agent_args()],
            cwd=run.folder,
            env={**os.environ, **shared, **environment},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    with process:
        try:
            yield process
        finally:
            process.terminate()  # ask first: a launcher passes it on to the program that it started
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=STOP_SECONDS)
            process.kill()
