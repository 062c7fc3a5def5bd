"""The search engine, against subjects whose true behaviour is known."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from skill_creator.loops.confirm import CONVINCING, Pair, Run, assess_sweeps, evidence, first_sweep
from skill_creator.loops.search import (
    IMPROVE,
    IMPROVE_BY_HAND,
    TUNE,
    TUNE_BY_HAND,
    TUNE_IN_PACKS,
    Proposal,
    most_calls,
    search,
)
from worlds import TaskWorld, TriggerWorld

BUDGETS = {
    "tune": TUNE,
    "tune-by-hand": TUNE_BY_HAND,
    "tune-in-packs": TUNE_IN_PACKS,
    "improve": IMPROVE,
    "improve-by-hand": IMPROVE_BY_HAND,
}
every_budget = pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)


class Table:
    """A world with a score for each case: one list for the original and one for every rewrite."""

    def __init__(self, original, rewritten):
        self.cases, self.scores, self.versions = len(original), (original, rewritten), 0

    def rewrite(self, parent, shown_failures):
        self.versions += 1
        return self.versions

    def score(self, version, case):
        score = self.scores[version > 0][case]
        return score() if callable(score) else score


class Subject:
    """Answers the engine from a world, and records what it was asked."""

    def __init__(self, world, refusal=None):
        self.world, self.refusal = world, refusal
        self.runs, self.asked, self.batches = [], [], 0

    def measure(self, runs):
        yield []
        self.runs += runs
        return [self.world.score(run.version, run.case) for run in runs]

    def propose(self, parent, failures, attempts, count, from_scratch):
        yield []
        self.asked.append((parent, failures, attempts, count, from_scratch))
        shown = {run.case for run in failures}
        return [Proposal(self.world.rewrite(parent, shown), self.refusal) for _ in range(count)]


def play(world, budget, seed=0, own_edit=False, refusal=None):
    subject = Subject(world, refusal)
    split = world.cases - budget.held_out(world.cases)
    candidate = world.rewrite(0, ()) if own_edit else None
    plan = search(subject, range(split), range(split, world.cases), budget, seed, candidate)
    try:
        while True:
            plan.send([] if subject.batches else None)
            subject.batches += 1
    except StopIteration as end:
        return end.value, subject


def coin(chance, seed):
    rng = Random(seed)
    return lambda: float(rng.random() < chance)


def test_a_fair_coin_is_convincing_under_one_time_in_twenty_however_often_one_looks():
    undecided, convinced = Counter({0: 1.0}), 0
    for tosses in range(1, 201):
        tossed = Counter()
        for wins, chance in undecided.items():
            tossed.update({wins: chance / 2, wins + 1: chance / 2})
        undecided = {
            wins: p for wins, p in tossed.items() if evidence(wins, tosses - wins) < CONVINCING
        }
        convinced = 1 - sum(undecided.values())
    assert 0.03 < convinced <= 0.05


def test_evidence_copes_with_thousands_of_pairs():
    assert evidence(5000, 10) > CONVINCING > evidence(5000, 5000)


@every_budget
@pytest.mark.parametrize("cases", [1, 3, 20])
def test_an_edit_that_changes_nothing_is_rarely_adopted(budget, cases):
    noise = [Random(cases).random] * cases
    assert (
        sum(play(Table(noise, noise), budget, own_edit=True)[0].adopted for _ in range(300)) <= 15
    )


@pytest.mark.parametrize("budget", [TUNE, TUNE_BY_HAND])
def test_the_luckiest_of_many_idle_rewrites_is_rarely_adopted(budget):
    noise = [coin(0.5, seed=0)] * 6
    outcomes = [play(Table(noise, noise), budget)[0] for _ in range(200)]
    assert sum(outcome.finalist is not None for outcome in outcomes) > 100
    assert sum(outcome.adopted for outcome in outcomes) <= 10


@every_budget
@pytest.mark.parametrize("own_edit", [False, True])
@pytest.mark.parametrize(
    ("original", "rewritten"),
    [
        pytest.param([0], [1], id="one case"),
        pytest.param([0.5, 0.5], [1, 1], id="two cases"),
        pytest.param([0.9, 1, 1, 0.5], [1, 1, 1, 0.5], id="one check of one case"),
        pytest.param([0] + [1] * 19, [1] * 20, id="one query of twenty"),
        pytest.param([0] * 10 + [1] * 10, [1] + [0] * 9 + [1] * 10, id="one of ten failures"),
        pytest.param([0] * 20, [1] * 12 + [0] * 8, id="held-out cases unchanged"),
    ],
)
def test_a_noiseless_gain_is_adopted(budget, own_edit, original, rewritten):
    assert play(Table(original, rewritten), budget, own_edit=own_edit)[0].adopted


@every_budget
@pytest.mark.parametrize("cases", [2, 4])
def test_a_plain_noisy_gain_on_few_cases_is_usually_adopted(budget, cases):
    poor, good = [coin(0.2, seed=1)] * cases, [coin(0.9, seed=2)] * cases
    assert sum(play(Table(poor, good), budget)[0].adopted for _ in range(50)) >= 42


def test_flaky_held_out_cases_do_not_drown_a_steady_fix():
    flaky = [coin(0.5, seed=0)] * 8
    outcomes = [
        play(Table([0] * 4 + [1] * 8 + flaky, [1] * 12 + flaky), TUNE)[0] for _ in range(100)
    ]
    assert sum(outcome.adopted for outcome in outcomes) >= 80


@every_budget
def test_a_rewrite_that_breaks_a_held_out_case_and_fixes_none_is_refused(budget):
    outcome, _ = play(Table([0] * 10 + [1] * 10, [1] * 19 + [0]), budget)
    assert outcome.verdict == "held-out-behind"


@every_budget
def test_many_small_wins_do_not_excuse_one_large_loss(budget):
    outcome, _ = play(Table([0.9, 0.9, 0.9, 1], [1, 1, 1, 0]), budget, own_edit=True)
    assert outcome.verdict == ("worse" if budget.packs else "no-better")


def test_a_lead_that_the_budget_cannot_confirm_is_too_few():
    budget = replace(TUNE, confirmation=replace(TUNE.confirmation, batches=0))
    assert play(Table([0] + [1] * 19, [1] * 20), budget)[0].verdict == "too-few"


@every_budget
def test_nothing_is_proposed_when_nothing_fails(budget):
    outcome, subject = play(Table([1] * 20, [1] * 20), budget)
    assert (outcome.verdict, subject.asked) == ("nothing-fails", [])
    assert set(outcome.scores.values()) == {1}
    assert len(subject.runs) <= 42


@every_budget
def test_held_out_cases_change_nothing_that_the_proposer_sees(budget):
    def shown(held_out_score):
        training = [coin(0.5, seed=0)] * (20 - budget.held_out(20))
        scores = training + [held_out_score] * budget.held_out(20)
        _, subject = play(Table(scores, scores), budget)
        assert all(run.case < len(training) for run in subject.runs if run.phase == "search")
        return subject.asked

    assert shown(0) == shown(1) != []


def test_failures_are_the_parents_worst_first():
    _, subject = play(Table([0.5, 1, 0, 0.75], [1] * 4), IMPROVE)
    assert [(run.version, run.case) for run in subject.asked[0][1]] == [(0, 2), (0, 0), (0, 3)]


def test_the_confirmation_is_fresh_interleaved_pairs_that_start_with_an_even_sweep():
    outcome, subject = play(Table([0] + [1] * 19, [1] * 20), TUNE)
    runs = [run for run in subject.runs if run.phase == "confirm"]
    neighbours = [set(both) for both in zip(runs[::2], runs[1::2], strict=True)]
    assert neighbours == [{pair.original, pair.finalist} for pair in outcome.pairs]
    assert all(replace(pair.finalist, version=0) == pair.original for pair in outcome.pairs)
    assert {run.version for run in runs[::2]} == {0, outcome.finalist}
    assert sorted(pair.case for pair in first_sweep(outcome.pairs)) == list(range(20))


@every_budget
@pytest.mark.parametrize("own_edit", [False, True])
@pytest.mark.parametrize(
    ("original", "rewritten"),
    [
        pytest.param([None] * 4, [1] * 4, id="the original never answers"),
        pytest.param([0] * 4, [None] * 4, id="the rewrite never answers"),
        pytest.param([0] * 4, [1, 1, None, None], id="too many errors"),
        pytest.param([0] + [1] * 19, [1] * 18 + [None] * 2, id="errors that could hide the lead"),
    ],
)
def test_errors_do_not_make_winners(budget, own_edit, original, rewritten):
    assert play(Table(original, rewritten), budget, own_edit=own_edit)[0].verdict == "unmeasured"


def test_an_error_is_not_a_loss_for_the_original():
    assert play(Table([None] + [1] * 19, [1] * 20), TUNE, own_edit=True)[0].verdict == "no-better"


def test_a_rare_error_does_not_block_a_gain():
    assert play(Table([0] * 4 + [1] * 16, [1] * 19 + [None]), TUNE)[0].adopted


def test_refused_proposals_get_no_run():
    outcome, subject = play(Table([0] * 4, [1] * 4), TUNE, refusal="It is too long.")
    assert {(attempt.outcome, attempt.reason) for attempt in outcome.attempts} == {
        ("refused", "It is too long.")
    }
    assert {run.version for run in subject.runs} == {0}


@pytest.mark.parametrize(
    ("budget", "fresh_starts"), [(TUNE, 0), (IMPROVE, 1), (IMPROVE_BY_HAND, 1)]
)
def test_only_instructions_are_rewritten_from_scratch_and_only_once(budget, fresh_starts):
    outcome, subject = play(Table([0] * 4, [0] * 4), budget)
    assert sum(from_scratch for *_, from_scratch in subject.asked) == fresh_starts
    assert (outcome.verdict, outcome.finalist) == ("no-better", None)


@every_budget
@pytest.mark.parametrize("world", [TriggerWorld, TaskWorld])
@pytest.mark.parametrize("cases", [1, 2, 5, 20])
def test_most_calls_is_never_exceeded_and_no_run_is_asked_twice(budget, world, cases):
    for seed in range(8):
        short, own_edit = replace(budget, rounds=1 + seed), seed == 7
        _, subject = play(world(seed, cases, unseen=0), short, seed, own_edit)
        held_out = short.held_out(cases)
        runs, proposals = most_calls(short, cases - held_out, held_out, own_edit)
        assert len(set(subject.runs)) == len(subject.runs) <= runs
        assert sum(count for *_, count, _ in subject.asked) <= proposals


def test_tuning_by_hand_takes_at_most_twelve_worksheets():
    assert (
        max(play(TriggerWorld(seed, unseen=0), TUNE_BY_HAND)[1].batches for seed in range(50)) <= 12
    )


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([1, 1, 1, 1, 1, 0], "adopted"),
        ([1, 1, 1, 1, 0, 0], "too-few"),
        ([3, 3, 3, 3, 3, -1], "adopted"),
        ([1, 1, 1, 1, 1, -1], "too-few"),
        ([-1, -1, -1, -1, -1, 0], "no-better"),
        ([-1] * 6, "worse"),
    ],
)
def test_with_packs_a_sweep_is_one_toss(gains, verdict):
    pairs = []
    for sweep, gain in enumerate(gains):
        for case in range(3):
            runs = [Run(version, case, "confirm", sweep) for version in (0, 1)]
            scores = (gain < -case, gain > case)
            pairs.append(Pair(case, *runs, *map(float, scores)))
    assert assess_sweeps(pairs, held_out=()) == verdict


def test_a_replay_asks_the_same_questions():
    first, second = (play(TriggerWorld(seed=3), TUNE, seed=5) for _ in range(2))
    assert first[0].pairs
    assert (first[0], first[1].runs) == (second[0], second[1].runs)
