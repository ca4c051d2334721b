"""What counts toward a score, and what a run does when ratings, dates or text are lacking."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from prefspark import periods
from prefspark.stages.categories import choose_period
from prefspark.stages.cells import with_intervals

pytestmark = pytest.mark.usefixtures("spark")


def test_each_review_counts_once_and_only_for_what_it_says(place):
    def row(review_id, text, product="P1", parent="A", date="2021-02-13", title=""):
        return locals() | {"rating": 5}

    rows = [
        row("thrice", "The warranty is great. I love the warranty. The warranty is good."),
        *(
            row("shared", "Awful warranty", p, parent)
            for p, parent in (("P1", "A"), ("P2", "A"), ("P3", "B"))
        ),
        row("undated", "Nice", date="", title="Great warranty"),
        row("spanish", "Muy buena garantía, lo recomiendo"),
        row("headline", "", title="Five Stars"),
    ]
    place.run(
        "run",
        place.csv(
            "a.csv", [{k.replace("parent", "parent_id"): v for k, v in r.items()} for r in rows]
        ),
    )

    def counts(table):
        return {
            r.get("parent_id"): r["reviews"] for r in place.rows(table) if r["aspect"] == "service"
        }

    assert counts("sentiment") == {"A": 2, "B": 1}
    assert counts("product_sentiment") == {"A": 3, "B": 1}
    assert (counts("category_sentiment"), counts("feature_sentiment")) == ({None: 2}, {None: 3})
    [category] = place.rows("categories")
    assert (category["reviews"], category["unread"], category["undated"]) == (5, 2, 1)
    mentions = {
        row["review_id"]: row for row in place.rows("mentions") if row["aspect"] == "service"
    }
    assert mentions.keys() == {"thrice", "shared", "undated"}
    assert [mentions["undated"][name] for name in ("in_title", "start", "stop")] == [True, 6, 14]


def test_without_ratings_or_dates_the_report_says_what_is_missing(place, market):
    file = place.csv("texts.csv", [{"text": row["body"]} for row in market.reviews[:300]])
    outcome = place.run("run", file, "--set", "score.model=sentiwordnet")
    page = (place.warehouse / "report" / "index.html").read_text()
    assert "no dates" in outcome.err
    assert "have no ratings" in page
    assert "have no dates" in page
    assert {row["star_impact"] for row in place.rows("feature_gain")} == {None}
    assert "lid" in {row["aspect"] for row in place.rows("product_sentiment")}


@pytest.mark.parametrize("content", ["text\n很好\n", "text,rating\n"])
def test_a_file_with_nothing_to_score_still_gives_a_report(place, content):
    (place.folder / "a.csv").write_text(content, encoding="utf-8")
    assert place.run("run", place.folder / "a.csv").out.strip().endswith("index.html")
    assert place.rows("sentiment") == []


@pytest.mark.parametrize(
    ("period", "start"),
    [("week", (8, 16)), ("month", (8, 1)), ("quarter", (7, 1)), ("half", (7, 1)), ("year", (1, 1))],
)
def test_a_period_is_named_by_its_first_day(period, start):
    number = periods.period_number(np.array(["2021-08-22"], "datetime64[D]"), period)
    assert periods.period_start(number, period).tolist() == [datetime.date(2021, *start)]


def test_periods_at_the_edge_of_the_data_are_partial():
    days = np.datetime64("2020-03-10"), np.datetime64("2022-12-29")
    assert [1970 + year for year in periods.complete_periods(*days, "year")] == [2021, 2022]


@pytest.mark.parametrize("reviews", [2, 10, 200])
def test_intervals_cover_the_true_mean(reviews):
    units = np.random.default_rng(0).choice([900, -800], (4000, reviews), p=[0.8, 0.2])
    sums = {"reviews": [reviews] * 4000, "total": units.sum(1), "squares": (units**2).sum(1)}
    cells = with_intervals(pa.table(sums)).to_pandas()
    assert 0.93 <= ((cells["low"] <= 0.56) & (cells["high"] >= 0.56)).mean() <= 1


@pytest.mark.parametrize(
    ("reviews", "span", "period"),
    [(9000, 1460, "week"), (500, 1460, "quarter"), (30, 2000, "year"), (30, 200, "month")],
)
def test_the_default_period_fits_the_data(reviews, span, period):
    assert choose_period(np.array([reviews, 3]), np.array([span, span]), span) == period
