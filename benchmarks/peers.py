"""Other tools' loops, rewritten from descriptions of their procedures. None is their code."""

from __future__ import annotations

from dataclasses import dataclass

from worlds import World

TRAINING_SHARE = 0.6


@dataclass(frozen=True)
class Result:
    version: int  # what the loop leaves the user with; 0 is the original
    runs: int
    proposals: int


def anthropic(world: World) -> Result:
    """Up to five descriptions, counting the original, each run three times on every query."""
    return _chain(world, rewrites=4, repeats=3)


def chainlesschain(world: World) -> Result:
    """Up to five rewrites, each run once on every query."""
    return _chain(world, rewrites=5, repeats=1)


def keep_if_higher(world: World, rewrites: int = 10, repeats: int = 5) -> Result:
    """Run every case on every version, and keep a rewrite whose total is the best so far."""

    def totals(version: int) -> list[float]:
        return [
            sum(world.score(version, case) for _ in range(repeats)) for case in range(world.cases)
        ]

    best, best_totals = 0, totals(0)
    for _ in range(rewrites):
        version = world.rewrite(
            best, [case for case, total in enumerate(best_totals) if total < repeats]
        )
        its_totals = totals(version)
        if sum(its_totals) > sum(best_totals):
            best, best_totals = version, its_totals
    return Result(best, (1 + rewrites) * repeats * world.cases, rewrites)


def _chain(world: World, rewrites: int, repeats: int) -> Result:
    """Rewrite from the last version's training failures. The first best held-out count wins."""
    version = best = proposals = 0
    failures, best_count = _sweep(world, version, repeats)
    while failures and proposals < rewrites:
        version = world.rewrite(version, failures)
        proposals += 1
        failures, count = _sweep(world, version, repeats)
        if count > best_count:
            best, best_count = version, count
    return Result(best, (1 + proposals) * repeats * world.cases, proposals)


def _sweep(world: World, version: int, repeats: int) -> tuple[list[int], int]:
    """The training queries that most runs got wrong, and how many held-out ones most got right."""
    right = [
        2 * sum(world.score(version, case) for _ in range(repeats)) >= repeats
        for case in range(world.cases)
    ]
    split = round(TRAINING_SHARE * world.cases)
    return [case for case in range(split) if not right[case]], sum(right[split:])
