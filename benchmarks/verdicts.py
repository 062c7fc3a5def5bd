"""How often the real task eval claims a direction, in simulated worlds.

python benchmarks/verdicts.py [--seeds N] [--first-seed N]
"""

from dataclasses import replace
from statistics import fmean

from loops import print_table, seeded_parser, seeds_of, share
from simulated import SKILL, TEXT, Packer, Played, alone, cases_of, run_plan, with_version
from skill_creator.common.snapshots import text_file
from skill_creator.tasks.grading import TaskGrade, grade_tasks
from skill_creator.tasks.running import Sides, measure_tasks, planned
from skill_creator.tasks.runs import TaskResults
from skill_creator.tasks.same_reply import SameReply
from worlds import TaskWorld

SIZES = ((5, 1), (2, 3), (5, 3), (10, 3), (5, 10), (30, 3))  # cases, and runs of each
BOOST = 3


def evaluated(world: TaskWorld, version: int, runs: int, packer: Packer = alone) -> TaskGrade:
    """A run with no skill behaves as version 0 does."""
    text = with_version(TEXT, version)
    skill = replace(SKILL, text=text, files=[text_file("SKILL.md", text)])
    same_reply = SameReply(fewest_versions=1)
    plan = measure_tasks(
        Sides(skill=skill), planned(cases_of(world), runs), "benchmark", same_reply
    )
    cases = run_plan(world, plan, Played(), packer)
    return grade_tasks(TaskResults(skill_name=skill.name, cases=cases))


def row(cases: int, runs: int, seeds: range) -> list[object]:
    no_effect = [evaluated(TaskWorld(seed, cases), 0, runs) for seed in seeds]
    helped = []
    for seed in seeds:
        world = TaskWorld(seed, cases, helpful=1, boost=BOOST)
        helped.append(evaluated(world, world.rewrite(0, ()), runs))
    return [
        cases,
        runs,
        share(round(grade.delta or 0, 9) != 0 for grade in no_effect),
        share(grade.verdict in ("better", "worse") for grade in no_effect),
        f"{100 * fmean(grade.delta or 0 for grade in helped):.0f}",
        share(grade.verdict == "better" for grade in helped),
        share(grade.verdict == "worse" for grade in helped),
    ]


def main() -> None:
    seeds = seeds_of(seeded_parser(__doc__, seeds=2000).parse_args())
    print(f"Simulated, {len(seeds)} seeds.\n")
    no_effect = ["No effect: the rates differ", "Says better or worse"]
    effect = ["Helpful: gain, points", "Says better", "Says worse"]
    print_table(["Cases", "Runs", *no_effect, *effect], (row(*size, seeds) for size in SIZES))


if __name__ == "__main__":
    main()
