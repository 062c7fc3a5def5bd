"""The test that a finalist must pass: fresh pairs of runs against the original.

If the two versions behave alike, a pair that differs is as likely to favour one as the other,
whatever the case and its noise. The test rests on that alone, so it may choose cases and stop as
it goes. Answers that share a context are not independent, so with packs a pair is two whole sweeps.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice, takewhile
from random import Random
from statistics import fmean
from typing import Literal, NamedTuple

from ..asking.plan import Plan
from ..common.stats import ALPHA, sign_flip_test, too_many_unmeasured

ORIGINAL = 0
PHASE = "confirm"
WIN_RATES = (0.7, 0.9)  # the rivals to a fair coin: a modest gain and a plain one
CONVINCING = 1 / ALPHA  # evidence that chance reaches at most one time in 20
CLEARLY_BEHIND = 5  # evidence against the finalist on held-out cases that is enough to refuse it
FIRST_PAIRS = 8  # the fewest in the first sweep; this many straight wins are convincing

LoopVerdict = Literal[
    "adopted",
    "nothing-fails",
    "no-better",
    "too-few",
    "held-out-behind",
    "worse",
    "steals",
    "breaks-required",
    "unmeasured",
]


@dataclass(frozen=True)
class Run:
    """One run of a version on a case. Equal runs are one cached answer."""

    version: int
    case: int
    phase: str
    repeat: int
    finalist: int = ORIGINAL  # whose confirmation it belongs to


Scorer = Callable[[Sequence[Run]], Plan[list[float | None]]]


class Pair(NamedTuple):
    """Both versions on one case. A score of None is an error, and the pair is in no count."""

    case: int
    original: Run
    finalist: Run
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Effort:
    """How hard to try after the first sweep of all the cases."""

    pairs: int  # further pairs; a large set may have one for every two cases
    batches: int  # further batches
    padding: int = 1  # pairs asked for each win that is missing: more rows, fewer batches

    def most_pairs(self, cases: int) -> int:
        return cases * repeats(FIRST_PAIRS, cases) + max(self.pairs, cases // 2)


def evidence(wins: int, losses: int) -> float:
    """How many times likelier the record is if wins are favoured than if a fair coin decides.

    It is the wealth of a gambler who starts with 1 and bets on wins. If no win has more than an
    even chance, that is a non-negative supermartingale, and by Ville's inequality it ever reaches
    x with probability at most 1/x, however often one looks.
    """
    logs = (wins * math.log(2 * rate) + losses * math.log(2 - 2 * rate) for rate in WIN_RATES)
    return fmean(math.exp(min(log, 700)) for log in logs)  # exp overflows above 709


def repeats(runs: int, cases: int) -> int:
    """How often to run each of a few cases to get at least `runs` runs."""
    return math.ceil(runs / max(cases, 1))


def unmeasured(scores: Collection[float | None]) -> bool:
    return not scores or too_many_unmeasured(sum(score is None for score in scores), len(scores))


def record(pairs: Iterable[Pair]) -> tuple[int, int]:
    """The finalist's wins and losses."""
    gains = [gain for case in _gains(pairs).values() for gain in case]
    return sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)


def first_sweep(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """The pairs that were planned before any was seen. Every case is in them equally often."""
    cases = len({pair.case for pair in pairs})
    return pairs[: cases * repeats(FIRST_PAIRS, cases)]


def confirm(
    measure: Scorer,
    finalist: int,
    train: Sequence[int],
    held_out: Sequence[int],
    fixed: Collection[int],
    effort: Effort,
    rng: Random,
) -> Plan[tuple[LoopVerdict, list[Pair]]]:
    """Sweep every case, then repeat those on which the versions differ until it is settled.

    `fixed` names the cases that the finalist is expected to win. That only steers a bet.
    """
    cases = [*train, *held_out]
    rng.shuffle(cases)
    pairs: list[Pair] = []
    batch = cases * repeats(FIRST_PAIRS, len(cases))
    for batches_left in range(effort.batches, -1, -1):
        pairs += yield from _run_pairs(measure, finalist, batch, pairs, rng)
        standing = assess(pairs, held_out, fixed)
        room = effort.most_pairs(len(cases)) - len(pairs)
        could_be_overturned = 0 < standing.pairs_to_overturn <= room
        if not batches_left or not could_be_overturned:
            break
        size = min(room, standing.pairs_to_overturn * effort.padding)
        batch = list(islice(cycle(_worth_repeating(standing.in_doubt)), size))
    return standing.verdict, pairs


@dataclass(frozen=True)
class Standing:
    """Where the test stands after the pairs so far."""

    verdict: LoopVerdict
    pairs_to_overturn: int = 0  # the fewest that could; 0 if the verdict is final
    in_doubt: Sequence[Pair] = ()  # the pairs whose cases are worth running again


def assess(pairs: Sequence[Pair], held_out: Collection[int], fixed: Collection[int]) -> Standing:
    if _has_too_many_errors(pairs):
        return Standing("unmeasured")

    unseen = [pair for pair in pairs if pair.case in held_out]
    unseen_wins, unseen_losses = record(unseen)
    losses_to_refuse = _fewest(
        lambda more: evidence(unseen_losses + more, unseen_wins) >= CLEARLY_BEHIND
    )
    if losses_to_refuse == 0:
        return Standing("held-out-behind")

    if not (_ahead(first_sweep(pairs)) and _ahead(pairs)):
        return Standing("no-better")
    if _could_errors_hide_a_loss(first_sweep(pairs)):
        return Standing("unmeasured")

    wins, losses = record(pairs)
    won_again, lapsed = _streaks([pair for pair in pairs if pair.case not in held_out], fixed)

    def evidence_after(more_wins: int) -> float:
        """The mean of two bets on the same pairs is a bet too, so one bound covers both."""
        return (evidence(wins + more_wins, losses) + evidence(won_again + more_wins, lapsed)) / 2

    wins_to_adopt = _fewest(lambda more: evidence_after(more) >= CONVINCING)
    if wins_to_adopt > 0:
        return Standing("too-few", wins_to_adopt, in_doubt=pairs)
    if unseen_losses > unseen_wins:
        # It has won, but it trails on the held-out cases. More of those could still refuse it.
        return Standing("adopted", losses_to_refuse, in_doubt=unseen)
    return Standing("adopted")


def confirm_in_packs(
    measure: Scorer,
    finalist: int,
    train: Sequence[int],
    held_out: Sequence[int],
    sweeps: int,
    rng: Random,
) -> Plan[tuple[LoopVerdict, list[Pair]]]:
    """Both versions sweep every case so many times, in one batch."""
    pairs = yield from _run_pairs(measure, finalist, [*train, *held_out] * sweeps, [], rng)
    return assess_sweeps(pairs, held_out), pairs


def assess_sweeps(pairs: Sequence[Pair], held_out: Collection[int]) -> LoopVerdict:
    """No context answers for two sweeps, or for both versions.

    So if the versions behave alike, the sign of a sweep's total gain is a coin toss, whatever the
    answers of one context have in common. The number of sweeps is fixed, and the test is exact.
    """
    if _has_too_many_errors(pairs):
        return "unmeasured"
    gains = _gains_by_sweep(pairs)
    if _chance_of_lead([-gain for gain in gains]) <= ALPHA / 2:
        return "worse"
    unseen = _gains_by_sweep(pair for pair in pairs if pair.case in held_out)
    if _chance_of_lead([-gain for gain in unseen]) <= 1 / CLEARLY_BEHIND:
        return "held-out-behind"
    if not _ahead(pairs):
        return "no-better"
    if _could_errors_hide_a_loss(pairs):
        return "unmeasured"
    return "adopted" if _chance_of_lead(gains) <= ALPHA else "too-few"


def _gains_by_sweep(pairs: Iterable[Pair]) -> list[float]:
    totals: defaultdict[int, float] = defaultdict(float)
    for pair in pairs:
        if pair.before is not None and pair.after is not None:
            totals[pair.finalist.repeat] += pair.after - pair.before
    return list(totals.values())


def _chance_of_lead(gains: Sequence[float]) -> float:
    """That coin tosses for the signs would give at least this total, if it is a lead."""
    return sign_flip_test(gains) / 2 if sum(gains) > 0 else 1.0


def is_clearly_worse(pairs: Sequence[Pair]) -> bool:
    """The same bet, placed on the original. Chance reaches this one time in 40 at most."""
    wins, losses = record(pairs)
    swapped = [pair._replace(before=pair.after, after=pair.before) for pair in pairs]
    return evidence(losses, wins) >= 2 * CONVINCING and _ahead(swapped)


def _has_too_many_errors(pairs: Sequence[Pair]) -> bool:
    return unmeasured([None if pair.before is None else pair.after for pair in pairs])


def _could_errors_hide_a_loss(pairs: Sequence[Pair]) -> bool:
    """Whether the finalist would lose its whole lead if its own errors were failures."""
    return not _ahead([pair._replace(after=pair.after or 0.0) for pair in pairs])


def _fewest(is_enough: Callable[[int], bool]) -> int:
    return next(filter(is_enough, count()))


def _streaks(pairs: Sequence[Pair], fixed: Collection[int]) -> tuple[int, int]:
    """How often the finalist won again, and failed to, a case that it had always won until then.

    Noise on other cases cannot drown this record, so it can show a steady fix among flaky cases.
    Whether a pair counts is known before it is run, which keeps the bet fair.
    """
    won_again = 0
    lapsed = 0
    for case, gains in _gains(pairs).items():
        wins = [gain > 0 for gain in gains]
        if case not in fixed:  # nobody expected this one, so its first pair only qualifies it
            if not any(wins[:1]):
                continue
            wins = wins[1:]
        won_again += len(list(takewhile(bool, wins)))
        if not all(wins):
            lapsed += 1
    return won_again, lapsed


def _ahead(pairs: Sequence[Pair]) -> bool:
    """Whether the average case gains. Wins alone ignore size, and favour cases with more pairs."""
    return round(sum(map(fmean, _gains(pairs).values())), 9) > 0


def _worth_repeating(pairs: Sequence[Pair]) -> list[int]:
    """The cases that lean clearly to one side, or else all that ever differed; least run first."""
    gains = _gains(pairs)
    differing = sorted(
        (case for case in gains if any(gains[case])), key=lambda case: len(gains[case])
    )

    def leans(case: int) -> bool:
        signs = [math.copysign(1, gain) for gain in gains[case] if gain]
        return abs(sum(signs)) / len(gains[case]) > 0.5

    return list(filter(leans, differing)) or differing


def _gains(pairs: Iterable[Pair]) -> dict[int, list[float]]:
    """After minus before in the complete pairs, by case."""
    gains: dict[int, list[float]] = {}
    for pair in pairs:
        if pair.before is not None and pair.after is not None:
            gains.setdefault(pair.case, []).append(pair.after - pair.before)
    return gains


def _run_pairs(
    measure: Scorer, finalist: int, cases: Sequence[int], earlier: Sequence[Pair], rng: Random
) -> Plan[list[Pair]]:
    """A coin decides which side of each pair goes first, so that drift and order favour neither."""
    done = Counter(pair.case for pair in earlier)
    sides = []
    for case in cases:
        sides.append(
            [Run(version, case, PHASE, done[case], finalist) for version in (ORIGINAL, finalist)]
        )
        done[case] += 1
    runs = [run for both in sides for run in rng.sample(both, 2)]
    scores = dict(zip(runs, (yield from measure(runs)), strict=True))
    return [Pair(old.case, old, new, scores[old], scores[new]) for old, new in sides]
