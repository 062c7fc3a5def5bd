"""Finding skills on disk, and the view of one that the checks read."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError
from .frontmatter import Document, parse
from .rules import MAX_SKILL_BYTES, Problem
from .walk import TOOL_FOLDERS, is_marked, is_own_folder, list_folder, walk

SKILL_FILE = "SKILL.md"


@dataclass(frozen=True, kw_only=True)
class Folder:
    """A skill's files, whether they are on disk, in an archive or only proposed."""

    path: str
    name: str
    main: str  # SKILL.md, as its author spelled it
    files: list[str]  # relative, with forward slashes
    read: Callable[[str, int], bytes]  # a file's bytes, up to a limit
    exists: Callable[[str], bool]

    def locate(self, name: str) -> str:
        return os.path.join(self.path, name)


def main_file(names: list[str]) -> str | None:
    if SKILL_FILE in names:
        return SKILL_FILE
    return next((name for name in names if name.lower() == SKILL_FILE.lower()), None)


def on_disk(path: str, main: str, files: list[str]) -> Folder:
    def read(name: str, limit: int) -> bytes:
        target = f"{path}/{name}"
        status = os.stat(target)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "not a regular file")
        with open(target, "rb") as stream:
            return stream.read(min(limit, status.st_size))

    return Folder(
        path=path,
        name=os.path.basename(os.path.abspath(path)),
        main=main,
        files=files,
        read=read,
        exists=lambda name: os.path.exists(f"{path}/{name}"),
    )


def only_among(files: list[str]) -> Callable[[str], bool]:
    """An `exists` for a folder that holds just these files, as an unpacked archive does."""
    present = {*files, *(parent.as_posix() for file in files for parent in Path(file).parents)}
    return lambda name: posixpath.normpath(name) in present


def read_document(folder: Folder) -> Document:
    try:
        data = folder.read(folder.main, MAX_SKILL_BYTES + 1)
        if len(data) <= MAX_SKILL_BYTES:
            return parse(data.decode("utf-8"))
        message = f"the file is over the limit of {MAX_SKILL_BYTES >> 20} MB"
        problem = Problem("too-large", 1, message)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = Problem("unreadable", line, "the file is not UTF-8")
    except OSError as error:
        problem = Problem("unreadable", 1, f"the file cannot be read: {error.strerror}")
    return Document(source="", fields=None, problems=[problem])


def skill_root(path: Path) -> Path:
    """The folder, also when the user named its SKILL.md."""
    if main_file([path.name]) and path.is_file():
        return path.parent
    return path


def library_folders(*paths: Path) -> list[Folder]:
    """The skill at each path, or every skill below it. Links are followed, each folder once."""
    folders: list[Folder] = []
    seen: set[tuple[int, int]] = set()
    for path in map(skill_root, paths):
        found = list(_find_skills(str(path), seen))
        if not found and not any(_find_skills(str(path), set())):
            raise UserError(f"found no {SKILL_FILE} in or below this folder.", path)
        folders += found
    return folders


def _find_skills(path: str, seen: set[tuple[int, int]]) -> Iterator[Folder]:
    status = os.stat(path)
    identity = (status.st_dev, status.st_ino)
    if identity in seen:
        return
    seen.add(identity)
    try:
        entries = list_folder(path)
    except PermissionError:
        yield on_disk(path, SKILL_FILE, [])  # reported as unreadable, so that the rest goes on
        return
    if is_marked(entries):
        return
    main = main_file([entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)])
    if main:
        found = walk(entries, is_own_folder)
        files = [name for name, entry in found if not entry.is_dir(follow_symlinks=False)]
        yield on_disk(path, main, files)
        return
    for entry in entries:
        if entry.name not in TOOL_FOLDERS and os.path.isdir(entry):
            yield from _find_skills(entry.path, seen)
