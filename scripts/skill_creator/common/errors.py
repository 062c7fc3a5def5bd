"""The two ways in which a command stops early."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple


class Place(NamedTuple):
    """Where something stands in a file. `part` names it where there is no line, as in "row 3"."""

    path: str
    line: int | None = None
    part: str = ""

    def within(self, part: str) -> "Place":
        if self.part:
            part = f"{self.part}: {part}"
        return Place(self.path, self.line, part)

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ": ".join(filter(None, (self.path, line, self.part)))


Source = Place | Path | str


def place_of(source: Source) -> Place:
    return source if isinstance(source, Place) else Place(str(source))


class UserError(Exception):
    """Input that cannot be used: the cause with its remedy, and the place if it is in a file."""

    def __init__(self, cause: str, source: Source | None = None) -> None:
        self.cause = cause
        self.place = None if source is None else place_of(source)
        super().__init__(f"{self.place}: {cause}" if self.place else cause)

    @property
    def path(self) -> str | None:
        return self.place.path if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None


class Paused(Exception):
    """Work that goes on, with the same call, once somebody has acted."""

    def __init__(
        self,
        reason: Literal["answers", "review", "max-calls"],
        message: str,
        *,
        worksheet: Path | None = None,
        download: Path | None = None,
        file: Path | None = None,
        open: int | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.worksheet = worksheet  # the sheet to fill in
        self.download = download  # where its page's answers are expected
        self.file = file  # the drafted cases to review
        self.open = open  # how many requests of this step have no answer


@contextmanager
def user_errors() -> Iterator[None]:
    """A file that is absent, unreadable or on a full disk is the user's to fix, like any input."""
    try:
        yield
    except OSError as error:
        source = None if error.filename is None else str(error.filename)
        raise UserError(f"{error.strerror or error}.", source) from error


def require_between(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UserError(f"{option} is {value}; it must be between {low:,} and {high:,}.")
