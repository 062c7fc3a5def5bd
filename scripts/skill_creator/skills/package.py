"""Validating a skill as it would ship, and packing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.errors import UserError
from .archive import write_archive
from .contents import list_contents, refuse_if_needed
from .folders import SKILL_FILE, library_folders, only_among, read_document, skill_root
from .lint import check_skill
from .rules import Finding


@dataclass(frozen=True, kw_only=True)
class Package:
    archive: Path | None  # None when validation errors stopped it
    files: Sequence[str] = ()
    left_out: Sequence[str] = ()
    ignored_by_git: Sequence[str] = ()  # a part of `left_out`
    findings: Sequence[Finding]


def package_skill(path: Path, output: Path) -> Package:
    root = skill_root(path)
    folder = library_folders(root)[0]
    if Path(folder.path) != root:
        raise UserError(f"there is no {SKILL_FILE} here. Pass the folder of one skill.", root)
    contents = list_contents(root)
    refuse_if_needed(root, contents, read_document(folder).source)
    checked = check_skill(replace(folder, files=contents.files, exists=only_among(contents.files)))
    # The archive's folder takes the skill's name, whatever this one is called.
    findings = [finding for finding in checked.findings if finding.rule != "name-folder"]
    if any(finding.severity == "error" for finding in findings):
        return Package(archive=None, findings=findings)
    target = output / f"{checked.name}.skill"
    write_archive(target, root, checked.name, contents.files)
    return Package(
        archive=target,
        files=contents.files,
        left_out=contents.left_out,
        ignored_by_git=contents.ignored_by_git,
        findings=findings,
    )
