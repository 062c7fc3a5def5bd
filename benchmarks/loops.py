"""The real `tune` and `improve` loops beside other tools' procedures, in simulated worlds.

python benchmarks/loops.py [--seeds N] [--first-seed N] [--other-worlds]
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, stdev
from typing import NamedTuple

import peers
from simulated import play
from skill_creator.loops.search import IMPROVE, IMPROVE_BY_HAND, TUNE, TUNE_BY_HAND, Budget
from worlds import TaskWorld, TriggerWorld, World, task_worlds, trigger_worlds


class Trial(NamedTuple):
    adopted: bool
    gain: float
    runs: int
    proposals: int
    sheets: int


Method = Callable[[World], Trial]


def _trial(world: World, version: int, runs: int, proposals: int, sheets: int = 0) -> Trial:
    return Trial(
        version != 0,
        world.truth(version) - world.truth(0) if version else 0,
        runs,
        proposals,
        sheets,
    )


def ours(budget: Budget, world: World) -> Trial:
    played = play(world, budget)
    runs = played.calls["trigger"] + played.calls["task"]
    return _trial(world, played.version, runs, played.calls["propose"], played.sheets)


def peer(procedure: Callable[[World], peers.Result], world: World) -> Trial:
    result = procedure(world)
    return _trial(world, result.version, result.runs, result.proposals)


TUNERS: dict[str, Method] = {
    "Anthropic": partial(peer, peers.anthropic),
    "ChainlessChain": partial(peer, peers.chainlesschain),
    "`tune`": partial(ours, TUNE),
    "`tune --no-packs` by worksheet": partial(ours, TUNE_BY_HAND),
}
IMPROVERS: dict[str, Method] = {
    "Keep-if-higher": partial(peer, peers.keep_if_higher),
    "`improve`": partial(ours, IMPROVE),
    "`improve` by worksheet": partial(ours, IMPROVE_BY_HAND),
}


def share(flags: Iterable[bool]) -> str:
    return f"{fmean(flags):.1%}"


def gain(trials: Sequence[Trial]) -> str:
    gains = [100 * trial.gain for trial in trials]
    return f"{fmean(gains):.1f} ± {1.96 * stdev(gains) / len(gains) ** 0.5:.1f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def compare(
    title: str, methods: dict[str, Method], worlds: Callable[[int], dict[str, World]], seeds: range
) -> None:
    columns = []
    for method in methods.values():
        trials = {name: [method(worlds(seed)[name]) for seed in seeds] for name in worlds(0)}
        mixed = trials["mixed"]
        column = {
            "Null: adopts a rewrite": share(trial.adopted for trial in trials["null"]),
            "Mixed: runs": f"{fmean(trial.runs for trial in mixed):.0f}",
            "Mixed: proposals": f"{fmean(trial.proposals for trial in mixed):.1f}",
            "Mixed: gain, points": gain(mixed),
            "Mixed: batches, mean and most": (
                f"{fmean(t.sheets for t in mixed):.1f}, {max(t.sheets for t in mixed)}"
                if mixed[0].sheets
                else ""
            ),
        }
        if "harmful" in trials:
            column["Harmful: ends worse"] = share(trial.gain < 0 for trial in trials["harmful"])
        columns.append(column)
    print_table(
        [title, *methods], ([name, *(column[name] for column in columns)] for name in columns[0])
    )


def other_worlds(seeds: range) -> None:
    """The error rate, and the adoption of a plain gain, at other sizes and noise."""
    rows = []
    for name, budget, by_hand in (
        ("`tune`", TUNE, TUNE_BY_HAND),
        ("`improve`", IMPROVE, IMPROVE_BY_HAND),
    ):
        for cases in (4, 10, 30, 100) if budget is TUNE else (2, 4, 10, 30, 100):
            null: World = TriggerWorld(0, cases, 1, shift=(0, 0), scatter=0, overfit=0)
            plain: World = TriggerWorld(0, cases, 1, start=(-2, 2), shift=(8, 0))
            if budget is IMPROVE:
                null = TaskWorld(0, cases, 1, helpful=0, harmful=0)
                plain = TaskWorld(0, cases, 1, checks=2, start=(-2, 1), helpful=1, boost=8)
            settings = [
                (budget, replace(null, sharpness=sharpness)) for sharpness in (1000, 1, 0.1)
            ]
            settings += [(by_hand, replace(null, sharpness=0.1)), (budget, plain), (by_hand, plain)]
            rates = (
                share(play(replace(w, seed=seed), b).version != 0 for seed in seeds)
                for b, w in settings
            )
            rows.append([name, cases, *rates])
    nulls = ["Null, sharp", "Null, usual noise", "Null, near coin toss", "The same by worksheet"]
    print_table(["Adopts", "Cases", *nulls, "Plain gain", "The same by worksheet"], rows)


def seeded_parser(about: str | None, seeds: int = 600) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--first-seed", type=int, default=1_000_000)
    return parser


def seeds_of(args: argparse.Namespace) -> range:
    return range(args.first_seed, args.first_seed + args.seeds)


def main() -> None:
    parser = seeded_parser(__doc__)
    parser.add_argument("--other-worlds", action="store_true")
    args = parser.parse_args()
    seeds = seeds_of(args)
    print(f"Simulated, {args.seeds} seeds. The peers' procedures are re-implemented.\n")
    if args.other_worlds:
        other_worlds(seeds)
        return
    for cases in (20, 40):
        compare(f"{cases} queries", TUNERS, lambda seed: dict(trigger_worlds(seed, cases)), seeds)  # noqa: B023
    compare("10 cases", IMPROVERS, lambda seed: dict(task_worlds(seed)), seeds)


if __name__ == "__main__":
    main()
