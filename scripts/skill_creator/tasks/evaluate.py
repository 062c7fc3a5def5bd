"""A task eval, from the skill to its saved result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..asking.answerers import Answering, answerers_for
from ..asking.session import Session
from ..asking.state import Measured
from ..asking.workspace import REPORT_FILE, open_workspace, workspace_path
from ..common.data import as_dict, left_out_if_none, to_json, versioned
from ..common.errors import UserError
from ..common.snapshots import RESULTS_FILE
from ..render.page import as_page
from ..skills.contents import about_ignored
from ..skills.skill import Skill, load_skill, with_files
from .cases import Task
from .grading import TaskGrade, grade_tasks
from .inputs import Case, load_cases
from .report import task_report
from .running import measure_tasks, most_task_calls
from .runs import NO_SKILL, OLD_SKILL, TaskResults
from .same_reply import SameReply

RUNS_BY_ADAPTER = 3


@dataclass(frozen=True, kw_only=True)
class TaskEval(TaskGrade):
    skill_digest: str
    saved: Path | None = left_out_if_none()  # the results file, which itself holds no paths
    report: Path | None = left_out_if_none()


def evaluate_tasks(
    skill: Skill,
    source: Path,
    answering: Answering,
    *,
    prompt: str | None,
    baseline: Path | None,
    runs: int | None,
    threshold: float | None,
) -> TaskEval:
    """With a `prompt`, that is the one case. `baseline` is an earlier version of the skill."""
    cases = _cases(skill, source, prompt)
    skill = with_files(skill, [source])
    earlier = _earlier_version(baseline, skill, source) if baseline else None
    if skill.ignored_by_git:
        answering.observer.note(about_ignored(skill.ignored_by_git))
    answerers = answerers_for(answering)
    if answering.is_self_assessed:
        runs = 1
    elif runs is None:
        runs = 1 if prompt or answerers.is_by_hand("task") else RUNS_BY_ADAPTER
    job = "versions" if earlier else "tasks"
    if prompt:
        job = "prompt"
    same_reply = SameReply(fewest_versions=1)
    with open_workspace(workspace_path(skill, answering.workspace), skill.root) as workspace:
        session = Session(workspace, answerers, "tasks", "task", variant=job)
        session.announce(most_task_calls(cases, runs))
        plan = measure_tasks((skill, earlier), cases, session.phase, runs, same_reply)
        results = TaskResults(
            skill_name=skill.name,
            cases=session.run(plan),
            baseline_name=OLD_SKILL if earlier else NO_SKILL,
        )
        if same_reply.error:
            session.withdraw("task")
        grade = grade_tasks(results, session.answered_by, threshold)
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
        session.finish()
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
    return [Case(Task(id="1", prompt=prompt))]
