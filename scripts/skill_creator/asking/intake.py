"""Taking people's answers into the log. Nothing that somebody wrote is passed over in silence."""

from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..common.errors import Place, UserError
from ..common.rows import as_flag
from ..common.snapshots import File
from ..common.text import count, listed
from ..skills.secrets import without_secrets
from . import upgrade
from .answerers import Answerers
from .downloads import is_download, is_own, is_there
from .kinds import KINDS, read_answer, wants_redoing
from .log import REDO, Asked, Entry
from .plan import Answer, Request
from .replies import Unreadable
from .sheets import as_asked
from .staging import OUTPUT, deleted_in, is_intact, outputs_in
from .submissions import (
    DOWNLOAD,
    Submission,
    in_reply_file,
    on_sheets,
    refuse_if_anothers,
    supplied,
    unpacked,
)
from .workspace import Workspace


class Reading(NamedTuple):
    """A filled row, and the entry that it would make in the log."""

    submission: Submission
    entry: Entry


class Intake:
    def __init__(self, workspace: Workspace, answerers: Answerers) -> None:
        self._workspace = workspace
        self._log = workspace.log
        self._answerers = answerers
        self._note = answerers.options.observer.note
        self._submissions: dict[str, list[Submission]] = {}
        self._faults: list[str] = []
        self._corrections: dict[str, list[str]] = {}  # the rows, by what is yet to be said
        self.has_changed = False  # whether a recorded answer was corrected or sent back
        self._taken_ids: set[str] = set()
        self._with_unusable_news: set[str] = set()  # files whose new answers leave a row open
        self.new: dict[tuple[str, str], Place] = {}  # by answerer and request

    def take_asked_rows(self) -> None:
        """Log what is new for every row that was ever asked, whichever command asked it."""
        elsewhere = set(self._answerers.batch_workspaces) - {self._workspace.state.id}
        for submission in self._handed_in():
            if submission.row.text("workspace") in elsewhere:
                continue
            if submission.is_supplied:
                refuse_if_anothers(submission, self._workspace, self._answerers.by_hand.key)
            self._submissions.setdefault(submission.id, []).append(submission)
        for asked in self._workspace.asked.by_id.values():
            self._take(asked, self._submissions.get(asked.id, []))
        self.conclude()

    def _handed_in(self) -> Iterator[Submission]:
        """All but the rows' own reply files."""
        workspace = self._workspace
        options = self._answerers.options
        packs = workspace.packs.by_id
        given = supplied(options.answers, workspace, self._answerers.by_hand.key, options.observer)
        for submission in (*on_sheets(workspace), *given):
            if pack := packs.get(submission.id):
                yield from unpacked(submission, pack, workspace)
            else:
                yield submission
        for pack in packs.values():
            try:
                for submission in in_reply_file(pack.folder, f"the reply file of {pack.id}"):
                    yield from unpacked(submission, pack, workspace)
            except UserError as error:
                self._faults.append(f"{error} ({pack.id})")

    def take_unasked(self, request: Request, answerer: str) -> None:
        """Log what is handed in under a request's own id, as when an adapter failed on it."""
        state = self._workspace.state
        if not self._submissions and not state.has_format_1:
            return
        today = as_asked(request, answerer, self._answerers.options.method, folder=None)
        candidates = [today]
        for name in upgrade.request_ids(state, request):
            if state.has_format_1:
                candidates.append(upgrade.row_of_earlier_request(state, today, name))
            elif name != today.id:
                candidates.append(replace(today, id=name))
        for candidate in {one.id: one for one in candidates}.values():
            asked = self._workspace.asked.by_id.get(candidate.id)
            if not asked or asked.answerer != answerer:
                given = self._submissions.get(candidate.id, [])
                from_no_sheet = [one for one in given if not one.row.has("workspace")]
                self._take(candidate, [one for one in from_no_sheet if one.is_supplied])

    def conclude(self) -> None:
        """Say what was corrected, and refuse what could not be read."""
        for remark, names in self._corrections.items():
            self._note(f"{remark} ({names[0] if len(names) == 1 else count(len(names), 'row')}).")
        self._corrections.clear()
        if self._faults:
            raise UserError(
                f"{count(len(self._faults), 'answer')} cannot be read:{listed(self._faults, 20)}\n"
                "The other answers are kept. Correct these, clear them to be asked again, "
                "or fill in their `error`."
            )

    def name_unused(self, used: Container[tuple[str, str]]) -> None:
        unused = [f"{place} ({key[1]})" for key, place in self.new.items() if key not in used]
        if unused and self.has_changed:  # the job has stepped back, and may yet come to those
            self._note(f"{count(len(unused), 'new answer')} kept, but not used so far.")
            unused = []
        for name, (first, *_) in self._submissions.items():
            if name not in self._taken_ids and (first.is_supplied or not self._log.knows(name)):
                unused.append(f"{first.row.place} ({name})")
        if unused:
            self._note(
                f"{count(len(unused), 'stale answer')} not used: the skill, the cases or the "
                f"options may have changed since they were asked.{listed(unused, 5)}"
            )

    def name_idle_files(self, is_paused: bool) -> None:
        """Say so if a file that was given brought nothing."""
        with_news = {place.path for place in self.new.values()} | self._with_unusable_news
        parts = (one for given in self._submissions.values() for one in given if one.is_supplied)
        read = {one.row.place.path for one in parts if one.id in self._taken_ids}
        for path in self._answerers.options.answers:
            is_awaited = is_paused and is_own(path, self._workspace, self._answerers.by_hand.key)
            if is_download(path) and (with_news or not is_awaited):
                continue  # the printed command names a download, whichever way one answers
            if is_download(path) and not is_there(path):
                self._note(
                    f"{path} is not there, and nothing new was answered. Download the answers "
                    "from the page or, if your browser saves them elsewhere, give that path."
                )
            elif is_download(path) or str(path) in read - with_news:
                self._note(f"{path}: it holds no new answer.")

    def _take(self, asked: Asked, submissions: list[Submission]) -> None:
        if submissions:
            self._taken_ids.add(asked.id)
        try:
            new = self._new_entries(asked, [*submissions, *in_reply_file(asked.folder)])
        except UserError as error:
            self._faults.append(f"{error} ({asked.id})")
            return
        for submission, entry in new:
            self._add(asked, entry, submission)
        if KINDS[asked.kind].does_work and not new:
            self._collect_late_files(asked)

    def _new_entries(self, asked: Asked, submissions: list[Submission]) -> list[Reading]:
        """What the files did not say last time, in the order in which to log it."""
        readings = [Reading(submission, _entry(asked, submission)) for submission in submissions]
        last_of_file = {one.submission.source: one for one in readings}
        new = []
        for reading in last_of_file.values():
            if self._is_new(asked, reading):
                new.append(reading)
            else:
                self._note_if_overruled(asked, reading)
        changed_files = {one.submission.source for one in new}
        _refuse_conflict([one for one in readings if one.submission.source in changed_files])
        return sorted(new, key=_rank)

    def _is_new(self, asked: Asked, reading: Reading) -> bool:
        submission, entry = reading
        last_time = self._log.last_like(entry)
        is_reworded = last_time is None or _wording(last_time.answer) != _wording(entry.answer)
        if submission.pack and _is_answered(self._log.get(asked.answerer, asked.request)):
            # A reply is saved again for one row's sake. Its others may have better answers now.
            return is_reworded and self._may_a_pack_correct(asked, reading)
        if submission.pack and submission.pack != asked.pack:
            return is_reworded
        if submission.source == DOWNLOAD and self._is_out_of_date(asked, submission, last_time):
            return False
        if last_time is None or is_reworded:
            return True
        is_saved_again = last_time.stamp not in (None, entry.stamp)
        if submission.is_supplied and last_time.lacks_files:
            # The same download does not show that the row was done again.
            return is_saved_again and _output_dir(submission) == _output_of(asked)
        return is_saved_again

    def _may_a_pack_correct(self, asked: Asked, reading: Reading) -> bool:
        submission, entry = reading
        recorded = self._log.get(asked.answerer, asked.request)
        assert recorded
        if submission.fault:
            return recorded.source == submission.source
        if submission.is_supplied or recorded.answer.packed or recorded.answer.error:
            return True
        if recorded.answer.decision != entry.answer.decision:
            remark = (
                f"{submission.row.place}: this differs from an answer given alone, which stands"
            )
            self._corrections.setdefault(remark, []).append(asked.id)
        return False

    def _is_out_of_date(self, asked: Asked, download: Submission, last_time: Entry | None) -> bool:
        taken = int(last_time.stamp or 0) if last_time else 0
        if taken > int(download.stamp):
            return True  # a later download was taken, and has been deleted
        if download.withdraws is None:
            return False
        recorded = self._log.get(asked.answerer, asked.request)
        return not (recorded and recorded.source == DOWNLOAD and taken >= download.withdraws)

    def _note_if_overruled(self, asked: Asked, reading: Reading) -> None:
        submission, entry = reading
        recorded = self._log.get(asked.answerer, asked.request)
        if not submission.is_supplied or submission.source == DOWNLOAD or not recorded:
            return
        if recorded.answer.decision != entry.answer.decision:
            self._note(
                f"{submission.row.place}: {recorded.source} has since corrected this answer. "
                "To go back to it, save this file again."
            )

    def _add(self, asked: Asked, entry: Entry, submission: Submission) -> None:
        recorded = self._log.get(asked.answerer, asked.request)
        if KINDS[asked.kind].does_work and not entry.answer.error:
            is_elsewhere = _output_dir(submission) not in ("", _output_of(asked))
            entry = _with_files(asked, entry, _written(asked), recorded, is_elsewhere)
        was_packed = recorded and recorded.answer.packed and not recorded.answer.error
        if was_packed and asked.pack:  # it was not asked alone since, so this only corrects it
            entry = replace(entry, answer=replace(entry.answer, packed=True))
        place = submission.row.place
        if not recorded or not _is_answered(recorded):
            if entry.tries_left or entry.lacks_files:
                self._with_unusable_news.add(place.path)
            else:
                self.new[asked.answerer, asked.request] = place
        elif entry.answer.error == REDO:
            self._with_unusable_news.add(place.path)
            self._count_correction()
        elif change := _change_from(recorded, entry):
            self._correct(asked, place, change)
        elif recorded.answer.packed and not entry.answer.packed:
            self.new[asked.answerer, asked.request] = place
        self._log.add(entry)

    def _collect_late_files(self, asked: Asked) -> None:
        """A run's files may be saved or changed after its reply was taken."""
        recorded = self._log.get(asked.answerer, asked.request)
        if not recorded or recorded.answer.error or recorded.tries_left:
            return
        files = _written(asked)
        if not files and not _deleted(asked):
            return
        entry = _with_files(asked, recorded, files, recorded, is_elsewhere=False)
        if recorded.lacks_files or _contents(entry.answer) != _contents(recorded.answer):
            place = Place(_output_of(asked))
            self._correct(asked, place, "these files came after the reply, and are collected")
            self._log.add(entry)

    def _correct(self, asked: Asked, place: Place, what: str) -> None:
        self._corrections.setdefault(f"{place}: {what}", []).append(asked.id)
        self.new[asked.answerer, asked.request] = place
        self._count_correction()

    def _count_correction(self) -> None:
        self.has_changed = True
        self._workspace.state.corrections += 1
        self._workspace.save()


def _is_answered(recorded: Entry | None) -> bool:
    return bool(recorded and not recorded.tries_left and not recorded.lacks_files)


def _change_from(recorded: Entry, entry: Entry) -> str | None:
    if entry.tries_left:
        return "this cannot be read, and withdraws the recorded answer"
    if recorded.answer.decision != entry.answer.decision:
        return "this conflicts with the recorded answer, and corrects it"
    if _contents(recorded.answer) != _contents(entry.answer):
        return "the files of this run have changed, and are collected"
    if recorded.answer.steps != entry.answer.steps:
        return "the steps of this run have changed, and are taken"
    return None


def _refuse_conflict(readings: list[Reading]) -> None:
    answers = [one for one in readings if not one.entry.answer.error]
    for other in answers[1:]:
        if other.entry.answer.decision != answers[0].entry.answer.decision:
            places = f"{answers[0].submission.row.place} and {other.submission.row.place}"
            raise UserError(f"{places} give conflicting answers. Keep one.")


def _rank(reading: Reading) -> int:
    """The highest counts: an answer outranks an unreadable reply, and an `error` withdraws it."""
    if reading.entry.tries_left:
        return 0
    return 2 if reading.entry.answer.error else 1


def _entry(asked: Asked, submission: Submission) -> Entry:
    """A reply that cannot be read leaves its row open. A mistyped field is the user's to fix."""
    row = submission.row
    tries_left = 0
    try:
        if submission.fault:
            raise Unreadable(submission.fault)
        if wants_redoing(row):
            answer = Answer(error=REDO)
            tries_left = 1
        else:
            answer = read_answer(upgrade.as_asked_today(row, asked), asked.kind, asked.form)
    except Unreadable as error:
        answer = Answer(error=f"{row.place}: {without_secrets(error.cause)}")
        tries_left = 1
    is_packed = bool(KINDS[asked.kind].packs) and as_flag(row.get("packed")) is True
    method = KINDS[asked.kind].method(answer.method or asked.method)
    if answer.steps is not None and method != "observed":
        answer = replace(answer, steps_self_reported=True)
    return Entry(
        answer=replace(answer, id=asked.request, method=method, packed=is_packed),
        kind=asked.kind,
        answerer=asked.answerer,
        source=submission.source,
        stamp=submission.stamp,
        tries_left=tries_left,
    )


def _written(asked: Asked) -> list[File]:
    return outputs_in(Path(asked.folder), asked.inputs) if asked.folder else []


def _deleted(asked: Asked) -> list[str] | None:
    return deleted_in(Path(asked.folder), asked.inputs) if asked.folder else None


def _with_files(
    asked: Asked, entry: Entry, files: list[File], recorded: Entry | None, is_elsewhere: bool
) -> Entry:
    """The entry with what its run wrote. `is_elsewhere` if it was run in an earlier folder."""
    deleted = _deleted(asked)
    if deleted is None:
        deleted = list(recorded.answer.deleted) if recorded else []
    if deleted or entry.answer.deleted:
        said = () if entry is recorded else entry.answer.deleted
        entry = replace(entry, answer=replace(entry.answer, deleted=sorted({*deleted, *said})))
    if asked.folder and is_intact(Path(asked.folder)) and not is_elsewhere:
        return replace(entry, answer=replace(entry.answer, files=files), lacks_files=False)
    was_collected = False
    if recorded and not recorded.answer.error and not recorded.lacks_files:
        was_collected = True
        by_name: dict[str, File] = {file.name: file for file in (*recorded.answer.files, *files)}
        files = list(by_name.values())
    # Without a folder of today's format, only the case itself says whether files were expected.
    may_have_had_files = bool(asked.folder and not asked.is_format_1) or asked.form["needs_tools"]
    lacks_files = may_have_had_files and not files and not was_collected
    return replace(entry, answer=replace(entry.answer, files=files), lacks_files=lacks_files)


def _output_of(asked: Asked) -> str:
    return str(Path(asked.folder, OUTPUT)) if asked.folder else "no folder"


def _output_dir(submission: Submission) -> str:
    return submission.row.text("output_dir")


def _wording(answer: Answer) -> Answer:
    return replace(answer, files=(), deleted=(), method=None)


def _contents(answer: Answer) -> set[tuple[str, str]]:
    written = {(file.name, file.digest) for file in answer.files}
    return written | {(name, "deleted") for name in answer.deleted}
