"""Giving a request its own copies of files, and collecting what a task run leaves."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from ..common.data import Json
from ..common.snapshots import File, digest, fingerprint, load_file, text_file, write_copy
from ..skills.skill import folder_name
from ..skills.walk import NOT_COLLECTED, load_folder, load_tree, readable
from .kinds import KINDS
from .plan import Request
from .prompts import fill

PROMPT_FILE = "prompt.md"
REPLY_FILE = "reply.txt"
INPUTS = "inputs"
OUTPUT = "output"
INSTALLS = "to-install"
STAGED = ".staged"  # there for as long as all of a task's inputs should be


def row_folder(staging: str, answerer: str, row_id: str) -> Path:
    return Path(staging, f"{row_id}-{digest(answerer)[:4]}")


def needs_folder(request: Request) -> bool:
    return KINDS[request.kind].does_work or bool(request.files)


def copy_files(files: Sequence[File], folder: Path) -> None:
    """A copy that is already there is left alone: somebody may be working in it."""
    for file in sorted(files, key=lambda file: file.is_link):  # nothing is written through a link
        target = folder / file.name
        if os.path.lexists(target):
            continue
        if file.name.endswith("/"):
            target.mkdir(parents=True)
        elif file.is_link:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(file.text or "")
        else:
            write_copy(file, target)
            if file.modified:
                os.utime(target, (file.modified, file.modified))
            target.chmod(_mode_of(file))


def _paths(files: Sequence[File], folder: Path) -> list[str]:
    return [str(folder / file.name) for file in readable(files)]


def _install_folders(request: Request, staging: Path) -> Iterator[Path]:
    name = folder_name(request.fields["skill_name"])
    version = fingerprint(request.skill)
    return (staging / INSTALLS / f"{version}-{number}" / name for number in count(1))


def copy_to_install(request: Request, staging: Path) -> Path:
    """One copy for all the rows of a version. One that somebody has edited is no longer that."""

    def is_unedited(folder: Path) -> bool:
        wanted = {(file.name, file.digest) for file in request.skill}
        return {(file.name, file.digest) for file in load_tree(folder)} <= wanted

    folder = next(filter(is_unedited, _install_folders(request, staging)))
    copy_files(request.skill, folder)
    return folder


def remove_copies_to_install(request: Request, staging: Path) -> None:
    for folder in takewhile(Path.exists, _install_folders(request, staging)):
        _remove_copies(request.skill, folder)
        with suppress(OSError):  # it is not empty
            folder.parent.rmdir()
            (staging / INSTALLS).rmdir()


def _skill_copy(request: Request, folder: Path) -> Path:
    return folder / "skill" / folder_name(request.fields["skill_name"])


def stage(request: Request, folder: Path | None) -> Json:
    """The request as an answerer gets it, with the paths of its copies in `folder`."""
    message = {"id": request.id, "kind": request.kind, "prompt": request.prompt, **request.fields}
    if folder and KINDS[request.kind].does_work:
        message |= _stage_work(request, folder)
    elif folder and request.files:
        copy_files(request.files, folder)
        message["files"] = _paths(request.files, folder)
        message["prompt"] += f"\nIf you can open files, those named above are in {folder}\n"
    return message


def _stage_work(request: Request, folder: Path) -> Json:
    inputs = folder / INPUTS
    output = folder / OUTPUT
    for made in (inputs, output):
        made.mkdir(parents=True, exist_ok=True)
    places = []
    skill_dir = None
    if request.skill:
        skill_dir = str(_skill_copy(request, folder))
        copy_files(request.skill, Path(skill_dir))
        places.append(f"The skill's files are in {skill_dir}")
    if not (folder / STAGED).exists():  # otherwise an input that is gone was deleted by the run
        copy_files(request.files, inputs)
        (folder / STAGED).touch()
    where = (
        fill("task-inputs", inputs=inputs) if request.files else fill("task-output", output=output)
    )
    prompt = "\n".join([request.prompt, *places, where])
    return {
        "prompt": prompt,
        "skill_dir": skill_dir,
        "files": _paths(request.files, inputs),
        "input_dir": str(inputs),
        "output_dir": str(output),
    }


def _state_of(file: File) -> str:
    return file.digest if os.name == "nt" else f"{file.digest} {_mode_of(file):o}"


def _mode_of(file: File) -> int:
    return file.mode or (0o755 if file.executable else 0o644)


def digests_of_inputs(request: Request) -> dict[str, str]:
    return {file.name: _state_of(file) for file in request.files}


def outputs_in(folder: Path, inputs: Mapping[str, str] | None) -> list[File]:
    """What a run wrote, with whatever it changed or added among its `inputs`."""
    files = {file.name: file for file in _new_in(folder / OUTPUT, {})}
    for file in _new_in(folder / INPUTS, inputs or {}):
        files.setdefault(file.name, file)
    return list(files.values())


def _new_in(root: Path, given: Mapping[str, str]) -> Iterator[File]:
    for file in load_folder(root, left_empty=NOT_COLLECTED):
        if given.get(file.name) in (_state_of(file), file.digest):  # 0.2.0 kept no mode
            continue
        is_uncollected = file.name.endswith("/") and Path(file.name).name in NOT_COLLECTED
        if is_uncollected and any(name.startswith(file.name) for name in given):
            continue
        path = root / file.name
        if file.is_link and not path.resolve().is_relative_to(root.resolve()):
            continue
        if file.is_link and os.path.isabs(file.text or ""):  # it must still hold in a copy
            target = os.path.relpath(path.resolve(), path.parent.resolve())
            file = replace(text_file(file.name, target), is_link=True)
        yield file


def deleted_in(folder: Path, inputs: Mapping[str, str] | None) -> list[str] | None:
    """The inputs that a run removed. None once we have removed our copies ourselves."""
    if not (folder / STAGED).exists() or not (folder / INPUTS).is_dir():
        return None
    places = (folder / INPUTS, folder / OUTPUT)
    return [name for name in inputs or () if not any(os.path.lexists(one / name) for one in places)]


def is_intact(folder: Path) -> bool:
    """Whether a task's folder still holds all that was put in it, so that empty means empty."""
    return (folder / PROMPT_FILE).exists() and (folder / OUTPUT).is_dir()


def unstage(request: Request, folder: Path) -> None:
    """Remove our own copies where they are unchanged. What somebody wrote or may write stays."""
    if KINDS[request.kind].does_work:
        (folder / STAGED).unlink(missing_ok=True)
        _remove_copies(request.skill, _skill_copy(request, folder))
        _remove_copies(request.files, folder / INPUTS)
    else:
        _remove_copies(request.files, folder)
        remove_prompt(folder)


def remove_prompt(folder: Path) -> None:
    (folder / PROMPT_FILE).unlink(missing_ok=True)
    with suppress(OSError):  # a reply is in it
        folder.rmdir()


def _remove_copies(files: Sequence[File], folder: Path) -> None:
    for file in files:
        copy = folder / file.name
        if _is_unchanged(file, copy):
            copy.unlink()
        elif not file.name.endswith("/"):
            continue
        for parent in (Path(file.name), *Path(file.name).parents):
            with suppress(OSError):  # it is not empty
                os.rmdir(folder / parent)


def _is_unchanged(file: File, copy: Path) -> bool:
    if copy.is_symlink():
        return file.is_link and os.readlink(copy) == file.text
    if not copy.is_file():
        return False
    return _state_of(replace(load_file(copy), mode=copy.stat().st_mode & 0o777)) == _state_of(file)
