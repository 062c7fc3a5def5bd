"""What a loop found. Written out, a LoopResult is history.json."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..common.data import Json, left_out_if_none, record_of
from ..common.provenance import AnsweredBy
from ..common.stats import Direction, Interval
from ..tasks.runs import Preference, TaskRun, run_of
from .confirm import LoopVerdict

T = TypeVar("T")
Command = Literal["tune", "improve"]
LEVEL = 0.5  # the original's score on a case that is decided by comparison with the original


@dataclass(frozen=True)
class Tally:
    """Blind comparisons with the original."""

    won: int
    lost: int
    tied: int

    def __str__(self) -> str:
        return f"{self.won:,} won, {self.lost:,} lost, {self.tied:,} tied"


def tally_of(scores: Iterable[float | None]) -> Tally | None:
    measured = [score for score in scores if score is not None]
    won = sum(score > LEVEL for score in measured)
    lost = sum(score < LEVEL for score in measured)
    return Tally(won, lost, len(measured) - won - lost) if measured else None


@dataclass(frozen=True, kw_only=True)
class Step:
    """One version. The first five fields are those of Anthropic's history.json."""

    version: str  # v0 is the original
    parent: str | None
    expectation_pass_rate: float | None = None  # on the training cases that it ran
    grading_result: Literal["baseline", "won", "lost"] = "baseline"
    is_current_best: bool = False
    outcome: Literal["baseline", "kept", "dropped", "refused"]
    reason: str = ""
    note: str = ""  # the proposer's
    text: str = ""
    cases_run: int | None = left_out_if_none()  # how many cases that rate is over
    parent_pass_rate: float | None = left_out_if_none()  # on the same cases, if they are not all
    blind: Tally | None = left_out_if_none()  # on the training cases that have no check


@dataclass(frozen=True, kw_only=True)
class RunPair:
    before_run: TaskRun | None = None
    after_run: TaskRun | None = None
    preference: Preference | None = left_out_if_none()


@dataclass(frozen=True, kw_only=True)
class CaseChange(RunPair):
    """The original and the finalist on one case, in the fresh runs that confirm or reject it."""

    prompt: str
    held_out: bool
    pairs: int
    before: float | None  # these two are None for a case that is compared blind
    after: float | None
    blind: Tally | None = left_out_if_none()
    should_trigger: bool | None = left_out_if_none()
    other_runs: Sequence[RunPair] | None = left_out_if_none()  # unmeasured pairs and repeats too

    @property
    def gain(self) -> float | None:
        if self.blind:
            return LEVEL * (self.blind.won - self.blind.lost) / self.pairs
        if self.before is None or self.after is None:
            return None
        return self.after - self.before


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A training case on which the original fell short in the search."""

    prompt: str
    failed: int
    runs: int
    should_trigger: bool | None = left_out_if_none()
    run: TaskRun | None = left_out_if_none()  # the worst


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The runs that one error left unmeasured."""

    error: str
    runs: int
    prompts: Sequence[str]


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
    before: float | None = None  # the means over `cases`, less those that are compared blind
    after: float | None = None
    held_out_delta: float | None = None
    held_out_interval: Interval | None = None
    in_general: Direction = "too-few"  # from the held-out cases alone
    training_cases: int = 0
    held_out_cases: int = 0
    errors: dict[str, int] = field(default_factory=dict)  # each side's, in the confirmation
    stolen: Sequence[str] = ()  # neighbours' queries that the finalist takes
    cases: Sequence[CaseChange] = ()
    failures: Sequence[Failure] = ()
    unmeasured: Sequence[Gap] = ()
    iterations: Sequence[Step]
    false_adoption_bound: float | None = None  # None when the answers were self-assessed
    earlier_loops: int = 0
    batch_size: int = 1
    by_hand: bool = False
    calls: dict[str, int] = field(default_factory=dict)
    answered_by: Sequence[AnsweredBy] = ()
    started_at: str = ""

    def is_partial(self, step: Step) -> bool:
        """Whether its rate is over fewer cases than the original's."""
        return 0 < (step.cases_run or 0) < (self.iterations[0].cases_run or 0)


def loop_result_of(stored: Json, workspace: Path) -> LoopResult:
    """From JSON that has passed its schema."""

    def built(record_type: type[T], record: Json) -> T:
        """With the records that are inside it."""
        inner = {name: read(record[name]) for name, read in readers.items() if record.get(name)}
        return record_of(record_type, record, **inner)

    def each(record_type: type[T]) -> Callable[[list[Json]], list[T]]:
        return lambda records: [built(record_type, record) for record in records]

    readers: dict[str, Callable[[Any], object]] = {
        **dict.fromkeys(("run", "before_run", "after_run"), partial(run_of, folder=workspace)),
        "preference": partial(record_of, Preference),
        "blind": partial(record_of, Tally),
        "other_runs": each(RunPair),
        "cases": each(CaseChange),
        "failures": each(Failure),
        "unmeasured": each(Gap),
        "iterations": each(Step),
        "answered_by": each(AnsweredBy),
    }
    return built(LoopResult, stored)


def unified_diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A patch that git applies, from the texts of the same files before and after."""
    patch = []
    for name in before:
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", texts[name]) for texts in (before, after))
        for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
            patch.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(patch)
