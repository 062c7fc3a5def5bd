"""Telling a whole new file from a reply that only looks like one. Runs would not always notice."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from ..common.text import clip, unfence

GROWTH = 1.5
ROOM = 1000  # characters by which even the smallest file may grow or shrink
PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")

_ASIDE = re.compile(
    r"\W*(?:\.\.\.|…).*|.*(?:\.\.\.|…)\W*|[\s#/*_>-]*(?:\[.*\]|\(.*\)|<!--.*-->)\W*"
)
_LEFT_OUT = re.compile(
    r"(?i)\b(?:unchanged|no changes?|omitted|as before|as above|as is|same|rest|remaining|existing"
    r"|remainder|original|previous|keep|truncated|snip)\b|不变|省略|同上|^\W*(?:\.\.\.|…)\W*$"
)
_SAYS_UNCHANGED = re.compile(
    r"(?i)\W*(?:(?:the )?(?:rest|remainder|everything else|remaining|other)\b.{0,40}\b)?"
    r"(?:unchanged|no changes?|as before|the same)\W*"
)
_PREAMBLE = re.compile(r".{1,200}\s+```(?:markdown|md)\s")
_WRAPPER = re.compile(r"@@ -\d|</?file\b")


def size_limit(original: str) -> int:
    return max(int(len(original) * GROWTH), len(original) + ROOM)


def shaped_like(original: str, text: str) -> str:
    """A rewrite without a fence around it, and with the original's line ends."""
    if not original.lstrip().startswith(("```", "~~~")):
        text = unfence(text)
    text = text.replace("\r\n", "\n").strip("\ufeff\n")
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    ending = original[len(original.rstrip("\r\n")) :]
    return text + ending


def why_not_whole(name: str, text: str, original: str) -> str | None:
    """Why a proposer's text cannot stand for the file, if it cannot."""
    old_lines, new_lines = _lines(original), _lines(text)
    for line in _replacing(old_lines, new_lines):
        if _stands_for_more(line):
            return f'It leaves part of the file out: "{clip(line, 60)}"'
    if any(map(_WRAPPER.match, set(new_lines) - set(old_lines))):
        return "It is a diff, or is wrapped in tags."
    if _PREAMBLE.match(text) and not _PREAMBLE.match(original):
        return "It is a sentence and then the file in a fence."
    if len(text) < min(len(original) / 2, len(original) - ROOM):
        return "It drops more than half of the file."
    suffix = PurePosixPath(name).suffix.lower()
    for fence in ("```", "~~~"):
        if suffix not in PROSE_SUFFIXES and f"\n{fence}" in text and fence not in original:
            return f"It holds Markdown, and {name} is not a Markdown file."
    if suffix == ".json" and _is_json(original) and not _is_json(text):
        return "It is not valid JSON."
    return None


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _replacing(old: list[str], new: list[str]) -> Iterator[str]:
    """The new lines that stand where old ones have gone."""
    for change, _, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "replace":
            yield from new[start:end]


def _stands_for_more(line: str) -> bool:
    if len(line) > 100 or "](" in line or '")' in line:  # prose, a link or code
        return False
    is_aside = _ASIDE.fullmatch(line) and _LEFT_OUT.search(line)
    return bool(is_aside or _SAYS_UNCHANGED.fullmatch(line))


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True
