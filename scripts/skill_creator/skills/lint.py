"""The checks on one skill's SKILL.md and scripts."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from ..common.text import clip, count
from .descriptions import is_placeholder, is_short, omits_when
from .folders import SKILL_FILE, Folder, read_document
from .frontmatter import NULL_TAG, Document, Field
from .links import missing_files
from .rules import (
    MAX_BODY_LINES,
    MAX_COMPATIBILITY,
    MAX_DESCRIPTION,
    MAX_SKILL_BYTES,
    SPEC_KEYS,
    Finding,
    Problem,
    is_valid_name,
)

NOT_RUN = ("evals/", "assets/", "templates/")  # a script here may be broken on purpose


@dataclass(frozen=True, kw_only=True)
class Checked:
    folder: Folder
    name: str  # empty when there is none
    description: str
    findings: list[Finding]


def check_skill(folder: Folder) -> Checked:
    document = read_document(folder)
    problems = [*document.problems]
    if folder.main != SKILL_FILE:
        problems.append(Problem("file-name", 1, f"the file is called {folder.main}"))
    if document.fields is not None:
        problems += _check_keys(document.fields, folder.name)
        problems += _check_optional_fields(document.fields)
        problems += _check_body(document, folder)
    problems.sort(key=lambda problem: problem.line)
    path = folder.locate(folder.main)
    return Checked(
        folder=folder,
        name=document.value("name"),
        description=document.value("description"),
        findings=[*(problem.found_in(path) for problem in problems), *_check_files(folder)],
    )


def _check_keys(fields: dict[str, Field], folder_name: str) -> Iterator[Problem]:
    unknown = [key for key in fields if key not in SPEC_KEYS]
    for key in ("name", "description"):
        if key in fields:
            yield from _check_required_field(key, fields[key], folder_name)
            continue
        close = [other for other in unknown if get_close_matches(other.lower(), [key], cutoff=0.7)]
        if close:
            unknown = [other for other in unknown if other not in close]
            message = f"there is no `{key}`; is `{close[0]}` a misspelling of it"
            yield Problem("missing-field", fields[close[0]].line, message)
        else:
            yield Problem("missing-field", 1, f"there is no `{key}`")
    if unknown:
        keys = ", ".join(f"`{clip(key, 40)}`" for key in unknown)
        yield Problem("unknown-key", fields[unknown[0]].line, f"the specification has no {keys}")


def _check_required_field(key: str, field: Field, folder_name: str) -> Iterator[Problem]:
    text = field.text
    if text == "" or field.node.tag == NULL_TAG:
        yield Problem("missing-field", field.line, f"`{key}` is empty")
    elif text is None:
        kind = field.node.tag.rpartition(":")[2]
        yield Problem("not-text", field.line, f"YAML reads `{key}` as the type {kind}, not as text")
    elif key == "name":
        yield from _check_name(text, field.line, folder_name)
    else:
        yield from _check_description(text, field.line)


def _check_optional_fields(fields: dict[str, Field]) -> Iterator[Problem]:
    compatibility = fields.get("compatibility")
    if compatibility and not 0 < len(compatibility.text or "") <= MAX_COMPATIBILITY:
        message = f"`compatibility` is not text of 1 to {MAX_COMPATIBILITY} characters"
        yield Problem("field-value", compatibility.line, message)
    metadata = fields.get("metadata")
    if metadata and metadata.node.id != "mapping":
        yield Problem("field-value", metadata.line, "`metadata` is not a set of `key: value` lines")


def _check_name(name: str, line: int, folder_name: str) -> Iterator[Problem]:
    if not is_valid_name(name):
        message = f'"{clip(name)}" ({len(name)} characters) is not a valid name'
        yield Problem("name-format", line, message)
    elif name != folder_name:
        message = f"the name is `{name}` but the folder is `{folder_name}`"
        yield Problem("name-folder", line, message)


def _check_description(description: str, line: int) -> Iterator[Problem]:
    size = len(description)
    if size > MAX_DESCRIPTION:
        message = f"the description has {size:,} characters; the limit is {MAX_DESCRIPTION:,}"
        yield Problem("description-length", line, message)
    elif is_placeholder(description):
        yield Problem("description-placeholder", line, "the description is still a placeholder")
    elif is_short(description):
        yield Problem("description-short", line, f"the description has only {size} characters")
    elif omits_when(description):
        yield Problem("description-when", line, "the description never says when to use the skill")
    if "<" in description or ">" in description:
        yield Problem("description-brackets", line, "the description holds an angle bracket")


def _check_body(document: Document, folder: Folder) -> Iterator[Problem]:
    body = document.source[document.body :]
    first_line = document.source.count("\n", 0, document.body) + 1
    lines = body.count("\n")
    if not body or body.isspace():
        yield Problem("empty-body", first_line - 1, "nothing follows the frontmatter")
    elif lines > MAX_BODY_LINES:
        message = f"the body has {lines:,} lines; the advice is at most {MAX_BODY_LINES}"
        yield Problem("long-body", first_line + MAX_BODY_LINES, message)
    outside = []
    for line, target in missing_files(body, folder):
        if target.startswith("../"):
            outside.append((first_line + line, target))
        else:
            yield Problem("missing-file", first_line + line, f"{target} does not exist")
    if outside:  # these share one cause, so they make one finding
        (line, target), *others = outside
        more = f", like {count(len(others), 'more link')}" if others else ""
        yield Problem("outside-link", line, f"{target} leaves the skill and does not exist{more}")


def _check_files(folder: Folder) -> Iterator[Finding]:
    for name in folder.files:
        if name.endswith(f"/{SKILL_FILE}"):
            problem = Problem("nested-skill", 1, "a second SKILL.md lies inside this skill")
            yield problem.found_in(folder.locate(name))
        elif name.endswith(".py") and not name.startswith(NOT_RUN):
            for problem in _check_script(folder, name):
                yield problem.found_in(folder.locate(name))


def _check_script(folder: Folder, name: str) -> Iterator[Problem]:
    try:
        source = folder.read(name, MAX_SKILL_BYTES)
        if len(source) < MAX_SKILL_BYTES:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile(source, "script", "exec", dont_inherit=True)
    except OSError as error:
        yield Problem("script-syntax", 1, f"the file cannot be read: {error.strerror}")
    except SyntaxError as error:
        yield Problem("script-syntax", error.lineno or 1, f"syntax error: {error.msg}")
    except (ValueError, RecursionError, MemoryError) as error:
        yield Problem("script-syntax", 1, f"syntax error: {error}")
