"""The outcomes of task runs, and the reader of our own results file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..common.data import Json, left_out_if_none, record_of
from ..common.errors import Place
from ..common.schemas import Schema
from ..common.snapshots import File, load_stored
from ..common.steps import Step, steps_of
from ..common.tables import Table

T = TypeVar("T")
CANDIDATE = "with_skill"
NO_SKILL = "without_skill"
OLD_SKILL = "old_skill"
PREFERENCE_SCORES = {"candidate": 1.0, "tie": 0.5, "baseline": 0.0, None: None}

_SCHEMA = Schema("task-results.json")


@dataclass(frozen=True)
class Grade:
    text: str
    passed: bool | None  # None when nothing could decide it
    evidence: str = ""
    weight: float | None = left_out_if_none()  # None counts as 1
    fails_case: bool | None = left_out_if_none()  # a run that fails it scores nothing
    required: bool | None = left_out_if_none()  # unless every run passes it, no threshold is met
    scored: bool | None = left_out_if_none()  # False for a check that is shown, and in no rate

    @property
    def is_scored(self) -> bool:
        return self.scored is not False


@dataclass(frozen=True, kw_only=True)
class TaskRun:
    output: str = ""
    files: Sequence[File] = ()
    grades: Sequence[Grade] = ()
    error: str | None = None
    tokens: float | None = None
    duration_ms: float | None = None
    cost_usd: float | None = left_out_if_none()
    model: str | None = left_out_if_none()
    loaded: bool | None = left_out_if_none()  # the skill; None if that was not seen
    steps: Sequence[Step] | None = left_out_if_none()  # None if they were not seen
    steps_self_reported: bool | None = left_out_if_none()
    deleted: Sequence[str] | None = left_out_if_none()

    @property
    def score(self) -> float | None:
        """The share, by weight, of its decided checks that it passed."""
        decided = [one for one in self.grades if one.passed is not None and one.is_scored]
        if self.error or not decided:
            return None
        if any(grade.fails_case and not grade.passed for grade in decided):
            return 0.0
        earned = sum(grade.weight or 1 for grade in decided if grade.passed)
        return earned / sum(grade.weight or 1 for grade in decided)


@dataclass(frozen=True)
class Preference:
    """A blind comparison of one pair of outputs."""

    winner: Literal["candidate", "baseline", "tie"] | None  # None when unmeasured
    evidence: str = ""

    @property
    def score(self) -> float | None:
        return PREFERENCE_SCORES[self.winner]


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    id: str
    prompt: str
    candidate: Sequence[TaskRun] = ()
    baseline: Sequence[TaskRun] = ()
    preferences: Sequence[Preference] = ()
    history: Sequence[Message] | None = left_out_if_none()  # what came before the prompt
    name_skill: bool | None = left_out_if_none()  # False if the agent was not told to use it
    notes: Sequence[str] | None = left_out_if_none()  # what of the case was not applied
    not_run: str | None = left_out_if_none()  # why it has no runs
    checks_not_run: Sequence[Grade] | None = left_out_if_none()


@dataclass(frozen=True, kw_only=True)
class TaskResults:
    skill_name: str
    cases: Sequence[CaseResult]
    candidate_name: str = CANDIDATE
    baseline_name: str = NO_SKILL
    skipped: list[str] = field(default_factory=list)
    partial: str | None = None  # why cases or runs may be missing from it


def parse_task_results(table: Table, folder: Path) -> TaskResults:
    """Our own results file, whose output files lie in `folder`."""
    stored = table.head.cells
    _SCHEMA.check(_without_steps(stored), table.head.place)
    return TaskResults(
        skill_name=stored.get("skill_name", ""),
        cases=[_case_of(case, folder, table.head.place) for case in stored["cases"]],
        candidate_name=stored["candidate"]["name"],
        baseline_name=stored["baseline"]["name"],
        skipped=stored.get("skipped", []),
        partial=stored.get("partial"),
    )


def _without_steps(value: Any) -> Any:
    """`steps_of` checks those."""
    if isinstance(value, dict):
        return {name: _without_steps(one) for name, one in value.items() if name != "steps"}
    return list(map(_without_steps, value)) if isinstance(value, list) else value


def _case_of(stored: Json, folder: Path, place: Place) -> CaseResult:
    return record_of(
        CaseResult,
        stored,
        id=str(stored["id"]),
        prompt=stored.get("prompt", ""),
        candidate=[run_of(run, folder, place) for run in stored.get("candidate", ())],
        baseline=[run_of(run, folder, place) for run in stored.get("baseline", ())],
        preferences=_records(Preference, stored.get("preferences", [])),
        history=_records(Message, stored.get("history")),
        checks_not_run=_records(Grade, stored.get("checks_not_run")),
    )


def _records(record_type: type[T], stored: list[Json] | None) -> list[T] | None:
    return None if stored is None else [record_of(record_type, one) for one in stored]


def run_of(stored: Json, folder: Path, place: Place | None = None) -> TaskRun:
    """From JSON that has passed its schema."""
    files = [
        File(file["name"], file["digest"], is_private=file.get("is_private"))
        for file in stored.get("files", ())
    ]
    return record_of(
        TaskRun,
        stored,
        files=[load_stored(file, folder) for file in files],
        grades=[record_of(Grade, grade) for grade in stored.get("grades", ())],
        steps=steps_of(stored.get("steps"), place or folder),
    )
