"""A market with a planted farm, season, shift and change in who reviews."""

import datetime
import random

import pytest

from prefspark.demo import wording
from prefspark.demo.market import FIRST_DAY

SHIFT = datetime.date(2023, 7, 1)


def review(rng, number, product, day, **own):
    is_verified = rng.random() < 0.3 + 0.6 * (day - FIRST_DAY).days / 1460
    likes_lid = rng.random() < (0.2 if product == 0 and day >= SHIFT else 0.8)
    body = f"{wording.opening(rng)} {wording.opinion('lid', likes_lid, rng)}"
    if product == 1 and rng.random() < 0.2:
        body += " It stopped working after 6 months."
    return {
        "review_id": f"R{number}",
        "product_id": f"P{product}",
        "customer_id": f"C{rng.randrange(10**5)}",
        "review_date": day,
        "rating": rng.choice((3, 4, 4, 5, 5) if is_verified else (1, 2, 3, 4, 5))
        if "stopped" not in body
        else 2,
        "verified": is_verified,
        "body": body,
    } | own


@pytest.fixture(scope="module")
def planted(spark, new_place):
    rng, rows = random.Random(0), []
    while len(rows) < 6000:
        day = FIRST_DAY + datetime.timedelta(rng.randrange(1461))
        if day.month == 12 or rng.random() < 0.6:
            rows.append(review(rng, len(rows), rng.randrange(12), day))
    for farm, start in enumerate((100, 400, 900)):  # a crowd, a few accounts, and one text
        for number in range(40):
            day = FIRST_DAY + datetime.timedelta(
                start + (number % 2, number // 8 * 30, number * 9)[farm]
            )
            own = [{}, {"customer_id": f"F{number // 8}"}, {"body": "Best of all kettles, " * 6}][
                farm
            ]
            product = (5, number % 8, number % 12)[farm]
            rows.append(
                review(rng, f"farm{farm}-{number}", product, day, rating=5, verified=False, **own)
            )
    place = new_place()
    place.run(
        "run", place.csv("a.csv", rows), "--until", "aggregate", "--set", "aggregate.period=half"
    )
    place.run("market")
    return place


def notes(place):
    return " ".join(row["note"] for row in place.rows("notes"))


def test_farms_are_flagged_with_their_reasons(planted):
    flags = planted.rows("flags")
    found = [row for row in flags if "farm" in row["review_id"]]
    assert (len(found) / len(flags) >= 0.95, len(found) / 120 >= 0.9) == (True, True)
    reasons = {row["review_id"]: row["reasons"][0] for row in found}
    assert [
        "burst" in reasons["Rfarm0-1"],
        "a day" in reasons["Rfarm1-1"],
        "repeated" in reasons["Rfarm2-1"],
    ] == [True] * 3
    [boosted] = [row for row in planted.rows("standings") if row["parent_id"] == "P5"]
    assert boosted["flagged"] >= 40
    assert boosted["adjusted_rating"] < boosted["rating"]


def test_the_season_and_the_shift(planted):
    assert "Reviews peak in December" in notes(planted)
    alerts = planted.rows("alerts")
    assert {(row["parent_id"], row["period"]) for row in alerts} == {("P0", SHIFT)}
    [lid] = [row for row in alerts if row["aspect"] == "lid"]
    assert lid["after"] < 0 < lid["before"]
    assert all("lid" in quote for quote in lid["quotes"]) and lid["quotes"]


def test_a_trend_that_only_the_mix_makes(planted):
    """The first period also holds a farm."""
    rows = sorted(planted.rows("rating_trends"), key=lambda row: row["period"])
    assert rows[-1]["rating"] - rows[1]["rating"] > 0.4
    assert rows[-1]["adjusted_rating"] == pytest.approx(rows[1]["adjusted_rating"], abs=0.15)
    assert "The rise in ratings comes from who is reviewing" in notes(planted)


def test_breakdowns_and_their_time(planted):
    rates = {row["parent_id"]: row for row in planted.rows("standings")}
    assert rates["P1"]["breakdown_low"] < 0.2 < rates["P1"]["breakdown_high"]
    assert (rates["P1"]["months_to_failure"], rates["P2"]["breakdown_rate"]) == (6, 0)


def test_words_voices_and_the_star_model(analysed):
    errors = {
        r["model"]: r["value"]
        for r in analysed.rows("evaluations")
        if (r["task"], r["metric"]) == ("stars", "mae")
    }
    assert max(errors["mlp"], errors["linear"]) < 0.8 * errors["mean"]
    words = {(row["stars"], row["word"]) for row in analysed.rows("star_words")}
    assert {(1, "lid"), (1, "hate")} <= words
    assert (5, "hate") not in words
    voices = [row for row in analysed.rows("voices") if "one-star" in row["kind"]]
    most = max(row["helpful_votes"] for row in analysed.rows("reviews") if row["rating"] == 1)
    assert ({row["rating"] for row in voices}, max(row["helpful_votes"] for row in voices)) == (
        {1},
        most,
    )


def test_a_setting_keeps_flagged_reviews_out_of_sentiment(planted):
    def counted():
        return sum(
            row["reviews"] for row in planted.rows("sentiment") if row["aspect"] == "overall"
        )

    before, scored = counted(), {row["review_id"] for row in planted.rows("review_scores")}
    planted.run(
        "aggregate", "--set", "aggregate.period=half", "--set", "aggregate.without_flagged=true"
    )
    assert (
        before - counted() == len(scored & {row["review_id"] for row in planted.rows("flags")}) > 0
    )
