import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from prefspark.models import gain

# battery, screen, price: [complaint, praise] by [low, high] rating
EXAMPLE = np.array([[[4, 0], [0, 4]], [[4, 1], [0, 3]], [[3, 1], [1, 3]]])


def test_worked_example():
    assert gain.information_gain(EXAMPLE) == pytest.approx([1, 0.548795, 0.188722], abs=1e-6)
    fig = gain.feature_information_gain(EXAMPLE, min_reviews=8)
    delta = gain.review_delta(fig, np.array([0, 1, 2, 2, 3]), np.array([0, 1, 0, 1, 2]), 4)
    assert delta == pytest.approx([0.645663, 0.354337, 1, 0], abs=1e-6)


def test_a_thin_feature_has_no_fig_and_sets_no_scale():
    fig = gain.feature_information_gain(EXAMPLE * np.array([1, 10, 10])[:, None, None], 30)
    assert fig == pytest.approx([np.nan, 1, 0.188722 / 0.548795], nan_ok=True, abs=1e-6)


@given(arrays(int, (3, 2, 2), elements=st.integers(0, 50)))
def test_gain_is_a_share_that_does_not_grow_with_the_rows(counts):
    gains = gain.information_gain(counts)
    assert np.all((gains >= 0) & (gains <= 1 + 1e-12))
    assert gain.information_gain(counts * 1000) == pytest.approx(gains, abs=1e-9)


def test_a_complaint_is_not_charged_for_the_company_it_keeps():
    rng, count = np.random.default_rng(0), 5000
    costly = rng.random(count) < 0.3
    harmless = np.where(rng.random(count) < 0.8, costly, ~costly)
    ratings = 4.5 - 2 * costly + rng.normal(0, 0.3, count)
    review, feature = np.nonzero(np.column_stack([costly, harmless]))
    ones = np.ones(len(review), int)
    evidence = gain.gather_evidence(ratings, review, feature, -ones, ones, 2)
    effects, errors = gain.complaint_effects((evidence + evidence).moments)
    assert effects == pytest.approx([-2, 0], abs=0.03)
    assert np.all(errors < 0.02)
