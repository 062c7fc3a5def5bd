"""Trying an adapter on a request of each kind, where the right answers are beyond doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from .asking.adapter import Adapter, Pending
from .asking.answerers import Meter
from .asking.plan import Answer, Request, Sample
from .asking.prompts import propose_request
from .asking.runners import runner_for
from .common.snapshots import text_file
from .common.text import clip
from .skills.folders import SKILL_FILE
from .skills.skill import Skill
from .tasks.cases import Task
from .tasks.inputs import Case
from .tasks.requests import checks_request, task_request
from .triggers.running import Listing, trigger_request

NAME = "harbour-tide-tables"
DESCRIPTION = (
    "Gives tide times for Port Zenwick harbour. "
    "Use when the user asks about its tides or high water."
)
TEXT = f"---\nname: {NAME}\ndescription: {DESCRIPTION}\n---\n\nHigh water is always at 04:17.\n"
HIT = "When is high water at Port Zenwick harbour? Use the tide tables."
MISS = "What is 17 multiplied by 3?"


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    check: str
    result: Literal["ok", "failed", "unsupported"]
    detail: str


@dataclass(frozen=True, kw_only=True)
class AdapterCheck:
    ok: bool
    checks: Sequence[ProbeResult]


class Probe(NamedTuple):
    name: str
    request: Request
    is_right: Callable[[Answer], bool]


def _choices(answer: Answer) -> list[str]:
    return [verdict.choice for verdict in answer.verdicts]


def _probes() -> list[Probe]:
    sample = Sample("check")
    listing = Listing(name=NAME, description=DESCRIPTION)
    case = Case(Task(id="1", prompt=HIT))
    files = [text_file(SKILL_FILE, TEXT)]
    skill = Skill(root=Path(), name=NAME, description=DESCRIPTION, text=TEXT, files=files)
    output = Answer(output="High water is at 04:17.")
    judged = checks_request(case, output, ["Gives a time", "Is written in French"], sample)
    proposal = propose_request({"target": "queries", "current": TEXT}, sample, neighbours="")
    task = task_request(NAME, skill, case, sample)
    return [
        Probe("an obvious hit", trigger_request(listing, HIT, sample), lambda a: bool(a.triggered)),
        Probe("an obvious miss", trigger_request(listing, MISS, sample), lambda a: not a.triggered),
        Probe("a task", task, lambda answer: bool(answer.output or answer.files)),
        Probe("a judge's yes and no", judged, lambda answer: _choices(answer) == ["yes", "no"]),
        Probe("a proposal", proposal, lambda answer: bool(answer.text)),
    ]


def check_adapter(command: str, timeout: float | None) -> AdapterCheck:
    checks = [_try(probe, command, timeout) for probe in _probes()]
    return AdapterCheck(ok=all(check.result != "failed" for check in checks), checks=checks)


def _try(probe: Probe, command: str, timeout: float | None) -> ProbeResult:
    adapter = Adapter(runner_for(command), jobs=1, timeout=timeout, meter=Meter())
    answers: list[Answer] = []
    adapter.ask([Pending(probe.request, tries_left=1)], lambda _, one, __: answers.append(one))
    if adapter.unsupported:
        detail = "these would go to a worksheet"
        if probe.request.kind == "trigger":
            return ProbeResult(check=probe.name, result="failed", detail=detail)
        return ProbeResult(check=probe.name, result="unsupported", detail=detail)
    answer = answers[-1]
    is_right = not answer.error and probe.is_right(answer)
    return ProbeResult(
        check=probe.name, result="ok" if is_right else "failed", detail=_said(answer)
    )


def _said(answer: Answer) -> str:
    if answer.error:
        return answer.error
    if answer.triggered is not None:
        decision = "triggered" if answer.triggered else "did not trigger"
        return f"{decision}: {answer.evidence or 'no evidence'}"
    return clip(", ".join(_choices(answer)) or answer.output or answer.text or "no text", 70)
