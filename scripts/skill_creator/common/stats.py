"""Rates, intervals and tests. Every interval is at 95%, and what was not measured is None."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, erfc, exp, fsum, hypot, lgamma, log, sqrt
from typing import Literal

Interval = tuple[float, float]
Direction = Literal["better", "worse", "too-few"]

ALPHA = 0.05
MAX_UNMEASURED = 0.10  # above this share, nothing wins, is adopted or passes a threshold
Z = 1.959964
SMALL_T = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)
# A few cases that agree exactly do not show that all cases would. So the spread of any
# sample is taken as if one more case lay half the scale away.
UNSEEN_SPREAD = 0.5
FEWEST_DECISIVE = 6  # pairs that differ: with fewer, no outcome at all is beyond chance
MOST_EXACT = 100  # pairs that differ, beyond which a normal curve stands in for counting
GRID = 60  # steps into which the largest gain is divided for counting
TOO_MANY_GAPS = f"more than {MAX_UNMEASURED:.0%} is unmeasured"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return ratio(fsum(known), len(known))


def too_many_unmeasured(unmeasured: float, total: float) -> bool:
    return unmeasured > MAX_UNMEASURED * total


def wilson(hits: int, total: int) -> Interval | None:
    if not total:
        return None
    centre = (hits + Z * Z / 2) / (total + Z * Z)
    reach = Z * sqrt(hits * (total - hits) / total + Z * Z / 4) / (total + Z * Z)
    low = centre - reach if hits else 0.0
    high = centre + reach if hits < total else 1.0
    return low, high


def rate_difference(first: tuple[int, int], second: tuple[int, int]) -> Interval | None:
    """Newcombe's interval for the first rate minus the second, from separate samples."""
    one = wilson(*first)
    other = wilson(*second)
    if not one or not other:
        return None
    p = first[0] / first[1]
    q = second[0] / second[1]
    below = sqrt((p - one[0]) ** 2 + (other[1] - q) ** 2)
    above = sqrt((one[1] - p) ** 2 + (q - other[0]) ** 2)
    return p - q - below, p - q + above


def mean_interval(values: Sequence[float], low: float = -1.0) -> Interval | None:
    """Student's interval for the mean of one value a case, each between `low` and 1."""
    size = len(values)
    if size < 2:
        return None
    centre = fsum(values) / size
    squares = fsum((value - centre) ** 2 for value in values) + UNSEEN_SPREAD**2
    reach = _student(size - 1) * sqrt(squares / (size - 1) / size)
    return max(low, centre - reach), min(1.0, centre + reach)


def _student(freedom: int) -> float:
    if freedom <= len(SMALL_T):
        return SMALL_T[freedom - 1]
    return Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.8 / freedom**3  # Fisher's expansion


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided chance of a split this uneven between equals."""
    total = wins + losses
    base = lgamma(total + 1) - total * log(2)
    fewer = min(wins, losses)
    tail = fsum(exp(base - lgamma(k + 1) - lgamma(total - k + 1)) for k in range(fewer + 1))
    return min(1.0, 2 * tail)


def sign_flip_test(gains: Iterable[float]) -> float:
    """The two-sided chance of a total this far from zero, if each gain's sign were a coin toss.

    That is what the signs are when the two sides of every pair behave alike, whatever the
    cases and their noise. Rounding the sizes to a grid does not change that.
    """
    differing = [gain for gain in gains if round(gain, 9)]
    if not differing:
        return 1.0
    step = max(map(abs, differing)) / GRID
    steps = [round(gain / step) for gain in differing]
    sizes = [abs(size) for size in steps if size]
    observed = abs(sum(steps))
    if len(sizes) > MOST_EXACT:
        # Counting the largest gain against the total covers the gaps between possible totals.
        return min(1.0, erfc((observed - GRID) / hypot(*sizes) / sqrt(2)))
    ways = Counter({0: 1})  # for each total, how many choices of signs give it
    for size in sizes:
        following: Counter[int] = Counter()
        for total, number in ways.items():
            following[total + size] += number
            following[total - size] += number
        ways = following
    return sum(number for total, number in ways.items() if abs(total) >= observed) / ways.total()


def pairs_to_settle(gains: Sequence[float]) -> int | None:
    """About how many more pairs would put the total beyond chance, if they went like these."""
    differing = [gain for gain in gains if round(gain, 9)]
    total = abs(round(fsum(differing), 9))
    if not total:
        return None
    # The total grows with the number of pairs, and its noise with the square root.
    growth = (Z * hypot(*differing) / total) ** 2
    growth = max(growth, FEWEST_DECISIVE / len(differing))
    return max(1, ceil(round(len(gains) * (growth - 1), 9)))


def direction_of(interval: Interval | None) -> Direction:
    if not interval or interval[0] <= 0 <= interval[1]:
        return "too-few"
    return "better" if interval[0] > 0 else "worse"


def including_zero(interval: Interval | None) -> Interval | None:
    """For a difference that could be noise: its interval must not claim a direction either."""
    return interval and (min(interval[0], 0.0), max(interval[1], 0.0))


@dataclass(frozen=True, kw_only=True)
class Threshold:
    rate: float
    met: bool
    reason: str

    def __str__(self) -> str:
        outcome = "met" if self.met else "missed"
        return f"The threshold of {self.rate:.1%} was {outcome}: {self.reason}."


def hold_to(threshold: float | None, rate: float | None, doubt: str | None) -> Threshold | None:
    """A rate that is in `doubt` meets no threshold."""
    if threshold is None:
        return None
    if doubt or rate is None:
        return Threshold(rate=threshold, met=False, reason=doubt or "there are no checks to pass")
    return Threshold(rate=threshold, met=rate >= threshold - 1e-9, reason=f"{rate:.1%}")
