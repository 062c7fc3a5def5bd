"""The outcomes of task runs, and the reader of our own results file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..common.data import Json, left_out_if_none, record_of
from ..common.schemas import Schema
from ..common.snapshots import File, load_stored
from ..common.tables import Table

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


@dataclass(frozen=True, kw_only=True)
class TaskRun:
    output: str = ""
    files: Sequence[File] = ()
    grades: Sequence[Grade] = ()
    error: str | None = None
    tokens: float | None = None
    duration_ms: float | None = None

    @property
    def score(self) -> float | None:
        """The share, by weight, of its decided checks that it passed."""
        decided = [grade for grade in self.grades if grade.passed is not None]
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


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    id: str
    prompt: str
    candidate: Sequence[TaskRun] = ()
    baseline: Sequence[TaskRun] = ()
    preferences: Sequence[Preference] = ()


@dataclass(frozen=True, kw_only=True)
class TaskResults:
    skill_name: str
    cases: Sequence[CaseResult]
    candidate_name: str = CANDIDATE
    baseline_name: str = NO_SKILL
    skipped: list[str] = field(default_factory=list)


def parse_task_results(table: Table, folder: Path) -> TaskResults:
    """Our own results file, whose output files lie in `folder`."""
    stored = table.head.cells
    _SCHEMA.check(stored, table.head.place)
    cases = [
        CaseResult(
            id=str(case["id"]),
            prompt=case.get("prompt", ""),
            candidate=[run_of(run, folder) for run in case.get("candidate", ())],
            baseline=[run_of(run, folder) for run in case.get("baseline", ())],
            preferences=[
                Preference(one["winner"], one.get("evidence", ""))
                for one in case.get("preferences", ())
            ],
        )
        for case in stored["cases"]
    ]
    return TaskResults(
        skill_name=stored.get("skill_name", ""),
        cases=cases,
        candidate_name=stored["candidate"]["name"],
        baseline_name=stored["baseline"]["name"],
        skipped=stored.get("skipped", []),
    )


def run_of(stored: Json, folder: Path) -> TaskRun:
    """From JSON that has passed its schema."""
    files = [File(file["name"], file["digest"]) for file in stored.get("files", ())]
    return record_of(
        TaskRun,
        stored,
        files=[load_stored(file, folder) for file in files],
        grades=[record_of(Grade, grade) for grade in stored.get("grades", ())],
    )
