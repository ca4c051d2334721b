import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefspark.models import qfd, trends
from prefspark.models.mixtures import Mixture
from prefspark.stages.alerts import FALSE_ALARMS


def monthly(seed, peak):
    rng, months = np.random.default_rng(seed), np.arange(48)
    level = 30 * np.exp(months / 20 + rng.normal(0, 0.05, 48))
    return rng.poisson(level * np.where((months + 5) % 12 == 11, peak, 1))


def test_a_planted_season_is_found_and_growth_is_none():
    season = trends.find_season(5, monthly(0, 1.6))
    assert (season.stands_out, season.volume.argmax()) == (True, 11)
    assert season.low[11] < 1.6 / 1.6 ** (1 / 12) < season.high[11]
    assert sum(trends.find_season(5, monthly(seed, 1)).stands_out for seed in range(50)) <= 1
    assert trends.find_season(0, np.full(20, 100)) is None


def alerts(seed, shift):
    rng = np.random.default_rng(seed)
    reviews, praise = (
        rng.poisson(rng.uniform(2, 60, (400, 1)), (400, 12)),
        rng.uniform(0.1, 0.95, (400, 1)),
    )
    reviews[0], praise = 40, np.tile(praise, 12)
    praise[0] = np.where(np.arange(12) < 7, 0.8, 0.8 - shift)
    positive = rng.binomial(reviews, praise)
    found = trends.find_shifts(2.0 * positive - reviews, reviews, positive, reviews - positive)
    return [
        (at, found.period[at]) for at in np.flatnonzero(found.p_value * found.tests < FALSE_ALARMS)
    ]


def test_a_planted_shift_is_found_and_chance_raises_few_alerts():
    assert alerts(0, 0.45) == [(0, 7)]
    assert sum(bool(alerts(seed, 0)) for seed in range(100)) <= 10


def test_a_burst_is_neither_a_launch_nor_a_rise():
    steady, launch = np.arange(1000, 1200, 4), np.repeat(np.arange(1000, 1100), 6)
    days = np.concatenate([steady, [1101] * 12, launch])
    marks = trends.find_bursts(np.repeat([1, 2], [len(steady) + 12, len(launch)]), days)
    assert set(days[marks]) <= {1100, 1101}
    assert marks[len(steady) :].sum() == 12


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0, [0.58, 0.84]), (0.5, [0.645, 0.775]), (1, [0.71, 0.71])]
)
def test_the_worked_example_of_qfd(alpha, expected):
    weights, ratings = [(0.2, 0.3, 0.4), (0.6, 0.7, 0.8)], [(0.4, 0.5, 0.6), (0.7, 0.8, 0.9)]
    assert qfd.weighted_average(qfd.cut(weights, alpha), qfd.cut(ratings, alpha)) == pytest.approx(
        expected
    )


@given(st.integers(1, 5), st.data())
def test_cuts_nest(count, data):
    triangle = st.lists(st.integers(0, 10), min_size=3, max_size=3).map(sorted)
    drawn = (
        np.array(
            data.draw(
                st.lists(triangle, min_size=count * (count + 2), max_size=count * (count + 2))
            )
        )
        / 10
    )
    relations, ratings, *correlations = drawn.reshape(-1, count, 3)
    cuts = [
        qfd.weighted_average(
            qfd.normalise(qfd.cut(relations, a), qfd.cut(correlations, a)), qfd.cut(ratings, a)
        )
        for a in qfd.ALPHAS
    ]
    lows, highs = np.array(cuts).T
    assert (np.diff([*lows, *highs[::-1]]) >= -1e-9).all()


def test_one_cloud_is_one_group():
    rows = np.random.default_rng(0).normal(size=(500, 3))
    assert set(Mixture().fit(rows, 0).groups(rows)) == {1}
