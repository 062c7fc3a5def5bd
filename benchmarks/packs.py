"""Jobs by worksheet, in simulated worlds where all the answers of one context share a bias.

python benchmarks/packs.py [--seeds N] [--first-seed N]
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from loops import print_table, seeded_parser, seeds_of, share
from simulated import Packer, alone, play
from skill_creator.asking.packs import into_packs
from skill_creator.asking.plan import Request
from skill_creator.loops.search import IMPROVE_BY_HAND, TUNE_BY_HAND, TUNE_IN_PACKS, Budget
from verdicts import evaluated
from worlds import TaskWorld, World, task_worlds, trigger_worlds

SPREADS = (0, 1, 3)  # of a context's bias, in logits


def by_version(requests: Sequence[Request]) -> list[list[Request]]:
    """What the product must not do: pack the rows of a test that takes them to be independent."""
    packs: dict[object, list[Request]] = {}
    for request in requests:
        packs.setdefault(request.fields.get("skill_description", request.id), []).append(request)
    return list(packs.values())


def figures(
    worlds: Sequence[dict[str, World]], budget: Budget, packer: Packer, kind: str | None = None
) -> list[str]:
    """`kind` limits the count of contexts. Gains are measured with no bias."""
    nulls = [play(each["null"], budget, packer) for each in worlds]
    mixed = [(each["mixed"], play(each["mixed"], budget, packer)) for each in worlds]
    gains = [world.truth(played.version) - world.truth(0) for world, played in mixed]
    contexts = [played.contexts[kind] if kind else played.contexts.total() for _, played in mixed]
    sheets = [played.sheets for _, played in mixed]
    return [
        share(played.version != 0 for played in nulls),
        f"{100 * fmean(gains):.1f}",
        f"{fmean(contexts):.0f}, {max(contexts)}",
        f"{fmean(sheets):.1f}, {max(sheets)}",
    ]


def trigger_row(
    name: str, spread: float, budget: Budget, packer: Packer, seeds: range
) -> list[object]:
    worlds: list[dict[str, World]] = [
        {title: replace(one, context_spread=spread) for title, one in trigger_worlds(seed).items()}
        for seed in seeds
    ]
    return [name, spread, *figures(worlds, budget, packer)]


def judge_row(name: str, spread: float, packer: Packer, seeds: range) -> list[object]:
    def judged(world: TaskWorld) -> TaskWorld:
        return replace(world, is_judged=True, context_spread=spread)

    worlds: list[dict[str, World]] = [
        {title: judged(one) for title, one in task_worlds(seed, cases=6).items()} for seed in seeds
    ]
    grades = (evaluated(judged(TaskWorld(seed, cases=6)), 0, 3, packer) for seed in seeds)
    claims = share(grade.verdict in ("better", "worse") for grade in grades)
    return [name, spread, *figures(worlds, IMPROVE_BY_HAND, packer, "judge"), claims]


def main() -> None:
    seeds = seeds_of(seeded_parser(__doc__).parse_args())
    print(f"Simulated, {len(seeds)} seeds.\n")
    columns = ["Bias", "Null: adopts", "Mixed: gain, points"]
    tunes = [
        ("`--no-packs`", 0, TUNE_BY_HAND, alone),
        *(("Packed", spread, TUNE_IN_PACKS, into_packs) for spread in SPREADS),
        ("Packed, but tested row by row", SPREADS[-1], TUNE_BY_HAND, by_version),
    ]
    print_table(
        ["`tune`, 20 queries", *columns, "Contexts, mean and most", "Sheets"],
        (trigger_row(*settings, seeds) for settings in tunes),
    )
    judges = [("`--no-packs`", 0, alone), *(("Packed", spread, into_packs) for spread in SPREADS)]
    last = ["Judge contexts", "Sheets", "`eval`, no effect: said to be better or worse"]
    print_table(
        ["`improve`, 6 judged cases", *columns, *last],
        (judge_row(*settings, seeds) for settings in judges),
    )


if __name__ == "__main__":
    main()
