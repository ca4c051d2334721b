"""Forecasts and chances of success: what they find, and that they cannot see ahead."""

import csv
import datetime
import io
import json
import random

import numpy as np
import pytest

from prefspark.config import PrelaunchSettings
from prefspark.demo.market import STRAYS
from prefspark.models import success
from prefspark.models.launches import History, Launches
from prefspark.models.planning import Standing

CUT_OFF = datetime.date(2023, 12, 31)


def figures(place, task, metric):
    rows = place.rows("evaluations")
    return {r["model"]: r for r in rows if (r["task"], r["metric"]) == (task, metric)}


def test_forecasts_come_from_the_winner_or_a_named_fallback(analysed):
    errors, rows = figures(analysed, "forecast", "mae"), analysed.rows("forecasts")
    assert errors["pso_denfis"]["value"] < 0.9 * errors["last_period"]["value"]
    assert errors["pso_denfis"]["value"] <= errors["shrunk_mean"]["value"]
    best = min(errors, key=lambda model: errors[model]["value"])
    assert 0.7 < figures(analysed, "forecast", "coverage")[best]["value"] < 0.9
    assert (
        best
        in {row["model"] for row in rows if row["parent_id"]}
        <= {
            best,
            "shrunk_mean",
            "category_mean",
        }
    )
    assert {row["period"] for row in rows} == {datetime.date(2025, 1, 1)}
    assert all(-1 <= row["low"] <= row["score"] <= row["high"] <= 1 for row in rows)
    whole = {row["aspect"]: row["score"] for row in rows if row["parent_id"] is None}
    assert whole["filter"] > 0.3 > 0 > whole["spout"]


def test_the_evaluation_is_the_mean_error_of_the_backtests(analysed):
    rows = [r for r in analysed.rows("backtests") if r["parent_id"] and r["model"] == "pso_denfis"]
    figure = figures(analysed, "forecast", "mae")["pso_denfis"]
    assert figure["value"] == pytest.approx(np.mean([abs(r["score"] - r["actual"]) for r in rows]))
    assert figure["n"] == len(rows)


def test_strays_are_marked_and_stay_out_of_models(analysed):
    assert {r["parent_id"] for r in analysed.rows("products") if not r["in_scope"]} == set(STRAYS)
    for table in ("forecasts", "launches"):
        assert not {row["parent_id"] for row in analysed.rows(table)} & set(STRAYS)


def test_success_is_predicted(analysed):
    assert figures(analysed, "prelaunch", "auc")["lr"]["low"] > 0.5
    briers = figures(analysed, "prelaunch", "brier")
    assert briers["svm"]["value"] < briers["majority"]["value"]


def test_later_reviews_do_not_change_earlier_predictions(new_place, market):
    rng, pinned = random.Random(0), new_place().folder / "taxonomy.toml"
    pinned.write_text("[all]\ndiscover = false\nadd = {lid = ['lid'], spout = ['spout']}")
    settings = [f"aspects.taxonomy={pinned}", "score.adapt=false", "aggregate.period=half"]
    changed = [
        row
        if row["review_date"] <= CUT_OFF
        else row | {"rating": rng.randint(1, 5), "body": f"Awful lid, superb spout {number}."}
        for number, row in enumerate(market.reviews)
        if row["review_date"] <= CUT_OFF or number % 3
    ]
    seen = []
    for rows in (market.reviews, changed):
        place = new_place()
        sets = [part for setting in settings for part in ("--set", setting)]
        place.run("run", place.csv("a.csv", rows), "--until", "prelaunch", *sets)
        forecasts = {
            (r["parent_id"], r["aspect"], r["period"], r["model"]): (
                r["score"],
                r["low"],
                r["high"],
            )
            for r in place.rows("backtests")
        }
        chances = {
            r["parent_id"]: (r["chance_lr"], r["chance_svm"])
            for r in place.rows("launches")
            if r["fold"] and r["launch_date"] <= CUT_OFF
        }
        seen.append((forecasts, chances))
    (before, chances), (after, chances_after) = seen
    same = {key: before[key] == pytest.approx(after[key]) for key in before.keys() & after.keys()}
    first_changed = CUT_OFF + datetime.timedelta(1)  # forecast from the periods before it
    assert {is_same for key, is_same in same.items() if key[2] <= first_changed} == {True}
    assert not all(same.values())
    assert len(chances) > 10
    assert chances == chances_after


def test_shuffled_outcomes_give_chance():
    rng, aucs = np.random.default_rng(0), {"real": [], "shuffled": []}
    watts = rng.integers(1000, 3000, 400)
    specs = [{"watts": str(value)} for value in watts]
    parts = [rng.normal(size=(400, width)) for width in (10, 10, 2, 1)]
    real = (watts + rng.normal(0, 300, 400) > 2000).astype(float)
    for name, outcomes in (
        ("real", real),
        *(("shuffled", rng.permutation(real)) for _ in range(8)),
    ):
        train, test = (Standing(*(part[rows] for part in parts)) for rows in np.s_[:200, 200:])
        models = success.fit_classifiers(specs[:200], train, np.zeros(200), outcomes[:200], 0)
        aucs[name].append(success.auc(outcomes[200:], models["lr"].chances(specs[200:], test)))
    assert aucs["real"][0] > 0.85
    assert np.mean(aucs["shuffled"]) == pytest.approx(0.5, abs=0.04)


def test_an_outcome_is_unknown_until_its_window_closes():
    days = np.arange(0, 200, 10)
    launches = Launches(days, [], np.full(20, 9.0), np.tile([3.0, 4.0], 10), PrelaunchSettings())
    assert np.isfinite(launches.outcome("success", 365 + 90)).tolist() == (days <= 90).tolist()


def test_history_ends_on_the_day_before():
    history = History(np.array([0, 1, 0]), np.array([10, 10, 375]), np.array([[4.0], [1], [2]]))
    totals, counts = history.before(np.zeros(2, int), np.array([10, 375]))
    assert (totals.ravel(), counts.ravel()) == (pytest.approx([0, 2]), pytest.approx([0, 0.5]))


@pytest.mark.usefixtures("spark")
def test_few_products_variants_and_the_comparisons_on_request(place, market):
    rows = [row for row in market.reviews if row["product_id"] < "K013"]
    twins = [
        row | {"product_id": "RED", "product_title": row["product_title"] + " (Red)"}
        if row["product_id"] == "K001" and number % 2
        else row
        for number, row in enumerate(rows)
    ]
    asked = ["--set", "forecast.compare=true", "--set", "prelaunch.compare=true"]
    place.run("run", place.csv("a.csv", twins), "--until", "prelaunch", *asked)
    families = {row["parent_id"]: row["family"] for row in place.rows("launches")}
    assert families["RED"] == families["K001"] != families["K002"]
    assert {"sc_anfis", "fcm_anfis", "kmeans_anfis"} < figures(place, "forecast", "mae").keys()
    accuracy = figures(place, "review_level_24_months", "accuracy")
    assert len(accuracy) == 7
    assert accuracy["fig_dmrdf_lr"]["value"] > accuracy["majority"]["value"]
    file = place.csv("plan.csv", [{"watts": 1500}])
    [answer] = json.loads(place.run("predict", file, "--format", "json").out)
    assert (answer["chance"], len(answer["comparables"])) == (None, 3)
    assert "takes 40 products" in answer["note"]


def test_predict(analysed, place):
    plans = [
        {"title": "Brewell 0.8 L 1200 W kettle", "Watts": ""},
        {"title": "=Orvane", "Watts": "3 kW"},
        {"title": "Orvane 2 L kettle", "Watts": "9000"},
    ]
    file = place.csv("plans.csv", plans)
    quiet, loud, wild = json.loads(analysed.run("predict", file, "--format", "json").out)
    assert quiet["chance"] > 0.5 > wild["chance"]
    assert quiet["features"]["noise"]["score"] > loud["features"]["noise"]["high"]
    assert any("brand" in driver for driver in quiet["drivers"])
    assert [each["outside"] for each in (quiet, loud, wild)] == [False, False, True]
    rows = list(csv.DictReader(io.StringIO(analysed.run("predict", file, "--format", "csv").out)))
    assert (rows[1]["product"], float(rows[0]["chance"])) == ("'=Orvane", quiet["chance"])
    spelt = [
        {"litres": litres, "watts": watts}
        for litres, watts in (("1.5", "1800"), ("1,50", "1.8 kW"))
    ]
    plain, other = json.loads(
        analysed.run("predict", place.csv("b.csv", spelt), "--format", "json").out
    )
    assert plain["chance"] == other["chance"]
    assert "watts 9000 is outside 1200 to 3000" in analysed.run("predict", file).out


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"watts": "lots", "litres": 1}, "row 1: watts is 'lots'"),
        ({"watts": 1, "category": "Cars"}, "no category 'Cars'"),
        ({"height": 3, "depth": 4}, "some of: "),
    ],
)
def test_bad_candidates_are_named(analysed, place, row, words):
    outcome = analysed.attempt("predict", place.csv("plans.csv", [row]))
    assert (outcome.status, words in outcome.err) == (2, True)


def test_a_ready_table(place):
    rows = [
        {
            "robot": f"R{n}",
            "suction": n * 100,
            **{f"Period {p}": n / 20 + p / 50 for p in (3, 1, 2, 4)},
        }
        for n in range(1, 11)
    ]
    rows[4]["Period 1"] = ""
    answers = json.loads(
        place.run("forecast", "--table", place.csv("a.csv", rows), "--format", "json").out
    )
    assert [row["score"] for row in answers] == pytest.approx(
        [n / 20 + 0.1 for n in range(1, 11)], abs=0.03
    )
    rows[2]["Period 2"] = "high"
    assert "row 3: Period 2" in place.attempt("forecast", "--table", place.csv("a.csv", rows)).err


@pytest.mark.usefixtures("spark")
def test_the_exported_catalogue_can_be_completed_and_scope_overridden(place, market):
    place.run("ingest", place.csv("a.csv", market.reviews[:3000]))
    rows = list(csv.DictReader(io.StringIO(place.run("catalogue").out)))
    assert rows[0]["watts"] == str(market.products[rows[0]["product_id"]]["watts"])
    more = {"Price": "$25", "avgRating": "4", "operating system": "none at all"}
    scope = ["--set", "scope.keep=['X001']", "--set", "scope.drop=['K002']"]
    file = place.csv("list.csv", [row | more for row in rows])
    place.run("run", "--products", file, "--until", "ingest", *scope)
    products = {row["parent_id"]: row for row in place.rows("products")}
    assert products["K001"]["attributes"].keys() & more.keys() == {"Price", "operating system"}
    assert (products["X001"]["in_scope"], products["K002"]["in_scope"]) == (True, False)
    assert "'nil'" in place.attempt("run", "--set", "scope.keep=['nil']").err


@pytest.mark.usefixtures("spark")
def test_a_products_json_file_carries_its_attributes(place):
    info = {"ProductID": "P", "Name": "Acme 16 MP camera", "Price": "$99.95", "ImgURL": "x"}
    reviews = [{"ReviewID": "1", "Overall": "5.0", "Content": "Sharp lens", "Date": "May 1, 2013"}]
    (file := place.folder / "P.json").write_text(
        json.dumps({"Reviews": reviews, "ProductInfo": info})
    )
    place.run("run", file)
    [product] = place.rows("products")
    assert product["attributes"] == {"Price": "$99.95", "megapixels": "16"}
    assert any("no forecasts" in row["note"] for row in place.rows("notes"))
