"""Example: how harness.py finds what a run did to its copy of the input folder."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

LISTED_NAMES = 30


def hand_back(folder: Path, inputs: Path, output: Path, ignored: Collection[str]) -> list[str]:
    """Copy to `output` the files in `folder` that are new or changed, and return their names."""
    changed = []
    originals = set(names_in(inputs))
    for name in names_in(folder):
        if name in ignored or (name in originals and _is_same(folder / name, inputs / name)):
            continue
        if leads_outside(folder / name, folder):  # whoever read it would get another file
            continue
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, output / name, follow_symlinks=False)
        changed.append(name)
    for made in _empty_folders(folder) - _empty_folders(inputs):  # a check may look for one
        (output / made).mkdir(parents=True, exist_ok=True)
    return changed


def deleted(folder: Path, inputs: Path) -> list[str]:
    """The inputs that are gone, or that a link which is not handed back has replaced."""
    left = set(names_in(folder))
    return sorted(
        name
        for name in names_in(inputs)
        if name not in left
        or (leads_outside(folder / name, folder) and not _is_same(folder / name, inputs / name))
    )


def names_in(folder: Path) -> Iterator[str]:
    """Every file and link, by its relative name. No link is followed."""
    for parent, folders, files in os.walk(folder):
        for name in [*folders, *files]:
            path = Path(parent, name)
            if path.is_symlink() or path.is_file():
                yield path.relative_to(folder).as_posix()


def _empty_folders(folder: Path) -> set[Path]:
    empty = (parent for parent, folders, files in os.walk(folder) if not folders and not files)
    return {Path(path).relative_to(folder) for path in empty}


def leads_outside(path: Path, folder: Path) -> bool:
    if not path.is_symlink():
        return False
    return path.readlink().is_absolute() or not Path(os.path.realpath(path)).is_relative_to(folder)


def listing(files: Iterable[str], folder: str) -> str:
    """The files' names inside `folder`, for a prompt."""
    names = [Path(file).relative_to(folder).as_posix() for file in files]
    text = ", ".join(names[:LISTED_NAMES])
    if len(names) > LISTED_NAMES:
        text += f", and {len(names) - LISTED_NAMES} more"
    return text


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() and other.is_symlink():
        return one.readlink() == other.readlink()
    if one.is_symlink() or other.is_symlink():
        return False
    return one.stat().st_mode == other.stat().st_mode and filecmp.cmp(one, other, shallow=False)
