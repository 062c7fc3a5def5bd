"""Reading another tool's graded workspace: `iteration-N/EVAL/CONFIG/[run-K/]grading.json`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..common.data import read_json, record_of
from ..common.errors import Place, UserError
from ..common.rows import Field, Row, as_flag, as_number
from ..common.schemas import Schema
from ..skills.walk import is_own_folder, list_folder, load_tree, walk
from .checks import as_prose
from .runs import CANDIDATE, NO_SKILL, OLD_SKILL, CaseResult, Grade, TaskResults, TaskRun

GRADING = "grading.json"
ALIKE = 0.7  # how like each other two wordings of one check are, at the least
METADATA = "eval_metadata.json"
ROLES = {name: name for name in (CANDIDATE, NO_SKILL, OLD_SKILL)}
ROLES |= {"new_skill": CANDIDATE, "no_skill": NO_SKILL, "baseline": NO_SKILL}
GRADE_FIELDS = (Field("passed", as_flag), Field("evidence", as_prose), Field("weight", as_number))

_GRADE_SCHEMA = Schema("common.json#/$defs/grade")


def in_order(paths: Iterable[Path]) -> list[Path]:
    """With `iteration-10` after `iteration-2`."""

    def padded(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(9), str(path))

    return sorted(paths, key=padded)


def _folders(parent: Path, glob: str) -> list[Path]:
    return in_order(filter(Path.is_dir, parent.glob(glob)))


def read_graded_workspace(path: Path) -> TaskResults:
    """Sides go by role, summaries are recomputed, and whatever is not read is listed."""
    return _Reader(path).read()


class _Reader:
    def __init__(self, path: Path) -> None:
        self._top = path
        *earlier, self._iteration = _folders(path, "iteration-*") or [path]
        self._skipped = [f"{folder.name}: an earlier iteration" for folder in earlier]
        self._visited: set[Path] = set()

    def read(self) -> TaskResults:
        found = {case: self._sides(case) for case in _folders(self._iteration, "*")}
        strays = self._list_strays()
        found = {case: sides for case, sides in found.items() if sides or case.name in strays}
        if not any(run.grades for sides in found.values() for run in sides.get(CANDIDATE, ())):
            causes = "".join(f"\n  {cause}" for cause in self._skipped[:5])
            cause = f"nothing measured: found no readable EVAL/{CANDIDATE}/{GRADING}.{causes}"
            raise UserError(cause, self._iteration)
        by_use = sorted(
            (OLD_SKILL, NO_SKILL), key=lambda role: -sum(role in sides for sides in found.values())
        )
        baseline, unused = by_use
        cases = []
        for folder, sides in found.items():
            if unused in sides:
                self._skip(folder / unused, f"the baseline is {baseline}")
            new, old = sides.get(CANDIDATE, []), sides.get(baseline, [])
            case = CaseResult(
                id=folder.name,
                prompt=as_prose(self._optional(folder / METADATA).get("prompt")),
                candidate=_on_shared_checks(new, old),
                baseline=_on_shared_checks(old, new),
            )
            cases.append(case)
        return TaskResults(
            skill_name=self._iteration.resolve().parent.name.removesuffix("-workspace"),
            cases=cases,
            baseline_name=baseline,
            skipped=self._skipped,
        )

    def _skip(self, path: Path, why: str) -> None:
        self._skipped.append(f"{path.relative_to(self._top).as_posix()}: {why}")

    def _sides(self, case: Path) -> dict[str, list[TaskRun]]:
        sides = {}
        for config in _folders(case, "*"):
            role = ROLES.get(config.name)
            if role and role not in sides:
                sides[role] = [self._run(run) for run in _folders(config, "run-*") or [config]]
        return sides

    def _list_strays(self) -> set[str]:
        """List each grading file that is somewhere else. Returns the cases that hold one."""

        def should_enter(name: str, entry: Any) -> bool:
            is_run_output = entry.name == "outputs" and Path(entry).parent in self._visited
            return is_own_folder(name, entry) and not is_run_output

        cases = set()
        for name, entry in walk(list_folder(self._iteration), should_enter, marks=()):
            if entry.name.lower() == GRADING and Path(entry).parent not in self._visited:
                wanted = f"EVAL/CONFIG/[run-K/], with CONFIG one of {CANDIDATE}, {NO_SKILL} and "
                self._skip(Path(entry), f"not read, since it is not in {wanted}{OLD_SKILL}")
                cases.add(name.partition("/")[0])
        return cases

    def _run(self, folder: Path) -> TaskRun:
        self._visited.add(folder)
        try:
            grades = _read_grades(folder / GRADING)
        except (UserError, OSError) as error:
            why = error.cause if isinstance(error, UserError) else str(error.strerror)
            self._skip(folder / GRADING, why)
            return TaskRun(error=f"no readable {GRADING}")
        timing = self._optional(folder / "timing.json")
        return TaskRun(
            files=load_tree(folder / "outputs"),
            grades=grades,
            tokens=_recorded(timing.get("total_tokens")),
            duration_ms=_recorded(timing.get("duration_ms")),
        )

    def _optional(self, path: Path) -> Row:
        """The grades stand without this file."""
        try:
            return Row.of(Place(str(path)), read_json(path) if path.is_file() else {})
        except UserError as error:
            self._skip(path, error.cause)
            return Row(Place(str(path)), {})


def _on_shared_checks(runs: list[TaskRun], others: list[TaskRun]) -> list[TaskRun]:
    """A check that only one side was graded on cannot tell the sides apart."""

    def checks_of(side: list[TaskRun]) -> set[str]:
        return {grade.text.casefold() for run in side for grade in run.grades}

    own, theirs = checks_of(runs), checks_of(others)
    is_reworded = len(own) == len(theirs) and own.isdisjoint(theirs)  # each grader in its own words
    if not theirs or is_reworded:
        return runs

    def if_shared(grade: Grade) -> Grade:
        text = grade.text.casefold()
        if text in theirs or get_close_matches(text, theirs - own, n=1, cutoff=ALIKE):
            return grade
        return replace(grade, passed=None, evidence="only one side was graded on it")

    return [replace(run, grades=list(map(if_shared, run.grades))) for run in runs]


def _recorded(amount: Any) -> float | None:
    """Those tools write 0 for what they did not record."""
    amount = as_number(amount)
    return amount if isinstance(amount, (int, float)) and amount > 0 else None


def _read_grades(path: Path) -> list[Grade]:
    grading = Row.of(Place(str(path)), read_json(path))
    lists = [grading.items(name) for name in ("expectations", "assertion_results")]
    items = lists[0] + [item for item in lists[1] if item not in lists[0]]
    grades = []
    for row in (Row.of(grading.place, item) for item in items):
        record = {"text": row.text("text", "name"), **row.normalised(GRADE_FIELDS)}
        if row.has("passed"):
            record.setdefault("passed", None)
        _GRADE_SCHEMA.check_row(record, row.place)
        grades.append(record_of(Grade, record))
    if not grades:
        raise grading.error("it holds no graded checks.")
    return grades
