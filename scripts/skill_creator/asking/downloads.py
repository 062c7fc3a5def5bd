"""The files that the worksheet page saves, and finding them among a browser's downloads.

A name says which workspace, answerer and sheet a file is for. People download twice, keep old tabs
and run old commands, so a path with such a name stands for all of that owner's files in its folder.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..common.snapshots import digest
from ..skills.skill import folder_name
from .workspace import Workspace

_NAME = re.compile(r".+-answers-(?P<owner>[0-9a-f]{6})-[0-9]+.*\.json")


def _owner(workspace: Workspace, answerer: str) -> str:
    return digest(workspace.state.id, answerer)[:6]


def is_download(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def is_there(path: Path) -> bool:
    """A sandbox may keep a command out of the downloads folder, which is then as good as empty."""
    return os.path.exists(path)


def next_download(workspace: Workspace, answerer: str, given: Sequence[Path]) -> Path:
    """Where the latest sheet's download is expected: in the folder that the last one was in."""
    usual = Path(os.path.expanduser("~/Downloads"))  # `Path.home` fails where there is no home
    folders = [usual, *(path.parent for path in given if is_download(path))]
    skill = folder_name(workspace.subject_name)
    name = f"{skill}-answers-{_owner(workspace, answerer)}-{workspace.state.sheets}.json"
    return folders[-1].absolute() / name


def is_own(path: Path, workspace: Workspace, answerer: str) -> bool:
    name = _NAME.fullmatch(path.name)
    return bool(name and name["owner"] == _owner(workspace, answerer))


def downloads_beside(path: Path, workspace: Workspace, answerer: str) -> list[Path]:
    """The oldest first."""
    if not is_there(path.parent):
        return []
    files = path.parent.glob(f"*-answers-{_owner(workspace, answerer)}-*.json")
    return sorted(files, key=lambda file: file.stat().st_mtime_ns)
