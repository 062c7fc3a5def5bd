"""Translating a JavaScript pattern into a Python one that finds the same, or refusing it.

The two differ in `\\w`, `\\d`, `\\s`, `\\b`, `.`, `^`, `$`, named groups and unknown escapes. One
difference stays: to JavaScript an emoji is two characters, which `.{3}` would notice.
"""

import re
import sys
from collections.abc import Iterator

from ..common import patterns
from ..common.errors import UserError

Ranges = list[tuple[int, int]]

LINE_ENDS = r"\n\r\u2028\u2029"
CLASSES: dict[str, Ranges] = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": [
        *((0x9, 0xD), (0x20, 0x20), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A)),
        *((0x2028, 0x2029), (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF)),
    ],
}
CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "0": "\0", "b": "\b"}

_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{\w+\}|c[a-zA-Z]|k<\w+>|\d+|.)"
_REPEAT = r"(?:[*+?]|\{\d+(?:,\d*)?\})"
_TOKEN = re.compile(
    rf"(?s){_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<\w+>|<?[=!]|:|.?)|{_REPEAT}\??\+?|.",
)
_IN_CLASS = re.compile(rf"(?s){_ESCAPE}|.")


def translate(pattern: str, flags: str = "") -> str:
    if odd := sorted(set(flags) - set("gimsud")):
        raise UserError(f"the flag `{odd[0]}` has no equal in Python.")
    body = "".join(_token(token, flags) for token in _TOKEN.findall(pattern))
    translated = f"(?i){body}" if "i" in flags else body
    patterns.require_usable(translated)
    return translated


def _token(token: str, flags: str) -> str:
    is_multiline = "m" in flags
    plain = {
        ".": r"[\s\S]" if "s" in flags else f"[^{LINE_ENDS}]",
        "^": f"(?<![^{LINE_ENDS}])" if is_multiline else r"\A",
        "$": f"(?![^{LINE_ENDS}])" if is_multiline else r"\Z",
        r"\b": r"(?a:\b)",
        r"\B": r"(?a:(?!\b))",
        **{same: same for same in ("(", ")", "|", "(?:", "(?=", "(?!", "(?<=", "(?<!")},
    }
    if token in plain:
        return plain[token]
    if re.fullmatch(rf"{_REPEAT}\??", token):
        return token
    if named := re.fullmatch(r"\(\?<(\w+)>", token):
        return f"(?P<{named[1]}>"
    if reference := re.fullmatch(r"\\(?:k<(\w+)>|([1-9]))", token):
        # In JavaScript, a group that took no part matches the empty text.
        name, number = reference.groups()
        return f"(?({name})(?P={name}))" if name else rf"(?({number})\{number})"
    if token.startswith("[") and len(token) > 1:
        return _class(token, flags)
    if token in ("[", "\\") or (len(token) > 1 and not token.startswith("\\")):
        raise UserError(f"`{token}` is not JavaScript, or has no equal in Python.")
    return _set_of(_ranges(token, flags), is_negated=False)


def _class(token: str, flags: str) -> str:
    is_negated = token.startswith("[^")
    parts = _IN_CLASS.findall(token[2:-1] if is_negated else token[1:-1])
    if "u" not in flags and max(map(ord, token)) > 0xFFFF:
        raise UserError("an emoji in a class is two characters in JavaScript, and one in Python.")
    return _set_of(list(_members(parts, flags)), is_negated)


def _members(parts: list[str], flags: str) -> Iterator[tuple[int, int]]:
    place = 0
    while place < len(parts):
        is_range = parts[place + 1 : place + 2] == ["-"] and place + 2 < len(parts)
        taken = parts[place : place + (3 if is_range else 1)]
        members = [one for part in taken for one in _ranges(part, flags)]
        if is_range and not any(part[1:].lower() in CLASSES for part in taken):
            members = [(members[0][0], members[-1][1])]
        yield from members
        place += len(taken)


def _ranges(token: str, flags: str) -> Ranges:
    """The characters that one character or escape stands for."""
    letter = token[1:]
    if letter in CLASSES:
        return CLASSES[letter]
    if letter.lower() in CLASSES:
        return _others(CLASSES[letter.lower()], "i" in flags)
    code = _code(token, flags)
    return [(code, code)]


def _others(ranges: Ranges, ignores_case: bool) -> Ranges:
    if ignores_case and ranges is CLASSES["w"]:  # Python folds these four onto i, s and k
        ranges = [*ranges, (0x130, 0x131), (0x17F, 0x17F), (0x212A, 0x212A)]
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), sys.maxunicode]
    return list(zip(starts, ends, strict=True))


def _code(token: str, flags: str) -> int:
    letter = token[1:]
    if len(letter) <= 1 and letter not in tuple("pPck123456789"):
        return ord(CONTROLS.get(letter, token[-1]))
    if re.fullmatch("c[a-zA-Z]", letter):
        return ord(letter[1]) % 32
    braced = r"|u\{([0-9a-fA-F]{1,5})\}" if "u" in flags else ""
    if number := re.fullmatch(rf"[xu]([0-9a-fA-F]+){braced}", letter):
        code = int(number[number.lastindex or 1], 16)
        if not 0xD800 <= code <= 0xDFFF:
            return code
    raise UserError(f"`{token}` has no equal in Python.")


def _set_of(ranges: Ranges, is_negated: bool) -> str:
    if not ranges:
        return r"[\s\S]" if is_negated else r"[^\s\S]"
    members = "".join(
        _escaped(low) if low == high else f"{_escaped(low)}-{_escaped(high)}"
        for low, high in ranges
    )
    is_one = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
    if is_one and not is_negated:
        return members
    return f"[^{members}]" if is_negated else f"[{members}]"


def _escaped(code: int) -> str:
    return chr(code) if chr(code).isalnum() else f"\\U{code:08x}"
