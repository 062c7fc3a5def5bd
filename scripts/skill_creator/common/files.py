"""Reading and writing files. Everything is UTF-8, and every write is all or nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .errors import Place, UserError
from .text import encode

MAX_DATA_BYTES = 256 * 2**20


def bundled(name: str) -> Path:
    """One of our own templates, prompts or schemas, in a wheel or in the skill's folder."""
    package = Path(__file__).parents[1]
    if (package / "data").is_dir():
        return package / "data" / name
    return package.parents[1] / name


def relative_name(path: Path, start: Path) -> str:
    """The way from `start` to `path`, which still holds when both are moved together."""
    here = start.resolve()
    there = path.resolve()
    if here.drive != there.drive:
        return there.as_posix()
    return Path(os.path.relpath(there, here)).as_posix()


def decode(data: bytes, source: Path | str, first_line: int = 1) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        cause = "not UTF-8. Save the file as UTF-8."
        raise UserError(cause, Place(str(source), line)) from None


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_DATA_BYTES:
        raise UserError(f"larger than the limit of {MAX_DATA_BYTES >> 20} MB.", path)
    return decode(path.read_bytes(), path)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that becomes `path` once it is complete. Links and permissions are kept."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:50]}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            with suppress(FileNotFoundError):
                partial.chmod(target.stat().st_mode)
            yield stream
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, encode(text))
