"""Files as they were when we read them, known by the digest of their bytes."""

import hashlib
import json
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .data import Json, left_out_if_none
from .errors import UserError
from .files import replacing
from .text import encode

MAX_TEXT_BYTES = 2**20
BLOCK = 2**20
RESULTS_FILE = "results.json"  # the files of its runs are stored beside it

_STORED = ("name", "digest", "executable", "is_link", "mode", "modified")
_canonical = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class File:
    """A file that goes with a request or came with an answer. An empty folder's name ends in /."""

    name: str
    digest: str
    path: Path | None = field(default=None, repr=False)  # None when there is only `text`
    text: str | None = field(default=None, repr=False)  # None when binary or very large
    executable: bool = field(default=False, repr=False)
    is_link: bool = field(default=False, repr=False)  # then `text` is its target
    mode: int | None = field(default=None, repr=False)  # these two where a folder is kept whole
    modified: float | None = field(default=None, repr=False)
    is_private: bool | None = left_out_if_none()  # it holds a password, so a result only names it

    @property
    def is_lost(self) -> bool:
        return self.path is None and self.text is None


def digest(*content: Any) -> str:
    return hashlib.sha256(_canonical(content).encode()).hexdigest()[:20]


_NO_FILES = digest([])


def fingerprint(files: Sequence[File]) -> str:
    if not files:
        return _NO_FILES
    # Git's index holds dates, so it differs between two repositories that are otherwise the same.
    lasting = (file for file in files if not file.name.endswith(".git/index"))
    return digest([(file.name, file.digest, file.executable) for file in lasting])


def text_file(name: str, text: str, executable: bool = False) -> File:
    hashed = hashlib.sha256(encode(text)).hexdigest()
    return File(name=name, digest=hashed, text=text, executable=executable)


def load_file(path: Path, name: str = "") -> File:
    with path.open("rb") as stream:
        start = stream.read(MAX_TEXT_BYTES + 1)
        hasher = hashlib.sha256(start)
        while block := stream.read(BLOCK):
            hasher.update(block)
    return File(
        name=name,
        digest=hasher.hexdigest(),
        path=path,
        text=as_utf8(start) if len(start) <= MAX_TEXT_BYTES else None,
        executable=bool(path.stat().st_mode & stat.S_IXUSR),
    )


def as_utf8(data: bytes) -> str | None:
    """None for what is not UTF-8 text."""
    try:
        return None if b"\0" in data else data.decode("utf-8")
    except UnicodeDecodeError:
        return None


def write_copy(file: File, target: Path) -> None:
    """Write exactly the bytes that were read, even if the original has been edited since."""
    with replacing(target) as copy:
        if file.text is not None:
            copy.write(encode(file.text))
            return
        if file.path is None:
            raise UserError("this file is no longer in the workspace.", file.name)
        hasher = hashlib.sha256()
        with file.path.open("rb") as original:
            while block := original.read(BLOCK):
                hasher.update(block)
                copy.write(block)
        if hasher.hexdigest() != file.digest:
            raise UserError("this file changed while it was in use. Try again.", file.path)


def stored_name(file: File) -> str:
    """Where a workspace keeps an output. The prefix keeps a runtime from loading a SKILL.md."""
    return f"outputs/{file.digest[:16]}-{Path(file.name).name[-60:]}"


def load_stored(file: File, workspace: Path) -> File:
    """An output with its content, from its name and digest. It `is_lost` if it is not there."""
    path = workspace / stored_name(file)
    if file.is_private:
        return file
    if file.digest.isalnum() and path.is_file():
        stored = load_file(path)
        return replace(file, digest=stored.digest, path=path, text=stored.text)
    return File(name=file.name, digest=file.digest)


def store(files: Sequence[File], workspace: Path) -> list[Json]:
    """Keep their contents in the workspace. `file_of` reads what this returns."""
    records = []
    for file in files:
        stored = workspace / stored_name(file)
        if not file.is_lost and not stored.exists():
            write_copy(file, stored)
        records.append({name: value for name in _STORED if (value := getattr(file, name))})
    return records


def file_of(record: Json) -> File:
    return File(**{name: record[name] for name in _STORED if name in record})
