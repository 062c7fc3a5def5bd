"""Giving a request its own copies of files, and collecting what a task run leaves."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from ..common.data import Json
from ..common.snapshots import File, digest, fingerprint, load_file, write_copy
from ..skills.skill import folder_name
from ..skills.walk import load_tree
from .kinds import KINDS
from .plan import Request
from .prompts import fill

PROMPT_FILE = "prompt.md"
REPLY_FILE = "reply.txt"
INPUTS = "inputs"
OUTPUT = "output"
INSTALLS = "to-install"


def row_folder(staging: str, answerer: str, row_id: str) -> Path:
    return Path(staging, f"{row_id}-{digest(answerer)[:4]}")


def needs_folder(request: Request) -> bool:
    return KINDS[request.kind].does_work or bool(request.files)


def copy_files(files: Sequence[File], folder: Path) -> list[str]:
    """A copy that is already there is left alone: somebody may be working in it."""
    for file in files:
        target = folder / file.name
        if not target.exists():
            write_copy(file, target)
            target.chmod(0o755 if file.executable else 0o644)
    return [str(folder / file.name) for file in files]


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
        message["files"] = copy_files(request.files, folder)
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
    if request.files:
        places.append(f"The input files are in {inputs}")
    prompt = fill("task-folders", prompt=request.prompt, places="\n".join(places), output=output)
    return {
        "prompt": prompt,
        "skill_dir": skill_dir,
        "files": copy_files(request.files, inputs),
        "input_dir": str(inputs),
        "output_dir": str(output),
    }


def digests_of_inputs(request: Request) -> dict[str, str]:
    return {file.name: file.digest for file in request.files}


def outputs_in(folder: Path, inputs: Mapping[str, str] | None) -> list[File]:
    """What a run wrote, with any of its `inputs` that it edited in place."""
    files = {file.name: file for file in load_tree(folder / OUTPUT)}
    if inputs:
        for file in load_tree(folder / INPUTS):
            if file.digest != inputs.get(file.name):
                files.setdefault(file.name, file)
    return list(files.values())


def is_intact(folder: Path) -> bool:
    """Whether a task's folder still holds all that was put in it, so that empty means empty."""
    return (folder / PROMPT_FILE).exists() and (folder / OUTPUT).is_dir()


def unstage(request: Request, folder: Path) -> None:
    """Remove our own copies where they are unchanged. What somebody wrote or may write stays."""
    if KINDS[request.kind].does_work:
        _remove_copies(request.skill, _skill_copy(request, folder))
        _remove_copies(request.files, folder / INPUTS)
    else:
        _remove_copies(request.files, folder)
        (folder / PROMPT_FILE).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _remove_copies(files: Sequence[File], folder: Path) -> None:
    for file in files:
        copy = folder / file.name
        if copy.is_file() and load_file(copy).digest == file.digest:
            copy.unlink()
            for parent in Path(file.name).parents:
                with suppress(OSError):  # it is not empty
                    os.rmdir(folder / parent)
