"""Loads that add up, stored state, unloading, erasing and maintenance."""

import datetime
import random

import pyarrow.parquet as pq
import pytest

from prefspark import tables as t
from prefspark.warehouse import Warehouse
from scripts.harness import differing_tables

pytestmark = pytest.mark.usefixtures("spark")
SMALL = ("--until", "aggregate", "--set", "sample.reviews=300")
COUNTED = (t.REVIEWS, t.DUPLICATES, t.SHARED_REVIEWS, t.PRODUCTS)
SCORED = (t.ASPECTS, t.REVIEW_SCORES, t.MENTIONS, t.FEATURE_GAIN, t.SENTIMENT)


@pytest.fixture(params=[True, pytest.param(False, marks=pytest.mark.slow)], ids=["local", "spark"])
def either_writer(request, monkeypatch):
    monkeypatch.setattr(Warehouse, "is_local", request.param)


@pytest.fixture(scope="module")
def thirds(new_place, market):
    """Three files that overlap, with copies on both sides of their originals and a crowded text."""
    rng, rows = random.Random(0), list(market.reviews[:1500])
    words = max((row["body"] for row in rows), key=len).split()
    for number in range(40):
        edited = " ".join(word if rng.random() > 0.04 else f"w{number}" for word in words)
        rows.append(rows[number] | {"review_id": f"crowd{number}", "body": edited})
    rows += [row | {"product_id": "twin"} for row in rows[:30]]
    rng.shuffle(rows)
    later = [row | {"review_date": row["review_date"] + datetime.timedelta(1)} for row in rows[:20]]
    parts = rows[:600], [*rows[550:1100], *later], rows[1100:]
    place = new_place()
    return [place.csv(f"{name}.csv", part) for name, part in zip("abc", parts, strict=True)]


@pytest.fixture(scope="module")
def at_once(spark, new_place, thirds):
    place = new_place()
    place.run("run", *thirds, *SMALL)
    return place


@pytest.mark.usefixtures("either_writer")
@pytest.mark.parametrize(
    "order", [(2, 0, 2, 1), pytest.param((1, 1, 2, 0), marks=pytest.mark.slow)]
)
def test_loads_in_any_order_equal_one_load(at_once, place, thirds, order):
    for number in order:
        outcome = place.run("run", thirds[number], *SMALL)
    assert " new reviews" in outcome.err
    assert differing_tables(at_once.warehouse, place.warehouse, COUNTED) == []
    assert place.rows("scorers") != at_once.rows("scorers")
    place.run("run", "--refit", *SMALL)
    assert differing_tables(at_once.warehouse, place.warehouse, (*COUNTED, *SCORED)) == []


def test_only_new_reviews_are_scored_and_late_ones_correct_their_period(new_place, thirds):
    (taxonomy := new_place().folder / "t.toml").write_text(
        "[all]\ndiscover = false\nadd.lid = ['lid']"
    )
    pinned = (*SMALL, "--set", f"aspects.taxonomy={taxonomy}", "--set", "score.adapt=false")
    place, whole = new_place(), new_place()
    place.run("run", thirds[0], thirds[2], *pinned)
    place.run("run", thirds[1], *pinned)
    assert 400 < place.open().last_run("score")["rows"]["review_scores"] < 600
    whole.run("run", *thirds, *pinned)
    assert differing_tables(whole.warehouse, place.warehouse, SCORED) == []


@pytest.mark.slow
def test_state_is_fitted_until_its_sample_is_full(place, market):
    states = []
    for name, rows in (("a", slice(200)), ("b", slice(200, 500)), ("c", slice(500, 3000))):
        place.run("run", place.csv(f"{name}.csv", market.reviews[rows]), *SMALL)
        [category] = place.rows("categories")
        states.append(
            (category["fixed"], category["period"], place.rows("aspects"), place.rows("scorers"))
        )
    assert (states[0][0], states[0] == states[1], states[1] == states[2]) == (False, False, True)


@pytest.mark.usefixtures("either_writer")
def test_unloading_gives_what_never_loading_would(new_place, thirds):
    place, never = new_place(), new_place()
    place.run("run", *thirds, "--until", "dedup")
    for file, left in ((thirds[0], thirds[1:]), (thirds[1], thirds[2:])):
        place.run("unload", file)
        never = new_place()
        never.run("run", *left, "--until", "dedup")
        assert differing_tables(never.warehouse, place.warehouse, (*COUNTED, t.SOURCES)) == []
    assert "never loaded" in place.attempt("unload", thirds[0]).err


def holders(folder, *secrets):
    """Return the files that hold a secret, as bytes or inside Parquet's compression."""

    def content(file):
        rows = str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else ""
        return file.read_bytes() + rows.encode()

    files = (file for file in folder.rglob("*") if file.is_file())
    return [f for f in files if any(secret.encode() in content(f) for secret in secrets)]


@pytest.mark.usefixtures("either_writer")
def test_an_erased_customer_is_in_no_file_and_never_returns(place, market):
    text = "I hate the awful zzPLANTED lid, and will never buy from this terrible firm again, ever."
    own = {"customer_id": "zzWHO", "body": text, "rating": 1}
    theirs = [row | own | {"review_id": f"zzID{n}"} for n, row in enumerate(market.reviews[:3])]
    first = place.csv("a.csv", [*market.reviews[3:500], *theirs, theirs[0] | {"rating": "many"}])
    with first.open("a") as file:
        file.write("zzWHO,zzPLANTED\n")
    second = place.csv("b.csv", [*market.reviews[500:520], theirs[1] | {"body": f"{text} More."}])
    place.run("run", first, second, "--set", "aggregate.period=month")
    assert place.warehouse / "report" / "index.html" in holders(place.warehouse, "zzPLANTED")

    assert "nothing was erased" in place.attempt("erase", "zzwho?").err
    assert "6 rows erased" in place.run("erase", "zzWHO").err
    assert holders(place.warehouse, "zzPLANTED", "zzWHO", "zzID") == []
    assert (len(place.rows("reviews")), place.rows("categories")[0]["period"]) == (517, "month")

    first.touch()
    unnamed = place.csv("c.csv", [theirs[2] | {"customer_id": ""}])
    place.run("ingest", first, unnamed, place.csv("d.csv", [theirs[0] | {"review_id": "zzID9"}]))
    assert holders(place.warehouse, "zzPLANTED", "zzWHO", "zzID") == []
    assert sum(row["rejected"] for row in place.rows("sources")) == len(place.rows("rejects")) == 13


@pytest.mark.slow
def test_maintenance_frees_files_and_changes_no_row(place, market):
    for number in range(8):
        place.run("ingest", place.csv(f"{number}.csv", market.reviews[number * 20 :][:20]))
    place.run("dedup")
    before, files = (
        sorted(place.rows("reviews"), key=str),
        lambda: len(list(place.warehouse.rglob("*.parquet"))),
    )
    count = files()
    place.run("maintain")
    assert len(place.open().files(t.REVIEWS, None)) == 1
    assert list(place.warehouse.glob("reviews/*.lz4raw.parquet"))  # readers may be using them
    place.run("maintain", "--keep-days", "0")
    assert files() < count / 2
    assert sorted(place.rows("reviews"), key=str) == before
    assert "dedup      up to date" in place.run("run", "--until", "dedup").err
    copy = market.reviews[0] | {"review_id": "copy", "review_date": "2025-01-01"}
    place.run("run", place.csv("more.csv", [copy]), "--until", "dedup")
    assert "copy" in {row["review_id"] for row in place.rows("duplicates")}
