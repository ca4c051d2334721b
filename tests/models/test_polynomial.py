import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from prefspark.models import FuzzyPolynomial, chaos

X, Y = np.array([[1.0], [2], [3], [4]]), np.array([2.0, 3, 5, 5])


def test_the_worked_orbit():
    steps = itertools.islice(chaos.orbits(np.array([0.1]), np.random.default_rng(0)), 3)
    assert np.concatenate(list(steps)) == pytest.approx([0.36, 0.9216, 0.28901376])


def test_an_orbit_does_not_stay_in_a_trap():
    steps = list(
        itertools.islice(chaos.orbits(np.array([0.25, 0.5]), np.random.default_rng(0)), 50)
    )
    assert np.ptp(steps[10:], axis=0).min() > 0.5


def test_the_worked_genes():
    structure = chaos.decode([2, 0, 4, 0, 3, 1, 2, 1, 3, 0, 4, 1, 4])
    assert structure == ((), (1,), (3,), (3, 3), (1, 2, 2))


def test_the_worked_programme():
    model = FuzzyPolynomial(0.5, structure=[[0]]).fit(pd.DataFrame(X, columns=["watts"]), Y)
    rows = pd.DataFrame(X, columns=["watts"])
    assert model.formula() == "y = 1 + (1.167 ± 0.33)·watts"
    assert model.predict_spread(rows).sum() == pytest.approx(10 / 3)
    assert np.mean(np.abs(model.predict(rows) - Y) / Y) == pytest.approx(77 / 720)
    assert model.msc_ == pytest.approx(25 / 64)


@pytest.mark.parametrize("centres", ["programme", "least_squares"])
def test_the_search_finds_a_curve_and_keeps_a_pareto_set(centres):
    rng = np.random.default_rng(0)
    inputs = rng.uniform(1, 3, (60, 2))
    truth = (inputs[:, 0] - 2) ** 2
    model = FuzzyPolynomial(centres=centres).fit(inputs, truth + rng.normal(0, 0.02, 60))
    assert np.abs(model.predict(inputs) - truth).mean() < 0.04
    _, errors, mscs = zip(*model.pareto_, strict=True)
    assert (list(errors), list(mscs)) == (sorted(errors), sorted(mscs))


def test_a_structure_has_fewer_coefficients_than_rows():
    assert max(len(member.structure) for member in FuzzyPolynomial().fit(X, Y).pareto_) < 4


def test_scikit_learn_accepts_it():
    check_estimator(FuzzyPolynomial(centres="least_squares", iterations=5), on_skip=None)
