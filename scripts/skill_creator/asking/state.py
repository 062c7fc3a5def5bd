"""What a workspace remembers beside its answers."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path

from ..common.data import check_version, read_json, record_of
from ..common.errors import UserError
from ..common.schemas import Schema
from ..common.snapshots import digest
from ..skills.walk import WORKSPACE_MARK

WORKSPACE_VERSION = 2  # of the state, the answer log and the checkpoints
_SCHEMA = Schema("workspace.json")


def new_id() -> str:
    """It starts with a letter, or a spreadsheet might take it for a number."""
    return "w" + uuid.uuid4().hex[:12]


@dataclass(kw_only=True)
class Progress:
    """How far one answerer has got with one kind of measurement."""

    epoch: int = 0  # how often --fresh has started it again
    fresh: bool = False  # whether a --fresh run is unfinished
    retry: bool = False  # whether the next run asks again for what failed


@dataclass(kw_only=True)
class LoopStart:
    started_at: str
    earlier_loops: int | None = None  # None until it finishes


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What a result is a result of."""

    job: str
    skill: str | None  # its folder, from the workspace; format 1 did not record it
    version: str
    answerer: str | None = None
    setting: str = ""  # a digest of whatever else it depends on, such as the neighbours


@dataclass(frozen=True, kw_only=True)
class SavedResult:
    of: Measured
    file: str


@dataclass(kw_only=True)
class State:
    id: str = field(default_factory=new_id)
    staging: str | None = None  # the temporary folder of the open rows
    sheets: int = 0  # how many worksheets have been written
    waiting: str | None = None  # the run whose open sheet the page shows
    corrections: int = 0
    jobs: dict[str, Progress] = field(default_factory=dict)
    loops: dict[str, LoopStart] = field(default_factory=dict)
    unfinished: dict[str, str] = field(default_factory=dict)  # see `Session.run_id`
    runs: list[str] = field(default_factory=list)  # a result's place here numbers its files
    results: list[SavedResult] = field(default_factory=list)  # oldest first
    drafts: dict[str, str] = field(default_factory=dict)  # for each draft, its skill's folder
    written: dict[str, str] = field(default_factory=dict)  # digests, to notice others' edits
    heirs: dict[str, str] = field(default_factory=dict)  # see `upgrade.earlier_answerers`
    unfinished_in_format_1: list[str] = field(default_factory=list)  # keys of `jobs`
    has_format_1: bool = False  # whether some of its answers may be in that format


def read_state(workspace: Path) -> State:
    path = workspace / WORKSPACE_MARK
    if not path.exists():
        return State()
    stored = read_json(path)
    check_version(stored, path, WORKSPACE_VERSION)
    _SCHEMA.check(stored, path, "Restore this file or remove it: the answers are kept elsewhere.")
    state = record_of(
        State,
        stored,
        jobs={key: record_of(Progress, one) for key, one in stored.get("jobs", {}).items()},
        loops={key: record_of(LoopStart, one) for key, one in stored.get("loops", {}).items()},
        results=[
            SavedResult(of=record_of(Measured, one["of"]), file=one["file"])
            for one in stored.get("results", ())
        ],
    )
    if stored["format_version"] == 1:
        state.has_format_1 = True
        state.unfinished_in_format_1 = _unfinished_jobs(state)
        state.results = _results_of_format_1(workspace, stored.get("latest", {}))
    return state


def _unfinished_jobs(state: State) -> list[str]:
    """In format 1, a finished eval set `retry`, and a finished loop counted the earlier ones."""
    has_open_loop = any(loop.earlier_loops is None for loop in state.loops.values())
    unfinished = []
    for key, progress in state.jobs.items():
        is_loop = key.startswith(("tune:", "improve:"))
        if has_open_loop if is_loop else not progress.retry:
            unfinished.append(key)
    return unfinished


def _results_of_format_1(workspace: Path, latest: dict[str, str]) -> list[SavedResult]:
    """It kept only each job's latest file, which says itself what version it measured."""
    results = []
    for job in sorted(latest.keys() & {"triggers", "tasks"}):
        try:
            stored = read_json(workspace / latest[job])
            version = stored.get("skill_digest")
            version = version or digest(stored["skill_name"], stored["description"])
        except (UserError, OSError, KeyError, AttributeError):
            continue  # somebody has removed or rewritten it
        of = Measured(job=job, skill=None, version=version)
        results.append(SavedResult(of=of, file=latest[job]))
    return results
