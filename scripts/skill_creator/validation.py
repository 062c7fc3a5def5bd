"""Checking skills, archives and data files, and making the repairs that are certain."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .common.files import write_text
from .library.checking import check_library
from .skills.evals import case_folders
from .skills.folders import SKILL_FILE, Folder, library_folders, read_document, skill_root
from .skills.lint import Checked
from .skills.rules import Finding

ARCHIVE_SUFFIXES = (".skill", ".zip")


@dataclass(frozen=True, kw_only=True)
class Validation:
    checked: int
    findings: Sequence[Finding]  # errors last, where the eye lands
    fixed: Sequence[Finding]
    counts: dict[str, int] = field(repr=False)  # of the skills, archives and files checked


def validate_paths(paths: Sequence[Path], should_fix: bool) -> Validation:
    files = [path for path in paths if skill_root(path).is_file() or _is_suite(path)]
    archives = [path for path in files if path.suffix.lower() in ARCHIVE_SUFFIXES]
    data_files = [path for path in files if path not in archives]
    skills = check_library(library_folders(*(path for path in paths if path not in files)))
    fixed = []
    if should_fix:
        fixed = [finding for skill in skills for finding in skill.findings if finding.fixable]
    if fixed:
        skills = check_library(map(_fix, skills))
    findings = [finding for skill in skills for finding in skill.findings]
    if files:
        from .data_files import check_data_file
        from .skills.archive import check_archive

        findings += [finding for path in archives for finding in check_archive(str(path))]
        findings += [finding for path in data_files for finding in check_data_file(path)]
    return Validation(
        checked=len(skills) + len(files),
        findings=sorted(findings, key=lambda finding: finding.severity == "error"),
        fixed=fixed,
        counts={"skill": len(skills), "archive": len(archives), "file": len(data_files)},
    )


def _is_suite(path: Path) -> bool:
    """A folder with cases and no skill, unless its name shows that any skill is a fixture."""
    if not path.is_dir() or (path / SKILL_FILE).exists():
        return False
    is_named_so = path.resolve().name == "evals" or (path / "graders").is_dir()
    if not is_named_so and next(path.rglob(SKILL_FILE), None):
        return False
    return bool(case_folders(path))


def _fix(skill: Checked) -> Folder:
    folder = skill.folder
    if not any(finding.fixable for finding in skill.findings):
        return folder
    path = Path(folder.locate(folder.main))
    document = read_document(folder)
    if any(problem.is_fixable for problem in document.problems):
        write_text(path, document.fixed)
    path.rename(path.with_name(SKILL_FILE))
    return replace(folder, main=SKILL_FILE)
