"""Telling a field that only describes a case or a check from one that we would have to honour."""

from collections.abc import Collection
from difflib import get_close_matches

from ..common.rows import Row

# A field that ends in one of these words only describes.
DESCRIBING = frozenset(
    "about area at author by categories category class comment comments complexity coverage "  # noqa: SIM905
    "covers created date desc description difficulty dimension dimensions doc docs domain feature "
    "focus goal group id index intent issue kind label labels lang language level link locale meta "
    "metadata name note notes number objective origin owner persona priority provenance purpose "
    "rationale reason ref remark remarks reviewed reviewer risk scenario section severity skill "
    "slug source status suite summary tag tags theme ticket title topic type updated url version "
    "why".split()
)
# Unless it starts with one of these, as `expected_language` does.
DEMANDING = frozenset(
    "allowed assert banned disallowed expect expected file forbid forbidden input match max min "  # noqa: SIM905
    "model must no not output require required requires response should system tool".split()
)


def is_descriptive(name: str) -> bool:
    if not name or name.startswith(("_", "x_", "$", "#", "//")):
        return True
    words = name.split("_")
    return words[-1] in DESCRIBING and words[0] not in DEMANDING


def has_content(row: Row, name: str) -> bool:
    return row.get(name) not in (None, [], {})


def refuse_unknown(row: Row, known: Collection[str], owner: str) -> None:
    """Whatever we do not know could change how the case is run or graded."""
    for name in row.cells:
        if name not in known and has_content(row, name) and not is_descriptive(name):
            raise row.error(cannot_honour(name, owner, known))


def cannot_honour(name: str, owner: str, known: Collection[str] = ()) -> str:
    cause = f"`{name}` on {owner} is not supported, and ignoring it could change the result."
    if close := get_close_matches(name, sorted(known), n=1, cutoff=0.65):
        return f"{cause} Did you mean `{close[0]}`?"
    return f"{cause} Remove it, or rename it `_{name}` if it is only a note."
