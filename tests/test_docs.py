import re
import shlex
from pathlib import Path

import pytest

from prefspark.config import Settings
from prefspark.tables import TABLES

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(spark, place, market):
    names = {"spark": spark, "path": str(place.csv("a.csv", market.reviews[:300]))}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, names)
    assert names["feature_gain"].orderBy("star_impact").first()["aspect"] == "lid"
    assert names["mentions"].count() > names["sentiment"].by_period.count() > 0
    assert names["forecasts"].count() > names["designs"].count() > 0
    assert names["market"][TABLES["standings"]].count() == names["products"].count()


def test_the_commands_that_only_read_run(analysed, place, monkeypatch):
    manual = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    plans = re.search(r"^    (title,.*)\n    (.*)", manual, re.M)
    (place.folder / "plans.csv").write_text("\n".join(plans.groups()))
    monkeypatch.chdir(place.folder)
    examples = re.findall(
        r"^    \S*prefspark ((?:show|predict|taxonomy|catalogue).*?)(?: +[>#] .*)?$", manual, re.M
    )
    assert len(examples) >= 7
    assert all(analysed.run(*shlex.split(example)).out for example in examples)


def test_every_setting_and_table_is_described():
    settings, tables = ((ROOT / "docs" / name).read_text() for name in ("settings.md", "tables.md"))
    keys = [f"{name}.{key}" for name, own in Settings().model_dump().items() for key in own]
    assert [key for key in keys if f"`{key}`" not in settings] == []
    assert [name for name in TABLES if f"`{name}`" not in tables] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
