import random

import pytest
from chispa import assert_df_equality

from prefspark.config import InputSettings
from prefspark.sources.files import find_sources
from prefspark.sources.loads import plan_loads
from prefspark.stages.dedup import find_duplicates
from prefspark.stages.ingest import ingest

LONG = " ".join(f"word{number}" for number in range(40))


def row(review_id, text, date="2021-01-13", customer=None, product="P1", parent="A"):
    return {
        "review_id": review_id,
        "product_id": product,
        "parent_id": parent,
        "customer_id": customer or review_id,
        "date": date,
        "text": text,
    }


@pytest.fixture
def marks(spark, place):
    """The stages as a notebook calls them, with no warehouse."""

    def find(rows):
        loads = plan_loads(find_sources([str(place.csv("a.csv", rows))]), InputSettings())
        return find_duplicates(ingest(spark, loads).reviews)

    return find


def test_copies_point_to_the_earliest_match(spark, marks):
    found = marks(
        [
            row("undated", LONG, date=""),
            row("b", LONG.upper()),
            row("a", LONG),
            row("edited", LONG.replace("word39", "other"), date="2021-03-13"),
            row("half", " ".join(LONG.split()[:22]), date="2021-03-13"),
            row("stock1", "Great kettle", customer="ann"),
            row("stock2", "Great kettle", customer="bob"),
            row("stock3", "great kettle!", customer="ann"),
            row("stock4", "Great kettle", customer="Amazon Customer"),
            row("stock5", "Great kettle", customer="Amazon Customer"),
        ]
    )
    expected = spark.createDataFrame(
        [
            ("undated", "a", "exact", 1.0),
            ("b", "a", "exact", 1.0),
            ("edited", "a", "near", 37 / 39),
            ("stock3", "stock1", "exact", 1.0),
        ],
        "review_id string, duplicate_of string, kind string, similarity double",
    )
    assert_df_equality(found.duplicates.select(*expected.columns), expected, ignore_row_order=True)


@pytest.mark.parametrize("text", [LONG, "Good"])
def test_a_shared_review_is_no_duplicate_of_itself(marks, text):
    places = [("P1", "A"), ("P2", "A"), ("P3", "B")]
    found = marks([row("R", text, product=product, parent=parent) for product, parent in places])
    assert found.duplicates.count() == 0
    further = {row["product_id"]: row["counts_for_parent"] for row in found.shared.collect()}
    assert further == {"P2": False, "P3": True}


def test_a_flood_of_edited_copies_leaves_only_its_first(marks):
    rng, rows = random.Random(0), [row("first", LONG, date="2020-01-13")]
    for number in range(3000):
        rows.append(row(f"R{number}", LONG.replace(f"word{rng.randrange(10, 40)}", f"x{number}")))
    copies = {row["review_id"] for row in marks(rows).duplicates.collect()}
    assert copies == {row["review_id"] for row in rows[1:]}
