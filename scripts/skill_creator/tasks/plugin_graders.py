"""The graders of a `plugin eval` case, as our checks. One that we cannot run is undecided."""

import json
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..common import patterns
from ..common.errors import UserError
from ..common.rows import Field, Row, as_flag, as_number
from ..common.schemas import Schema
from ..common.snapshots import File
from ..common.steps import CUT, TOOL_KINDS, Step, bare_skill_name, shows_load
from ..common.text import clip
from ..skills.secrets import HIDDEN, without_secrets
from .checks import Check
from .fields import cannot_honour
from .js_patterns import translate
from .outputs import Outcome, Output, matching, text_of
from .rules import Rule, as_path, as_written
from .step_rules import Call, counted, in_order, is_about_secrets

MOCKS = "mocked servers are not started"
ANOTHER = "it wants another skill, command or agent, and a run has only this skill"
NO_OTHERS = "it forbids other skills or agents, which a run does not have"
SHARED = ("name", "type", "weight", "arm")
OPTIONS = {
    "regex": ("pattern", "flags", "match", "target"),
    "tool_used": ("tool", "input_match", "min", "max"),
    "tool_order": ("before", "after"),
    "file_exists": ("path", "exists"),
    "llm": ("criteria", "focus"),
    "baseline": ("baseline_file", "criteria"),
}
# What that tool calls the argument that a step of each kind is about.
ARGUMENTS = {"shell": "command", "read": "file_path", "write": "file_path", "skill": "skill"}
FOCUS = {
    "last_message": "Going by the final reply alone:",
    "trace": "Going by the steps and the reply:",
    "files": "Going by the names of the files that it made:",
}

_NUMBERS = (Field("weight", as_number), Field("min", as_number), Field("max", as_number))
_WHOLE = {"type": "integer", "minimum": 0}
_SCHEMA = Schema(
    {
        "properties": {
            "weight": {"$ref": "common.json#/$defs/weight"},
            "min": _WHOLE,
            "max": _WHOLE,
            "arm": {"enum": ["with-only", "both"]},
            "exists": {"type": "boolean"},
            "match": {
                "pattern": r"^(contains|not_contains|count:\d{1,6})$",
                "remedy": "Write contains, not_contains or count:N.",
            },
        }
    }
)


class CannotRun(Exception):
    """A sound grader that needs what we do not have."""


@dataclass(frozen=True)
class NotRun(Rule):
    reason: str

    def test(self, output: Output) -> Outcome:
        return Outcome(None, self.reason)

    def describe(self) -> str:
        return "Not run"


def _created(output: Output) -> list[File]:
    given = {file.name for file in output.inputs}
    return [file for file in output.files if file.name not in given]


@dataclass(frozen=True, kw_only=True)
class Found(Rule):
    pattern: str
    written: str  # as JavaScript
    target: Literal["last_message", "files", "file"]
    path: str = ""
    times: int | None = None  # exactly so many; None for any number above 0
    needs_content = True

    def test(self, output: Output) -> Outcome:
        text = output.reply
        if self.target == "files":
            text = "\n".join(file.name for file in _created(output))
        elif self.target == "file":
            text = "\n".join(map(text_of, output.at_the_end(self.path)))
        (found,) = patterns.find(self.pattern, [text], 0, limit=(self.times or 0) + 1)
        if not found:
            return Outcome(self.times == 0, f"no match for /{clip(self.written, 200)}/")
        first = f'found "{clip(without_secrets(found[0]))}"'
        if self.times is None:
            return Outcome(True, first)
        amount = len(found) if len(found) <= self.times else f"more than {self.times}"
        return Outcome(len(found) == self.times, f"{first}; matches: {amount}")

    def describe(self) -> str:
        return f"Matches /{self.written}/"


@dataclass(frozen=True)
class Created(Rule):
    path: str

    def test(self, output: Output) -> Outcome:
        if names := [file.name for file in matching(_created(output), self.path)]:
            return Outcome(True, f"created {clip(', '.join(names))}")
        if matching(output.inputs, self.path):
            return Outcome(False, f"{self.path} was there before the run; only a new file counts")
        return output.not_written(self.path)

    def describe(self) -> str:
        return f"Creates {self.path}"


@dataclass(frozen=True, kw_only=True)
class JsonCall(Call):
    """Its pattern was written for the JSON of one runtime's calls, so others' are put that way."""

    written: str = ""
    plugin: str = ""
    own_names: tuple[str, ...] = ()  # the skill's name, and its folder's

    def texts(self, step: Step) -> list[str]:
        subjects = super().texts(step)
        kind = TOOL_KINDS[self.tool.lower()]
        if kind == "skill":
            subjects = [name for subject in subjects for name in self._spellings(subject)]
        inputs: list[Any] = [{ARGUMENTS.get(kind, "query"): subject} for subject in subjects]
        if subjects and isinstance(step.input, dict) and kind == step.kind != "skill":
            inputs = [step.input] if self._is_whole(step) else [*inputs, step.input]
        texts = (json.dumps(one, ensure_ascii=False, separators=(",", ":")) for one in inputs)
        return [text.replace("/skill/", "/skills/") for text in texts]  # as in a plugin

    def _spellings(self, loaded: str) -> list[str]:
        name = bare_skill_name(loaded)
        bare = list(self.own_names) if name in self.own_names else [name]
        qualified = [f"{self.plugin}:{one}" for one in bare if self.plugin]
        if "(?!" in self.written:  # it would match any second spelling
            return (qualified or bare)[-1:]
        return bare + qualified

    def _is_whole(self, step: Step) -> bool:
        """Whether it is a call of the very tool that was named, with all its arguments."""
        return step.tool == self.tool and isinstance(step.input, dict)

    def may_miss(self, step: Step, texts: list[str]) -> bool:
        text = "".join(texts)
        if CUT in text or (HIDDEN in text and is_about_secrets(self.written)):
            return True
        if self._is_whole(step):
            return False
        keys = re.findall(r'"(\w+)"(?:\\s[*+?]?)?:', self.written)
        has_content = isinstance(step.input, dict) and len(step.input) > 1
        is_about_a_path = re.search(r"\\\.\w|\.\w{1,4}\b|/|file_path", self.written)
        lacks_content = step.kind == "write" and not has_content and not is_about_a_path
        return lacks_content or any(f'"{key}":' not in text for key in keys)

    def is_load_of(self, skill_name: str) -> bool:
        return self.tool == "Skill" and self.among([_load_of(skill_name)]) == ["yes"]

    def __str__(self) -> str:
        return f"{self.tool} call matching /{self.written}/" if self.input else f"{self.tool} call"


_NO_LOAD = Step(tool="", kind="other")


def _load_of(skill_name: str) -> Step:
    return Step(tool="Skill", kind="skill", input=skill_name)


@dataclass(frozen=True, kw_only=True)
class Called(Rule):
    call: JsonCall
    least: float
    most: float | None
    skill_name: str

    def test(self, output: Output) -> Outcome:
        if self.call.tool != "Skill":
            return counted(self.call, output.seen_steps(), self.least, self.most)
        steps = list(output.seen_steps() if output.loaded_skill is None else output.steps or ())
        if any(step.kind == "skill" for step in steps):  # then reading its file is no second load
            steps = [one if one.kind == "skill" else _NO_LOAD for one in steps]
        # The answer says whether our skill was loaded, even if its steps do not show it.
        is_shown = shows_load(steps, self.skill_name)
        if output.steps is not None and (is_shown or not output.loaded_skill):
            return counted(self.call, steps, self.least, self.most)
        steps += [_load_of(self.skill_name)] if output.loaded_skill else []
        passed = counted(self.call, steps, self.least, self.most).passed
        return Outcome(passed, f"the skill was {'loaded' if output.loaded_skill else 'not loaded'}")

    def describe(self) -> str:
        return f"Makes a {self.call}"


@dataclass(frozen=True)
class Ordered(Rule):
    before: JsonCall
    after: JsonCall

    def test(self, output: Output) -> Outcome:
        return in_order(self.before, self.after, output.seen_steps())

    def describe(self) -> str:
        return f"Makes a {self.before} before any {self.after}"


@dataclass(frozen=True, kw_only=True)
class GraderReader:
    own_names: tuple[str, ...]  # the skill's name and then its folder's, if they are known
    plugin: str
    transcript: Callable[[str], str]  # the text of a case's .jsonl file

    def read(self, row: Row, body: str = "") -> Check:
        kind = row.text("type")
        if kind not in OPTIONS:
            raise row.error(f'`type` is "{clip(kind, 40)}". Write one of: {", ".join(OPTIONS)}.')
        for name in row.cells.keys() - {*SHARED, *OPTIONS[kind]}:
            raise row.error(cannot_honour(name, f"a `{kind}` grader", OPTIONS[kind]))
        record = row.normalised([*_NUMBERS, Field("arm"), Field("match"), Field("exists", as_flag)])
        _SCHEMA.check(record, row.place)
        check = Check(_needed(row, "name"), weight=record.get("weight", 1))
        try:
            check = self._of_kind(kind, check, Row(row.place, row.cells | record), body.strip())
        except CannotRun as cause:
            check = replace(check, rule=NotRun(str(cause)))
        is_about_the_plugin = row.get("tool") == "Skill" or "mock_calls" in row.cells.values()
        arm = record.get("arm", "with-only" if is_about_the_plugin else "both")
        return replace(check, is_indicator=arm == "with-only")

    def _of_kind(self, kind: str, check: Check, row: Row, body: str) -> Check:
        if kind == "regex":
            is_negated = row.get("match") == "not_contains"
            return replace(check, rule=_found(row, body), is_negated=is_negated)
        if kind == "file_exists":
            path = as_path(_needed(row, "path"))
            if re.search(r"\{.*,.*\}|[@+!]\(", path):
                raise CannotRun("its glob has a list of choices, which ours do not")
            return replace(check, rule=Created(path), is_negated=row.get("exists") is False)
        if kind == "tool_used":
            least, most = row.cells.get("min", 1), row.get("max")
            if most is not None and most < least:
                raise CannotRun("its `max` is below its `min` (1 by default), so nothing passes it")
            call = self._call(row, is_forbidden=most == 0)
            rule = Called(
                call=call, least=least, most=most, skill_name=next(iter(self.own_names), "")
            )
            return replace(check, rule=rule)
        if kind == "tool_order":
            before, after = (self._call(_side(row, name)) for name in OPTIONS[kind])
            return replace(check, rule=Ordered(before, after))
        question = self._question(kind, row, body)
        return replace(check, question=question, needs_steps=row.get("focus") == "trace")

    def _call(self, row: Row, is_forbidden: bool = False) -> JsonCall:
        tool = _needed(row, "tool")
        if tool.startswith("mcp__"):
            raise CannotRun(f"{tool} is a server's tool, and {MOCKS}")
        if tool.lower() not in TOOL_KINDS:
            raise CannotRun(f"no kind of step stands for the tool {tool}")
        written = str(as_written(row.get("input_match") or ""))
        pattern = _translated(written, "")
        call = JsonCall(
            tool=tool,
            input=pattern,
            written=written,
            plugin=self.plugin,
            own_names=self.own_names,
            count_failed=tool != "Skill",
        )
        if tool == "Skill" and self.own_names and not call.is_load_of(self.own_names[0]):
            raise CannotRun(NO_OTHERS if is_forbidden else ANOTHER)
        if tool in ("Agent", "Task") and self.plugin and f"{self.plugin}:" in written:
            raise CannotRun(NO_OTHERS if is_forbidden else ANOTHER)
        return call

    def _question(self, kind: str, row: Row, body: str) -> str:
        criteria = row.text("criteria") or body
        if kind == "baseline":
            reference = self.transcript(_needed(row, "baseline_file"))
            lines = ["Is the output no worse than this earlier one?", criteria, reference]
        elif not criteria:
            raise row.error("it has no criteria, in `criteria` or below its frontmatter.")
        else:
            focus, path = _target(row, "focus")
            lines = [FOCUS.get(focus, f"Going by the file {path} alone:"), criteria]
        # Indented, a list in the criteria cannot be taken for further checks.
        return textwrap.indent("\n".join(filter(None, lines)), "   ").strip()


def _needed(row: Row, name: str) -> str:
    if not row.text(name):
        raise row.error(f"`{name}` is missing or empty.")
    return row.text(name)


def _side(row: Row, name: str) -> Row:
    given = row.get(name)
    side = Row.of(row.place.within(name), given if isinstance(given, dict) else {"tool": given})
    for other in side.cells.keys() - {"tool", "input_match"}:
        raise side.error(cannot_honour(other, "a call"))
    return side


def _translated(pattern: str, flags: str) -> str:
    try:
        return translate(pattern, flags)
    except UserError as error:
        raise CannotRun(f"its pattern is refused: {error.cause}".rstrip(".")) from None


def _target(row: Row, name: str) -> tuple[Any, str]:
    given = row.get(name) or "last_message"
    if isinstance(given, dict) and given.get("source") == "file" and len(given) == 2:
        return "file", as_path(_needed(Row.of(row.place, given), "path"))
    if given == "mock_calls":
        raise CannotRun(MOCKS)
    if not isinstance(given, str) or given not in FOCUS:
        choices = ", ".join([*FOCUS, "mock_calls", "{source: file, path: PATH}"])
        raise row.error(f"`{name}` must be one of {choices}.")
    return given, ""


def _found(row: Row, body: str) -> Found:
    written = as_written(row.cells.get("pattern") or body)
    if not written or not isinstance(written, str):
        raise row.error("`pattern` is missing, or is not text. Put it in quotes.")
    target, path = _target(row, "target")
    if target == "trace":
        raise CannotRun("its pattern is for one runtime's raw transcript, which we do not keep")
    times = row.text("match").partition("count:")[2]
    return Found(
        pattern=_translated(written, row.text("flags")),
        written=written,
        target=target,
        path=path,
        times=int(times) if times else None,
    )


def loads_wanted(checks: Sequence[Check]) -> set[bool]:
    """True if a grader wants this skill loaded, and False if one forbids it."""
    calls = [check.rule for check in checks if isinstance(check.rule, Called)]
    own = [rule for rule in calls if rule.call.tool == "Skill"]
    return {bool(rule.least) for rule in own if rule.least or rule.most == 0}
