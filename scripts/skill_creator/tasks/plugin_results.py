"""Reading the `aggregate-result.json` of a `plugin eval` run. Its scores are computed again."""

import re
from dataclasses import replace

from ..common.rows import Field, Row, as_error, as_flag, as_number
from ..common.schemas import Schema
from ..common.tables import Table
from .checks import as_prose
from .runs import CaseResult, Grade, TaskResults, TaskRun

RESULT_FILE = "aggregate-result.json"
JUDGED = ("llm", "baseline")
GRADE_FIELDS = (Field("passed", as_flag), Field("weight", as_number), Field("scored", as_flag))
RUN_FIELDS = (Field("cost_usd", as_number), Field("duration_seconds", as_number))

_GRADE_SCHEMA = Schema("common.json#/$defs/grade")
_RUN_SCHEMA = Schema({"additionalProperties": {"$ref": "common.json#/$defs/amount"}})


def is_plugin_result(table: Table) -> bool:
    return table.head.has("schema_version") and table.head.has("aggregates", "claude_version")


def parse_plugin_result(table: Table) -> TaskResults:
    head = table.head
    if head.text("schema_version") != "1":
        raise head.error(f"`schemaVersion` {head.text('schema_version')} is not one that we read.")
    cases = [_case(row) for row in table.rows()]
    if not cases:
        raise head.error("nothing measured: it holds no cases.")
    partial = None
    if as_flag(head.get("partial")) is True:
        partial = f"the run stopped early ({head.text('partial_reason') or 'no reason is given'})"
    plugins = Row.of(head.place.within("suite"), head.get("suite") or {}).items("plugins")
    names = (Row.of(head.place.within("plugins"), plugin).text("name") for plugin in plugins)
    return TaskResults(skill_name=", ".join(names), cases=cases, partial=partial)


def _rows(owner: Row, name: str) -> list[Row]:
    entries = enumerate(owner.items(name), 1)
    return [Row.of(owner.place.within(f"{name} {number}"), entry) for number, entry in entries]


def _case(row: Row) -> CaseResult:
    arms = Row.of(row.place.within("arms"), row.get("arms") or {})
    judged = {one.text("name") for one in _rows(row, "graders") if one.text("type") in JUDGED}
    return CaseResult(
        id=row.text("name", "dir") or row.place.part,
        prompt=row.text("prompt_markdown"),
        candidate=[_run(run, judged) for run in _rows(arms, "with")],
        baseline=[_run(run, judged) for run in _rows(arms, "without")],
        name_skill=False,
    )


def _run(row: Row, judged: set[str]) -> TaskRun:
    amounts = row.normalised(RUN_FIELDS)
    _RUN_SCHEMA.check(amounts, row.place)
    seconds = amounts.get("duration_seconds")
    run = TaskRun(cost_usd=amounts.get("cost_usd"), duration_ms=seconds and 1000 * seconds)
    if row.get("aborted"):
        why = as_prose(row.get("aborted"))
        breach = Grade("Calls its mocked servers as expected", False, why, fails_case=True)
        return replace(run, grades=[breach])
    # That tool grades a run that timed out or met a rate limit, and it then scores about 0.
    # One that used up its turns did all that it was allowed to, so its grades stand.
    error = as_error(row.get("error"))
    if error and not re.search(r"(?i)max(?:imum number of|_)? ?turns", error):
        return replace(run, error=error)
    grades = {grade.text: grade for grade in map(_grade, _rows(row, "graders"))}
    if as_flag(row.get("skipped_paid_graders")) is True:
        for name in sorted(judged):
            known = grades.get(name, Grade(name, None))
            grades[name] = replace(known, passed=None, evidence="skipped, at the cost ceiling")
    if not grades:
        return replace(run, error="the run lists no graders")
    return replace(run, grades=list(grades.values()))


def _grade(row: Row) -> Grade:
    record = {"text": row.text("name"), "passed": None, **row.normalised(GRADE_FIELDS)}
    _GRADE_SCHEMA.check(record, row.place)
    explanation = as_prose(row.get("explanation"))
    has_crashed = explanation.startswith(("grader threw", "judge call failed"))
    return Grade(
        record["text"],
        None if has_crashed else record["passed"],
        explanation,
        weight=None if record.get("weight", 1) == 1 else record["weight"],
        scored=None if record.get("scored", True) else False,
    )
