"""Checking every skill of a library: its own files, its evals, and its name among the others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..common.errors import UserError
from ..skills.evals import EVALS_FOLDER, TASKS, TRIGGERS
from ..skills.folders import Folder
from ..skills.lint import Checked, check_skill
from ..skills.rules import Finding, Problem


def check_library(folders: Iterable[Folder]) -> list[Checked]:
    skills = [check_skill(folder) for folder in folders]
    first_with_name: dict[str, Folder] = {}
    for skill in skills:
        folder = skill.folder
        if any(name.startswith(EVALS_FOLDER) for name in folder.files):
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
    from ..tasks.inputs import load_cases
    from ..triggers.sets import read_queries

    root = Path(skill.folder.path)
    for kind in (TASKS, TRIGGERS):
        path = root / kind.paths[0]
        try:
            path = kind.find(root)
            if not path.exists():
                continue
            if kind is TASKS:
                load_cases(path, root, skill.name)
            else:
                read_queries(path)
        except UserError as error:
            yield as_finding(error, "eval-file", path)
        except OSError as error:
            yield as_finding(UserError(f"{error.filename}: {error.strerror}"), "eval-file", path)


def as_finding(error: UserError, rule: str, path: Path) -> Finding:
    """A reader's refusal of the file at `path`."""
    part = error.place.part if error.place else ""
    message = f"{part}: {error.cause}" if part else error.cause
    finding = Problem(rule, error.line or 1, message).found_in(error.path or str(path))
    return replace(finding, remedy="")  # the reader's message holds it
