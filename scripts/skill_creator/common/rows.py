"""One record of a user's file, and its translation into our own names and types.

A converter returns what it cannot convert as it is, so that the schema refuses it by name.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from .data import Json, check_version
from .errors import Place, UserError
from .text import clip

YES = (
    *("yes", "y", "true", "t", "1", "1.0"),
    *("是", "はい", "wahr", "vrai", "verdadero", "ja", "oui", "sí"),
)
NO = (
    *("no", "n", "false", "f", "0", "0.0"),
    *("否", "いいえ", "falsch", "faux", "falso", "nein", "non"),
)
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
NO_ERROR = frozenset({*NO, "none", "null", "n/a", "-"})
NUMBER = re.compile(r"(\d{1,15}(\.\d+)?|\.\d+)([eE][-+]?\d{1,2})?")


@lru_cache(maxsize=1024)
def column(name: str) -> str:
    """`Should Trigger`, `should-trigger` and `shouldTrigger` are one column."""
    bare = name.strip(" \t\xa0\ufeff\u200b?")
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", bare).lower()


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_given(value: Any) -> Any:
    return value


def as_text(value: Any) -> Any:
    if isinstance(value, (dict, list)):
        return value
    return str(value).strip().replace("\r\n", "\n")


def as_flag(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    return FLAGS.get(str(value).strip().lower(), value)


def as_number(value: Any) -> Any:
    if isinstance(value, str) and NUMBER.fullmatch(value.strip()):
        return float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int) and abs(value) > 10**15:
        return "too large"
    return value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_error(value: Any) -> str | None:
    """Why a run failed. `FALSE` or `none` in that column says that it did not."""
    text = str(value).strip()
    if not value or text.lower() in NO_ERROR:
        return None
    return text


class Field(NamedTuple):
    """A field under our name for it, and the names that other tools give it."""

    name: str
    convert: Callable[[Any], Any] = as_text
    aliases: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


class Row(NamedTuple):
    place: Place
    cells: Json

    @staticmethod
    def of(place: Place, record: Any) -> "Row":
        if not isinstance(record, dict):
            found = clip(repr(record), 40)
            raise UserError(f"expected an object with named fields, found {found}.", place)
        check_version(record, place)
        cells = {column(key): value for key, value in record.items()}
        if len(cells) < len(record):
            for key, value in record.items():
                if cells[column(key)] != value:
                    raise UserError(f"`{key}` is given twice, in two spellings.", place)
        return Row(place, cells)

    def error(self, cause: str) -> UserError:
        return UserError(cause, self.place)

    def has(self, *names: str) -> bool:
        return not self.cells.keys().isdisjoint(names)

    def get(self, *names: str) -> Any:
        """The first of these fields that is not blank, or None."""
        for name in names:
            value = self.cells.get(name)
            if not is_blank(value):
                return value
        return None

    def text(self, *names: str) -> str:
        value = self.get(*names)
        if isinstance(value, (dict, list)):
            raise self.error(f"`{names[0]}` must be text.")
        return "" if value is None else str(as_text(value))

    def items(self, *names: str) -> list[Any]:
        value = self.get(*names)
        return [] if value is None else as_list(value)

    def normalised(self, fields: Iterable[Field]) -> Json:
        """The fields that are filled in. Two names for one field must not disagree."""
        record: Json = {}
        cells = self.cells
        for name, convert, aliases in fields:
            for alias in (name, *aliases):
                if alias not in cells or is_blank(cells[alias]):
                    continue
                value = convert(cells[alias])
                if record.setdefault(name, value) is not value and record[name] != value:
                    first = next(other for other in (name, *aliases) if self.get(other) is not None)
                    raise self.error(
                        f"`{first}` and `{alias}` are one field, and differ. Keep one."
                    )
        return record
