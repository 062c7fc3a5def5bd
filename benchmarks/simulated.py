"""A simulated model: it answers the product's real requests from a world, and sees nothing else."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skill_creator.asking.plan import Answer, Judgement, Plan, Request, T
from skill_creator.common.snapshots import text_file
from skill_creator.loops.improve import Improve
from skill_creator.loops.loop import Loop, Settings
from skill_creator.loops.search import IMPROVE, TUNE, Budget
from skill_creator.loops.tune import Tune
from skill_creator.skills.skill import Skill
from skill_creator.tasks.cases import Task
from skill_creator.tasks.checks import Check
from skill_creator.tasks.inputs import Case
from skill_creator.tasks.rules import Contains
from skill_creator.triggers.sets import Query
from worlds import TaskWorld, World

DESCRIPTION = "Simulated, version 0."
TEXT = f"---\nname: simulated\ndescription: {DESCRIPTION}\n---\n\nInstructions, version 0.\n"
BARE_SKILL = Skill(root=Path(), name="simulated", description=DESCRIPTION, text=TEXT)
SKILL = replace(BARE_SKILL, files=[text_file("SKILL.md", TEXT)])


@dataclass
class Played:
    version: int = 0  # what the user is left with; 0 is the original
    calls: Counter[str] = field(default_factory=Counter)
    contexts: Counter[str] = field(default_factory=Counter)
    sheets: int = 0


Packer = Callable[[Sequence[Request]], list[list[Request]]]


def alone(requests: Sequence[Request]) -> list[list[Request]]:
    return [[request] for request in requests]


def cases_of(world: TaskWorld) -> list[Case]:
    checks = tuple(Check(f"check {n}", Contains(values=[f"[{n}]"])) for n in range(world.checks))
    if world.is_judged:
        checks = tuple(Check(check.text) for check in checks)
    return [Case(Task(id=str(n), prompt=f"task {n}", checks=checks)) for n in range(world.cases)]


def loop_for(world: World, budget: Budget) -> Loop:
    settings = Settings(budget=budget, phase="benchmark", is_by_adapter=budget in (TUNE, IMPROVE))
    if isinstance(world, TaskWorld):
        return Improve(SKILL, cases_of(world), settings)
    queries = [Query(f"query {case}", case % 2 == 0) for case in range(world.cases)]
    return Tune(BARE_SKILL, queries, "the world", settings)


def answer(world: World, request: Request) -> Answer:
    fields = request.fields
    if request.kind == "trigger" and SKILL.name in fields["query"]:  # it is asked for by name
        return Answer(id=request.id, triggered=True)
    if request.kind == "trigger":
        case = _number(fields["query"])
        is_right = world.run(_number(fields["skill_description"]), case)
        return Answer(id=request.id, triggered=is_right == (case % 2 == 0))
    if request.kind == "task":
        assert isinstance(world, TaskWorld)
        passed = world.run(_number(fields["skill_text"] or TEXT), _number(fields["task"]))
        marks = "".join(f"[{n}]" for n, has_passed in enumerate(passed) if has_passed)
        return Answer(id=request.id, output=f"For {fields['task']}: {marks}")
    if request.kind == "judge":
        assert isinstance(world, TaskWorld)
        marks = request.material["Output"]
        passes = (world.judge(f"[{n}]" in marks) for n in range(world.checks))
        return Answer(id=request.id, verdicts=[Judgement("yes" if one else "no") for one in passes])
    shown = [_number(failure.get("query") or failure["task"]) for failure in fields["failures"]]
    version = world.rewrite(_number(fields["current"]), shown)
    return Answer(id=request.id, text=with_version(fields["current"], version))


def with_version(text: str, version: int) -> str:
    return re.sub(r"\d+(?=\D*$)", str(version), text)


def run_plan(world: World, plan: Plan[T], played: Played, packer: Packer = alone) -> T:
    """As in a workspace, a request that was answered before costs nothing."""
    log: dict[str, Answer] = {}
    try:
        batch = next(plan)
        while True:
            new = {request.id: request for request in batch if request.id not in log}
            for context in packer(list(new.values())):
                world.new_context()
                log |= {request.id: answer(world, request) for request in context}
                played.contexts[context[0].kind] += 1
            played.calls.update(request.kind for request in new.values())
            played.sheets += bool(new)
            batch = plan.send([log[request.id] for request in batch])
    except StopIteration as done:
        result: T = done.value
        return result


def play(world: World, budget: Budget, packer: Packer = alone) -> Played:
    """Run the real loop."""
    played = Played()
    result = run_plan(world, loop_for(world, budget).run(), played, packer)
    played.version = _number(next(step.text for step in result.iterations if step.is_current_best))
    return played


def _number(text: str) -> int:
    return int(re.findall(r"\d+", text)[-1])
