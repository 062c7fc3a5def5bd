"""Cases from real use: reading them, and adding their misses to a skill's eval files."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.data import Json, to_json, versioned
from ..common.errors import UserError
from ..common.files import read_text, write_text
from ..common.rows import Field, as_flag
from ..common.schemas import Schema
from ..common.snapshots import digest
from ..common.tables import Table, read_table, table_in
from ..common.text import same_request
from ..skills.evals import REQUEST_NAMES, TASKS, TRIGGERS, EvalFile, is_placeholder
from ..skills.secrets import without_secrets
from ..skills.skill import Skill
from ..tasks.inputs import tasks_in
from ..triggers.sets import Query, read_queries

LISTS = ("cases", "results")
OUTCOMES = {"good": True, "ok": True, "success": True, "bad": False, "failure": False}
OUTCOME = Field(
    "outcome_good",
    lambda given: OUTCOMES.get(str(given).strip().lower(), as_flag(given)),
    ("outcome", "good"),
)
NOTE = Field("note", aliases=("notes",))
FIELDS = (Field("triggered", as_flag), Field("should_trigger", as_flag), OUTCOME, NOTE)

_SCHEMA = Schema("field-case.json")


@dataclass(frozen=True, kw_only=True)
class FieldCase:
    request: str
    triggered: bool | None = None
    should_trigger: bool | None = None
    outcome_good: bool | None = None
    note: str = ""

    @property
    def misfired(self) -> bool:
        is_known = self.should_trigger is not None and self.triggered is not None
        return is_known and self.should_trigger != self.triggered

    @property
    def went_badly(self) -> bool:
        """With the skill at work, as far as anybody knows."""
        is_its_work = self.triggered is not False and self.should_trigger is not False
        return is_its_work and self.outcome_good is False


def read_field_cases(path: Path) -> list[FieldCase]:
    return parse_field_cases(read_table(path, LISTS, ("request", *REQUEST_NAMES)))


def parse_field_cases(table: Table) -> list[FieldCase]:
    cases = []
    for row in table.rows():
        record = row.normalised(FIELDS)
        if request := row.text("request", "query", *REQUEST_NAMES):
            record["request"] = request
        _SCHEMA.check_row(record, row.place)
        cases.append(FieldCase(**record))
    has_outcomes = any(case.outcome_good is not None for case in cases)
    has_labels = any(None not in (case.triggered, case.should_trigger) for case in cases)
    if not has_outcomes and not has_labels:
        wanted = "`outcome_good`, or both `triggered` and `should_trigger`"
        raise table.head.error(f"nothing measured: no case has {wanted}.")
    return cases


@dataclass(frozen=True, kw_only=True)
class Misses:
    """The field's failures that the eval files do not hold yet."""

    queries: Sequence[Query]
    tasks: Sequence[FieldCase]
    held_back: Sequence[str]


def _key(request: str) -> str:
    return same_request(request).casefold()


def new_misses(files: Mapping[EvalFile, Path], cases: Sequence[FieldCase]) -> Misses:
    """`files` are the eval files in use, which may be drafts in the workspace."""
    trigger_file = files[TRIGGERS]
    task_file = files[TASKS]
    queries = [] if TRIGGERS.is_unwritten(trigger_file) else read_queries(trigger_file)
    tasks = [] if TASKS.is_unwritten(task_file) else tasks_in(task_file, task_file.parent, None)
    labels = {_key(query.query): {query.should_trigger} for query in queries}
    known_queries = set(labels)
    known_prompts = {_key(task.prompt) for task in tasks}
    for case in cases:
        if case.should_trigger is not None:
            labels.setdefault(_key(case.request), set()).add(case.should_trigger)
    new_queries: dict[str, Query] = {}
    new_tasks: dict[str, FieldCase] = {}
    held_back = {}
    for case in (case for case in cases if case.misfired or case.went_badly):
        key = _key(case.request)
        if any(without_secrets(text) != text for text in (case.request, case.note)):
            held_back[key] = f"it holds a secret: {without_secrets(case.request)}"
        elif case.misfired and len(labels[key]) > 1:
            held_back[key] = f"it is labelled both ways: {case.request}"
        elif case.misfired and key not in known_queries:
            new_queries.setdefault(key, Query(case.request, bool(case.should_trigger)))
        elif case.went_badly and key not in known_prompts:
            new_tasks.setdefault(key, case)
    return Misses(
        queries=list(new_queries.values()),
        tasks=list(new_tasks.values()),
        held_back=list(held_back.values()),
    )


def add_misses(skill: Skill, files: Mapping[EvalFile, Path], misses: Misses) -> None:
    queries = [{"query": one.query, "should_trigger": one.should_trigger} for one in misses.queries]
    tasks = [
        {
            "id": f"field-{digest(one.request)[:6]}",
            "prompt": one.request,
            "expected_output": one.note,
        }
        for one in misses.tasks
    ]
    additions: list[tuple[EvalFile, str, list[Json]]] = [
        (TRIGGERS, "queries", queries),
        (TASKS, "evals", tasks),
    ]
    texts = {
        files[kind]: _with_records(skill, files[kind], kind, key, records)
        for kind, key, records in additions
        if records
    }
    for path, text in texts.items():
        write_text(path, text)


def _with_records(skill: Skill, path: Path, kind: EvalFile, key: str, records: list[Json]) -> str:
    """An eval file with these added. It keeps its other fields, and loses only our placeholders."""
    if path.is_dir():
        raise UserError("each case here is a folder with graders. Add the misses by hand.", path)
    if path.suffix != ".json":
        raise UserError("rewriting YAML would lose its comments. Add the misses by hand.", path)
    text = read_text(path) if path.exists() else ""
    data: Any = versioned({"skill_name": skill.name, key: []})
    mark = digest(text)  # carries each decimal through as it was written: 19.90 is not 19.9
    if text:
        data = json.loads(text, parse_float=lambda written: mark + written, strict=False)
    table = table_in(data, str(path), kind.lists, key_columns=())
    requests = [str(row.get(*REQUEST_NAMES)) for row in table.rows(text_as="prompt")]
    kept = [
        old for old, one in zip(table.records, requests, strict=True) if not is_placeholder(one)
    ]
    table.records[:] = [*kept, *records]
    rewritten = re.sub(f'"{mark}([^"]*)"', r"\1", to_json(data))
    return rewritten.replace("\n", "\r\n" if "\r\n" in text else "\n")
