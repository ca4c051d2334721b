import re

import numpy as np
import pytest

from prefspark.config import Settings
from prefspark.errors import UserError
from prefspark.models.encoding import Encoder
from prefspark.models.space import Space
from scripts.measure_design import SEEDS, Market, false_recommendations, share_of_gain


@pytest.mark.slow
def test_a_planted_optimum_is_reached_and_none_is_invented():
    assert np.median(list(map(share_of_gain, SEEDS))) >= 0.9
    assert false_recommendations() <= 2


def test_the_users_limits_hold():
    limits = {
        "bounds": {"litres": [0.5, 1.0]},
        "fixed": {"body": "Glass", "cordless": True},
        "constraints": ["price + 0.01 * watts <= 55", "watts - 100*litres >= 1100"],
    }
    specs = [row["specification"] for row in Market(1).recommend(Settings(design=limits))]
    assert len({str(spec) for spec in specs}) == len(specs) > 0
    for spec in specs:
        watts, litres, price = int(spec["watts"]), float(spec["litres"]), int(spec["price"])
        assert (spec["body"], spec["cordless"]) == ("glass", "yes")
        assert (litres <= 1, price + watts / 100 <= 55, watts - 100 * litres >= 1100) == (True,) * 3


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        (
            {"bounds": {"wats": [1, 2]}},
            "'wats' is no attribute in which the products differ. Did you mean watts",
        ),
        ({"bounds": {"watts": [1, 2]}}, "design.bounds.watts allows nothing"),
        ({"fixed": {"body": "wood"}}, "design.fixed.body is 'wood', not one of"),
        ({"constraints": ["body <= 1"]}, "body is not a number"),
        ({"constraints": ["cheap"]}, "write 'cheap' like"),
        (
            {"constraints": ["watts >= 2000", "litres <= 2", "watts + price <= 1900"]},
            "meets 'watts >= 2000' and 'watts + price <= 1900',",
        ),
    ],
)
def test_impossible_limits_are_named(limits, words):
    with pytest.raises(UserError, match=re.escape(words)):
        Space(Encoder.fit(Market(0).specs), Settings(design=limits).design)


def test_the_demos_market(analysed):
    models = {row["aspect"]: row for row in analysed.rows("design_models")}
    assert {aspect for aspect, row in models.items() if row["drives"]} == {
        "noise",
        "speed",
        "handle",
    }
    assert "mean" in models["lid"]["reason"]  # it goes with the brand, which is no choice
    best = min(analysed.rows("designs"), key=lambda row: row["rank"])
    assert 1500 < int(best["specification"]["watts"]) < 2400
    assert float(best["specification"]["litres"]) < 1
    assert 0 < best["low"] < best["gain"] < best["high"]
    assert (0 < best["chance"] < 1, len(best["nearest"])) == (True, 3)


def test_an_unknown_attribute_stops_the_stage(analysed):
    outcome = analysed.attempt("design", "--set", "design.constraints=['price <= 30']")
    assert (outcome.status, "'price' is no attribute" in outcome.err) == (2, True)
