"""Finding and loading the files that a case gives its runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..common.errors import Place, UserError
from ..common.snapshots import File, load_file, text_file
from ..common.text import encode
from ..skills.ignoring import GitIgnores, is_credential_file, is_litter
from ..skills.secrets import find_secret
from ..skills.walk import load_tree
from .cases import Input, Task, read_tasks


@dataclass(frozen=True)
class Case:
    """A task with the contents of its inputs."""

    task: Task
    files: Sequence[File] = ()


def load_cases(source: Path, root: Path, skill_name: str | None) -> list[Case]:
    """Inputs are named from the skill's `root`, or from the eval file's folder."""
    return [Case(task, _files_of(task, root, source)) for task in read_tasks(source, skill_name)]


def _files_of(task: Task, root: Path, source: Path) -> list[File]:
    place = Place(str(source), part=f"case {task.id}")
    files = []
    named = set()
    folders = []
    for given in task.inputs:
        if given.content is not None:
            files.append(text_file(_inline_name(given, place), given.content))
            continue
        path, name = _locate(given, root, source, place)
        if path.is_dir():
            folders.append((path, name))
            files += load_tree(path, f"{name}/")
        else:
            named.add(name)
            files.append(load_file(path, name))
    for path, name in folders:
        _refuse_private(path, f"{name}/", files, named, place)
    by_name = {file.name: file.digest for file in files}
    for file in files:
        is_in_a_file = any(parent.as_posix() in by_name for parent in Path(file.name).parents)
        if by_name[file.name] != file.digest or is_in_a_file:
            raise UserError(f"two of its inputs would both be at {file.name}.", place)
    return files


def _inline_name(given: Input, place: Place) -> str:
    name = given.path.replace("\\", "/")
    parts = name.split("/")
    is_odd = parts[-1] in ("", ".") or not name.isprintable()
    if PureWindowsPath(name).anchor or ".." in parts or is_odd:
        raise UserError(f"{given.path} must be a file's relative path, with no `..`.", place)
    return name


def _locate(given: Input, root: Path, source: Path, place: Place) -> tuple[Path, str]:
    """The file or folder, and the name under which a run gets it."""
    written = given.path.replace("\\", "/")
    for base in (root.resolve(), source.parent.resolve()):
        if os.path.isfile(base / written) or os.path.isdir(base / written):
            path = (base / written).resolve()
            if not path.is_relative_to(base) or source.resolve().is_relative_to(path):
                cause = f"{given.path} lies outside the skill or holds the evals themselves."
                raise UserError(f"{cause} Copy the input into evals/files/.", place)
            return path, path.relative_to(base).as_posix()
    raise UserError(f"{given.path} is not in {root} or {source.parent}.", place)


def _refuse_private(
    folder: Path, prefix: str, files: list[File], named: set[str], place: Place
) -> None:
    """A file that a case names is sent on purpose. One that only lies in a folder may not be."""
    git = GitIgnores(folder, anchor="any file")
    for file in files:
        name = file.name
        if name in named or not name.startswith(prefix):
            continue
        inner = name.removeprefix(prefix)
        parents = [f"{parent.as_posix()}/" for parent in Path(inner).parents[:-1]]
        is_ignored = any(map(git.ignores, [inner, *parents])) and not is_litter(inner)
        why = "git ignores" if is_ignored else None
        if is_credential_file(inner):
            why = "may hold credentials"
        elif secret := find_secret(encode(file.text or "")):
            why = f"holds what looks like {secret}"
        if why:
            raise UserError(
                f"the folder {prefix} would send {name}, which {why}. "
                "Move that file away, or list it in `files` too.",
                place,
            )
