import json
import os
from pathlib import Path

import pytest

from prefspark.demo import DEMO_FILE

EXPECTED = json.loads((Path(__file__).parents[1] / "inputs" / "expected.json").read_bytes())
pytestmark = pytest.mark.usefixtures("spark")


def review(number, **changes):
    return {
        "review_id": f"R{number}",
        "product_id": "P1",
        "category": "Kettles",
        "rating": 5,
        "date": "2021-01-13",
        "helpful_votes": 0,
        "text": f"Kettle number {number}",
    } | changes


def comparable(value):
    return (
        " ".join(value.split())
        if isinstance(value, str)
        else json.loads(json.dumps(value, default=str))
    )


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.*") if path.name != ".lock"}


def assert_accounted(place):
    sources = place.rows("sources")
    for row in sources:
        assert row["read"] == row["stored"] + row["repeated"] + row["rejected"]
    for column, tables in (("stored", "reviews catalogue"), ("rejected", "rejects")):
        assert sum(row[column] for row in sources) == sum(
            not row.get("embedded") for t in tables.split() for row in place.rows(t)
        )


@pytest.mark.parametrize("name", EXPECTED)
def test_awkward_inputs(place, inputs, name):
    expected = EXPECTED[name]
    last = "dedup" if "duplicate_customers" in expected else "ingest"
    outcome = place.attempt("run", inputs / name, "--until", last)
    if "error" in expected:
        assert outcome.status == 2
        assert expected["error"] in outcome.err
        assert name.endswith(".gz") or "--set input." in outcome.err
        assert not place.warehouse.exists()
        return
    assert outcome.status == 0, outcome.err
    assert_accounted(place)
    reviews = place.rows("reviews")
    if "duplicate_customers" in expected:
        copies = {row["review_id"] for row in place.rows("duplicates")}
        customers = [row["customer_id"] for row in reviews if row["review_id"] in copies]
        assert sorted(customers) == expected["duplicate_customers"]
        return
    assert (len(reviews), len(place.rows("rejects"))) == (
        len(expected["reviews"]),
        expected["rejects"],
    )
    for wanted in expected["reviews"]:
        assert wanted in [{key: comparable(row[key]) for key in wanted} for row in reviews]


def test_the_stored_copy_does_not_depend_on_the_order_of_loading(new_place):
    first, second = new_place(), new_place()
    a = first.csv("a.csv", [review(1), review(1), review(2, helpful_votes=9), review(3)])
    b = first.csv(
        "b.csv", [review(1, date="2021-02-13", category="KETTLES"), review(2), review(3), review(4)]
    )
    c = first.csv("c.csv", [review(5, category="kettles")])
    first.run("ingest", a, b, c)
    for file in (c, b, a, b):
        second.run("ingest", file)
    for table in ("reviews", "sources", "products"):
        assert sorted(first.rows(table), key=str) == sorted(second.rows(table), key=str)
    repeats = (place.run("show", "repeats", "--format", "csv").out for place in (first, second))
    assert len({str(sorted(listed.splitlines())) for listed in repeats}) == 1
    assert_accounted(second)
    stored = {row["review_id"]: Path(row["source"]).stem for row in second.rows("reviews")}
    assert stored == {"R1": "b", "R2": "a", "R3": "a", "R4": "b", "R5": "c"}
    assert {row["category"] for row in second.rows("reviews")} == {"Kettles"}


def test_identical_rows_without_a_customer_are_different_people(place):
    place.run("ingest", place.csv("mug.csv", [{"rating": 5, "text": "Good"}] * 3))
    assert [row["product_id"] for row in place.rows("reviews")] == ["mug"] * 3


def test_a_refused_file_changes_nothing(place, inputs):
    place.run("ingest", place.csv("a.csv", [review(1)]))
    before = files_of(place.warehouse)
    outcome = place.attempt("ingest", place.csv("b.csv", [review(2)]), inputs / "ten_point.csv")
    assert outcome.status == 2
    assert files_of(place.warehouse) == before


def test_a_file_that_is_overwritten_adds_to_what_it_held(place):
    place.run("ingest", place.csv("daily.csv", [review(1), review(2)]))
    file = place.csv("daily.csv", [review(2), review(3)])
    os.utime(file, (1, 1))
    place.run("ingest", file)
    assert sorted(row["review_id"] for row in place.rows("reviews")) == ["R1", "R2", "R3"]
    assert "up to date" in place.run("ingest", file).err


def test_other_settings_replace_a_file_and_keep_what_another_also_holds(place):
    row = {"product_id": "P1", "customer_id": "c", "date": "02/03/2021", "text": "Good"}
    a, b = place.csv("a.csv", [row]), place.csv("b.csv", [row])
    place.run("ingest", a, b, "--set", "input.date_order=mdy")
    place.run("ingest", a, "--set", "input.date_order=dmy")
    dates = {Path(row["source"]).stem: str(row["review_date"]) for row in place.rows("reviews")}
    assert dates == {"a": "2021-03-02", "b": "2021-02-03"}
    assert_accounted(place)


def test_a_catalogue_completes_products_but_its_ratings_stay_out(place):
    place.csv("reviews.csv", [review(1, parent_id="K"), review(2, product_id="P2", parent_id="L")])
    entry = {"asin": "P1", "title": "Jug", "launch_date": "2020-05-01", "watts": 1800, "rating": 4}
    items = place.csv("items.csv", [entry, entry, entry | {"asin": "P9"}, entry | {"asin": ""}])
    place.run("ingest", place.folder)
    assert_accounted(place)
    products = {row["parent_id"]: row for row in place.rows("products")}
    assert (products["K"]["title"], products["K"]["attributes"]) == ("Jug", {"watts": "1800"})
    assert [str(products[name]["launch_date"]) for name in "KL"] == ["2020-05-01", "2021-01-13"]

    place.csv("items.csv", [entry | {"title": "Tall jug"}])
    place.run("run", "--products", items, "--until", "ingest")
    assert [row["title"] for row in place.rows("catalogue")] == ["Tall jug"]
    assert_accounted(place)


def test_the_demo_never_mixes_with_real_reviews(place):
    place.run("ingest", place.csv(DEMO_FILE, [review(1)]))
    place.run("ingest", place.csv("real.csv", [review(2)]))
    assert [row["review_id"] for row in place.rows("reviews")] == ["R2"]
    assert_accounted(place)
    assert "holds real reviews" in place.attempt("demo").err
