"""The filled rows that people hand in: on the workspace's sheets, in files, or in packs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.data import as_string
from ..common.errors import Place
from ..common.files import read_text
from ..common.observer import Observer
from ..common.rows import Row
from ..common.snapshots import digest
from ..common.tables import read_table
from ..common.text import clip
from .downloads import downloads_beside, is_download, is_own, is_there
from .kinds import error_in, is_filled, wants_redoing
from .log import Asked, AskedPack
from .packs import read_reply, reply_for
from .replies import Unreadable
from .sheets import CSV_SHEET, SHEET
from .staging import REPLY_FILE
from .upgrade import rows_of_earlier_sheet
from .workspace import Workspace

ANSWER_LISTS = ("answers", "requests", "rows")
DOWNLOAD = "a download"  # the source of all that the page saves


@dataclass(frozen=True, kw_only=True)
class Submission:
    row: Row
    source: str  # the file, as the log names it
    stamp: str  # which saving of that file: the same answer in a later saving is meant again
    is_supplied: bool = False  # with --answers
    withdraws: int | None = None  # the stamp from which a download's earlier answers are void
    pack: str | None = None  # the one whose reply it is part of
    fault: str | None = None  # why its part of a pack's reply cannot be read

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


def supplied(
    paths: Sequence[Path], workspace: Workspace, answerer: str, observer: Observer
) -> Iterator[Submission]:
    """A download that is not there is no error: its sheet may have been answered another way."""
    downloaded: list[Submission] = []
    # Several that are named are several people's, so none of them corrects another.
    is_shared_out = sum(is_download(path) and is_there(path) for path in paths) > 1
    for path in paths:
        if is_download(path) and not (is_shared_out and is_there(path)):
            for file in downloads_beside(path, workspace, answerer):
                downloaded += map(_as_downloaded, _in_file(file, DOWNLOAD))
            if is_own(path, workspace, answerer) or not is_there(path):
                continue
        source = f"--answers {path.name}#{digest(str(path.resolve()))[:6]}"
        submissions = _in_file(path, source)
        if not submissions:
            observer.note(f"{path}: no row in it is answered.")
        yield from submissions
    downloaded.sort(key=lambda one: int(one.stamp))
    yield from {one.id: one for one in downloaded}.values()


def _as_downloaded(submission: Submission) -> Submission:
    """It counts from when it was edited in the page, whichever file it is in."""
    saved = int(submission.stamp) // 10**6
    stamp = str(_time_in(submission.row, "edited") or saved)
    return replace(submission, stamp=stamp, withdraws=_time_in(submission.row, "withdraws"))


def _time_in(row: Row, field: str) -> int | None:
    time = row.get(field)
    if time is None or isinstance(time, int):
        return time
    raise row.error(f"`{field}` must be a whole number, as the page wrote it.")


def _in_file(path: Path, source: str) -> list[Submission]:
    stamp = str(path.stat().st_mtime_ns)
    rows = map(_as_the_page_names_it, filter(is_filled, _rows(path)))
    return [Submission(row=row, source=source, stamp=stamp, is_supplied=True) for row in rows]


def _as_the_page_names_it(row: Row) -> Row:
    if name := row.text("shown_as"):
        return Row(Place(row.place.path, None, clip(name, 40)), row.cells)
    return row


def in_reply_file(folder: str | None, source: str = "reply file") -> Iterator[Submission]:
    path = Path(folder or "", REPLY_FILE)
    if folder and path.is_file():
        stamp = str(path.stat().st_mtime_ns)
        row = Row(Place(str(path)), {"reply": read_text(path)})
        if is_filled(row):
            yield Submission(row=row, source=source, stamp=stamp)


def unpacked(whole: Submission, pack: AskedPack, workspace: Workspace) -> Iterator[Submission]:
    """What was handed in for a pack, as if for each of its rows."""
    rows = [workspace.asked.by_id[name] for name in pack.rows if name in workspace.asked.by_id]
    cells = {**whole.row.cells, "packed": True}

    def part(asked: Asked, reply: str = "", fault: str | None = None) -> Submission:
        row = Row(whole.row.place, {**cells, "id": asked.id, "reply": reply})
        return replace(whole, row=row, pack=pack.id if reply or fault else None, fault=fault)

    if error_in(whole.row) or wants_redoing(whole.row):
        yield from map(part, rows)
        return
    try:
        reply = read_reply(as_string(whole.row.get("reply")), [asked.request for asked in rows])
    except Unreadable as error:
        yield from (part(asked, fault=error.cause) for asked in rows)
        return
    for asked in rows:
        try:
            yield part(asked, reply_for(asked.request, reply, pack.kind, pack.form))
        except Unreadable as error:
            yield part(asked, fault=error.cause)


def refuse_if_anothers(submission: Submission, workspace: Workspace, answerer: str) -> None:
    """A download counts only in the workspace, and for the label and method, that asked for it."""
    row = submission.row
    if row.text("workspace") not in ("", workspace.state.id):
        skill = f" for {clip(row.text('skill'), 64)}" if row.get("skill") else ""
        raise row.error(
            f"this answer was given{skill} on a sheet of another workspace than {workspace.path}, "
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
