"""The files that the worksheet page saves, and finding them among a browser's downloads.

A name says which workspace, answerer and sheet a file is for. A browser adds something to it when
the same sheet is saved again, so a path with such a name stands for all of them in its folder.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ..common.snapshots import digest
from ..skills.skill import folder_name
from .workspace import Workspace

_NAME = re.compile(r"(?P<sheet>.+-answers-(?P<owner>[0-9a-f]{6})-[0-9]+).*\.json")


def _owner(workspace: Workspace, answerer: str) -> str:
    return digest(workspace.state.id, answerer)[:6]


def sheet_of(path: Path) -> str | None:
    """The name that the page gave a download. None for any other file."""
    name = _NAME.fullmatch(path.name)
    return name["sheet"] if name else None


def next_download(workspace: Workspace, answerer: str, given: Sequence[Path]) -> Path:
    """Where the latest sheet's download is expected: in the folder that the last one was in."""
    folders = [Path.home() / "Downloads", *(path.parent for path in given if sheet_of(path))]
    skill = folder_name(workspace.subject_name)
    name = f"{skill}-answers-{_owner(workspace, answerer)}-{workspace.state.sheets}.json"
    return folders[-1].absolute() / name


def is_own(path: Path, workspace: Workspace, answerer: str) -> bool:
    name = _NAME.fullmatch(path.name)
    return bool(name and name["owner"] == _owner(workspace, answerer))


def downloads_beside(path: Path, workspace: Workspace, answerer: str) -> list[Path]:
    """The newest copy of each sheet's download, the oldest of them first."""
    files = path.parent.glob(f"*-answers-{_owner(workspace, answerer)}-*.json")
    newest: dict[str | None, Path] = {}
    for file in sorted(filter(sheet_of, files), key=lambda file: file.stat().st_mtime_ns):
        newest.pop(sheet_of(file), None)
        newest[sheet_of(file)] = file
    return list(newest.values())
