"""Matching a judge's verdicts to the questions that it was asked."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..common.rows import FLAGS, Row, is_blank
from ..common.text import clip, count, one_line
from .plan import CANNOT_TELL, Judgement
from .replies import bare

Questions = Sequence[Mapping[str, Any]]

# The fields in which a verdict may say which question it answers.
_REFERENCE = re.compile(
    r"(?:check|question|criterion|dimension|item|text)(?:_(?:number|num|no|id|index|text))?"
    r"|number|num|no|n|id|index|idx|#"
)
_NUMBER = re.compile(r"(?i)(?:check|question|q|c)?[ _-]?#?(\d{1,4})(?:[.):].*)?")
UNDECIDED = re.compile(r"(?i)can(?:not|['’]t)[ _-]tell|undecided|unknown|\?")
# A judge that is forced to choose says in its evidence that it never saw the file.
_UNABLE = r"(?:cannot|can not|can['’]t|could not|couldn['’]t|(?:un|not |n['’]t )able to|no way to)"
DID_NOT_SEE = re.compile(
    rf"(?i){_UNABLE} (?:\w+ly )?(?:open|access|be opened|be accessed)\b"
    # These verbs are also said of the output's reader, so their subject must be the judge.
    rf"|(?:^|[.;:,(—-] ?|\b(?:I|we|judge|grader|but|and|so|am|was|have|I['’]m|there is) ?)"
    rf"{_UNABLE} (?:\w+ly )?(?:read|view|see|inspect|verify|confirm|check|tell)\b"
    rf"|{_UNABLE} be (?:read|viewed|inspected|verified|confirmed|checked)"
    r"|(?:\bno|n['’]t have|not have) access to"
    r"|(?:file|contents?|document|\.[a-z]{3,4}) (?:is|are|was|were) "
    r"(?:not (?:shown|provided|visible|readable|accessible)|unreadable)"
    r"|无法(?:打开|读取|访问|查看|验证|确认|判断)"
)


def has_verdict(item: Any) -> bool:
    """A sheet comes with a blank verdict for each question."""
    return not is_blank(item.get("choice") if isinstance(item, dict) else item)


def read_verdicts(row: Row, questions: Questions) -> list[Judgement]:
    given = row.get("verdicts")
    if isinstance(given, dict) and "choice" not in given:  # keyed by number
        items = [_as_object(item) | {"check": number} for number, item in given.items()]
    else:
        items = [_as_object(item) for item in row.items("verdicts")]
    if len(items) != len(questions):
        raise row.error(f"{count(len(items), 'verdict')} given, for {len(questions)} asked.")
    verdicts = _in_order([Row.of(row.place, item) for item in items], questions)
    pairs = zip(verdicts, questions, strict=True)
    return [_judgement(number, *pair) for number, pair in enumerate(pairs, 1)]


def _as_object(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"choice": item}


def _in_order(verdicts: list[Row], questions: Questions) -> list[Row]:
    """By their numbers if they have any, and otherwise as they stand."""
    if len(verdicts) == 1:
        return verdicts
    texts = [one_line(question["text"]).casefold() for question in questions]
    numbers = [_number_of(verdict, texts) for verdict in verdicts]
    places = list(range(1, len(verdicts) + 1))
    if all(number in (None, place) for number, place in zip(numbers, places, strict=True)):
        return verdicts
    if set(numbers) != set(places):
        raise verdicts[0].error(f"the verdicts are not numbered 1 to {len(places)}, each once.")
    return [verdicts[numbers.index(place)] for place in places]


def _number_of(verdict: Row, texts: list[str]) -> int | None:
    """Which of the questions, given by their folded `texts`, it says that it answers."""
    references = [
        one_line(str(value))
        for key, value in verdict.cells.items()
        if _REFERENCE.fullmatch(key) and not is_blank(value)
    ]
    for key, value in verdict.cells.items():
        repeated = one_line(str(value)).casefold()
        if repeated in texts and key not in ("choice", "evidence"):
            return texts.index(repeated) + 1
    for reference in references:
        if number := _NUMBER.fullmatch(reference):
            return int(number[1])
        name = reference.casefold().replace("_", " ")
        named = [place for place, text in enumerate(texts, 1) if text.startswith(f"{name}:")]
        if len(named) == 1:
            return named[0]
    if references:
        raise verdict.error(f'no question is "{clip(references[0], 40)}".')
    return None


def _judgement(number: int, verdict: Row, question: Mapping[str, Any]) -> Judgement:
    choices = question["choices"]
    typed = bare(verdict.text("choice")).lower()
    evidence = str(verdict.get("evidence") or "").strip()
    if "yes" in choices and typed in FLAGS:
        typed = "yes" if FLAGS[typed] else "no"
    has_unseen_files = CANNOT_TELL in choices
    if UNDECIDED.fullmatch(typed) or (has_unseen_files and DID_NOT_SEE.search(evidence)):
        return Judgement(CANNOT_TELL, evidence)
    for choice in choices:
        if choice.lower() == typed:
            return Judgement(choice, evidence)
    wanted = ", ".join(dict.fromkeys([*choices, CANNOT_TELL]))
    raise verdict.error(f'verdict {number} is "{clip(typed, 40)}". Write one of: {wanted}.')
