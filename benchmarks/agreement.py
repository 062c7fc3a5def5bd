"""How often a packed answer agrees with one from a context of its own. Real models answer.

    python benchmarks/agreement.py FOLDER [--triggers SKILL QUERIES]... [--judged EVALS OUTPUTS]

It prints a brief for each open prompt. Give each to a fresh context, and run it again until it
prints the figures. OUTPUTS is a JSON object that gives two outputs for each case's prompt.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from skill_creator import Paused, evaluate
from skill_creator.common.stats import wilson
from skill_creator.skills.skill import load_skill

WORDS_KEPT = 8  # of a description, to weaken it
Pair = tuple[object, object]  # packed, and alone


class Recorded:
    """An adapter that runs no task, and gives outputs that were written before."""

    def __init__(self, path: Path) -> None:
        self.outputs = json.loads(path.read_bytes())

    def run_task(self, request: dict[str, Any]) -> dict[str, str]:
        with_skill, without = self.outputs[request["task"]]
        return {"output": with_skill if request["skill_text"] else without}

    def judge(self, request: dict[str, Any]) -> dict[str, str]:
        return {"error": "unsupported"}


def write_skill(folder: Path, name: str, description: str) -> Path:
    root = folder / name
    root.mkdir(parents=True, exist_ok=True)
    head = f"name: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}"
    (root / "SKILL.md").write_text(f"---\n{head}\n---\n\nHelp the user.\n", encoding="utf-8")
    return root


def both_ways(measure: Callable[..., Any], workspace: Path, **alone: Any) -> list[Any]:
    """The packed result and the other; nothing while either has open prompts."""
    results = []
    for way, options in (("packed", {}), ("alone", {"no_packs": True, **alone})):
        folder = workspace.with_name(f"{workspace.name}-{way}")
        try:
            results.append(measure(workspace=folder, **options))
        except Paused:
            print((folder / "briefs.txt").read_text(encoding="utf-8"), end="")
    return results if len(results) == 2 else []


def trigger_pairs(folder: Path, skill: Path, queries: Path) -> dict[str, list[Pair]]:
    loaded = load_skill(skill)
    weak = write_skill(folder, loaded.name, " ".join(loaded.description.split()[:WORDS_KEPT]))
    measure = partial(evaluate, weak, triggers=queries, runs=2)
    pairs = defaultdict(list)
    if results := both_ways(measure, weak, runs=1):
        runs = defaultdict(list)
        for run in results[0].results:
            runs[run.query].append(run.triggered)
        for run in results[1].results:
            first, second = runs[run.query]
            pairs["Triggers: a pack and a single"] += [
                (first, run.triggered),
                (second, run.triggered),
            ]
            pairs["Triggers: the two packs"].append((first, second))
            pairs["Triggers: a single and the label"].append((run.triggered, run.should_trigger))
            pairs["Triggers: a pack and the label"] += [
                (one, run.should_trigger) for one in (first, second)
            ]
    return pairs


def judge_pairs(folder: Path, evals: Path, outputs: Path) -> list[Pair]:
    skill = write_skill(folder, "judged", "Helps. Use when the user asks for help.")
    adapter = Recorded(outputs)
    measure = partial(evaluate, skill, tasks=evals, runs=1, adapter=adapter, label="recorded")
    verdicts = []
    for result in both_ways(measure, skill):
        runs = [run for case in result.cases for run in (*case.candidate, *case.baseline)]
        verdicts.append([grade.passed for run in runs for grade in run.grades])
    return list(zip(*verdicts, strict=True))


def row(title: str, pairs: Iterable[Pair]) -> str:
    same = [one == other for one, other in pairs]
    low, high = wilson(sum(same), len(same)) or (0, 1)
    share = f"{sum(same) / len(same):.1%} ({low:.0%} to {high:.0%})"
    return f"| {title} | {sum(same)} of {len(same)} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--triggers", nargs=2, type=Path, action="append", default=[])
    parser.add_argument("--judged", nargs=2, type=Path)
    args = parser.parse_args()
    pairs: dict[str, list[Pair]] = defaultdict(list)
    found = [trigger_pairs(args.folder, *paths) for paths in args.triggers]
    if args.judged:
        verdicts = judge_pairs(args.folder, *args.judged)
        found.append({"Checks: a pack and a single": verdicts} if verdicts else {})
    for more in found if all(found) else ():
        for title, own in more.items():
            pairs[title] += own
    for title, own in pairs.items():
        print(row(title, own))


if __name__ == "__main__":
    main()
