"""The plans that run task cases, apply their checks and compare their outputs blind."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..asking.costs import Forecast
from ..asking.packs import packs_for
from ..asking.plan import CANNOT_TELL, Answer, Judgement, Plan, Request, Sample
from ..common.snapshots import File, fingerprint
from ..skills.secrets import without_secrets
from ..skills.skill import Skill
from ..skills.walk import readable
from .cases import Task
from .checks import Check
from .commands import Commands
from .inputs import Case
from .outputs import NO_STEPS, Outcome, Output, Passwords
from .requests import checks_request, compare_request, judge_work, task_request, task_work
from .runs import CaseResult, Grade, Preference, TaskRun
from .same_reply import SameReply
from .trials import Done, Trial

JUDGED = {"yes": True, "no": False, CANNOT_TELL: None}


class Tried(NamedTuple):
    run: TaskRun
    preference: Preference | None


def duplicates(prompts: Sequence[str]) -> list[int]:
    """For each case, how many earlier ones have its prompt."""
    seen: Counter[str] = Counter()
    earlier = []
    for prompt in prompts:
        earlier.append(seen[prompt])
        seen[prompt] += 1
    return earlier


def planned(cases: Sequence[Case], runs: int, is_forced: bool = True) -> list[Case]:
    """Each with its number of runs. Unless `runs` is forced on them, a case may have its own."""
    earlier = duplicates([case.task.prompt for case in cases])
    return [
        replace(case, planned_runs=runs if is_forced else case.task.runs or runs, duplicate=place)
        for case, place in zip(cases, earlier, strict=True)
    ]


def run_trials(
    name: str, trials: Sequence[Trial], same_reply: SameReply, commands: Commands | None = None
) -> Plan[list[Tried]]:
    """Two batches: every task run, then everything that needs a judge."""
    rivals = {
        at: one.rival for at, one in enumerate(trials) if one.rival and one.case.task.is_compared
    }
    asked = [*trials, *rivals.values()]
    answers = yield [task_request(name, one.skill, one.case, one.sample) for one in asked]
    done = [Done.of(*pair) for pair in zip(asked, answers, strict=True)]
    for one in done:
        same_reply.see(one.trial.skill, one.trial.case, one.answer)
    if error := same_reply.error:
        done = [one._replace(answer=replace(one.answer, error=error)) for one in done]
    rivals_done = dict(zip(rivals, done[len(trials) :], strict=True))
    del done[len(trials) :]

    questions = {}
    for at, one in enumerate(done):
        if request := _judging(name, one, rivals_done.get(at)):
            questions[at] = request
    questions = _paired(questions, trials)
    rulings = dict(zip(questions, (yield list(questions.values())), strict=True))

    tried = []
    for at, one in enumerate(done):
        preference = None
        if at in rivals:
            preference = _preference(one.answer, rivals_done[at].answer, rulings.get(at))
        ruling = None if preference else rulings.get(at)
        tried.append(Tried(_graded(one, ruling, commands), preference))
    return tried


def _paired(questions: Mapping[int, Request], trials: Sequence[Trial]) -> dict[int, Request]:
    """The sides of one run of a case are judged in the same pack, or each alone."""
    runs = {at: (trials[at].task.prompt, trials[at].sample) for at in questions}
    unpackable = {runs[at] for at, request in questions.items() if not request.packing}
    paired = dict(questions)
    for at, request in questions.items():
        if request.packing and runs[at] in unpackable:
            paired[at] = replace(request, packing=None)
    return paired


def _judging(name: str, done: Done, rival: Done | None) -> Request | None:
    trial = done.trial
    if done.answer.error:
        return None
    if questions := trial.task.questions:
        return checks_request(trial.case, done.for_a_judge(name), questions, trial.sample)
    if rival is None or rival.answer.error or _are_same(done.answer, rival.answer):
        return None
    first, second = (done, rival) if _is_shown_first(done.answer) else (rival, done)
    outputs = (first.for_a_judge(name), second.for_a_judge(name))
    return compare_request(trial.case, *outputs, trial.sample)


def _are_same(one: Answer, other: Answer) -> bool:
    has_same_files = fingerprint(one.files) == fingerprint(other.files)
    has_same_files = has_same_files and list(one.deleted) == list(other.deleted)
    return has_same_files and one.output.strip() == other.output.strip()


def _is_shown_first(output: Answer) -> bool:
    return random.Random(f"side {output.id}").random() < 0.5


def _graded(done: Done, ruling: Answer | None, commands: Commands | None) -> TaskRun:
    trial, answer, whole = done
    error = answer.error
    if ruling and ruling.error:
        error = f"the judge failed: {ruling.error}"
    checks = trial.task.checks
    if error:
        unmeasured = Outcome(None, "the run is unmeasured")
        grades = [_grade(check, unmeasured) for check in checks if check.required]
    else:
        output = Output(
            answer.output,
            answer.files,
            answer.triggered if trial.skill else False,
            steps=answer.steps,
            inputs=readable(trial.case.files),
            deleted=set(answer.deleted),
            references=trial.case.references,
            run_command=partial(commands.check, trial.case, whole) if commands else None,
        )
        verdicts = iter(ruling.verdicts if ruling else ())
        grades = [
            _grade(
                check, check.apply(output) if check.rule else _judged(check, next(verdicts), output)
            )
            for check in checks
        ]
    passwords = Passwords([*trial.case.files, *answer.files])
    if passwords.values:
        grades = [replace(grade, evidence=passwords.hide(grade.evidence)) for grade in grades]
    return TaskRun(
        output=passwords.hide(without_secrets(answer.output)),
        files=[_named_only(file) if passwords.are_in(file) else file for file in answer.files],
        grades=grades,
        error=error,
        tokens=answer.tokens,
        duration_ms=answer.duration_ms,
        cost_usd=answer.cost_usd,
        model=answer.model,
        loaded=_loaded(trial, answer),
        steps=passwords.hide_in(answer.steps),
        steps_self_reported=answer.steps_self_reported or None,
        deleted=answer.deleted or None,
    )


def _named_only(file: File) -> File:
    return File(file.name, file.digest, is_private=True)


def _loaded(trial: Trial, answer: Answer) -> bool | None:
    if trial.skill is None or answer.error:
        return None
    was_in_the_prompt = trial.case.task.names_skill and answer.method != "observed"
    return True if answer.triggered is None and was_in_the_prompt else answer.triggered


def _judged(check: Check, verdict: Judgement, output: Output) -> Outcome:
    if check.needs_steps and output.steps is None:
        return Outcome(None, NO_STEPS)
    evidence = verdict.evidence
    if verdict.choice == CANNOT_TELL:
        evidence = f"the judge cannot tell: {evidence}".removesuffix(": ")
    return check.as_asked(Outcome(JUDGED[verdict.choice], evidence))


def _grade(check: Check, outcome: Outcome) -> Grade:
    return Grade(
        check.name,
        outcome.passed,
        without_secrets(outcome.evidence),
        weight=None if check.weight == 1 else check.weight,
        fails_case=check.fails_case or None,
        required=check.required or None,
        scored=False if check.is_indicator else None,
    )


def _preference(output: Answer, rival: Answer, ruling: Answer | None) -> Preference:
    for answer in (output, rival, ruling):
        if answer and answer.error:
            return Preference(None, answer.error)
    if not ruling:
        return Preference("tie", "The outputs are the same.")
    (verdict,) = ruling.verdicts
    side = "A" if _is_shown_first(output) else "B"
    evidence = f"{verdict.evidence} (The candidate was shown as {side}.)".strip()
    if verdict.choice == CANNOT_TELL:
        return Preference(None, f"the judge cannot tell: {evidence}")
    if verdict.choice == "tie":
        return Preference("tie", evidence)
    return Preference("candidate" if verdict.choice == side else "baseline", evidence)


@dataclass(frozen=True, kw_only=True)
class Sides:
    skill: Skill
    baseline: Skill | None = None  # an earlier version, or no skill
    has_baseline: bool = True


def as_scored_on(sides: Sides, case: Case) -> Case:
    """An indicator is kept out of a score only to keep two sides comparable, and if one is left."""
    checks = case.task.checks
    if sides.has_baseline and not all(check.is_indicator for check in checks):
        return case
    scored = tuple(replace(check, is_indicator=False) for check in checks)
    return replace(case, task=replace(case.task, checks=scored))


def measure_tasks(
    sides: Sides,
    cases: Sequence[Case],
    phase: str,
    same_reply: SameReply,
    commands: Commands | None = None,
) -> Plan[list[CaseResult]]:
    """Each case as many times as it says, on each side."""
    cases = [as_scored_on(sides, case) for case in cases]
    trials = []
    for case in cases:
        for repeat in range(case.runs):
            sample = Sample(phase, repeat, case.duplicate)
            rival = Trial(skill=sides.baseline, case=case, sample=sample)
            if sides.has_baseline:
                trials += [replace(rival, skill=sides.skill, rival=rival), rival]
            else:
                trials.append(replace(rival, skill=sides.skill))
    tried = iter((yield from run_trials(sides.skill.name, trials, same_reply, commands)))
    step = 2 if sides.has_baseline else 1
    results = []
    for case in cases:
        own = list(islice(tried, step * case.runs))
        results.append(_result(case.task, own[::step], own[1::2] if sides.has_baseline else []))
    return results


def _result(task: Task, new: Sequence[Tried], old: Sequence[Tried]) -> CaseResult:
    checks_not_run = None
    if task.not_run:
        checks_not_run = [_grade(check, Outcome(None, task.not_run)) for check in task.checks]
    return CaseResult(
        id=task.id,
        prompt=task.prompt,
        candidate=[one.run for one in new],
        baseline=[one.run for one in old],
        preferences=[one.preference for one in new if one.preference],
        history=task.history or None,
        name_skill=None if task.names_skill else False,
        notes=task.notes or None,
        not_run=task.not_run,
        checks_not_run=checks_not_run,
    )


def forecast_tasks(sides: Sides, cases: Sequence[Case]) -> Forecast:
    runs = [case for case in cases for _ in range(case.runs)]
    judged = [case for case in runs if case.task.questions]
    compared = [case for case in runs if case.task.is_compared and sides.has_baseline]
    work = [task_work(sides.skill, runs)]
    if sides.has_baseline:
        work.append(replace(task_work(sides.baseline, runs), sheets=0))
        judged *= 2
    work.append(replace(judge_work(judged), packs=packs_for("judge", len(judged))))
    work.append(replace(judge_work(compared, outputs=2), sheets=0 if judged else 1))
    most = {"task": len(runs) * (2 if sides.has_baseline else 1), "judge": len(judged + compared)}
    return Forecast(most, work)
