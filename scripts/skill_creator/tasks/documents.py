"""The text of a .docx, .xlsx or .pptx file, for a judge and for a preview.

Fonts, colours and layout are not read, and a picture or a chart is only named. A file that is
past a limit is not read at all, since a part of it could pass for the whole.
"""

import posixpath
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..common.snapshots import File

SUFFIXES = (".docx", ".xlsx", ".pptx")
MAX_FILE_BYTES = 50 * 2**20
MAX_XML_BYTES = 20 * 2**20  # unpacked, over all the parts that are read
MAX_CHARACTERS = 5_000_000
MAX_DEPTH = 100
MAX_PART_NAME = 500
MAX_COLUMNS = 16_384  # as in Excel
# What the zip and XML libraries raise on a damaged or encrypted file.
DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, expat.ExpatError),
)

# Properties, text that was moved away, a second copy for older programs, and reading aids.
_NOT_CONTENT = {"pPr", "rPr", "del", "moveFrom", "Fallback", "rPh"}
_OUR_MARKS = re.compile(
    r"^(?:Sheet: .*|Slide \d+)$"
    r"|\[(?:page header|page footer|footnote|endnote|comment|speaker|picture|chart)\b[^\]]*\] ?"
)
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_REFERENCES = {f"{kind}Reference": kind for kind in ("footnote", "endnote", "comment")}
# The number formats that a workbook may use without defining them.
_BUILT_IN_FORMATS = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((14, 15, 16, 17, 22, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 45, 47), "h:mm"),
    46: "[h]:mm",
}


@dataclass(frozen=True)
class Paragraph:
    text: str
    level: int = 0  # of a heading, from 1


@dataclass(frozen=True)
class Grid:
    rows: Sequence[Sequence[str]]
    is_sheet: bool = False  # then the first row has the columns' letters, and each row its number


Block = Paragraph | Grid


@dataclass(frozen=True)
class Document:
    blocks: Sequence[Block]
    has_uncomputed_formulas: bool = False

    @cached_property
    def text(self) -> str:
        return "\n\n".join(map(_as_text, self.blocks))

    @cached_property
    def content(self) -> str:
        """For a rule: with tabs between cells, and none of our own marks or row numbers."""
        lines = []
        for block in self.blocks:
            if isinstance(block, Paragraph):
                lines.append(_OUR_MARKS.sub("", block.text))
            else:
                margin = 1 if block.is_sheet else 0
                lines += ["\t".join(row[margin:]) for row in block.rows[margin:]]
        return "\n".join(filter(None, lines))


def _as_text(block: Block) -> str:
    if isinstance(block, Paragraph):
        return f"{'#' * block.level} {block.text}" if block.level else block.text
    lines = []
    for row in block.rows:
        cells = (cell.replace("|", "\\|").replace("\n", "<br>") for cell in row)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def is_document(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_document(file: File) -> Document | None:
    """None for another kind of file, and for one that is damaged, encrypted or past a limit."""
    if file.path is None or not is_document(file.name):
        return None
    try:
        if file.path.stat().st_size > MAX_FILE_BYTES:
            return None
        with zipfile.ZipFile(file.path) as archive:
            package = _Package(archive)
            main = package.linked("", "officeDocument")[0]
            root = package.xml(main)
            readers: dict[str, type[_Reader]] = {
                "document": _Word,
                "workbook": _Workbook,
                "presentation": _Slides,
            }
            return readers[root.tag](package, main).read(root)
    except DAMAGE:
        return None


def unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int) -> bytes:
    """Raises one of DAMAGE if it is larger than `limit`, whatever size it claims to have."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("the other methods cannot be stopped at a limit")
    with archive.open(member) as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise ValueError("too large")
    return data


def _parse(data: bytes) -> Element:
    """Tags lose their prefix, and attributes keep only its colon: `r:id` becomes `:id`."""
    builder = TreeBuilder()
    depth = 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise ValueError("too deep")
        short = {key[max(0, key.find(":")) :]: value for key, value in attributes.items()}
        builder.start(name.rpartition(":")[2], short)

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name.rpartition(":")[2])

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it could define entities, which no Office file does")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.Parse(data, True)
    return builder.close()


class _Link(NamedTuple):
    kind: str
    part: str


class _Package:
    """The parts of one file, and how much of the limits is left."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename.lower(): member for member in archive.infolist()}
        self._bytes_left = MAX_XML_BYTES
        self._characters_left = MAX_CHARACTERS

    def xml(self, part: str) -> Element:
        data = unpack(self._archive, self._members[part.lower()], self._bytes_left)
        self._bytes_left -= len(data)
        return _parse(data)

    def links(self, part: str) -> dict[str, _Link]:
        if len(part) > MAX_PART_NAME:
            raise ValueError("each of its links would repeat that name")
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing.lower() not in self._members:
            return {}
        links = {}
        for link in self.xml(listing):
            target = posixpath.normpath(posixpath.join("/", folder, unquote(link.attrib["Target"])))
            kind = link.attrib["Type"].rpartition("/")[2]
            links[link.attrib["Id"]] = _Link(kind, target.lstrip("/"))
        return links

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]

    def find(self, part: str, kind: str, path: str) -> list[Element]:
        """The elements at `path` in the parts of this kind that `part` links to."""
        return [one for name in self.linked(part, kind) for one in self.xml(name).iterfind(path)]

    def counted(self, text: str) -> str:
        """Shared strings and empty cells let a small file spell a vast text."""
        self._characters_left -= len(text) + len(" | ")
        if self._characters_left < 0:
            raise ValueError("too much text")
        return text


def _outermost(element: Element, *tags: str) -> Iterator[Element]:
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_CONTENT:
            yield from _outermost(child, *tags)


def _value(element: Element, path: str, attribute: str = ":val") -> str:
    found = element.find(path)
    return "" if found is None else found.get(attribute, "")


def _words(element: Element) -> str:
    pieces = []
    for one in _outermost(element, "t", "p", "pic", "chart", *_CHARACTERS, *_REFERENCES):
        if one.tag == "t":
            pieces.append(one.text or "")
        elif one.tag == "p":  # of a table's cell, or of a text box
            pieces.append(f"\n{_words(one)}")
        elif one.tag in _CHARACTERS:
            pieces.append(_CHARACTERS[one.tag])
        elif one.tag in _REFERENCES:
            pieces.append(f"[{_REFERENCES[one.tag]} {one.get(':id')}]")
        else:
            pieces.append(_figure(one))
    return "".join(pieces)


def _figure(element: Element) -> str:
    kind = {"pic": "picture", "chart": "chart", "relIds": "diagram"}[element.tag]
    description = _value(element, "nvPicPr/cNvPr", "descr")
    return f"[{kind}: {description}]" if description else f"[{kind}]"


def _depth(level: str) -> int:
    """Of an item in a list, which has nine levels."""
    return int(level) if re.fullmatch("[0-8]", level) else 0


class _Reader(ABC):
    def __init__(self, package: _Package, main: str) -> None:
        self.package = package
        self.main = main

    @abstractmethod
    def read(self, root: Element) -> Document: ...

    def paragraph(self, text: str, level: int = 0) -> list[Block]:
        return [Paragraph(self.package.counted(text), level)] if text.strip() else []

    def titled(self, title: str, level: int, blocks: Iterable[Block]) -> list[Block]:
        content = list(blocks)
        return [*self.paragraph(title, level), *content] if content else []

    def table(self, table: Element) -> Grid:
        rows = []
        for row in _outermost(table, "tr"):
            cells = self._empty(int(_value(row, "trPr/gridBefore") or 0))
            for cell in _outermost(row, "tc"):
                cells.append(self.package.counted(_words(cell).strip()))
                cells += self._empty(int(_value(cell, "tcPr/gridSpan") or 1) - 1)
            rows.append(cells)
        return Grid(rows)

    def _empty(self, cells: int) -> list[str]:
        return [self.package.counted("") for _ in range(cells)]


class _Word(_Reader):
    def __init__(self, package: _Package, main: str) -> None:
        super().__init__(package, main)
        styles = package.find(main, "styles", "style")
        self._styles = {style.get(":styleId"): _Style.of(style) for style in styles}
        numbering = package.find(main, "numbering", "*")
        self._lists = {one.get(":numId"): _value(one, "abstractNumId") for one in numbering}
        self._numbered = {
            (one.get(":abstractNumId"), level.get(":ilvl"))
            for one in numbering
            for level in one.iterfind("lvl")
            if _value(level, "numFmt") not in ("bullet", "none")
        }
        self._items: dict[str, Counter[int]] = {}  # by list, how many so far at each depth

    def read(self, root: Element) -> Document:
        blocks = self._blocks(root)
        for kind in ("header", "footer"):
            for part in self.package.find(self.main, kind, "."):
                blocks += self.titled(f"[page {kind}]", 2, self._blocks(part))
        for kind in _REFERENCES.values():
            for note in self.package.find(self.main, f"{kind}s", kind):
                blocks += self.titled(f"[{kind} {note.get(':id')}]", 2, self._blocks(note))
        return Document(blocks)

    def _blocks(self, parent: Element) -> list[Block]:
        blocks: list[Block] = []
        for one in _outermost(parent, "p", "tbl"):
            blocks += [self.table(one)] if one.tag == "tbl" else self._styled(one)
        return blocks

    def _styled(self, paragraph: Element) -> list[Block]:
        own = _Style.of(paragraph)
        named = self._styles.get(_value(paragraph, "pPr/pStyle"), own)
        text = _words(paragraph).strip()
        level = own.level or named.level
        listed = own if own.list_id else named
        if text and not level and listed.list_id not in ("", "0"):
            text = f"{'  ' * listed.depth}{self._marker(listed)} {text}"
        return self.paragraph(text, level)

    def _marker(self, style: "_Style") -> str:
        if (self._lists.get(style.list_id), str(style.depth)) not in self._numbered:
            return "-"
        items = self._items.setdefault(style.list_id, Counter())
        items[style.depth] += 1
        for deeper in [depth for depth in items if depth > style.depth]:
            del items[deeper]
        return f"{items[style.depth]}."


class _Style(NamedTuple):
    level: int  # of a heading
    list_id: str
    depth: int  # in its list

    @staticmethod
    def of(element: Element) -> "_Style":
        """Of a style, or of a paragraph. Word stores its own styles' names in English."""
        name = _value(element, "name").lower()
        outline = _value(element, "pPr/outlineLvl")
        level = 0
        if name == "title":
            level = 1
        elif re.fullmatch("heading [1-9]", name):
            level = int(name[-1])
        elif re.fullmatch("[0-8]", outline):
            level = int(outline) + 1
        depth = _depth(_value(element, "pPr/numPr/ilvl"))
        return _Style(level, _value(element, "pPr/numPr/numId"), depth)


class _Slides(_Reader):
    def read(self, root: Element) -> Document:
        links = self.package.links(self.main)
        blocks: list[Block] = []
        for number, entry in enumerate(root.iterfind("sldIdLst/sldId"), 1):
            part = links[entry.attrib[":id"]].part
            slide = self.package.xml(part)
            hidden = " (hidden)" if slide.get("show") in ("0", "false") else ""
            blocks += self.paragraph(f"Slide {number}{hidden}", 1)
            blocks += self._shapes(slide)
            for shape in self.package.find(part, "notesSlide", "cSld/spTree/sp"):
                if self._role(shape) == "body":
                    blocks += self.titled("[speaker notes]", 3, self._paragraphs(shape))
            for comment in self.package.find(part, "comments", "cm"):
                text = comment.findtext("text") or _words(comment).strip()
                blocks += self.titled("[comment]", 3, self.paragraph(text))
        return Document(blocks)

    def _role(self, shape: Element) -> str:
        return _value(shape, "nvSpPr/nvPr/ph", "type")

    def _shapes(self, slide: Element) -> Iterator[Block]:
        for shape in _outermost(slide, "sp", "tbl", "pic", "chart", "relIds"):
            if shape.tag == "tbl":
                yield self.table(shape)
            elif shape.tag != "sp":
                yield from self.paragraph(_figure(shape))
            elif self._role(shape) in ("title", "ctrTitle"):
                yield from self.paragraph(" ".join(_words(shape).split()), 2)
            else:
                yield from self._paragraphs(shape)

    def _paragraphs(self, shape: Element) -> Iterator[Block]:
        for one in _outermost(shape, "p"):
            depth = _depth(_value(one, "pPr", "lvl"))
            yield from self.paragraph("  " * depth + _words(one))


class _Workbook(_Reader):
    def __init__(self, package: _Package, main: str) -> None:
        super().__init__(package, main)
        self._strings = [_string(one) for one in package.find(main, "sharedStrings", "si")]
        self._formats: list[str] = []  # what kind of number each cell style shows
        for styles in package.find(main, "styles", "."):
            codes = dict(_BUILT_IN_FORMATS)
            for one in styles.iterfind("numFmts/numFmt"):
                codes[int(one.attrib["numFmtId"])] = one.get("formatCode", "")
            kinds = {number: _kind_of_format(code) for number, code in codes.items()}
            used = (int(one.get("numFmtId", 0)) for one in styles.iterfind("cellXfs/xf"))
            self._formats = [kinds.get(number, "") for number in used]
        self._is_1904 = False
        self._is_stale = False
        self._has_uncomputed = False

    def read(self, root: Element) -> Document:
        self._is_1904 = _value(root, "workbookPr", "date1904") in ("1", "true")
        self._is_stale = _value(root, "calcPr", "fullCalcOnLoad") in ("1", "true")
        links = self.package.links(self.main)
        blocks: list[Block] = []
        for sheet in root.iterfind("sheets/sheet"):
            part = links[sheet.attrib[":id"]].part
            hidden = "" if sheet.get("state", "visible") == "visible" else " (hidden)"
            blocks += self.paragraph(f"Sheet: {sheet.get('name')}{hidden}", 1)
            blocks += self._grid(self._cells(self.package.xml(part)))
            for drawing in self.package.find(part, "drawing", "."):
                for figure in _outermost(drawing, "pic", "chart"):
                    blocks += self.paragraph(_figure(figure))
            for comment in self.package.find(part, "comments", "commentList/comment"):
                blocks += self.paragraph(f"[comment on {comment.get('ref')}] {_string(comment)}")
        return Document(blocks, self._has_uncomputed)

    def _cells(self, sheet: Element) -> dict[int, dict[int, str]]:
        """By row and column. One that does not give its place follows the one before."""
        rows: dict[int, dict[int, str]] = {}
        shared: dict[str | None, str] = {}
        number = 0
        for row in sheet.iterfind("sheetData/row"):
            number = int(row.get("r", number + 1))
            column = 0
            for cell in row.iterfind("c"):
                column = _column_of(cell.get("r", "")) or column + 1
                if text := self.package.counted(self._cell(cell, shared)):
                    rows.setdefault(number, {})[column] = text
        return rows

    def _grid(self, cells: dict[int, dict[int, str]]) -> list[Block]:
        """Empty rows and columns are left out. The numbers and letters show where."""
        columns = sorted({column for row in cells.values() for column in row})
        rows = [["", *map(_letters_of, columns)]]
        for number, row in sorted(cells.items()):
            texts = (row.get(column) or self.package.counted("") for column in columns)
            rows.append([str(number), *texts])
        return [Grid(rows, is_sheet=True)] if cells else []

    def _cell(self, cell: Element, shared: dict[str | None, str]) -> str:
        formula = cell.find("f")
        if formula is None:
            return self._shown(cell)
        written = f"={formula.text or ''}"
        if formula.get("t") == "shared" and formula.text:
            shared[formula.get("si")] = f"{written} in {cell.get('r')}, filled to here"
        elif formula.get("t") == "shared":
            written = shared[formula.get("si")]
        stored = cell.findtext("v")
        is_missing = stored is None or (not stored and cell.get("t") != "str")
        # A library that cannot calculate may store 0, and ask for a calculation on opening.
        if is_missing or (self._is_stale and stored in ("", "0")):
            self._has_uncomputed = True
            return f"[{written}, not computed]"
        return f"{self._shown(cell)} [{written}]".lstrip()

    def _shown(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        stored = cell.findtext("v", "")
        if kind == "inlineStr":
            return _string(cell)
        if not stored:
            return ""
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "b":
            return "TRUE" if stored in ("1", "true") else "FALSE"
        if kind != "n":
            return stored
        style = int(cell.get("s", 0))
        shown_as = self._formats[style] if style < len(self._formats) else ""
        return _number(stored, shown_as, self._is_1904)


def _string(element: Element) -> str:
    """A workbook writes a control character as `_x000D_`, and such an underscore as `_x005F_`."""
    escaped = "_x(00[0-9A-Fa-f]{2})_"
    return re.sub(escaped, lambda code: chr(int(code[1], 16)), _words(element)).replace("\r", "")


def _column_of(reference: str) -> int:
    column = 0
    for letter in reference.rstrip("0123456789").upper():
        column = 26 * column + ord(letter) - ord("A") + 1
        if not 0 < column <= MAX_COLUMNS:
            raise ValueError("no such column")
    return column


def _letters_of(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return (_letters_of(before) if before else "") + chr(ord("A") + last)


def _kind_of_format(code: str) -> str:
    code = re.sub(r'"[^"]*"|[\\_*].', "", code).lower()  # literal text
    if re.search(r"\[(h+|m+|s+)\]", code):
        return "duration"
    code = re.sub(r"\[[^\[\]]*\]", "", code)  # colours, conditions and locales
    if re.search("[yd]|mmm", code):
        return "date"
    if re.search("[hs]", code):
        return "time"
    return "percent" if "%" in code else ""


def _number(stored: str, shown_as: str, is_1904: bool) -> str:
    """To the 15 digits that a spreadsheet keeps. A format's rounding is not applied."""
    value = float(stored)
    if shown_as == "percent":
        return f"{value * 100:.15g}%"
    if not shown_as or not 0 <= value < 2_900_000:  # days, to near the year 9999
        return stored if stored.lstrip("-").isdigit() else f"{value:.15g}"
    seconds = round(value * 86_400)
    if shown_as == "duration" or (shown_as == "time" and value < 1):
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    start = datetime(1899, 12, 30)
    if is_1904:
        start = datetime(1904, 1, 1)
    elif value < 60:  # before the 29 February that Excel believes 1900 had
        start = datetime(1899, 12, 31)
    return str(start + timedelta(seconds=seconds)).removesuffix(" 00:00:00")
