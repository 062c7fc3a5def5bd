"""The search behind `tune` and `improve`: race rewrites on training cases, and confirm the best.

The race is cheap and often fooled by noise. That is safe, because none of its runs counts as
evidence: `confirm` alone decides what is adopted, and it alone runs the held-out cases.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from statistics import fmean
from typing import Literal, NamedTuple, Protocol

from ..asking.plan import Plan
from .confirm import (
    FIRST_PAIRS,
    ORIGINAL,
    Effort,
    LoopVerdict,
    Pair,
    Run,
    confirm,
    confirm_in_packs,
    repeats,
    unmeasured,
)

PHASE = "search"
FEWEST_RUNS = 3  # of a version in one step of a race; fewer cases than this are repeated
USUAL_FURTHER_PAIRS = 3  # that a confirmation takes after its first sweep
FEWEST_TO_HOLD_OUT = 5  # cases; a smaller set is all needed for training


@dataclass(frozen=True)
class Proposal:
    version: int
    refused: str | None = None  # why it gets no run


@dataclass(frozen=True, kw_only=True)
class Attempt:
    version: int
    parent: int
    outcome: Literal["kept", "dropped", "refused"]
    reason: str


class Subject(Protocol):
    """What is being improved. Each call is one batch of requests."""

    def measure(self, runs: Sequence[Run]) -> Plan[list[float | None]]:
        """A score from 0 to 1 for each run, or None for an error."""

    def propose(
        self,
        parent: int,
        failures: Sequence[Run],
        attempts: Sequence[Attempt],
        count: int,
        from_scratch: bool,
    ) -> Plan[list[Proposal]]:
        """`count` rewrites of `parent`, given its training runs that fell short, worst first."""


class Usual(NamedTuple):
    """What a search takes on average in the simulated worlds, to forecast its cost."""

    rounds: float  # the share of them that it uses
    sweeps: float = 0  # runs of each training case in a round; with packs it is not in doubt
    batches: float = 1  # of runs, in a round


@dataclass(frozen=True, kw_only=True)
class Sweeps:
    """The effort when a context answers a whole pack, so that every run covers all the cases."""

    search: int  # of each version
    confirmation: int  # of each side


@dataclass(frozen=True, kw_only=True)
class Budget:
    rounds: int
    proposals: int  # in each round
    # The lead that a rewrite must exceed after the hard cases, after all, and after each rematch.
    bars: tuple[float, ...]
    clean_sweeps: int  # of the original, before "nothing fails" is believed
    confirmation: Effort
    held_out_share: float
    scratch_after: int | None = None  # rounds in a row with nothing kept, before one fresh start
    # A loop is known by its budget's `repr`, which these came too late for.
    packs: Sweeps | None = field(default=None, repr=False)  # in place of `confirmation`
    usual: Usual = field(repr=False)
    first_extra: int = field(default=0, repr=False)  # more proposals in the first round

    def proposals_in(self, rounds: float) -> float:
        return rounds * self.proposals + (self.first_extra if rounds else 0)

    def held_out(self, cases: int) -> int:
        """How many of a set's cases to hold out."""
        return round(cases * self.held_out_share) if cases >= FEWEST_TO_HOLD_OUT else 0


TUNE = Budget(
    rounds=7,
    proposals=2,
    bars=(0, 0),
    clean_sweeps=3,
    confirmation=Effort(pairs=14, batches=14),
    held_out_share=0.4,
    usual=Usual(rounds=0.5, sweeps=1.3, batches=1.8),
)
TUNE_BY_HAND = replace(
    TUNE,
    rounds=3,
    proposals=3,
    clean_sweeps=1,
    confirmation=Effort(pairs=20, batches=1, padding=3),
    usual=Usual(rounds=0.8, sweeps=1.7, batches=1.9),
)
TUNE_IN_PACKS = replace(
    TUNE_BY_HAND,
    rounds=2,
    proposals=2,
    first_extra=1,
    packs=Sweeps(search=2, confirmation=6),
    usual=Usual(rounds=1),
)
IMPROVE = Budget(
    rounds=14,
    proposals=1,
    bars=(-1, -1, -0.5, 0),
    clean_sweeps=3,
    confirmation=Effort(pairs=40, batches=40),
    held_out_share=0.3,
    scratch_after=4,
    usual=Usual(rounds=1, sweeps=1.9, batches=2.3),
)
IMPROVE_BY_HAND = replace(
    IMPROVE,
    rounds=3,
    proposals=2,
    bars=(0, 0),
    clean_sweeps=1,
    confirmation=Effort(pairs=20, batches=3, padding=2),
    scratch_after=2,
    usual=Usual(rounds=1, sweeps=2.3, batches=0.9),
)


@dataclass(frozen=True)
class Outcome:
    verdict: LoopVerdict
    finalist: int | None = None
    attempts: Sequence[Attempt] = ()
    scores: Mapping[Run, float | None] = field(default_factory=dict)  # of the search's own runs
    pairs: Sequence[Pair] = ()

    @property
    def adopted(self) -> bool:
        return self.verdict == "adopted"


def search(
    subject: Subject,
    train: Sequence[int],
    held_out: Sequence[int],
    budget: Budget,
    seed: int = 0,
    candidate: int | None = None,
    criticised: Collection[int] = (),
) -> Plan[Outcome]:
    """Look for a better version than the original, or put `candidate` straight to the test.

    The user has found fault with the `criticised` cases, so they get a round even if they pass.
    """
    race = _Race(subject, train, budget, criticised)
    finalist = candidate
    if finalist is None:
        finalist = yield from race.run()
        if unmeasured(race.scores()):
            return race.outcome("unmeasured")
        if finalist == ORIGINAL:
            return race.outcome("no-better" if race.failures(ORIGINAL) else "nothing-fails")
    rng = Random(seed)
    if budget.packs:
        sweeps = budget.packs.confirmation
        test = confirm_in_packs(subject.measure, finalist, train, held_out, sweeps, rng)
    else:
        fixed = race.fixed(finalist)
        test = confirm(subject.measure, finalist, train, held_out, fixed, budget.confirmation, rng)
    verdict, pairs = yield from test
    return replace(race.outcome(verdict), finalist=finalist, pairs=pairs)


def most_calls(
    budget: Budget, n_train: int, n_held_out: int, candidate: bool = False
) -> tuple[int, int]:
    """The runs and the proposals that `search` never exceeds."""
    cases = n_train + n_held_out
    confirming = 2 * budget.confirmation.most_pairs(cases)
    if budget.packs:
        confirming = 2 * budget.packs.confirmation * cases
    proposals = int(budget.proposals_in(budget.rounds))
    if candidate:
        return confirming, 0
    if budget.packs:
        return (1 + proposals) * budget.packs.search * n_train + confirming, proposals
    sweep = n_train * repeats(FEWEST_RUNS, n_train)
    sweeps = len(budget.bars) - 1
    screen = max((hard * repeats(FEWEST_RUNS, hard) for hard in range(n_train + 1)), default=0)
    # The best of a round may get every sweep, and extra repeats if the hard cases are few.
    each_round = (budget.proposals - 1) * screen + sweeps * sweep + FEWEST_RUNS
    original = max(sweeps, budget.clean_sweeps) * sweep
    return original + budget.rounds * each_round + confirming, proposals


class Likely(NamedTuple):
    runs: float
    batches: float  # of runs
    rounds: float
    sweeps: float = 0  # with packs: of the training cases
    whole_sweeps: int = 0  # and of all the cases


def likely_calls(budget: Budget, n_train: int, n_held_out: int, candidate: bool = False) -> Likely:
    cases = n_train + n_held_out
    rounds = 0 if candidate else max(1, budget.rounds * budget.usual.rounds)
    if budget.packs:
        versions = 0 if candidate else 1 + budget.proposals_in(rounds)
        sweeps = versions * budget.packs.search
        whole_sweeps = 2 * budget.packs.confirmation
        runs = sweeps * n_train + whole_sweeps * cases
        return Likely(runs, 1 if candidate else rounds + 2, rounds, sweeps, whole_sweeps)
    runs = 2 * (cases * repeats(FIRST_PAIRS, cases) + USUAL_FURTHER_PAIRS)
    batches = min(budget.confirmation.batches, USUAL_FURTHER_PAIRS) / 2 + 1
    if not candidate:
        sweep = n_train * repeats(FEWEST_RUNS, n_train)
        runs += sweep * (1 + rounds * budget.usual.sweeps)
        batches += 1 + rounds * budget.usual.batches
    return Likely(runs, batches, rounds)


class _Race:
    """The training runs so far, and the decisions that rest on them."""

    def __init__(
        self, subject: Subject, train: Sequence[int], budget: Budget, criticised: Collection[int]
    ) -> None:
        self.subject = subject
        self.train = train
        self.budget = budget
        self.criticised = criticised
        self.depth = repeats(FEWEST_RUNS, len(train))  # runs of each case in one sweep
        if budget.packs:
            self.depth = budget.packs.search
        self.runs: defaultdict[int, dict[Run, float | None]] = defaultdict(dict)  # by version
        self.attempts: list[Attempt] = []

    def run(self) -> Plan[int]:
        """The version that leads when the rounds, or the failures, run out."""
        for sweeps in range(1, self.budget.clean_sweeps + 1):
            yield from self.measure([ORIGINAL], self.train, sweeps * self.depth)
            if self.failures(ORIGINAL) or unmeasured(self.scores()):
                break
        leader = ORIGINAL
        misses = 0  # rounds in a row in which nothing was kept
        scratch_after = self.budget.scratch_after
        for _ in range(self.budget.rounds):
            failures = self.failures(leader)
            if not failures and not self.attempts:
                failures = [run for run in self.runs[ORIGINAL] if run.case in self.criticised]
            if not failures or unmeasured(self.scores()):
                break
            from_scratch = misses == scratch_after
            if from_scratch:
                scratch_after = None
            count = 1 if from_scratch else self.budget.proposals
            if not self.attempts:
                count += self.budget.first_extra
            tried = tuple(self.attempts)
            proposals = yield from self.subject.propose(
                leader, failures, tried, count, from_scratch
            )
            winner = yield from self.round(leader, proposals)
            misses = misses + 1 if winner == leader else 0
            leader = winner
        return leader

    def round(self, leader: int, proposals: Sequence[Proposal]) -> Plan[int]:
        """Try the rewrites on the cases that have ever failed. The best challenges the leader."""
        rivals = [proposal.version for proposal in proposals if proposal.refused is None]
        failed = {run.case for version in self.runs for run in self.failures(version)}
        hard = [case for case in self.train if case in failed or case in self.criticised]
        if self.budget.packs:  # the other cases cost no more contexts, and this saves a sheet
            yield from self.measure(rivals, self.train, self.depth)
        else:
            yield from self.measure(rivals, hard, repeats(FEWEST_RUNS, len(hard)))
        best = max(
            rivals, key=lambda rival: sum(self.gains(rival, leader).values()), default=leader
        )
        winner = leader
        screened = "the training cases" if self.budget.packs else "the cases that had failed"
        for proposal in proposals:
            version = proposal.version
            if proposal.refused is not None:
                refused = Attempt(
                    version=version, parent=leader, outcome="refused", reason=proposal.refused
                )
                self.attempts.append(refused)
                continue
            if not self.means(version):
                reason = "None of its runs could be measured."
            elif self.lead(version, leader) <= self.budget.bars[0]:
                reason = f"It did no better than its parent on {screened}."
            elif version != best:
                reason = f"Another rewrite did at least as well on {screened}."
            elif (yield from self.challenge(version, leader)):
                winner = version
                reason = "It beat its parent on the training cases."
            else:
                reason = "It did not beat its parent on the training cases."
            attempt = Attempt(
                version=version,
                parent=leader,
                outcome="kept" if version == winner else "dropped",
                reason=reason,
            )
            self.attempts.append(attempt)
        return winner

    def challenge(self, rival: int, leader: int) -> Plan[bool]:
        """Sweep all the cases, then rerun both where they differ, while the rival keeps up."""
        cases = self.train
        for sweeps, bar in enumerate(self.budget.bars[1:], start=1):
            yield from self.measure([leader, rival], cases, sweeps * self.depth)
            if self.lead(rival, leader) <= bar:
                return False
            cases = [case for case, gain in self.gains(rival, leader).items() if gain]
        return True

    def measure(self, versions: Sequence[int], cases: Sequence[int], depth: int) -> Plan[None]:
        """Bring each version up to `depth` runs of each case, in one batch."""
        wanted = (
            Run(v, case, PHASE, repeat)
            for repeat in range(depth)
            for case in cases
            for v in versions
        )
        runs = [run for run in wanted if run not in self.runs[run.version]]
        if runs:
            for run, score in zip(runs, (yield from self.subject.measure(runs)), strict=True):
                self.runs[run.version][run] = score

    def scores(self) -> list[float | None]:
        return [score for runs in self.runs.values() for score in runs.values()]

    def by_case(self, *versions: int) -> dict[int, list[float]]:
        scores = defaultdict(list)
        for version in versions:
            for run, score in self.runs[version].items():
                if score is not None:
                    scores[run.case].append(score)
        return scores

    def means(self, version: int) -> dict[int, float]:
        return {case: fmean(scores) for case, scores in self.by_case(version).items()}

    def gains(self, rival: int, leader: int) -> dict[int, float]:
        """The difference on each case that both have a score for, rounded so that a tie is 0."""
        theirs = self.means(leader)
        return {
            case: round(own - theirs[case], 12)
            for case, own in self.means(rival).items()
            if case in theirs
        }

    def lead(self, rival: int, leader: int) -> float:
        """The total gain over its spread if each sign were a coin toss. One case won alone is 1."""
        gains = self.gains(rival, leader).values()
        return round(sum(gains) / math.hypot(*gains), 6) if any(gains) else 0

    def failures(self, version: int) -> list[Run]:
        means = self.means(version)
        failed = {
            run: score
            for run, score in self.runs[version].items()
            if score is not None and score < 1
        }
        return sorted(failed, key=lambda run: (failed[run], run.repeat, means[run.case]))

    def fixed(self, finalist: int) -> set[int]:
        """The cases on which the finalist's every run beat the original's every run."""
        old = self.by_case(ORIGINAL)
        new = self.by_case(finalist)
        return {case for case in old.keys() & new.keys() if min(new[case]) > max(old[case])}

    def outcome(self, verdict: LoopVerdict) -> Outcome:
        scores = {run: score for runs in self.runs.values() for run, score in runs.items()}
        return Outcome(verdict, attempts=self.attempts, scores=scores)
