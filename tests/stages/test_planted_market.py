"""The demo's planted answers come back from a whole run."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from prefspark.demo.market import EFFECTS, FEATURES, FIRST_DAY, TRENDS, chance_of_praise
from prefspark.text.sentiment import NEUTRAL_BAND


def test_duplicates(analysed, market):
    assert {r["review_id"]: r["duplicate_of"] for r in analysed.rows("duplicates")} == market.copies


def test_features_and_their_costs(analysed):
    rows = sorted(analysed.rows("feature_gain"), key=lambda row: -row["share"])[: len(FEATURES)]
    assert {row["aspect"] for row in rows} == set(FEATURES)
    for row in rows:
        planted = FEATURES[row["aspect"]]
        assert row["share"] == pytest.approx(planted.share, abs=0.05)
        assert row["stars_per_complaint"] == pytest.approx(-planted.cost, abs=0.15)
    worst = min(rows, key=lambda row: row["star_impact"])
    assert (worst["aspect"], worst["fig"], worst["significant"]) == ("lid", 1, True)


@pytest.mark.parametrize("aspect", FEATURES)
def test_trends(analysed, aspect):
    rows = [row for row in analysed.rows("category_sentiment") if row["aspect"] == aspect]
    rows = [row for row in rows if not row["partial"]]
    years = [(row["period"] - FIRST_DAY).days / 365 for row in rows]
    slope = np.polyfit(years, [row["positive"] / row["reviews"] for row in rows], 1)[0]
    assert 4 * slope == pytest.approx(TRENDS.get(aspect, 0), abs=0.12)


@pytest.mark.parametrize("aspect", EFFECTS)
def test_attribute_effects(analysed, market, aspect):
    rows = [row for row in analysed.rows("product_sentiment") if row["aspect"] == aspect]
    rows = [row for row in rows if row["reviews"] >= 20]
    planted = [chance_of_praise(aspect, market.products[row["parent_id"]], 0) for row in rows]
    assert np.corrcoef(planted, [row["score"] for row in rows])[0, 1] > 0.8


def test_mentions_point_at_their_words(analysed):
    bodies = {row["review_id"]: row["body"] for row in analysed.rows("reviews")}
    lids = [row for row in analysed.rows("mentions") if row["aspect"] == "lid"]
    assert {bodies[row["review_id"]][row["start"] : row["stop"]] for row in lids} == {"lid"}
    assert any(row["score"] != row["base_score"] for row in lids)


def test_sentiment_is_the_mean_of_its_mentions(analysed):
    dates = {row["review_id"]: row["review_date"] for row in analysed.rows("reviews")}
    assert analysed.rows("categories")[0]["period"] == "half"
    scores = defaultdict(list)
    for row in analysed.rows("mentions"):
        day = dates[row["review_id"]]
        period = day.replace(month=1 if day.month < 7 else 7, day=1)
        scores[row["parent_id"], row["aspect"], period].append(row["score"])
    cells = [row for row in analysed.rows("sentiment") if row["aspect"] in ("lid", "overall")]
    assert len(cells) == Counter(aspect in ("lid", "overall") for _, aspect, _ in scores)[True]
    for cell in cells:
        own = np.array(scores[cell["parent_id"], cell["aspect"], cell["period"]])
        assert cell["score"] == pytest.approx(own.mean(), abs=1e-9)
        assert (cell["reviews"], cell["negative"]) == (len(own), sum(own <= -NEUTRAL_BAND))
        assert -1 <= cell["low"] <= cell["score"] <= cell["high"] <= 1


def test_delta_is_positive_just_where_a_significant_feature_is_mentioned(analysed):
    significant = {row["aspect"] for row in analysed.rows("feature_gain") if row["significant"]}
    mentioning = {r["review_id"] for r in analysed.rows("mentions") if r["aspect"] in significant}
    assert {row["review_id"] for row in analysed.rows("review_gain") if row["delta"]} == mentioning
