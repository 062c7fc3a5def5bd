"""The rules about what a run did: its tool calls, and whether it loaded the skill."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any, Literal

from ..common import patterns
from ..common.data import Json
from ..common.errors import Place, UserError
from ..common.rows import Field, Row, as_flag, as_number
from ..common.steps import CUT, STEP_KINDS, TOOL_KINDS, Step, StepKind
from ..common.text import clip, count
from ..skills.secrets import HIDDEN
from .fields import refuse_unknown
from .outputs import Outcome, Output
from .rules import Rule, as_written, count_schema, flag_schema, option, register, text_schema

# "partway" is a line of several commands that failed, perhaps before this one or after it.
Match = Literal["yes", "failed", "partway", "unsure", "no"]

# Tools of one kind that a runtime offers side by side, so that neither stands for the other.
SIDE_BY_SIDE = frozenset(
    ("write", "edit", "multiedit", "notebookedit", "glob", "grep", "ls", "webfetch", "websearch")
)
_LIKE_A_SECRET = re.compile(r"[A-Z0-9_\[]|\\[wd]|pass|secret|token|key|sk-")
_LAUNCHER = re.compile(
    r"(?:\S*/)?(?:python[\d.]*|py|(?:ba|z)?sh|source|\.|node|deno|bun|npx|tsx|uvx?|poetry|pipenv"
    r"|ruby|perl|pwsh|timeout|env|sudo|exec|xargs|nohup)(?:\.exe)? "
)
UNSURE = "a step was cut, masked, not understood or failed partway, and could change the result"

_TOOL = text_schema(
    "A tool's name, in any case. A common one, such as `Bash`, stands for its kind."
)
_KIND = {"description": f"One of {', '.join(STEP_KINDS)}.", "enum": list(STEP_KINDS)}
_INPUT = text_schema("A Python pattern, looked for in the command, the path or the skill's name.")
_COUNT_FAILED = flag_schema("Whether a call that failed counts as made. False by default.")


def is_about_secrets(pattern: str) -> bool:
    """A pattern of plain words, such as `git push`, is not looking for what a mask hides."""
    return bool(_LIKE_A_SECRET.search(re.sub(r"\\[bs]|python3", "", pattern)))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


@dataclass(frozen=True, kw_only=True)
class Call:
    """Which steps a rule is about."""

    tool: str = ""
    kind: StepKind | None = None
    input: str = ""
    count_failed: bool = False

    def __post_init__(self) -> None:
        if not (self.tool or self.kind or self.input):
            raise UserError("say which calls are meant: give `kind`, `tool` or `input`.")
        patterns.require_usable(self.input)

    def texts(self, step: Step) -> list[str]:
        """Where to look for `input`. Empty if the step is another tool's."""
        name = self.tool.lower()
        usual = TOOL_KINDS.get(name)
        kind = self.kind or step.kind
        if name and name != step.tool.lower():
            if not usual or {name, step.tool.lower()} <= SIDE_BY_SIDE:
                return []
            kind = usual
        return step.seen_as(kind) if self.kind in (None, kind) else []

    def among(self, steps: Sequence[Step]) -> list[Match]:
        """For each step, whether it is such a call."""
        texts = [self.texts(step) for step in steps]
        hits = patterns.found_in(self.input, [text for own in texts for text in own], re.MULTILINE)
        return [
            self._match(step, own, not hits.isdisjoint(own))
            for step, own in zip(steps, texts, strict=True)
        ]

    def _match(self, step: Step, texts: list[str], is_hit: bool) -> Match:
        if not is_hit:
            return "unsure" if step.unsure or (texts and self.may_miss(step, texts)) else "no"
        if not step.error or self.count_failed:
            return "yes"
        commands = [command for command in step.commands if not command.startswith("cd ")]
        return "partway" if len(commands) > 1 else "failed"

    def may_miss(self, step: Step, texts: list[str]) -> bool:
        """Whether what was not kept of this step could have matched."""
        text = "".join(texts)
        if self.kind == "read" and step.kind == "shell" and re.search(r"[*$]", text):
            return True  # as in `cat *.md` or `cat "$name"`
        return not text or CUT in text or (HIDDEN in text and is_about_secrets(self.input))

    def __str__(self) -> str:
        what = f"{self.tool or self.kind or 'tool'} call"
        return f"{what} matching /{self.input}/" if self.input else what


def _quoted(place: int, steps: Sequence[Step]) -> str:
    return f"step {place + 1}: {clip(steps[place].subject or steps[place].tool)}"


def _undecided(matches: Sequence[Match], steps: Sequence[Step]) -> Outcome:
    place = next(at for at, match in enumerate(matches) if match in ("unsure", "partway"))
    return Outcome(None, f"{UNSURE} ({_quoted(place, steps)})")


def counted(call: Call, steps: Sequence[Step], least: float, most: float | None) -> Outcome:
    """A call that failed was still attempted, so it always counts towards the most."""
    matches = call.among(steps)
    made = matches.count("yes")
    failures = [place for place, match in enumerate(matches) if match in ("failed", "partway")]
    failed = len(failures)
    unsure = matches.count("unsure")
    evidence = f"no {call} in {count(len(steps), 'step')}"
    if made:
        first = matches.index("yes")
        evidence = f"{count(made, 'call')}; {_quoted(first, steps)}"
        if error := steps[first].error:
            evidence += f", which failed: {clip(error)}"
    if failures:
        place = failures[0]
        failure = f"{_quoted(place, steps)} failed: {clip(steps[place].error or '')}"
        evidence = f"{evidence}; {failure}" if made else failure
    if most is not None and made + failed > most:
        return Outcome(False, evidence)
    if made + unsure + matches.count("partway") < least:
        return Outcome(False, evidence)
    if made < least or (most is not None and made + failed + unsure > most):
        return _undecided(matches, steps)
    return Outcome(True, evidence)


def in_order(before: Call, after: Call, steps: Sequence[Step]) -> Outcome:
    """`after` must be made, and must not even be attempted until `before` has been."""
    firsts = before.among(steps)
    seconds = after.among(steps)
    for call, matches in ((before, firsts), (after, seconds)):
        if "yes" not in matches:
            return counted(call, steps, 1, None)
    first = firsts.index("yes")
    second = next(place for place, match in enumerate(seconds) if match not in ("no", "unsure"))
    if first == second:
        return _within_one_step(before, after, steps[first])
    could_reverse = seconds[: first + 1] if first < second else firsts[: second + 1]
    if "unsure" in could_reverse or "partway" in could_reverse:
        return _undecided(could_reverse, steps)
    evidence = ", then ".join(_quoted(place, steps) for place in sorted((first, second)))
    return Outcome(first < second, evidence)


def _within_one_step(before: Call, after: Call, step: Step) -> Outcome:
    parts = [replace(step, input=command) for command in step.commands]
    firsts = before.among(parts)
    seconds = after.among(parts)
    if "yes" in firsts and "yes" in seconds and firsts.index("yes") != seconds.index("yes"):
        is_in_order = firsts.index("yes") < seconds.index("yes")
        return Outcome(is_in_order, f"both in one step: {clip(step.subject)}")
    return Outcome(None, f"one call matches both: {clip(step.subject)}")


@register("tool_used", negated=("tool_not_used",))
@dataclass(frozen=True, kw_only=True)
class ToolUsed(Rule):
    """Passes when the number of such calls is within both limits.

    A call that failed counts towards `max`, and not towards `min`.
    """

    kind: StepKind | None = option(_KIND, _lower, default=None)
    tool: str = option(_TOOL, default="")
    input: str = option(_INPUT, as_written, default="")
    min: float | None = option(
        count_schema("The fewest calls: 1 by default, or 0 when `max` is 0."),
        as_number,
        default=None,
    )
    max: float | None = option(count_schema("The most calls."), as_number, default=None)
    count_failed: bool = option(_COUNT_FAILED, as_flag, default=False)

    def __post_init__(self) -> None:
        if self.max is not None and self.max < self.least:
            raise UserError("`max` is below `min`.")
        if self.max is None and not self.least:
            raise UserError("with `min: 0` and no `max` it cannot fail. For never, give `max: 0`.")
        _ = self.call  # it refuses what it cannot use

    @property
    def least(self) -> float:
        if self.min is not None:
            return self.min
        return 0 if self.max == 0 else 1

    @property
    def call(self) -> Call:
        return Call(
            tool=self.tool, kind=self.kind, input=self.input, count_failed=self.count_failed
        )

    def for_negation(self) -> Rule:
        return replace(self, count_failed=True)  # to have tried is not to have kept away

    def test(self, output: Output) -> Outcome:
        return counted(self.call, output.seen_steps(), self.least, self.max)

    def describe(self) -> str:
        if self.max == 0:
            return f"Makes no {self.call}"
        if self.max is None and self.least == 1:
            return f"Makes a {self.call}"
        most = "or more" if self.max is None else f"to {self.max:.0f}"
        return f"Makes a {self.call}, {self.least:.0f} {most} times"

    def describe_negated(self) -> str:
        is_plain = self.max is None and self.least == 1
        return f"Makes no {self.call}" if is_plain else super().describe_negated()


_CALL_FIELDS = (
    Field("kind", _lower),
    Field("tool"),
    Field("input", as_written),
    Field("count_failed", as_flag),
)


def _as_call(given: Any) -> Any:
    """A bare word is a kind, or else a tool's name."""
    if isinstance(given, str):
        return {"kind": given} if given in STEP_KINDS else {"tool": given}
    if not isinstance(given, dict):
        return given
    row = Row.of(Place(""), given)
    refuse_unknown(row, [field.name for field in _CALL_FIELDS], "`before` or `after`")
    return row.normalised(_CALL_FIELDS)


def _call_schema(description: str) -> Json:
    own = {"kind": _KIND, "tool": _TOOL, "input": _INPUT, "count_failed": _COUNT_FAILED}
    return {"description": description, "type": ["object", "string"], "properties": own}


@register("tool_order")
@dataclass(frozen=True, kw_only=True)
class ToolOrder(Rule):
    """Passes when both calls are made, and `after` is not attempted until `before` has been."""

    before: Json = option(
        _call_schema("`kind`, `tool`, `input` and `count_failed`, as for `tool_used`."), _as_call
    )
    after: Json = option(_call_schema("The same, for the later call."), _as_call)

    def __post_init__(self) -> None:
        if Call(**self.before) == Call(**self.after):
            raise UserError("`before` and `after` are the same call.")

    def for_negation(self) -> Rule:
        attempted = {"count_failed": True}
        return replace(self, before=self.before | attempted, after=self.after | attempted)

    def test(self, output: Output) -> Outcome:
        return in_order(Call(**self.before), Call(**self.after), output.seen_steps())

    def describe(self) -> str:
        return f"Makes a {Call(**self.before)} before any {Call(**self.after)}"


class _Running(Call):
    """A call that starts the script in `input`, and does not only name it."""

    def texts(self, step: Step) -> list[str]:
        absent = (
            rf"{self.input}['\"]?: (?:\[Errno 2\] )?(?:No such file|not found|Permission denied)"
        )
        if step.error and re.search(absent, f"{step.error}\n{step.output}"):
            return []
        if re.match(r"(?i)\W*(?:\w+ ){0,3}(?:denied|refused|blocked)\b", step.error or ""):
            return []
        if step.kind == "other":
            return [step.subject] if re.search("(?i)run|exec|script", step.tool) else []
        parts = (part.strip() for one in step.commands for part in re.split(r"\$\(|-exec ", one))
        return [part if _LAUNCHER.match(part) else part.partition(" ")[0] for part in parts]

    def __str__(self) -> str:
        return "call that starts it"


@dataclass(frozen=True)
class RunsScript(Rule):
    """A case's `expected_script`. It ran whatever its exit status, wherever it was installed."""

    script: str

    def test(self, output: Output) -> Outcome:
        path = PureWindowsPath(self.script)
        as_file = rf"(?<![\w.-]){re.escape(path.name)}"
        as_module = rf"-m (?:\w+\.)*{re.escape(path.stem)}"
        call = _Running(input=rf"(?:{as_file}|{as_module})(?![\w.-])", count_failed=True)
        outcome = counted(call, output.seen_steps(), 1, None)
        if outcome.passed and any(file.name.endswith(path.name) for file in output.files):
            return Outcome(None, f"it wrote a {path.name} of its own, which may be what it ran")
        return outcome

    def describe(self) -> str:
        return f"Runs {self.script} (expected_script)"


@dataclass(frozen=True)
class StaysUnloaded(Rule):
    """For a case in which the skill must stay out of the way."""

    def test(self, output: Output) -> Outcome:
        if output.loaded_skill is None:
            return Outcome(None, "the answer does not say whether the skill was loaded")
        evidence = "it was loaded" if output.loaded_skill else "it was not loaded"
        return Outcome(not output.loaded_skill, evidence)

    def describe(self) -> str:
        return "Does not load the skill"
