"""A task eval, from the skill to its saved result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..asking.answerers import Answerers, Answering, answerers_for
from ..asking.session import Session
from ..asking.state import Measured
from ..asking.workspace import REPORT_FILE, open_workspace, workspace_path
from ..common.data import as_dict, left_out_if_none, to_json, versioned
from ..common.errors import UserError
from ..common.files import relative_name
from ..common.snapshots import RESULTS_FILE
from ..common.text import clip, count, listed
from ..render.page import as_page
from ..skills.contents import about_ignored
from ..skills.evals import TASKS, find_suite
from ..skills.skill import Skill, load_skill, with_files
from .cases import Task
from .commands import Commands
from .feedback import PROMPT_ID
from .grading import TaskGrade, grade_tasks
from .inputs import Case, load_cases
from .report import task_report
from .running import Sides, forecast_tasks, measure_tasks, planned
from .runs import NO_SKILL, OLD_SKILL, TaskResults
from .same_reply import SameReply

RUNS_BY_ADAPTER = 3


@dataclass(frozen=True, kw_only=True)
class TaskEval(TaskGrade):
    skill_digest: str
    saved: Path | None = left_out_if_none()  # the results file, which itself holds no paths
    report: Path | None = left_out_if_none()


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    prompt: str | None = None  # if given, that is the one case
    baseline: Path | None = None  # an earlier version of the skill
    has_baseline: bool = True
    globs: Sequence[str] = ()  # of the cases to run
    allows_commands: bool = False
    runs: int | None = None
    threshold: float | None = None

    @property
    def job(self) -> str:
        """Only a whole eval against no skill is the skill's latest result, under `tasks`."""
        if self.prompt:
            return "prompt"
        if self.globs or not self.has_baseline:
            return "cases"
        return "versions" if self.baseline else "tasks"


def evaluate_tasks(
    skill: Skill, source: Path, answering: Answering, options: TaskOptions
) -> TaskEval:
    written = _cases(skill, source, options.prompt)
    skill = with_files(skill, [source])
    earlier = _earlier_version(options.baseline, skill, source) if options.baseline else None
    sides = Sides(skill=skill, baseline=earlier, has_baseline=options.has_baseline)
    if skill.ignored_by_git:
        answering.observer.note(about_ignored(skill.ignored_by_git))
    answerers = answerers_for(answering)
    chosen = _chosen(_with_runs(written, options, answerers), options.globs, source)
    job = options.job
    same_reply = SameReply(fewest_versions=1 if options.has_baseline else 2)
    with open_workspace(workspace_path(skill, answering.workspace), skill.root) as workspace:
        session = Session(workspace, answerers, "tasks", "task", variant=job)
        commands = Commands(workspace.path, session.phase, options.allows_commands)
        cases = [commands.set_up(case) for case in chosen]
        for remark in _remarks(cases, commands):
            session.note(remark)
        session.announce(forecast_tasks(sides, cases))
        results = TaskResults(
            skill_name=skill.name,
            cases=session.run(measure_tasks(sides, cases, session.phase, same_reply, commands)),
            baseline_name=OLD_SKILL if earlier else NO_SKILL,
            skipped=_skipped(len(written) - len(cases), skill, source, options),
        )
        if same_reply.error:
            session.withdraw("task")
        grade = grade_tasks(results, session.answered_by, options.threshold)
        result = TaskEval(**as_dict(grade), skill_digest=skill.version)
        files = {
            RESULTS_FILE: to_json(versioned(result)),
            REPORT_FILE: as_page(task_report(result)),
        }
        saved, report = workspace.publish(job, session.identity([skill.version, results]), files)
        workspace.remember(
            Measured(
                job=job, skill=workspace.subject, version=skill.version, answerer=answerers.key
            ),
            saved,
        )
        session.finish(report)
    return replace(result, saved=saved, report=report)


def _earlier_version(path: Path, skill: Skill, source: Path) -> Skill:
    """It may be a plain copy, in a place where git's rules for the skill do not reach."""
    earlier = with_files(load_skill(path), [source])
    folders = tuple(name for name in skill.ignored_by_git if name.endswith("/"))
    files = [
        file
        for file in earlier.files
        if file.name not in skill.ignored_by_git and not file.name.startswith(folders)
    ]
    return replace(earlier, files=files)


def _cases(skill: Skill, source: Path, prompt: str | None) -> Sequence[Case]:
    if prompt is None:
        return load_cases(source, skill.root, skill.name)
    if not prompt.strip():
        raise UserError("--prompt is empty.")
    return [Case(Task(id=PROMPT_ID, prompt=prompt))]


def _with_runs(cases: Sequence[Case], options: TaskOptions, answerers: Answerers) -> list[Case]:
    if answerers.options.is_self_assessed:
        return planned(cases, 1)
    if options.runs or options.prompt or answerers.is_by_hand("task"):
        return planned(cases, options.runs or 1)
    return planned(cases, RUNS_BY_ADAPTER, is_forced=False)


def _chosen(cases: Sequence[Case], globs: Sequence[str], source: Path) -> Sequence[Case]:
    def fits(case: Case, glob: str) -> bool:
        names = (case.task.id, *case.task.tags)
        return glob in names or any(fnmatchcase(name, glob) for name in names)

    for glob in globs:
        if not any(fits(case, glob) for case in cases):
            known = dict.fromkeys(name for one in cases for name in (one.task.id, *one.task.tags))
            cause = f"no case has the id or tag {glob}. It has: {clip(', '.join(known), 400)}"
            raise UserError(cause, source)
    return [case for case in cases if not globs or any(fits(case, glob) for glob in globs)]


def _remarks(cases: Sequence[Case], commands: Commands) -> Iterator[str]:
    """What will go unmeasured, said before any run is paid for."""
    if left := [f"{case.task.id}: {case.task.not_run}" for case in cases if case.task.not_run]:
        yield f"Not running {count(len(left), 'case')}:{listed(left, 10)}"
    if not commands.is_allowed and any(case.runs and case.task.has_commands for case in cases):
        yield "These evals hold commands. Read them, and add --allow-commands to run them."


def _skipped(unchosen: int, skill: Skill, source: Path, options: TaskOptions) -> list[str]:
    skipped = [f"{count(unchosen, 'case')} that --case does not name"] if unchosen else []
    is_own_file = not options.prompt and source in (skill.root / name for name in TASKS.paths)
    if is_own_file and (suite := find_suite(skill.root)):
        place = relative_name(suite, skill.root)
        skipped.append(
            f"the folders of cases in the skill's {place}/: run them with --tasks FOLDER"
        )
    return skipped
