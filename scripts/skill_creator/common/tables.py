"""Lists of records as people keep them: in JSON, JSON Lines or YAML, or saved by a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .data import parse_json, parse_yaml
from .errors import Place, UserError
from .files import MAX_DATA_BYTES, read_text
from .rows import Row, column
from .text import unfence

SHEET_SUFFIXES = (".csv", ".tsv", ".txt")
LINES_SUFFIXES = (".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
HEADER_WITHIN = 20  # lines: a title or a note may stand above the header


class Table(NamedTuple):
    head: Row  # the fields that stand beside the list
    records: list[Any]
    list_name: str = ""  # the field that holds the list, if any does

    @staticmethod
    def bare(source: str, records: list[Any]) -> "Table":
        return Table(Row(Place(source), {}), records)

    def rows(self, text_as: str = "") -> Iterator[Row]:
        """With `text_as`, a record that is only text becomes that field."""
        path = self.head.place.path
        for number, record in enumerate(self.records, 1):
            if isinstance(record, Row):
                yield record
                continue
            if text_as and isinstance(record, str):
                record = {text_as: record}
            yield Row.of(Place(path, None, f"row {number}"), record)


def read_table(path: Path, lists: Sequence[str], key_columns: Sequence[str]) -> Table:
    """The records stand at the top or under one of `lists`. A sheet's header has a key column."""
    source = str(path)
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        raise UserError("save this spreadsheet as CSV (UTF-8) and pass that file.", path)
    text = read_text(path)
    if text.startswith("```"):  # pasted from a chat; the blank line keeps the line numbers right
        text = "\n" + unfence(text)
    if suffix in SHEET_SUFFIXES:
        return Table.bare(source, list(_sheet_rows(text, source, key_columns)))
    if suffix in LINES_SUFFIXES:
        return Table.bare(source, list(_json_lines(text, source)))
    parse = parse_yaml if suffix in YAML_SUFFIXES else parse_json
    return table_in(parse(text, source), source, lists, key_columns)


def table_in(data: Any, source: str, lists: Sequence[str], key_columns: Sequence[str]) -> Table:
    if isinstance(data, list):
        return Table.bare(source, data)
    head = Row.of(Place(source), data)
    for name in lists:
        if isinstance(head.cells.get(name), list):
            return Table(head, head.cells[name], name)
    if head.has(*key_columns):
        return Table.bare(source, [data])
    raise head.error(f"expected a list, at the top or under `{lists[0]}`.")


def _json_lines(text: str, source: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield Row.of(Place(source, number), parse_json(line, source, number))


def _sheet_rows(text: str, source: str, key_columns: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_DATA_BYTES)
    stream = io.StringIO(text, newline="")
    number, delimiter, header = _find_header(stream, source, key_columns)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            number += 1
            place = Place(source, None, f"row {number}")
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f'more cells than columns. Quote any text that holds "{delimiter}".'
                raise UserError(cause, place)
            is_blank = not any(cell.strip() for cell in cells)
            if not is_blank and not _is_header(cells, header):
                padded = cells + [""] * len(header)
                yield Row(place, dict(zip(header, padded, strict=False)))
    except csv.Error as error:
        place = Place(source, None, f"row {number + 1}")
        raise UserError(f"a quote is stray or not closed ({error}).", place) from None


def _is_header(cells: list[str], header: list[str]) -> bool:
    """Sheets that were pasted together repeat their header."""
    if len(cells) != len(header):
        return False
    return all(column(cell) == name for cell, name in zip(cells, header, strict=True))


def _find_header(
    stream: io.StringIO, source: str, key_columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and the columns' names."""
    for number, line in zip(range(1, HEADER_WITHIN + 1), stream, strict=False):
        for delimiter in ",;\t|":
            lines = [line.replace("\0", "?")]
            cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
            header = [column(cell) for cell in cells]
            named = [name for name in header if name]
            if len(named) < 2 or set(named).isdisjoint(key_columns):
                continue
            if len(set(named)) < len(named):
                place = Place(source, None, f"row {number}")
                raise UserError(f"two columns are named `{max(named, key=named.count)}`.", place)
            return number, delimiter, header
    raise UserError(f"found no header row with a `{key_columns[0]}` column and another.", source)


def to_sheet(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV that a spreadsheet opens as UTF-8, and in which no text becomes a formula."""

    def as_text(cell: object) -> object:
        if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")):
            return f"'{cell}"
        return cell

    sheet = io.StringIO()
    writer = csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([as_text(cell) for cell in row] for row in (header, *rows))
    return "\ufeff" + sheet.getvalue()
