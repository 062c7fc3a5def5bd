"""Checking every skill of a library: its own files, its evals, and its name among the others."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..common.errors import UserError
from ..skills.evals import EVALS_FOLDER, TASKS, TRIGGERS, EvalFile
from ..skills.folders import Folder
from ..skills.lint import Checked, check_skill
from ..skills.rules import Finding, Problem


def check_library(folders: Iterable[Folder]) -> list[Checked]:
    skills = [check_skill(folder) for folder in folders]
    first_with_name: dict[str, Folder] = {}
    parents: set[str] = set()
    for skill in skills:
        folder = skill.folder
        # A plugin's own evals are checked once, with the first of its skills.
        parent = os.path.dirname(folder.path)
        is_first_here = parent not in parents
        parents.add(parent)
        if is_first_here or any(name.startswith(EVALS_FOLDER) for name in folder.files):
            skill.findings.extend(_check_evals(skill))
        first = first_with_name.setdefault(skill.name, folder)
        if skill.name and first is not folder:
            problem = Problem(
                "duplicate-name", 1, f"`{skill.name}` is also the name of {first.path}"
            )
            skill.findings.append(problem.found_in(folder.locate(folder.main)))
    return skills


def _check_evals(skill: Checked) -> Iterator[Finding]:
    """With the readers that `eval` uses, so that the two cannot disagree."""
    root = Path(skill.folder.path)
    for kind in (TASKS, TRIGGERS):
        path = root / kind.paths[0]
        try:
            path = kind.find(root)
            if path.exists():
                _read(kind, path, root, skill.name)
        except UserError as error:
            yield as_finding(error, "eval-file", path)
        except OSError as error:
            yield as_finding(UserError(f"{error.filename}: {error.strerror}"), "eval-file", path)


def _read(kind: EvalFile, path: Path, root: Path, name: str) -> None:
    from ..tasks.inputs import load_cases
    from ..triggers.sets import read_queries

    if kind is TASKS:
        load_cases(path, root, name)
    else:
        read_queries(path)


def as_finding(error: UserError, rule: str, path: Path) -> Finding:
    """A reader's refusal of the file at `path`."""
    part = error.place.part if error.place else ""
    message = f"{part}: {error.cause}" if part else error.cause
    finding = Problem(rule, error.line or 1, message).found_in(error.path or str(path))
    return replace(finding, remedy="")  # the reader's message holds it
