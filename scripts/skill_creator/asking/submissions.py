"""The filled rows that people hand in: on the workspace's own sheets, or with --answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import Place
from ..common.files import read_text
from ..common.observer import Observer
from ..common.rows import Row
from ..common.snapshots import digest
from ..common.tables import read_table
from .kinds import is_filled
from .log import Asked
from .sheets import CSV_SHEET, SHEET
from .staging import REPLY_FILE
from .upgrade import rows_of_earlier_sheet
from .workspace import Workspace

ANSWER_LISTS = ("answers", "requests", "rows")


@dataclass(frozen=True, kw_only=True)
class Submission:
    row: Row
    source: str  # the file, as the log names it
    stamp: str  # which saving of that file: the same answer in a later saving is meant again
    is_supplied: bool = False  # with --answers

    @property
    def id(self) -> str:
        name = self.row.text("id").lower()
        if not name:
            raise self.row.error("`id` is missing or empty.")
        return name


def _rows(path: Path) -> list[Row]:
    return list(read_table(path, ANSWER_LISTS, ("id",)).rows())


def on_sheets(workspace: Workspace) -> Iterator[Submission]:
    """Saving a sheet does not renew its old answers, so its stamp changes only when we write it."""
    for name in (SHEET, CSV_SHEET):
        if not (workspace.path / name).exists():
            continue
        rows = _rows(workspace.path / name)
        if workspace.state.has_format_1:
            workspace.asked.add(rows_of_earlier_sheet(workspace.state, rows))
        for row in filter(is_filled, rows):
            yield Submission(row=row, source=name, stamp=str(workspace.state.sheets))


def supplied(paths: Sequence[Path], observer: Observer) -> Iterator[Submission]:
    for path in paths:
        source = f"--answers {path.name}#{digest(str(path.resolve()))[:6]}"
        stamp = str(path.stat().st_mtime_ns)
        rows = list(filter(is_filled, _rows(path)))
        if not rows:
            observer.note(f"{path}: no row in it is answered.")
        for row in rows:
            yield Submission(row=row, source=source, stamp=stamp, is_supplied=True)


def in_reply_file(asked: Asked) -> Iterator[Submission]:
    path = Path(asked.folder or "", REPLY_FILE)
    if asked.folder and path.is_file():
        stamp = str(path.stat().st_mtime_ns)
        row = Row(Place(str(path)), {"reply": read_text(path)})
        if is_filled(row):
            yield Submission(row=row, source="reply file", stamp=stamp)


def refuse_if_anothers(submission: Submission, workspace: Workspace, answerer: str) -> None:
    """A download counts only in the workspace, and for the label and method, that asked for it."""
    row = submission.row
    if row.text("workspace") not in ("", workspace.state.id):
        raise row.error(
            f"this answer was given on a sheet of another workspace than {workspace.path}, "
            "or of one that has since been removed."
        )
    asked = workspace.asked.by_id.get(submission.id)
    given_for = asked.answerer if asked else row.text("answerer")
    if given_for not in ("", answerer):
        method = asked.method if asked else row.text("method")
        raise row.error(
            f'this answer was given as "{given_for}" (method: {method}), but this command asks '
            f'"{answerer}". Use the --label and --method that its sheet was made with.'
        )
