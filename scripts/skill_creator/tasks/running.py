"""The plans that run task cases, apply their checks and compare their outputs blind."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..asking.plan import CANNOT_TELL, Answer, Judgement, Plan, Request, Sample
from ..common.snapshots import fingerprint
from ..skills.secrets import without_secrets
from ..skills.skill import Skill
from .checks import Check
from .inputs import Case
from .outputs import Outcome, Output
from .requests import checks_request, compare_request, task_request
from .runs import CaseResult, Grade, Preference, TaskRun
from .same_reply import SameReply

JUDGED = {"yes": True, "no": False, CANNOT_TELL: None}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of one case. If the case has no checks, it is compared with the `rival`."""

    skill: Skill | None
    case: Case
    sample: Sample
    rival: "Trial | None" = None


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


def run_trials(name: str, trials: Sequence[Trial], same_reply: SameReply) -> Plan[list[Tried]]:
    """Two batches: every task run, then everything that needs a judge."""
    rivals = {
        at: one.rival for at, one in enumerate(trials) if one.rival and one.case.task.is_compared
    }
    asked = [*trials, *rivals.values()]
    answers = yield [task_request(name, one.skill, one.case, one.sample) for one in asked]
    for trial, answer in zip(asked, answers, strict=True):
        same_reply.see(trial.skill, trial.case, answer)
    if error := same_reply.error:
        answers = [replace(answer, error=error) for answer in answers]
    rival_outputs = dict(zip(rivals, answers[len(trials) :], strict=True))

    questions = {}
    for at, trial in enumerate(trials):
        if request := _judging(trial, answers[at], rival_outputs.get(at)):
            questions[at] = request
    rulings = dict(zip(questions, (yield list(questions.values())), strict=True))

    tried = []
    for at, trial in enumerate(trials):
        preference = None
        if at in rivals:
            preference = _preference(answers[at], rival_outputs[at], rulings.get(at))
        ruling = None if preference else rulings.get(at)
        tried.append(Tried(_graded(trial, answers[at], ruling), preference))
    return tried


def _judging(trial: Trial, output: Answer, rival: Answer | None) -> Request | None:
    if output.error:
        return None
    if questions := trial.case.task.questions:
        return checks_request(trial.case, output, questions, trial.sample)
    if rival is None or rival.error or _are_same(output, rival):
        return None
    first, second = (output, rival) if _is_shown_first(output) else (rival, output)
    return compare_request(trial.case, first, second, trial.sample)


def _are_same(one: Answer, other: Answer) -> bool:
    has_same_files = fingerprint(one.files) == fingerprint(other.files)
    return has_same_files and one.output.strip() == other.output.strip()


def _is_shown_first(output: Answer) -> bool:
    return random.Random(f"side {output.id}").random() < 0.5


def _graded(trial: Trial, answer: Answer, ruling: Answer | None) -> TaskRun:
    error = answer.error
    if ruling and ruling.error:
        error = f"the judge failed: {ruling.error}"
    grades = []
    if not error:
        output = Output(answer.output, answer.files, answer.triggered if trial.skill else False)
        verdicts = iter(ruling.verdicts if ruling else ())
        for check in trial.case.task.checks:
            outcome = check.apply(output) if check.rule else _judged(check, next(verdicts))
            grades.append(_grade(check, outcome))
    return TaskRun(
        output=without_secrets(answer.output),
        files=answer.files,
        grades=grades,
        error=error,
        tokens=answer.tokens,
        duration_ms=answer.duration_ms,
    )


def _judged(check: Check, verdict: Judgement) -> Outcome:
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


def measure_tasks(
    sides: tuple[Skill, Skill | None],
    cases: Sequence[Case],
    phase: str,
    runs: int,
    same_reply: SameReply,
) -> Plan[list[CaseResult]]:
    """Each case `runs` times with the skill, and as often with the baseline."""
    skill, baseline = sides
    trials = []
    for case, duplicate in zip(cases, duplicates([one.task.prompt for one in cases]), strict=True):
        for repeat in range(runs):
            rival = Trial(skill=baseline, case=case, sample=Sample(phase, repeat, duplicate))
            trials += [replace(rival, skill=skill, rival=rival), rival]
    tried = iter((yield from run_trials(skill.name, trials, same_reply)))
    results = []
    for case in cases:
        pairs = [(next(tried), next(tried)) for _ in range(runs)]
        result = CaseResult(
            id=case.task.id,
            prompt=case.task.prompt,
            candidate=[new.run for new, _ in pairs],
            baseline=[old.run for _, old in pairs],
            preferences=[new.preference for new, _ in pairs if new.preference],
        )
        results.append(result)
    return results


def most_task_calls(cases: Sequence[Case], runs: int) -> dict[str, int]:
    compared = sum(case.task.is_compared for case in cases)
    judged = sum(bool(case.task.questions) for case in cases)
    return {"task": 2 * runs * len(cases), "judge": runs * (compared + 2 * judged)}
