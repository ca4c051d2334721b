"""Skipping what is up to date, publishing whole or not at all, and the taxonomy file."""

import pytest

from prefspark import warehouse
from prefspark.pipeline import STAGES
from prefspark.stages import aggregate, ingest

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def loaded(place, market):
    place.run("run", place.csv("a.csv", market.reviews[:400]), "--until", "aggregate")
    return place


def stages_run(place, *arguments):
    before = len(place.open().runs)
    place.run(*arguments)
    return [run["stage"] for run in place.open().runs[before:]]


def test_stages_write_what_they_declare(analysed):
    for stage in STAGES:
        assert set(analysed.open().last_run(stage.name)["outputs"]) == {
            t.name for t in stage.writes
        }


def test_only_what_a_change_touches_runs_again(loaded):
    later = [stage.name for stage in STAGES[6:]]
    assert stages_run(loaded, "run", loaded.folder / "a.csv") == later
    assert stages_run(loaded, "run") == []
    monthly = "--set", "aggregate.period=month"
    assert stages_run(loaded, "run", *monthly) == ["aggregate", *later]
    more = "--set", "design.candidates=1"
    assert stages_run(loaded, "run", *monthly, *more) == ["design", "report"]
    assert {row["period"].day for row in loaded.rows("sentiment")} == {1}
    (loaded.warehouse / "report" / "index.html").unlink()
    assert stages_run(loaded, "report") == ["report"]

    loaded.run("aspects", "--set", "aspects.limit=4")
    outcome = loaded.attempt("rank")
    assert outcome.status == 2
    assert "needs score to run first" in outcome.err
    assert "older than its inputs" in loaded.run("show", "sentiment").err


def test_a_stage_that_stops_half_way_is_never_seen(loaded, market, monkeypatch):
    def stop(*_):
        raise RuntimeError("stopped")

    more, periods = loaded.csv("b.csv", market.reviews[400:500]), loaded.rows("categories")
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "store_products", stop)
        patch.setattr(aggregate, "aggregate", stop)
        assert loaded.attempt("ingest", more).status == 1
        assert loaded.attempt("aggregate", "--set", "aggregate.period=week").status == 1
    assert (len(loaded.rows("reviews")), loaded.rows("categories")) == (400, periods)
    loaded.run("ingest", more)
    assert len(loaded.rows("reviews")) == 500


def test_the_taxonomy_can_be_exported_and_edited(loaded):
    file, found = loaded.folder / "taxonomy.toml", loaded.rows("aspects")
    file.write_text(loaded.run("taxonomy").out)
    loaded.run("aspects", "--set", f"aspects.taxonomy={file}")
    assert [row | {"origin": "user"} for row in found] == loaded.rows("aspects")

    file.write_text(
        """
        [all]
        drop = ["cord"]
        [category.KETTLES]
        rename = { lid = "top", spout = "top" }
        add = { "place of use" = ["office", "caravan"], purity = ["filter"] }
        """
    )
    loaded.run("run", "--until", "score", "--set", f"aspects.taxonomy={file}")
    mentioned = {row["aspect"] for row in loaded.rows("mentions")}
    assert mentioned >= {"top", "place of use", "purity", "handle"}
    assert not mentioned & {"cord", "lid", "spout", "filter"}

    file.write_text("[category.Toasters]\ndrop = ['cord']")
    assert "Toasters" in loaded.attempt("aspects", "--set", f"aspects.taxonomy={file}").err


def test_a_second_writer_is_refused(place, inputs):
    with place.open().writing():
        outcome = place.attempt("ingest", inputs / "copies.csv")
    assert (outcome.status, "Another run" in outcome.err) == (2, True)


def test_a_newer_format_is_refused(analysed, monkeypatch):
    monkeypatch.setattr(warehouse, "FORMAT", 0)
    assert "newer prefspark" in analysed.attempt("show", "reviews").err
