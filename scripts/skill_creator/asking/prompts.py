"""Putting words and files into the prompts in prompts/."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from string import Template
from typing import NamedTuple

from ..common.data import read_json
from ..common.files import bundled, read_text
from ..common.snapshots import File, digest
from ..common.text import encode
from .plan import Packing, Request, Sample

MAX_INLINE = 60_000  # characters of files in one part of a prompt
MAX_NAMED = 300  # files that are named there and not shown


@cache
def _templates() -> dict[str, Template]:
    templates: dict[str, Template] = {}
    for kind in ("trigger", "task", "judge", "propose"):
        _, *parts = re.split(r"(?m)^# (\S+)\r?\n", read_text(bundled(f"prompts/{kind}.md")))
        templates |= dict(zip(parts[::2], map(Template, parts[1::2]), strict=True))
    return templates


@cache
def _earlier_templates() -> dict[str, Template]:
    """Answers in format 1 are logged under these wordings. Add one before you edit its prompt."""
    stored = read_json(bundled("prompts/format-1.json"))
    return {name: Template(text) for name, text in stored.items()}


def fill(template: str, /, **words: object) -> str:
    return _templates()[template].substitute(words)


def size_of(template: str) -> int:
    """Of its own words, in bytes."""
    return len(encode(_templates()[template].template))


def fill_as_earlier(template: str, /, **words: object) -> str:
    """Empty if the prompt has not been reworded since format 1."""
    earlier = _earlier_templates().get(template)
    return earlier.substitute(words) if earlier else ""


def tagged(tag: str, text: str) -> str:
    return f"\n<{tag}>\n{text}\n</{tag}>\n" if text else ""


class Inlined(NamedTuple):
    text: str
    is_complete: bool


def inline(files: Sequence[File]) -> Inlined:
    """The files as prompt text. One that is binary or does not fit is only named."""
    parts = []
    room = MAX_INLINE
    not_shown = 0
    for file in files:
        if file.text is not None and len(file.text) <= room:
            room -= len(file.text)
            parts.append(f'<file name="{file.name}">\n{file.text.rstrip()}\n</file>')
            continue
        not_shown += 1
        if not_shown <= MAX_NAMED:
            why = "binary or too long; open it if you can"
            parts.append(f'<file name="{file.name}" not-shown="{why}"/>')
    if not_shown > MAX_NAMED:
        parts.append(f"({not_shown - MAX_NAMED:,} more files are not shown)")
    return Inlined("\n".join(parts), is_complete=not not_shown)


class Question(NamedTuple):
    text: str
    choices: Sequence[str]


def judge_request(
    template: str,
    words: Mapping[str, str],
    questions: Sequence[Question],
    sample: Sample,
    files: Sequence[File] = (),
    terser: Mapping[str, str] | None = None,
    *,
    material: Mapping[str, str],
    is_packable: bool = False,
) -> Request:
    """`terser` are the words as 0.2.0 put them. `material` is what a person is shown first."""
    terser = terser or words
    numbered = "\n".join(f"{number}. {text}" for number, (text, _) in enumerate(questions, 1))
    asked = [{"text": text, "choices": list(choices)} for text, choices in questions]
    packing = None
    if is_packable:
        item = fill("judge-item", **words, questions=numbered)
        packing = Packing(item, together=digest(words["task"], sample))
    return Request(
        kind="judge",
        sample=sample,
        prompt=fill(template, **words, questions=numbered),
        earlier_prompt=fill_as_earlier(template, **terser, questions=numbered),
        terser_prompt=fill(template, **terser, questions=numbered) if terser != words else "",
        fields={"questions": asked, "files": []},  # their paths, once they are staged
        files=files,
        packing=packing,
        material={title: text for title, text in material.items() if text},
    )


def propose_request(
    fields: Mapping[str, object],
    sample: Sample,
    earlier_words: Mapping[str, object] | None = None,
    terser_words: Mapping[str, object] | None = None,
    longest: int | None = None,
    **words: object,
) -> Request:
    """`fields` has at least the `target` and its `current` value.

    `earlier_words` are those that format 1 put differently, and `terser_words` those of 0.2.0.
    """
    template = f"propose-{fields['target']}"
    words["current"] = fields["current"]
    terser = {**words, **(terser_words or {})}
    return Request(
        kind="propose",
        sample=sample,
        prompt=fill(template, **words),
        earlier_prompt=fill_as_earlier(template, **{**terser, **(earlier_words or {})}),
        terser_prompt=fill(template, **terser) if terser != words else "",
        fields={"failures": [], **fields},
        longest=longest,
    )
