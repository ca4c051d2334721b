import pyarrow as pa
import pytest

from prefspark.text.incidents import find_incidents


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Nice. It sparked and then died after two weeks! Bad.",
            [("hazard", None), ("breakdown", 0.46)],
        ),
        ("Stopped working within a year and a half.", [("breakdown", 18)]),
        ("It broke, and I bought it just 3 months ago.", [("breakdown", None)]),
        ("It has never failed, and there are no sparks.", []),
        ("My old dryer finally died, so I got this.", []),
        ("Not great. Died today.", [("breakdown", None)]),
        ("I wish it had a longer cord.", [("wish", None)]),
        ("I wish I had bought it sooner.", []),
        ("", []),
    ],
)
def test_incidents(text, expected):
    found = [
        (each.kind, each.months and round(each.months, 2))
        for each in find_incidents(pa.array([text]))
    ]
    assert found == expected


def test_the_quote_is_the_sentence():
    [found] = find_incidents(pa.array(["Fine.", "Très bon. Then it caught fire! Sad."]))
    assert (found.text, found.quote, found.words) == (1, "Then it caught fire!", "caught fire")
