"""One tool call of a run, and what can be told from it on any runtime."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from .data import left_out_if_none, record_of
from .errors import Source, UserError
from .schemas import Schema

StepKind = Literal["shell", "read", "write", "search", "web", "skill", "agent", "other"]
STEP_KINDS: tuple[StepKind, ...] = get_args(StepKind)
# The names that tools commonly go by, in lower case.
TOOL_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("bash", "shell", "powershell", "exec_command", "run_shell_command"), "shell"),
    **dict.fromkeys(("read", "read_file", "notebookread"), "read"),
    **dict.fromkeys(("write", "write_file", "edit", "multiedit", "notebookedit"), "write"),
    **dict.fromkeys(("glob", "grep", "ls"), "search"),
    **dict.fromkeys(("webfetch", "websearch"), "web"),
    **dict.fromkeys(("agent", "task"), "agent"),
    "skill": "skill",
}
CUT = "[… cut …]"

_PATH = ("path", "file_path", "filepath", "absolute_path", "notebook_path", "file", "filename")
# The arguments that say what a call was about. The rest are remarks, options or a file's content.
_SUBJECT_ARGUMENTS: dict[StepKind, tuple[str, ...]] = {
    "shell": ("command", "cmd", "script"),
    "read": (*_PATH, "paths"),
    "write": (*_PATH, "paths"),
    "skill": ("skill", "name", *_PATH),
}
_SHELL_WRAPPER = re.compile(r"(?s)(?:\S*/)?(?:ba|z|da)?sh -l?c (['\"]?)(.*)\1")
_BETWEEN_COMMANDS = re.compile(r"&&|\|\|?|[;\n]")
_KEYWORD = re.compile(r"^(?:(?:do|then|else|if|time|[({]) +|[A-Z_]+=\w* +)+")
_PRINTS = re.compile(r"(?i)(?:cat|head|tail|nl|less|more|bat|sed -n \S+|get-content) ([^<>]*)")
_LOOKS = re.compile(
    r"(?i)(?:cd|ls|dir|tree|find|grep|rg|wc|stat|file|test|\[|which|realpath|pwd)(?: |$)"
)
_ACTS = re.compile(r">|\$\(| -(?:delete|exec)")
_SKILL_FILE = re.compile(r"([\w.-]+)[/\\]+SKILL\.md\b")


@dataclass(frozen=True, kw_only=True, slots=True)
class Step:
    tool: str  # the runtime's own name for it
    kind: StepKind
    input: Any = ""  # text, or the call's arguments
    output: str = ""
    error: str | None = None
    unsure: bool | None = left_out_if_none()  # it was not understood, and could be any call

    @property
    def subject(self) -> str:
        """The command, the path or the skill's name; for other kinds, all the text of the input."""
        given = self.input
        if isinstance(given, dict):
            wanted = _SUBJECT_ARGUMENTS.get(self.kind, ())
            given = [value for name, value in given.items() if name.lower() in wanted] or given
        if self.kind != "shell":
            return "\n".join(_texts_in(given))
        command = " ".join(_texts_in(given)).strip()
        wrapped = _SHELL_WRAPPER.fullmatch(command)
        return wrapped[2] if wrapped else command

    @property
    def commands(self) -> list[str]:
        """A shell call's command line, cut at each `&&`, `;`, pipe and line end."""
        parts = _BETWEEN_COMMANDS.split(self.subject) if self.kind == "shell" else []
        return [_KEYWORD.sub("", part.strip()) for part in parts if part.strip()]

    def seen_as(self, kind: StepKind) -> list[str]:
        """What it was about as a call of this kind. Empty if it is no such call.

        Some runtimes read files only through the shell, and load a skill by reading it.
        """
        if kind == "skill":
            paths = self.seen_as("read") if self.kind != "skill" else [self.subject]
            names = [name for path in paths for name in _SKILL_FILE.findall(path)]
            return names or ([self.subject] if self.kind == "skill" else [])
        if kind == self.kind:
            return [self.subject]
        return list(filter(prints_a_file, self.commands)) if kind == "read" else []


_SCHEMA = Schema("common.json#/$defs/step", enumerated=("kind",))


def steps_of(stored: Any, source: Source) -> list[Step] | None:
    """Stored steps, checked here and not with the rest of their file, which is far slower."""
    if stored is None:
        return None
    if not isinstance(stored, list) or not all(isinstance(one, dict) for one in stored):
        raise UserError("`steps` must be a list of objects.", source)
    for one in stored:
        _SCHEMA.check_row({**one, "input": ""}, source)  # any input will do
    return [record_of(Step, one) for one in stored]


def prints_a_file(command: str) -> bool:
    """Not what comes down a pipe, as in `git log | head -5`."""
    found = _PRINTS.fullmatch(_without_complaints(command))
    arguments = found[1].split() if found else []
    return any(not re.fullmatch(r"-.*|\+?\d+", argument) for argument in arguments)


def only_looks(command: str) -> bool:
    """Whether it only finds or shows the files that it names."""
    is_looking = prints_a_file(command) or bool(_LOOKS.match(command))
    return is_looking and not _ACTS.search(_without_complaints(command))


def _without_complaints(command: str) -> str:
    return re.sub(r"2>\s?\S+", "", command).lstrip("(")


def cut(text: str, limit: int) -> str:
    """Its start and its end, where a command says how it went."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n{CUT}\n{text[-limit // 2 :]}"


def bare_skill_name(name: str) -> str:
    """Without its plugin, or the sign that calls it as a command."""
    return name.strip().rpartition(":")[2].lstrip("/$@").lower()


def shows_load(steps: Iterable[Step], skill_name: str) -> bool:
    loaded = (name for step in steps if not step.error for name in step.seen_as("skill"))
    return skill_name.lower() in map(bare_skill_name, loaded)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif value is not None:
        yield str(value)
