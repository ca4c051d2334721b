import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from prefspark.models import Anfis, Denfis, PsoDenfis, rules, swarm
from scripts.measure_denfis import mackey_glass, ndei, paper_errors

ESTIMATORS = [Denfis(), PsoDenfis(particles=4, iterations=2), Anfis(epochs=2)]


def terms(*values):
    return np.array([[1.0, value] for value in values])


def test_the_worked_example_of_clustering():
    centres, radii = rules.evolve_clusters(terms(0, 0.3, 1, 0.1), np.array([0.2]), 10)
    assert centres.ravel() == pytest.approx([0.15, 1])
    assert radii * 0.2 == pytest.approx([0.15, 0])


def test_the_worked_example_of_least_squares():
    state = np.array([[1.0], [0.0], [0.0]])
    rules.update(state, np.ones((1, 1)), 0, 1.0, 0.5, 1.0)
    assert state[:2, 0] == pytest.approx([2 / 3, 1 / 3])


def test_the_recursion_gives_the_weighted_ridge_fit():
    rng = np.random.default_rng(0)
    rows, targets, weights = rng.random((30, 3)), rng.random(30), rng.random(30)
    state = np.vstack([np.eye(3) / 2, np.zeros((2, 3))])
    for row in range(30):
        rules.update(state, rows, row, targets[row], weights[row], 1.0)
    gram = rows.T @ (rows * weights[:, None]) + 2 * np.eye(3)
    assert state[3] == pytest.approx(np.linalg.solve(gram, rows.T @ (weights * targets)))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_scikit_learn_accepts_it(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_papers_folds():
    assert paper_errors()["pso_denfis_paper"][0].mean() <= 0.165


def test_mackey_glass():
    train, test = mackey_glass()
    model = Denfis(0.07, penalty=1e-3).fit(*train)
    assert (ndei(model, *test) <= 0.15, model.n_rules_ <= 80) == (True, True)


@pytest.mark.parametrize("form", ["default", "paper"])
def test_rules_are_in_the_inputs_own_units(form):
    frame = pd.DataFrame({"watts": np.linspace(1000, 2000, 40)})
    model = Denfis(1.0, penalty=1e-6, form=form).fit(frame, 3 + 0.002 * frame["watts"])
    constant, slope = model.rules()[0].split("y = ")[1].removesuffix("·watts").split(" + ")
    assert model.rules()[0].startswith("if watts is ")
    assert (float(constant), float(slope)) == pytest.approx((3, 0.002), rel=0.01)


def test_far_from_every_rule_the_global_model_answers():
    inputs = np.linspace(0, 1, 50)[:, None]
    model = Denfis(0.05).fit(inputs, np.sin(6 * inputs[:, 0]))
    assert model.predict([[9.0]]) == pytest.approx(model.coefficients_[-1] @ [1, 9])


def test_a_cautious_swarm_finds_a_curve_but_does_not_fit_noise():
    rng = np.random.default_rng(0)
    inputs, noise = rng.random((300, 2)), rng.normal(0, 0.1, 300)
    model = PsoDenfis(particles=12, iterations=10, caution=2, anchored=True)
    assert np.abs(model.fit(inputs, noise).predict(inputs)).max() < 0.02
    curve = np.abs(inputs[:, 0] - 0.5) * 2
    assert np.abs(model.fit(inputs, curve + noise).predict(inputs) - curve).mean() < 0.07


def test_the_swarm_finds_a_minimum_and_stops_when_it_stalls():
    flight = swarm.minimise(
        lambda x: 1 + ((x - 0.3) ** 2).sum(axis=1),
        *np.array([[-1.0] * 3, [1.0] * 3]),
        particles=30,
        iterations=1000,
        patience=40,
        rng=np.random.default_rng(0),
    )
    assert flight.positions[0] == pytest.approx([0.3] * 3, abs=0.05)
    assert flight.iterations < 1000
