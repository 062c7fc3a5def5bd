"""Reading one check, in any dialect. Each of its fields is honoured, or refused by name."""

import json
import unicodedata
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import Any

from ..common.data import as_string
from ..common.errors import Place, UserError
from ..common.rows import Field, Row, as_flag, as_number, column
from ..common.schemas import Schema
from ..common.text import clip
from ..skills.ignoring import is_credential_file
from . import file_rules, step_rules  # noqa: F401 (importing them registers their rules)
from .fields import cannot_honour, has_content, refuse_unknown
from .outputs import NothingToTest, Outcome, Output, matching
from .rules import RULES, Named, Rule, TextRule

SENTENCE = ("text", "question", "description", "assertion", "criterion", "criteria", "rubric")
NAMING = ("rule", "check", "type")
SHARED = (
    Field("weight", as_number),
    Field("negate", as_flag, ("negated", "invert", "not")),
    Field("required", as_flag),
)
SHARED_NAMES = tuple(name for field in SHARED for name in field.names)
JUDGED_TYPES = ("", "llm", "judge", "llm_judge", "semantic", "qualitative")
GUIDANCE = ("pass", "fail", "pass_description", "fail_description", "expected", "examples")
# A judge can read the other fields of another tool's check. These would change how it counts.
NOT_FOR_A_JUDGE = ("arm", "skip", "disabled", "enabled", "optional", "threshold", "points", "match")
NEGATING = {"not", "no", "never", "absent", "negative", "forbidden", "banned", "exclude"}
NEGATING_MATCHES = ("not_contains", "not_contain", "none", "absent")

_SHARED_SCHEMA = Schema("task-evals.json#/$defs/check")


@dataclass(frozen=True)
class Check:
    text: str
    rule: Rule | None = None  # None for a check that a judge decides
    is_negated: bool = False
    weight: float = 1
    fails_case: bool = False  # a run that fails it scores nothing
    required: bool = False
    question: str = ""  # for the judge, where `text` is only the check's name
    needs_steps: bool = False  # for a judge, who cannot decide it without them
    is_indicator: bool = False  # shown for the runs that have a skill, and in no score

    def apply(self, output: Output) -> Outcome:
        assert self.rule
        try:
            outcome = self.as_asked(self.rule.test(output))
        except NothingToTest as nothing:
            return nothing.outcome
        read = matching(output.final_files, self.rule.glob) if self.rule.glob else []
        if private := [file.name for file in read if is_credential_file(file.name)]:
            return Outcome(outcome.passed, f"{private[0]} may hold credentials, and is not quoted")
        return outcome

    def as_asked(self, outcome: Outcome) -> Outcome:
        if self.is_negated and outcome.passed is not None:
            return Outcome(not outcome.passed, outcome.evidence)
        return outcome

    @property
    def name(self) -> str:
        """As results show it. A judge is asked the plain sentence, and its answer is turned."""
        return f"Not: {self.text}" if self.is_negated and not self.rule else self.text


def as_prose(value: Any) -> str:
    return "" if value is None else as_string(value).strip()


def read_check(entry: Any, place: Place) -> Check:
    if isinstance(entry, str) and entry.strip():
        return Check(entry.strip())
    row = Row.of(place.within(f"check {clip(json.dumps(entry, ensure_ascii=False), 50)}"), entry)
    shared = row.normalised(SHARED)
    _SHARED_SCHEMA.check_row(shared, row.place)
    is_negated = shared.get("negate", False)
    named = _rule_named(row)
    check = _rule_check(row, named, is_negated) if named else _judged_check(row, is_negated)
    return replace(check, weight=shared.get("weight", 1), required=shared.get("required", False))


def _rule_named(row: Row) -> Named | None:
    """None for a check that goes to a judge."""
    names = {key: column(row.text(key)) for key in NAMING if row.text(key)}
    known = {RULES[name] for name in names.values() if name in RULES}
    if len(known) > 1:
        raise row.error(f"{' and '.join(f'`{key}`' for key in names)} name different rules.")
    claimed = names.get("rule")
    if names.get("type") == "rule":
        claimed = claimed or names.get("check", "")
    if claimed is not None and claimed not in RULES and claimed not in ("llm", "judge"):
        close = get_close_matches(unicodedata.normalize("NFKC", claimed), RULES, n=1, cutoff=0.8)
        hint = f"Did you mean `{close[0]}`?" if close else f"The rules are {', '.join(RULES)}."
        raise row.error(f"there is no rule `{clip(claimed, 40)}`. {hint}")
    named = known.pop() if known else None
    if named and claimed is None and _is_another_tools(row, named):
        return None
    return named


def _is_another_tools(row: Row, named: Named) -> bool:
    """A `type` such as `command` may only be a heading over a sentence for the judge."""
    own_fields = [name for option in named.rule.options() for name in option.names]
    is_about_text = issubclass(named.rule, TextRule)  # then its `text` may be what to look for
    return not is_about_text and not row.has(*own_fields) and bool(row.text(*SENTENCE))


@cache
def _schema_of(rule: type[Rule]) -> Schema:
    return Schema(rule.json_schema())


def _rule_check(row: Row, named: Named, is_negated: bool) -> Check:
    name = next(row.text(key) for key in NAMING if column(row.text(key)) in RULES)
    for key in NAMING:
        other = column(row.text(key))
        if other not in RULES and " " not in row.text(key) and NEGATING & set(other.split("_")):
            raise row.error(f"`{key}: {other}` beside `{name}` has two meanings. Use `negate`.")
    row, says_absent = _in_our_words(row, named)
    options = named.rule.options()
    known = [*SENTENCE, *NAMING, *SHARED_NAMES, *(key for one in options for key in one.names)]
    refuse_unknown(row, known, f"a `{name}` check")
    try:
        record = row.normalised(options)
        _schema_of(named.rule).check(record, row.place)
        rule = named.rule(**record)
    except UserError as error:
        raise row.error(error.cause) from None
    is_negated = is_negated != (named.is_negated or says_absent)
    described = rule.describe_negated() if is_negated else rule.describe()
    if is_negated:
        rule = rule.for_negation()
    return Check(row.text(*SENTENCE, "name") or described, rule, is_negated)


def _in_our_words(row: Row, named: Named) -> tuple[Row, bool]:
    """The row without other tools' ways of saying things, and whether its `match` negates it."""
    cells = dict(row.cells)
    match = column(row.text("match"))
    says_absent = match in NEGATING_MATCHES
    if named.is_negated and match not in ("", "any"):
        raise row.error(f"`match: {match}` on a negative rule has two meanings. Remove it.")
    if says_absent and row.get("negate") is not None:
        raise row.error(f"`match: {match}` together with `negate` has two meanings. Keep one.")
    if says_absent or match == "contains":
        del cells["match"]
    for name in ("ignore_case", "case_insensitive"):
        ignores_case = as_flag(cells.get(name))
        if isinstance(ignores_case, bool) and "case_sensitive" not in cells:
            del cells[name]
            cells["case_sensitive"] = not ignores_case
    return Row(row.place, cells), says_absent


def _judged_check(row: Row, is_negated: bool) -> Check:
    """The judge gets the sentence, with the check's other fields in brackets."""
    kind = column(row.text("rule", "type"))
    # Some tools put the type in `check`, and others the sentence. Only a sentence has spaces.
    if not kind and " " not in row.text("check"):
        kind = column(row.text("check"))
    spare = [key for key in ("check", "name") if " " in row.text(key) and kind in JUDGED_TYPES]
    sentence = row.text(*SENTENCE, *spare)
    if not sentence:
        cause = "there is no sentence for a judge. Give it a `text`."
        if kind not in JUDGED_TYPES:
            cause = f"`{kind}` is not one of our rules, and {cause}"
        raise row.error(cause)
    if kind in JUDGED_TYPES:
        refuse_unknown(row, [*SENTENCE, *NAMING, *SHARED_NAMES, *GUIDANCE], "a judged check")
    for name in NOT_FOR_A_JUDGE:
        if has_content(row, name):
            raise row.error(cannot_honour(name, "a judged check"))
    details = [
        f"{key}: {as_prose(value)}"
        for key, value in row.cells.items()
        if key not in ("name", "id", *SHARED_NAMES) and as_prose(value) not in (sentence, "llm")
    ]
    text = f"{sentence} ({'; '.join(details)})" if details else sentence
    return Check(text, is_negated=is_negated)
