import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(spark, place, market):
    names = {"spark": spark, "path": str(place.csv("a.csv", market.reviews[:300]))}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, names)
    assert names["feature_gain"].orderBy("star_impact").first()["aspect"] == "lid"
    assert names["mentions"].count() > names["sentiment"].count() > 0


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
