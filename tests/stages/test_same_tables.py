"""Same input, same tables: whatever the partitions, the order of rows, or who writes Parquet."""

import pytest

from prefspark.tables import TABLES
from prefspark.warehouse import Warehouse
from scripts.harness import differing_tables


@pytest.mark.parametrize("partitions", [pytest.param(1, marks=pytest.mark.slow), 7])
def test_partitions(analysed, place, partitions):
    place.run("run", analysed.folder / "market.csv", "--set", f"spark.partitions={partitions}")
    assert differing_tables(analysed.warehouse, place.warehouse) == []
    reports = (each.warehouse / "report" / "index.html" for each in (analysed, place))
    assert len({report.read_bytes() for report in reports}) == 1


@pytest.mark.slow
def test_sparks_own_reader_and_writer(analysed, place, monkeypatch):
    """They serve a cluster and a remote warehouse."""
    monkeypatch.setattr(Warehouse, "is_local", False)
    place.run("run", analysed.folder / "market.csv")
    assert not list(place.warehouse.rglob("*.lz4raw.parquet"))
    assert differing_tables(analysed.warehouse, place.warehouse) == []


def test_a_sample_does_not_depend_on_the_order_of_rows(new_place, market):
    rows = [row | {"category": f"C{number % 2}"} for number, row in enumerate(market.reviews)]
    scorers = []
    for ordered in (rows, rows[::-1]):
        place = new_place()
        file = place.csv("a.csv", ordered)
        place.run("run", file, "--until", "score", "--set", "sample.reviews=500")
        scorers.append(sorted(place.rows("scorers"), key=lambda row: row["category"]))
    assert [row["reviews"] for row in scorers[0]] == [500, 500]
    assert scorers[0] == scorers[1]


@pytest.mark.slow
def test_spark_and_deltalake_read_the_same_rows(analysed, spark):
    for table in TABLES.values():
        frame = spark.read.format("delta").load(str(analysed.warehouse / table.name))
        assert dict(frame.dtypes) == table.types
        assert (
            frame.toArrow().num_rows
            == analysed.open().delta_table(table, None).to_pyarrow_table().num_rows
        )
