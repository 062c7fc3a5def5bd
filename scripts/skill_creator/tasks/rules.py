"""The registry of rules, which are the checks that need no judge, and the rules about text.

A rule is one class. Its fields say how it is read and validated, its docstring becomes its entry
in the reference, and `test` decides it. `negate`, `weight` and `text` work for every rule.
After a change, run `python docs/generate.py`.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..common import patterns
from ..common.data import Json
from ..common.errors import UserError
from ..common.rows import Field, as_flag, as_given, as_list, as_number, as_text
from ..common.text import clip, one_line, unfence, word_count
from ..skills.secrets import without_secrets
from .outputs import Outcome, Output
from .user_schemas import first_fault, require_usable

R = TypeVar("R", bound="type[Rule]")


def option(
    schema: Json, convert: Callable[[Any], Any] = as_text, *aliases: str, default: Any = MISSING
) -> Any:
    """A field of a rule: its JSON Schema, how to read what people write, and its other names."""
    return field(default=default, metadata={"schema": schema, "reading": (convert, aliases)})


class Rule(ABC):
    __dataclass_fields__: ClassVar[dict[str, Any]]
    needs_content: ClassVar[bool] = False  # whether only a reply that does the task can pass it

    @abstractmethod
    def test(self, output: Output) -> Outcome: ...

    @abstractmethod
    def describe(self) -> str:
        """The check's name, where its author gave it none."""

    def describe_negated(self) -> str:
        return f"Not: {self.describe()}"

    def for_negation(self) -> "Rule":
        """The rule whose failure is this one's opposite."""
        return self

    @property
    def glob(self) -> str:
        """Of the files that it reads. Empty if it reads the reply."""
        return str(getattr(self, "path", ""))

    @classmethod
    def options(cls) -> list[Field]:
        return [Field(one.name, *one.metadata["reading"]) for one in fields(cls)]

    @classmethod
    def json_schema(cls) -> Json:
        return {
            "type": "object",
            "required": [one.name for one in fields(cls) if one.default is MISSING],
            "properties": {one.name: one.metadata["schema"] for one in fields(cls)},
        }


class Named(NamedTuple):
    """What a name in an eval file stands for."""

    rule: type[Rule]
    is_negated: bool


RULES: dict[str, Named] = {}


def register(*names: str, negated: Sequence[str] = ()) -> Callable[[R], R]:
    """Our name comes first, then other tools'. Under a `negated` name the test must fail."""

    def add(rule: R) -> R:
        RULES.update(dict.fromkeys(names, Named(rule, is_negated=False)))
        RULES.update(dict.fromkeys(negated, Named(rule, is_negated=True)))
        return rule

    return add


def text_schema(description: str, **more: Any) -> Json:
    return {"description": description, "type": "string", **more}


def flag_schema(description: str) -> Json:
    return {"description": description, "$ref": "common.json#/$defs/flag"}


def count_schema(description: str) -> Json:
    return {"description": description, "type": "number", "minimum": 0}


def glob_schema(description: str) -> Json:
    remedy = "A glob has no {a,b}. Write a check for each."
    return text_schema(description, pattern=r"^(?!.*\{.*,.*\})", remedy=remedy)


def as_path(value: Any) -> Any:
    return value.strip().replace("\\", "/").removeprefix("./") if isinstance(value, str) else value


def as_written(value: Any) -> Any:
    """Text with its spaces, or a number as text."""
    return str(value) if isinstance(value, (int, float)) and not isinstance(value, bool) else value


@dataclass(frozen=True, kw_only=True)
class TextRule(Rule):
    """A rule about the reply or, with a `path`, about the files that the run wrote."""

    path: str = option(
        glob_schema("A file or glob that the run wrote, to check in place of the reply."),
        as_path,
        "file",
        "glob",
        default="",
    )

    def text_of(self, output: Output) -> str:
        return "\n".join(output.texts(self.path))

    def about(self, claim: str) -> str:
        return f"{self.path}: {claim}" if self.path else claim


@register("regex", "contains_pattern", negated=("not_regex", "not_contains_pattern"))
@dataclass(frozen=True, kw_only=True)
class Regex(TextRule):
    """Passes when the Python pattern is found. `^` and `$` match at each line."""

    FLAGS: ClassVar = {"i": re.IGNORECASE, "s": re.DOTALL, "m": re.MULTILINE}
    needs_content = True

    pattern: str = option(text_schema("A Python regular expression."), as_written, "regex", "value")
    case_sensitive: bool = option(flag_schema("True by default."), as_flag, default=True)
    flags: str = option(
        text_schema(
            "`i` ignores case, and `s` lets `.` match a line end.",
            pattern="^[ism]*$",
            remedy="Use only i, s and m.",
        ),
        default="",
    )

    def __post_init__(self) -> None:
        patterns.require_usable(self.pattern)

    def test(self, output: Output) -> Outcome:
        flags = re.MULTILINE if self.case_sensitive else re.MULTILINE | re.IGNORECASE
        for letter in self.flags:
            flags |= self.FLAGS[letter]
        found = patterns.search(self.pattern, self.text_of(output), flags)
        if found is None:
            return Outcome(False, f"no match for /{clip(self.pattern, 200)}/")
        return Outcome(True, f'found "{clip(without_secrets(found))}"')

    def describe(self) -> str:
        return self.about(f"Matches /{self.pattern}/{self.flags}")

    def describe_negated(self) -> str:
        return self.about(f"Does not match /{self.pattern}/{self.flags}")


@register("contains", "contains_phrase", negated=("not_contains", "banned_phrases"))
@dataclass(frozen=True, kw_only=True)
class Contains(TextRule):
    """Passes when the text holds the values. Curly quotes and special spaces count as plain."""

    PLAIN: ClassVar = str.maketrans("‘’ʼ“”\u2010\u2011\xa0\u2009\u202f", "'''\"\"--   ")
    needs_content = True

    values: Sequence[str] = option(
        {
            "description": "The words or phrases to look for.",
            "type": ["array", "string"],
            "minItems": 1,
            "items": {"type": "string", "minLength": 1},
        },
        lambda given: [as_written(value) for value in as_list(given)],
        *("value", "phrases", "phrase"),
    )
    match: str = option(
        {"description": "How many must be there: `any` by default.", "enum": ["any", "all"]},
        lambda given: str(given).strip().lower(),
        default="any",
    )
    case_sensitive: bool = option(flag_schema("False by default."), as_flag, default=False)

    def test(self, output: Output) -> Outcome:
        text = self.text_of(output)
        folded = self._folded(text)
        searched = (folded, one_line(folded))  # a phrase may be wrapped over two lines
        present = []
        for value in self.values:
            # A value with no letter in it, such as a curly quote, is about its very characters.
            has_words = any(map(str.isalnum, value))
            if value in text or (has_words and any(self._folded(value) in one for one in searched)):
                present.append(value)
        absent = [value for value in self.values if value not in present]
        if self.match == "all" and absent:
            return Outcome(False, f"missing: {', '.join(absent)}")
        if not present:
            return Outcome(False, f"none found of: {', '.join(absent)}")
        return Outcome(True, f"found: {', '.join(present)}")

    def _folded(self, text: str) -> str:
        plain = unicodedata.normalize("NFC", text).translate(self.PLAIN)
        return plain if self.case_sensitive else plain.casefold()

    def describe(self) -> str:
        return self.about(f"Contains {self.match} of: {', '.join(self.values)}")

    def describe_negated(self) -> str:
        amount = "none" if self.match == "any" else "not all"
        return self.about(f"Contains {amount} of: {', '.join(self.values)}")


@register("word_count")
@dataclass(frozen=True, kw_only=True)
class WordCount(TextRule):
    """Passes when the number of words is within both limits.

    A Han or kana character is a word, and a bullet or other bare punctuation is not.
    """

    min: float | None = option(count_schema("The fewest words."), as_number, default=None)
    max: float | None = option(count_schema("The most words."), as_number, default=None)

    def __post_init__(self) -> None:
        is_unlimited = self.min is None and self.max is None
        if is_unlimited or (self.max is not None and self.max < (self.min or 0)):
            raise UserError("give `min`, `max` or both, with min <= max.")

    def test(self, output: Output) -> Outcome:
        words = word_count(self.text_of(output))
        is_short = self.min is not None and words < self.min
        is_long = self.max is not None and words > self.max
        return Outcome(not is_short and not is_long, f"{words} words")

    def describe(self) -> str:
        limits = {"at least": self.min, "at most": self.max}
        given = [f"{name} {limit:.0f}" for name, limit in limits.items() if limit is not None]
        return self.about(f"Has {' and '.join(given)} words")


@register("json_schema")
@dataclass(frozen=True, kw_only=True)
class JsonSchema(TextRule):
    """Passes when the text is JSON that fits the schema. With a glob, each file must fit.

    As in the standard, `format` only describes: use `pattern` to hold a date to its form.
    """

    needs_content = True

    schema: Json = option(
        {"description": "A JSON Schema.", "type": "object", "additionalProperties": True}, as_given
    )

    def __post_init__(self) -> None:
        require_usable(self.schema)

    def test(self, output: Output) -> Outcome:
        for text in output.texts(self.path):
            if fault := first_fault(self.schema, text if self.path else unfence(text)):
                return Outcome(False, fault)
        return Outcome(True, "it fits")

    def describe(self) -> str:
        return f"{self.path or 'The output'} fits the schema"
