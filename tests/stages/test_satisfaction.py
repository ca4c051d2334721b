"""Event logs and surveys, with planted segments, busy days and an effect of order."""

import datetime
import importlib.util
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from prefspark.config import InputSettings, load_settings
from prefspark.errors import UserError
from prefspark.sources.events import plan_events, read_events
from prefspark.sources.files import Source
from prefspark.sources.surveys import plan_survey, read_survey

HIERARCHY = Path(__file__).parents[2] / "conf" / "satisfaction.toml"
START, HOLIDAYS = datetime.datetime(2024, 1, 1), (20, 21, 55, 90, 91, 92)
pytestmark = pytest.mark.usefixtures("spark")


def event(user, action, day, item=0):
    return {
        "user_id": user,
        "item_id": item,
        "action": action,
        "time": START + datetime.timedelta(day),
    }


def test_segments_modes_a_survey_and_erasure(place):
    rng, rows = random.Random(0), []
    kinds = {"browser": (60, 0.0), "buyer": (12, 0.7), "passer-by": (3, 0.0)}
    for number, (kind, (count, buying)) in enumerate(list(kinds.items()) * 100):
        for _ in range(round(count * rng.uniform(0.8, 1.25))):
            day = rng.choice(HOLIDAYS) if rng.random() < 0.2 else rng.randrange(120)
            rows.append(
                event(
                    f"{kind} {number}",
                    "buy" if rng.random() < buying else "view",
                    day,
                    rng.randrange(999),
                )
            )
    hierarchy = load_settings(HIERARCHY).satisfaction.hierarchy
    answers = {
        n: "Very satisfied" if p == "utility" else 3
        for p, own in hierarchy.items()
        for n in own.indices
    }
    survey = place.csv(
        "survey.csv", [{"respondent": n, **answers, "comment": "fine"} for n in range(9)]
    )
    log = place.csv("log.csv", rows)
    place.run("run", "--events", log, "--survey", survey, "--config", HIERARCHY)

    consumers = place.rows("consumers")
    truth = [row["customer_id"].split()[0] for row in consumers]
    assert adjusted_rand_score(truth, [row["segment"] for row in consumers]) > 0.95
    classes = {(kind, row["activity"]) for kind, row in zip(truth, consumers, strict=True)}
    assert {("buyer", "strongly active"), ("passer-by", "weakly active")} <= classes
    special = {
        (row["day"] - START.date()).days for row in place.rows("modes") if row["mode"] != "mode 1"
    }
    assert special == set(HOLIDAYS)
    index = {row["name"]: row["low"] for row in place.rows("satisfaction") if row["alpha"] == 1}
    assert (index["utility"], index["service quality"]) == pytest.approx((1, 0.5))
    assert 0.5 < index["overall"] < 0.65
    assert "Satisfaction in the survey" in (place.warehouse / "report" / "index.html").read_text()

    place.run("erase", "buyer 1")
    log.touch()
    place.run("satisfaction", "--events", log)
    assert "buyer 1" not in {
        row["customer_id"] for t in ("events", "consumers") for row in place.rows(t)
    }


@pytest.mark.slow
def test_the_lstm_learns_an_order_that_the_average_cannot(place, monkeypatch):
    rng, rows = random.Random(0), []
    for user in range(900):
        actions = ["view"] * 4
        for _ in range(2):  # a cart after a bookmark leads to a purchase, but not the reverse
            pair = rng.sample(["bookmark", "cart"], 2)
            actions += [*pair, "buy" if pair[1] == "cart" else "view"]
        timeline = enumerate([*actions, "view", "view"])  # the cut-offs fall after each pair
        rows += [event(user, action, day + rng.random()) for day, action in timeline]
    log = place.csv("log.csv", rows)
    asked = "--set", "satisfaction.sequences=true", "--set"
    place.run("satisfaction", "--events", log, *asked, "satisfaction.embeddings=[8]")
    aucs = {
        row["model"]: row["value"] for row in place.rows("evaluations") if row["metric"] == "auc"
    }
    assert len(aucs) == 5
    assert aucs["attention_lstm_8"] > 0.9
    assert aucs["own_average"] == pytest.approx(0.5, abs=0.1)

    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install" in place.run("satisfaction", *asked, "satisfaction.embeddings=[4]").err


def test_the_index_from_reviews_nests(analysed):
    rows = sorted(
        (r for r in analysed.rows("satisfaction") if r["level"] == "overall"),
        key=lambda r: r["alpha"],
    )
    ends = [row["low"] for row in rows] + [row["high"] for row in rows[::-1]]
    assert (len(rows), (np.diff(ends) >= -1e-12).all()) == (11, True)


def read(tmp_path, content, plan=plan_events, reader=read_events, **settings):
    (file := tmp_path / "file.csv").write_text(content)
    return [
        row
        for rows, _, _ in reader(plan(Source(file), InputSettings(**settings)))
        for row in rows.to_pylist()
    ]


def test_logs_as_shops_write_them(tmp_path):
    [first, _] = read(tmp_path, "user_id,brand_id,type,visit_datetime\n7,1,1,6-4\n7,1,0,6-14\n")
    assert (first["action"], first["day"].month, first["day"].day) == ("buy", 6, 4)
    [row] = read(tmp_path, "User;Event;Time\nA;7;2014-12-06 02\n", actions={"7": "cart"})
    assert (row["action"], str(row["day"]), row["second"]) == ("cart", "2014-12-06", 7200)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "user,action,time\nA,buy,2024-01-01\nB,9,2024-01-01\n",
            "row 2: action is '9'.*input.actions",
        ),
        ("user,action,time\nA,buy,2024-01-01\nB,buy,soon\n", "row 2: time is 'soon'"),
        ("user,action,time\n,buy,2024-01-01\n", "row 1: user is empty"),
        ("user,action,time\nA,buy\n", "in the row 'A,buy'"),
        ("user,action,time\nA,buy,1/2/2024\n", "day-first or month-first"),
        ("user,time\nA,2024-01-01\n", "needs a column action"),
    ],
)
def test_a_malformed_log_names_its_row(tmp_path, content, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, content)


@pytest.mark.parametrize("cell", ["7", "dunno"])
def test_a_malformed_survey_names_its_row(tmp_path, cell):
    with pytest.raises(UserError, match=f"row 3: speed is '{cell}'"):
        read(tmp_path, f"id,speed\n1,4\n2,5\n3,{cell}\n", plan_survey, read_survey)
