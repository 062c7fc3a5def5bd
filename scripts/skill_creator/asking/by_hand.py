"""The part of a job that is answered by hand: its sheets so far, and the pause for the next."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.errors import Paused
from ..common.provenance import Method
from ..common.snapshots import fingerprint
from ..common.text import count, listed
from .answerers import Answerers
from .costs import Cost
from .downloads import next_download
from .kinds import KINDS
from .log import Entry
from .packs import into_packs, sets_of
from .plan import Request, Status
from .sheet_page import Context, Job, Sheet, worksheet_page
from .sheets import BRIEFS, CSV_SHEET, PAGE, SHEET, row_id, write_sheets
from .workspace import Workspace

HOW: dict[Method, str] = {
    "opinion": "Give each prompt, and nothing else, to a fresh context.",
    "observed": "Try each row in a new session, with only the copy of the skill that it names.",
    "self-assessed": "Answer each prompt yourself.",
}
COMMANDS = {"triggers": "eval --triggers", "tasks": "eval --tasks", "rubric": "rubric"}
LOST_FILES = (
    "its output folder is gone. Do it again or, if it made no files, "
    "put the same reply on the new sheet."
)


@dataclass(frozen=True)
class _Batch:
    stage: str
    requests: Sequence[Request]


class ByHand:
    """`used` are the answers that the job has so far, and `recorded` finds any in the log."""

    def __init__(
        self,
        workspace: Workspace,
        answerers: Answerers,
        job: str,
        used: Mapping[str, Entry],
        recorded: Callable[[Request], Entry | None],
    ) -> None:
        self.cost = Cost()
        self.status = Status()
        self._workspace = workspace
        self._answerers = answerers
        self._options = answerers.options
        self._answerer = answerers.by_hand.key
        self._command = COMMANDS.get(job, job)
        self._used = used
        self._recorded = recorded
        self._batches: list[_Batch] = []

    def add(self, requests: Sequence[Request]) -> None:
        """One sheet's worth, answered or not."""
        if self._options.method == "observed":  # so that each copy is installed once
            requests = sorted(requests, key=_version)
        if requests:
            self._batches.append(_Batch(self.status.stage, requests))

    def pause(self, run_key: str) -> Paused:
        sheets = [self._sheet(batch) for batch in self._batches]
        contexts = [one.requests for one in sheets[-1].contexts if one.is_open]
        self._explain_open_rows(sheets[-1])
        rows = write_sheets(self._workspace, contexts, self._answerer, self._options.method)
        job = self._job(sheets)
        message = self._message(job, sheets, contexts, self._workspace.state.waiting != run_key)
        self._workspace.state.waiting = run_key
        self._workspace.write(PAGE, worksheet_page(job, sheets, rows))
        return Paused(
            "answers",
            message,
            worksheet=self._workspace.path / SHEET,
            download=job.download,
            open=sum(request.id not in self._used for request in self._batches[-1].requests),
        )

    def finish(self, run_key: str, report: Path | None = None, draft: Path | None = None) -> None:
        """The page now shows every answer, unless another job's sheet is waiting in it."""
        state = self._workspace.state
        if self._batches and state.waiting in (None, run_key):
            sheets = [self._sheet(batch) for batch in self._batches]
            job = replace(self._job(sheets), is_finished=True, report=report)
            if draft:
                job = replace(job, draft=str(draft.absolute()))
            state.waiting = None
            self._workspace.write(PAGE, worksheet_page(job, sheets, {}))

    def _sheet(self, batch: _Batch) -> Sheet:
        """A row keeps its place on the page when it is answered."""
        places = {request.id: place for place, request in enumerate(batch.requests)}
        answered = [one for one in batch.requests if one.id in self._used]
        packed = [one for one in answered if self._used[one.id].answer.packed]
        groups = into_packs(packed)
        groups += ([one] for one in answered if not self._used[one.id].answer.packed)
        groups += self._to_ask([one for one in batch.requests if one.id not in self._used])
        groups.sort(key=lambda group: min(places[one.id] for one in group))
        return Sheet(stage=batch.stage, contexts=[self._context(group) for group in groups])

    def _to_ask(self, missing: Sequence[Request]) -> list[list[Request]]:
        limit = self._options.max_calls or None
        if not all(self._answerers.packs(request.kind) for request in missing):
            return [[request] for request in missing[:limit]]
        packs = into_packs(missing)
        if not limit:
            return packs
        chosen: list[Request] = []
        for own in (own for pack in packs for own in sets_of(pack)):
            if chosen and len(chosen) + len(own) > limit:
                break
            chosen += own
        return into_packs(chosen)

    def _context(self, requests: Sequence[Request]) -> Context:
        entries = {one.id: self._used.get(one.id) or self._recorded(one) for one in requests}
        is_open = requests[0].id not in self._used
        problems = {name: self._problem(name, entry) for name, entry in entries.items()}
        return Context(
            requests=requests,
            is_open=is_open,
            row_ids={one.id: row_id(one, self._answerer) for one in requests},
            entries=entries,
            problems=problems,
        )

    def _problem(self, request_id: str, entry: Entry | None) -> str | None:
        if request_id in self._used:
            return self.status.refusals.get(request_id)
        if entry and entry.lacks_files and not entry.answer.error:
            return LOST_FILES
        if entry and entry.answer.packed and not entry.answer.error:
            return "its answer was marked as packed, and it needs a context of its own."
        return entry.answer.error if entry else None

    def _explain_open_rows(self, sheet: Sheet) -> None:
        reasons = []
        rows = 0
        for number, context in enumerate(sheet.contexts, 1):
            problems = [problem for problem in context.problems.values() if problem]
            if context.is_open and problems:
                rows += len(problems)
                name = f"pack {number}"
                if not context.is_pack:
                    name = f"row {number} ({context.row_ids[context.requests[0].id]})"
                reasons += [f"{name}: {problem}" for problem in dict.fromkeys(problems)]
        if reasons:
            note = self._options.observer.note
            note(f"Asking again for {count(rows, 'row')}:{listed(reasons, 20)}")

    def _job(self, sheets: Sequence[Sheet]) -> Job:
        contexts = [context for sheet in sheets for context in sheet.contexts]
        cost = Cost() if self.status.is_last else self.cost
        return Job(
            workspace=self._workspace.state.id,
            skill=self._workspace.subject_name,
            command=self._command,
            answerer=self._answerer,
            method=self._options.method,
            sheets=max(cost.sheets, len(sheets)),
            contexts=max(cost.contexts, len(contexts)),
            download=next_download(self._workspace, self._answerer, self._options.answers),
        )

    def _message(
        self,
        job: Job,
        sheets: Sequence[Sheet],
        contexts: Sequence[Sequence[Request]],
        is_start: bool,
    ) -> str:
        lines = []
        done = sum(not one.is_open for sheet in sheets for one in sheet.contexts)
        if self.cost.contexts and (is_start or not done):
            lines.append(
                f"This will probably take {count(job.contexts, 'context')} on "
                f"{count(job.sheets, 'sheet')}, and {self.cost.about_tokens}."
            )
        stage = f" ({sheets[-1].stage})" if sheets[-1].stage else ""
        where = f"Sheet {len(sheets)} of about {job.sheets} for {job.skill}{stage}."
        if done:
            where += f" Answered so far: {done:,} of about {count(job.contexts, 'context')}."
        tally = Counter(request.kind for context in contexts for request in context)
        waiting = " and ".join(count(number, f"{kind} row") for kind, number in tally.items())
        if len(contexts) < tally.total():
            waiting += f", packed into {count(len(contexts), 'prompt')}"
        how = dict.fromkeys(HOW[KINDS[kind].method(job.method)] for kind in tally)
        folder = self._workspace.path
        return "\n".join(
            [
                *lines,
                where,
                f"Waiting for answers to {waiting}.",
                f"{' '.join(how)} Use any one of these:",
                f"  {folder / PAGE}  open or reload it in a browser, answer, and download",
                f"  {folder / BRIEFS}      hand each line to a fresh subagent",
                f"  {folder / SHEET}  put the raw reply to each row's `prompt` in its `reply`",
                f"  {folder / CSV_SHEET}   fill in the blank columns and save as CSV (UTF-8)",
            ]
        )


def _version(request: Request) -> str:
    return fingerprint(request.skill) if request.skill else ""
