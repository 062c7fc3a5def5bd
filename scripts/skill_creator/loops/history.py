"""What a loop found. Written out, a LoopResult is history.json."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..common.data import Json, record_of
from ..common.provenance import AnsweredBy
from ..common.stats import Direction, Interval
from ..tasks.runs import TaskRun, run_of
from .confirm import LoopVerdict

Command = Literal["tune", "improve"]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One version. The first five fields are those of Anthropic's history.json."""

    version: str  # v0 is the original
    parent: str | None
    expectation_pass_rate: float | None = None  # on the training cases, which flatter it
    grading_result: Literal["baseline", "won", "lost"] = "baseline"
    is_current_best: bool = False
    outcome: Literal["baseline", "kept", "dropped", "refused"]
    reason: str = ""
    note: str = ""  # the proposer's
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class CaseChange:
    """The original and the finalist on one case, in the fresh runs that confirm or reject it."""

    prompt: str
    held_out: bool
    pairs: int
    before: float | None
    after: float | None
    before_run: TaskRun | None = None
    after_run: TaskRun | None = None

    @property
    def gain(self) -> float | None:
        if self.before is None or self.after is None:
            return None
        return self.after - self.before


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    command: Command
    skill_name: str
    file: str = ""  # the first of those that could be rewritten
    adopted: bool
    verdict: LoopVerdict
    reasons: Sequence[str] = ()  # what else there is to know, such as why it is unmeasured
    current_best: str
    finalist: str | None = None  # its version
    diff: str = ""  # from the original to the finalist
    before: float | None = None  # the means over `cases`
    after: float | None = None
    held_out_delta: float | None = None
    held_out_interval: Interval | None = None
    in_general: Direction = "too-few"  # from the held-out cases alone
    training_cases: int = 0
    held_out_cases: int = 0
    errors: dict[str, int] = field(default_factory=dict)  # each side's, in the confirmation
    stolen: Sequence[str] = ()  # neighbours' queries that the finalist takes
    cases: Sequence[CaseChange] = ()
    iterations: Sequence[Step]
    false_adoption_bound: float | None = None  # None when the answers were self-assessed
    earlier_loops: int = 0
    batch_size: int = 1
    by_hand: bool = False
    calls: dict[str, int] = field(default_factory=dict)
    answered_by: Sequence[AnsweredBy] = ()
    started_at: str = ""


def loop_result_of(stored: Json, workspace: Path) -> LoopResult:
    """From JSON that has passed its schema."""

    def change_of(case: Json) -> CaseChange:
        names = [name for name in ("before_run", "after_run") if case.get(name)]
        return record_of(
            CaseChange, case, **{name: run_of(case[name], workspace) for name in names}
        )

    return record_of(
        LoopResult,
        stored,
        cases=[change_of(case) for case in stored.get("cases", ())],
        iterations=[record_of(Step, step) for step in stored["iterations"]],
        answered_by=[record_of(AnsweredBy, entry) for entry in stored.get("answered_by", ())],
    )


def unified_diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A patch that git applies, from the texts of the same files before and after."""
    patch = []
    for name in before:
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", texts[name]) for texts in (before, after))
        for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
            patch.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(patch)
