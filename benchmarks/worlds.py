"""Simulated skills whose true quality is known, so that a loop's decisions can be scored.

Versions are numbered from 0, the original. A loop may call `rewrite`, `run` and `score` on the
cases `range(world.cases)`; `truth` is for the benchmark alone and uses cases that no loop sees.
The start, the rewrites and the runs draw from separate streams, so loops given one seed meet the
same skill and the same luck in their nth rewrite.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from statistics import NormalDist, fmean

Normal = tuple[float, float]  # mean, standard deviation

JUDGE_SKILL = 4
# Equally likely points of a standard normal, for averaging over the noise of a run.
QUANTILES = [NormalDist().inv_cdf((step + 0.5) / 21) for step in range(21)]


def sigmoid(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2


@dataclass
class TriggerWorld:
    """Descriptions. Each answers a query rightly with probability sigmoid(the query's logit)."""

    seed: int
    cases: int = 20
    unseen: int = 200
    start: Normal = (2, 4)  # the original's logits
    shift: Normal = (0.3, 1.5)  # what a rewrite adds to every query alike
    scatter: float = 1  # the spread of what it adds to each query apart
    overfit: float = 2  # what it adds to the failures it was shown
    sharpness: float = 1  # scales the logits in a run: large is noiseless, small is a coin toss
    context_spread: float = 0  # of what one context adds to the logit of every query that it gets

    def __post_init__(self) -> None:
        start, self._rewrites, self._runs = _streams(self.seed)
        self._logits = [[start.gauss(*self.start) for _ in range(self.cases + self.unseen)]]
        self._contexts = Random(f"contexts {self.seed}")
        self._lean = 0.0

    def new_context(self) -> None:
        self._lean = self._contexts.gauss(0, self.context_spread)

    def rewrite(self, parent: int, shown_failures: Collection[int]) -> int:
        shift = self._rewrites.gauss(*self.shift)
        logits = [x + self._rewrites.gauss(shift, self.scatter) for x in self._logits[parent]]
        for case in set(shown_failures):
            logits[case] += self.overfit
        self._logits.append(logits)
        return len(self._logits) - 1

    def run(self, version: int, case: int) -> bool:
        """Whether the description answered the query rightly this time."""
        logit = self.sharpness * self._logits[version][case] + self._lean
        return self._runs.random() < sigmoid(logit)

    def score(self, version: int, case: int) -> float:
        return float(self.run(version, case))

    def truth(self, version: int) -> float:
        """Expected accuracy on the unseen queries."""
        return fmean(sigmoid(self.sharpness * x) for x in self._logits[version][self.cases :])


@dataclass
class TaskWorld:
    """Instructions. A check passes with chance sigmoid(its strength + the case's ease + noise)."""

    seed: int
    cases: int = 10
    unseen: int = 60
    checks: int = 4
    start: Normal = (0, 1.5)  # the original's strength on each check
    case_spread: float = 1
    run_spread: float = 0.7  # shared by the checks of one run
    helpful: float = 0.3  # the share of rewrites that add `boost` to the weakest check
    harmful: float = 0.3  # the share that take `damage` from a random one
    boost: float = 3
    damage: float = 2
    sharpness: float = 1  # as in TriggerWorld; noiseless also needs a `run_spread` of 0
    is_judged: bool = False  # otherwise the checks are rules
    context_spread: float = 0  # of a judge's leniency, which all of its verdicts share

    def __post_init__(self) -> None:
        start, self._rewrites, self._runs = _streams(self.seed)
        self._strengths = [[start.gauss(*self.start) for _ in range(self.checks)]]
        self._ease = [
            [start.gauss(0, self.case_spread) for _ in range(self.checks)]
            for _ in range(self.cases + self.unseen)
        ]
        self._contexts = Random(f"contexts {self.seed}")
        self._lean = 0.0

    def new_context(self) -> None:
        self._lean = self._contexts.gauss(0, self.context_spread)

    def judge(self, has_passed: bool) -> bool:
        """A judge with no leaning is wrong about one time in 50."""
        logit = (JUDGE_SKILL if has_passed else -JUDGE_SKILL) + self._lean
        return self._contexts.random() < sigmoid(logit)

    def rewrite(self, parent: int, shown_failures: Collection[int]) -> int:
        """The failures make no difference here: this world has no overfitting."""
        strengths = list(self._strengths[parent])
        luck, victim = self._rewrites.random(), self._rewrites.randrange(self.checks)
        if luck < self.helpful:
            strengths[strengths.index(min(strengths))] += self.boost
        elif luck < self.helpful + self.harmful:
            strengths[victim] -= self.damage
        self._strengths.append(strengths)
        return len(self._strengths) - 1

    def run(self, version: int, case: int) -> list[bool]:
        """Which checks passed this time."""
        noise = self._runs.gauss(0, self.run_spread)
        return [self._runs.random() < chance for chance in self._chances(version, case, noise)]

    def score(self, version: int, case: int) -> float:
        return sum(self.run(version, case)) / self.checks

    def truth(self, version: int) -> float:
        """Expected share of checks passed on the unseen cases."""
        return fmean(
            chance
            for case in range(self.cases, self.cases + self.unseen)
            for z in QUANTILES
            for chance in self._chances(version, case, z * self.run_spread)
        )

    def _chances(self, version: int, case: int, noise: float) -> list[float]:
        terms = zip(self._strengths[version], self._ease[case], strict=True)
        return [sigmoid(self.sharpness * (strength + ease + noise)) for strength, ease in terms]


World = TriggerWorld | TaskWorld


def trigger_worlds(seed: int, cases: int = 20) -> dict[str, TriggerWorld]:
    return {
        "null": TriggerWorld(seed, cases, shift=(0, 0), scatter=0, overfit=0),
        "mixed": TriggerWorld(seed, cases),
        "harmful": TriggerWorld(seed, cases, shift=(-1, 0.5)),
    }


def task_worlds(seed: int, cases: int = 10) -> dict[str, TaskWorld]:
    return {"null": TaskWorld(seed, cases, helpful=0, harmful=0), "mixed": TaskWorld(seed, cases)}


def _streams(seed: int) -> list[Random]:
    return [Random(f"{purpose} {seed}") for purpose in ("start", "rewrites", "runs")]
