"""A run's files on a page: a preview of each, and the bytes that its download button gives.

Only bytes that may be shared are embedded. The page's script draws Markdown from its source,
and HTML and PDF from the embedded bytes.
"""

import base64
import csv
import gzip
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.provenance import without_folders
from ..common.snapshots import File, as_utf8, stored_name, text_file
from ..common.text import count, encode
from ..render.markup import Content, Html, tag
from ..render.page import MAX_TEXT, fold, folder_hider, long_text, rest
from ..skills.ignoring import is_credential_file
from ..skills.secrets import find_secret, without_secrets
from .documents import DAMAGE, Document, Paragraph, is_document, read_document, unpack

MAX_EMBEDDED = 30_000_000  # bytes, over all of a page's distinct files
MAX_UNPACKED = 100_000_000  # bytes of one file that are searched for secrets
MAX_PACKED_DEPTH = 3
MAX_LISTED = 500  # files of one run
MAX_PREVIEWS = 20
MAX_OPEN = 4  # with more files than this, only images start open
MAX_ROWS = 100
MAX_COLUMNS = 30
MAX_CELL = 500
IMAGES = {
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".ico": "image/x-icon",
    ".svg": "image/svg+xml",
}
FRAMES = {".html": "html", ".htm": "html", ".pdf": "pdf"}
DELIMITERS = {".csv": ",", ".tsv": "\t"}
MARKDOWN = (".md", ".markdown")
# How bzip2, xz, Zstandard, 7-Zip and RAR files start.
_OTHER_ARCHIVES = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a")
_CREDENTIALS = "it is a credential file"
_NO_ROOM = f"a report holds {MAX_EMBEDDED // 10**6} MB of files, and this one did not fit"


@dataclass(frozen=True, kw_only=True)
class _Shared:
    """What a page may have of one file."""

    size: int | None = None
    text: str | None = None
    document: Document | None = None
    data: bytes | None = None
    left_out: str = ""  # why there is no `data`
    is_masked: bool = False


class Gallery:
    """The files of one page. Those that are drawn first get the room."""

    def __init__(self, files: Iterable[File]) -> None:
        # By digest, so that a copy under another name stays out too.
        self._credentials = {file.digest for file in files if is_credential_file(file.name)}
        self._credentials.discard(text_file("", "").digest)  # every empty file is such a copy
        self._hide_folders = folder_hider()
        self._room = MAX_EMBEDDED
        self._shared: dict[tuple[object, ...], _Shared] = {}
        self._embedded: set[str] = set()
        self.embedded_size = 0  # in characters of the page

    def draw(self, files: Sequence[File], is_brief: bool = False) -> Content:
        limit = MAX_PREVIEWS if is_brief else MAX_LISTED
        drawn = []
        for place, file in enumerate(files[:limit]):
            has_text = not is_brief and place < MAX_PREVIEWS
            drawn.append(self._file(file, has_text, is_open=len(files) <= MAX_OPEN))
        return [drawn, rest(files, limit)]

    def _file(self, file: File, has_text: bool, is_open: bool) -> Html:
        if file.is_link:
            target = tag("small", f"a link to {without_folders(file.text or 'an unknown place')}")
            return tag("div.file", tag("p", tag("code", file.name), " ", target))
        known_as = (file.digest, is_document(file.name), file.is_private)
        if known_as not in self._shared:
            self._shared[known_as] = self._share(file)
        shared = self._shared[known_as]
        suffix = Path(file.name).suffix.lower()
        title = [tag("code", file.name), " ", tag("small", _size(shared.size))]
        preview = _text_preview(shared, suffix) if has_text else None
        if shared.data is None:
            absent = "No download" if preview else "Not in this report"
            why = tag("small.warn", f"{absent}: {shared.left_out}. {_place(file)}")
            shown = fold(title, preview, is_open=is_open) if preview else tag("p", title)
            return tag("div.file", shown, why)

        # Whichever element comes first holds the bytes. The script finds it by their digest.
        key = hashlib.sha256(shared.data).hexdigest()[:24]
        address = None
        if key not in self._embedded:
            self._embedded.add(key)
            kind = IMAGES.get(suffix, "application/octet-stream")
            address = f"data:{kind};base64,{base64.b64encode(shared.data).decode()}"
            self.embedded_size += len(address)
        holder = {"id": f"bytes-{key}"} if address else {}
        store = None
        if suffix in IMAGES:
            image = tag("img", src=address, data_type=IMAGES[suffix], alt="This file", **holder)
            preview = [tag("div.picture", image), preview and fold("Source", preview)]
            is_open = True
        elif address:
            store = tag("template", data_address=address, **holder)
        if suffix in FRAMES:
            frame = tag(f"div.frame.{FRAMES[suffix]}")
            preview = [frame, preview and fold("Source", preview)]
        masked = None
        if shared.is_masked:
            about = "Secrets and local folders are hidden here and in the download."
            masked = tag("small.warn", f"{about} {_place(file)}")
        shown = fold(title, preview, is_open=is_open) if preview else tag("p", title)
        button = tag("button.download.scripted", "Download", hidden=True)
        return tag("div.file", shown, button, masked, store, data_bytes=key)

    def _share(self, file: File) -> _Shared:
        if file.digest in self._credentials:
            return _Shared(left_out=_CREDENTIALS)
        if file.is_private:
            return _Shared(left_out="it holds a value from a credential file")
        try:
            shared = self._read(file)
        except OSError:
            return _Shared(left_out="it could not be read")
        if shared.data is None:
            return shared
        if len(shared.data) > self._room:
            return replace(shared, data=None, left_out=_NO_ROOM)
        self._room -= len(shared.data)
        return shared

    def _read(self, file: File) -> _Shared:
        if file.text is not None:
            return self._masked(encode(file.text))
        if file.path is None:
            raise FileNotFoundError(file.name)
        size = file.path.stat().st_size
        shared = _Shared(size=size, left_out=_NO_ROOM)
        if size <= self._room:
            shared = self._masked(file.path.read_bytes())
        document = read_document(file)
        if document and (text := without_secrets(document.text)) != document.text:
            return _Shared(size=size, text=text, left_out="it holds what looks like a secret")
        return replace(shared, document=document)

    def _masked(self, data: bytes) -> _Shared:
        """Text can be masked. Any other file is given whole or not at all."""
        text = None if data.startswith(b"%PDF-") else as_utf8(data)
        if text is not None:
            masked = without_secrets(self._hide_folders(text))
            is_masked = masked != text
            return _Shared(size=len(data), text=masked, data=encode(masked), is_masked=is_masked)
        if why := self._why_private(data):
            return _Shared(size=len(data), left_out=why)
        return _Shared(size=len(data), data=data)

    def _why_private(self, data: bytes) -> str:
        try:
            for name, layer in _Unpacker().layers("", data):
                if name and is_credential_file(name):
                    return "it holds a credential file"
                if secret := find_secret(layer):
                    return f"it holds what looks like {secret}"
                text = f"{name}\n{layer.decode('utf-8', 'replace')}"
                if self._hide_folders(text) != text:
                    return "it names a folder of the machine that made it"
        except (*DAMAGE, tarfile.TarError):
            return "it could not be unpacked to look for secrets"
        return ""


class _Unpacker:
    """A file, and all that is packed in it. Raises one of DAMAGE if some of that stays unseen."""

    def __init__(self) -> None:
        self._room = MAX_UNPACKED

    def layers(self, name: str, data: bytes, depth: int = 0) -> Iterator[tuple[str, bytes]]:
        self._room -= len(data)
        if self._room < 0 or depth > MAX_PACKED_DEPTH or _OTHER_ARCHIVES.match(data):
            raise ValueError("it cannot be searched")
        yield name, data
        for inner_name, inner in self._members(data):
            yield from self.layers(inner_name, inner, depth + 1)

    def _members(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        stream = io.BytesIO(data)
        if data.startswith(b"PK\3\4"):
            with zipfile.ZipFile(stream) as archive:
                for member in archive.infolist():
                    yield member.filename, unpack(archive, member, self._room)
        elif data.startswith(b"\x1f\x8b"):
            yield "", gzip.GzipFile(fileobj=stream).read(self._room + 1)
        elif data[257:262] == b"ustar":
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                for entry in filter(tarfile.TarInfo.isfile, tar):
                    yield entry.name, data[entry.offset_data : entry.offset_data + entry.size]
        elif data.startswith(b"%PDF-"):
            for packed in re.split(rb"(?<!end)stream\r?\n", data)[1:]:
                yield "", self._pdf_stream(packed.partition(b"endstream")[0])

    def _pdf_stream(self, packed: bytes) -> bytes:
        """Undoes the two filters that text is stored with. Others are for pictures."""
        if packed.rstrip().endswith(b"~>"):
            with suppress(ValueError):
                packed = base64.a85decode(packed.rstrip(), adobe=True)
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(packed, self._room + 1)
        return packed


def _size(size: int | None) -> str:
    if size is None:
        return ""
    if size < 1000:
        return count(size, "byte")
    return f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 10**6:,.1f} MB"


def _place(file: File) -> str:
    # Another tool's graded workspace keeps each output under its own name, in the run's folder.
    if file.path and file.path.as_posix().endswith(f"/outputs/{file.name}"):
        return f"In this run's folder: outputs/{file.name}"
    return f"In the workspace: {stored_name(file)}"


def markdown(text: str) -> Html:
    return tag("div.markdown", long_text(text))


def _text_preview(shared: _Shared, suffix: str) -> Content:
    if shared.document:
        return _document(shared.document)
    if not shared.text:
        return None
    if suffix in MARKDOWN:
        return markdown(shared.text)
    source = long_text(shared.text)
    if suffix in DELIMITERS and (rows := _rows(shared.text, DELIMITERS[suffix])):
        return [tag("div.paper.cells", _grid(rows), tabindex=0), fold("Source", source)]
    return source


def _rows(text: str, delimiter: str) -> list[list[str]]:
    """Empty if it is no sound table, so that it is shown as it was written."""
    text = text.removeprefix("\ufeff")
    heads = text.partition("\n")[0]
    if delimiter == "," and "," not in heads and ";" in heads:  # where a comma marks decimals
        delimiter = ";"
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
    except csv.Error:
        return []


def _grid(rows: Sequence[Sequence[str]], is_sheet: bool = False) -> Content:
    def cell(text: str, is_head: bool) -> Html:
        is_number = re.match(r"[-+]?\d[\d,.]*%?($| \[)", text)
        shown = text if len(text) <= MAX_CELL else text[:MAX_CELL] + "…"
        return tag(("th" if is_head else "td") + (".figure" if is_number else ""), shown)

    lines = []
    for number, row in enumerate(rows[: MAX_ROWS + 1]):
        cells = [
            cell(text, is_head=number == 0 or (is_sheet and column == 0))
            for column, text in enumerate(row[: MAX_COLUMNS + is_sheet])
        ]
        lines.append(tag("tr", cells))
    cuts = []
    if len(rows) - 1 > MAX_ROWS:
        cuts.append(f"{MAX_ROWS} of {len(rows) - 1:,} rows")
    width = max(map(len, rows), default=0) - is_sheet
    if width > MAX_COLUMNS:
        cuts.append(f"{MAX_COLUMNS} of {width:,} columns")
    note = tag("small", f"Showing the first {' and '.join(cuts)}.") if cuts else None
    return [tag("table", lines), note]


def _document(document: Document) -> Content:
    drawn: list[Content] = []
    size = 0
    for block in document.blocks:
        if size > MAX_TEXT:
            drawn.append(tag("small", "The rest is only in the file."))
            break
        if isinstance(block, Paragraph):
            style = f"title.level-{block.level}" if block.level else "prose"
            drawn.append(tag(f"p.{style}", block.text[:MAX_TEXT]))
            size += len(block.text)
        else:
            drawn.append(_grid(block.rows, block.is_sheet))
            size += sum(len(text) + 1 for row in block.rows[:MAX_ROWS] for text in row)
    about = "Its text, without the formatting."
    if document.has_uncomputed_formulas:
        about += " Some formulas have no value until a spreadsheet program opens it."
    return [tag("div.paper", drawn, tabindex=0), tag("small", about)]
