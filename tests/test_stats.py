import random
from itertools import product
from math import ceil, comb
from operator import mul

import pytest

from skill_creator.common import stats


def test_intervals_match_published_values():
    # The worked examples in Newcombe (1998), on single proportions and on their differences.
    assert stats.wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert stats.wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert stats.rate_difference((56, 70), (48, 80)) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    ("freedom", "quantile"), [(2, 4.303), (6, 2.447), (10, 2.228), (30, 2.042), (1000, 1.962)]
)
def test_student_quantiles(freedom, quantile):
    assert stats._student(freedom) == pytest.approx(quantile, abs=1e-3)


def test_the_sign_test_is_the_binomial_tail():
    for wins in range(25):
        for losses in range(25):
            tail = sum(comb(wins + losses, k) for k in range(min(wins, losses) + 1)) / 2 ** (
                wins + losses
            )
            assert stats.sign_test(wins, losses) == pytest.approx(min(1, 2 * tail))


@pytest.mark.parametrize("size", [2, 3, 5, 12, 40])
@pytest.mark.parametrize("values", [(-1, 0, 0, 1), (0, 0, 0, 0, 0, 1), (0, 0.25, 0.25, 0.5)])
def test_the_interval_over_cases_covers_the_true_mean(size, values):
    rng, truth = random.Random(size), sum(values) / len(values)
    intervals = [stats.mean_interval(rng.choices(values, k=size)) for _ in range(1000)]
    assert sum(low <= truth <= high for low, high in intervals) >= (
        930 if values[-2] or values[0] else 850
    )


def test_nothing_measured_is_none():
    assert (
        stats.wilson(0, 0),
        stats.mean([None]),
        stats.mean_interval([1]),
        stats.ratio(0, 0),
    ) == (None,) * 4


def test_the_sign_flip_test_counts_every_choice_of_signs():
    rng = random.Random(7)
    for _ in range(100):
        gains = rng.choices([-6, -3, -1, 0, 1, 2, 3, 6], k=rng.randint(1, 9))
        totals = [sum(map(mul, signs, gains)) for signs in product((1, -1), repeat=len(gains))]
        chance = sum(abs(total) >= abs(sum(gains)) for total in totals) / len(totals)
        assert stats.sign_flip_test([gain / 6 for gain in gains]) == pytest.approx(chance)


@pytest.mark.parametrize("pairs", [101, 150, 1000])
def test_with_many_pairs_it_errs_slightly_on_the_safe_side(pairs):
    for wins in range(pairs // 2, pairs):
        exact = stats.sign_test(wins, pairs - wins)
        chance = stats.sign_flip_test([1] * wins + [-1] * (pairs - wins))
        assert chance == pytest.approx(exact, abs=0.01)
        assert chance >= exact or exact > 0.2


@pytest.mark.parametrize("gains", [[1], [1, 1, 0, 0], [1, 1, 1, -1], [0.5, 1, -0.25]])
def test_the_pairs_that_would_settle_a_difference_about_do(gains):
    times = 1 + ceil(stats.pairs_to_settle(gains) / len(gains))
    assert stats.sign_flip_test(gains * times) <= 0.08 < stats.sign_flip_test(gains * (times // 2))


def test_more_than_a_tenth_unmeasured_is_too_many():
    assert [stats.too_many_unmeasured(gaps, 100) for gaps in (10, 11)] == [False, True]


def test_cases_that_agree_exactly_still_leave_doubt():
    assert stats.mean_interval([0.2] * 3) == pytest.approx((-0.678, 1), abs=1e-3)
