"""The one way to walk a tree of files."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from ..common.snapshots import File, load_file, text_file

WORKSPACE_MARK = "skill-workspace.json"
TOOL_FOLDERS = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__", ".venv", ".tox"})
NOT_COLLECTED = TOOL_FOLDERS - {".git"}  # in a run's folder, these count as empty
# A folder with one of these in it is a workspace, a virtual environment or a cache.
FOREIGN_MARKS = frozenset({WORKSPACE_MARK, "pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"})

Entry = os.DirEntry[str]
_name = attrgetter("name")


def list_folder(path: str | Path) -> list[Entry]:
    return sorted(os.scandir(os.fspath(path)), key=_name)


def is_marked(entries: list[Entry], marks: Collection[str] = FOREIGN_MARKS) -> bool:
    return any(entry.name in marks for entry in entries)


def walk(
    entries: list[Entry],
    should_enter: Callable[[str, Entry], bool],
    marks: Collection[str] = FOREIGN_MARKS,
    prefix: str = "",
) -> Iterator[tuple[str, Entry]]:
    """Each file, and each folder that is not entered, under its relative name.

    A folder is entered if `should_enter` says so and it holds none of the `marks`.
    """
    for entry in entries:
        name = prefix + entry.name
        if should_enter(name, entry):
            inside = list_folder(entry.path)
            if not is_marked(inside, marks):
                yield from walk(inside, should_enter, marks, f"{name}/")
                continue
        yield name, entry


def is_own_folder(name: str, entry: Entry) -> bool:
    """Whether this is a folder that can be read, and neither a link nor some tool's."""
    if not entry.is_dir(follow_symlinks=False) or entry.name in TOOL_FOLDERS:
        return False
    return os.access(entry, os.R_OK | os.X_OK)


def load_tree(root: Path, prefix: str = "") -> list[File]:
    """The regular files below a folder. A link that leaves it is not followed."""
    if not root.is_dir():
        return []
    inside = root.resolve()
    return [
        load_file(Path(entry), prefix + name)
        for name, entry in walk(list_folder(root), is_own_folder, marks=())
        if os.path.isfile(entry) and Path(entry).resolve().is_relative_to(inside)
    ]


def load_folder(root: Path, left_empty: Collection[str] = ()) -> Iterator[File]:
    """A folder exactly as it is: with its repository, its links and its empty folders."""

    def should_enter(name: str, entry: Entry) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK | os.X_OK)
        return is_folder and entry.name not in left_empty and bool(os.listdir(entry))

    for name, entry in walk(list_folder(root) if root.is_dir() else [], should_enter, marks=()):
        if entry.is_symlink():
            yield replace(text_file(name, os.readlink(entry)), is_link=True)
        elif entry.is_dir():
            yield text_file(f"{name}/", "")
        elif entry.is_file():
            status = entry.stat()
            file = load_file(Path(entry), name)
            yield replace(file, mode=status.st_mode & 0o777, modified=status.st_mtime)


def readable(files: Iterable[File]) -> list[File]:
    """Those that a person would look at: no links, no folders, and none of a tool's own."""
    return [file for file in files if not file.is_link and is_plain_name(file.name)]


def is_plain_name(name: str) -> bool:
    return not name.endswith("/") and TOOL_FOLDERS.isdisjoint(name.split("/")[:-1])
