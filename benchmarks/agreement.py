"""How often a packed answer agrees with one from a context of its own. Real models answer.

    python benchmarks/agreement.py FOLDER [--triggers SKILL QUERIES]... [--judged EVALS OUTPUTS]...

It names the briefs that are open. Give each line of them to a fresh context, and run it again.
The figures cover what has been answered both ways. OUTPUTS is a JSON object that gives two outputs
for each case's prompt.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skill_creator import Paused, evaluate
from skill_creator.common.stats import wilson
from skill_creator.skills.skill import load_skill

WORDS_KEPT = 8  # of a description, to weaken it
Finding = tuple[str, bool]  # what was compared, and whether the two agree


class Recorded:
    """An adapter that runs no task, and gives outputs that were written before."""

    def __init__(self, path: Path) -> None:
        self.outputs = json.loads(path.read_bytes())

    def run_task(self, request: dict[str, Any]) -> dict[str, str]:
        with_skill, without = self.outputs[request["task"]]
        return {"output": with_skill if request["skill_text"] else without}

    def judge(self, request: dict[str, Any]) -> dict[str, str]:
        return {"error": "unsupported"}


def write_skill(root: Path, description: str) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    head = f"name: {root.name}\ndescription: {json.dumps(description, ensure_ascii=False)}"
    (root / "SKILL.md").write_text(f"---\n{head}\n---\n\nHelp the user.\n", encoding="utf-8")
    return root


def measure(skill: Path, way: str, **options: Any) -> Any:
    """None while some prompts are open."""
    folder = skill.with_name(f"{skill.name}-{way}")
    try:
        return evaluate(skill, workspace=folder, no_packs=way == "alone", **options)
    except Paused:
        print(f"Open: {folder / 'briefs.txt'}")
        return None


def on_triggers(folder: Path, skill: Path, queries: Path) -> Iterator[Finding]:
    loaded = load_skill(skill)
    weak = write_skill(folder / loaded.name, " ".join(loaded.description.split()[:WORDS_KEPT]))
    packed = measure(weak, "packed", triggers=queries, runs=2)
    alone = measure(weak, "alone", triggers=queries, runs=1)
    for single in alone.results if packed and alone else ():
        both = [run.triggered for run in packed.results if run.query == single.query]
        yield "Triggers: the two packs", both[0] == both[1]
        yield "Triggers: a single and the label", single.triggered == single.should_trigger
        for triggered in both:
            yield "Triggers: a pack and a single", triggered == single.triggered
            yield "Triggers: a pack and the label", triggered == single.should_trigger


def on_checks(folder: Path, evals: Path, outputs: Path) -> Iterator[Finding]:
    skill = write_skill(folder / "judged", "Helps. Use when the user asks for help.")
    options = {"tasks": evals, "runs": 1, "adapter": Recorded(outputs), "label": "recorded"}
    verdicts = []
    for result in filter(None, [measure(skill, way, **options) for way in ("packed", "alone")]):
        runs = [run for case in result.cases for run in (*case.candidate, *case.baseline)]
        verdicts.append([grade.passed for run in runs for grade in run.grades])
    for packed, alone in zip(*verdicts, strict=True) if len(verdicts) == 2 else ():
        yield f"Checks, {folder.name}: a pack and a single", packed == alone


def row(title: str, agreements: Sequence[bool]) -> str:
    hits = sum(agreements)
    low, high = wilson(hits, len(agreements)) or (0, 1)
    share = f"{hits / len(agreements):.1%} ({low:.0%} to {high:.0%})"
    return f"| {title} | {hits} of {len(agreements)} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--triggers", nargs=2, type=Path, action="append", default=[])
    parser.add_argument("--judged", nargs=2, type=Path, action="append", default=[])
    args = parser.parse_args()
    findings: list[Finding] = []
    for skill, queries in args.triggers:
        findings += on_triggers(args.folder, skill, queries)
    for number, (evals, outputs) in enumerate(args.judged, 1):
        findings += on_checks(args.folder / f"set-{number}", evals, outputs)
    by_title = defaultdict(list)
    for title, agrees in findings:
        by_title[title].append(agrees)
    for title, agreements in by_title.items():
        print(row(title, agreements))


if __name__ == "__main__":
    main()
