import datetime

import pyarrow as pa
import pytest

from prefspark.sources.dates import parse_dates
from prefspark.sources.values import clean_text, parse_count, parse_rating


@pytest.mark.parametrize(
    "text",
    [
        *("2021-03-04", "2021/3/4", "2021.03.04", "20210304", "2021年3月4日", "04-Mar-21"),
        *("2021-03-04T23:59:59-08:00", "2021-03-04T00:00:00.000Z", "2021-03-04 11:30 PM"),
        *("March 4, 2021", "Mar. 4th 2021", "4 March 2021", "4th of March, 2021"),
        *("Reviewed in India on 4 March 2021", "Thursday, March 4, 2021 at 9:15 AM", "2021-Mar-04"),
        *("Thu Mar 04 23:10:00 UTC 2021", "Thu, 04 Mar 2021 23:10:00 +0000", "44259", "44259.9"),
        *("1614816000", "1614902399999", "1614816000000000", "1614816000.5", "04MAR2021"),
    ],
)
def test_dates_that_need_no_order(text):
    days, evidence = parse_dates(pa.array([text]), None)
    assert (days.to_pylist(), evidence) == ([datetime.date(2021, 3, 4)], {})


@pytest.mark.parametrize(
    "text", ["", "-1", "0", "2015-02-30", "2 weeks ago", "March 2021", "1900-01-01"]
)
def test_unusable_dates(text):
    assert parse_dates(pa.array([text, None]), "mdy")[0].to_pylist() == [None, None]


def test_the_evidence_on_the_order():
    column = pa.array(["03/04/21", "13.04.2021", "13.04.2021", "04 14, 2021", "5/5/2021"])
    days, evidence = parse_dates(column, "dmy")
    assert evidence == {"either": 1, "dmy": 2, "mdy": 1}
    assert days[0].as_py() == datetime.date(2021, 4, 3)


@pytest.mark.parametrize(
    "text",
    [
        "4",
        "4.0",
        "4,0",
        "4.00e+00",
        "4 stars",
        "4/5",
        "8/10",
        "80%",
        "★★★★☆",
        "four stars",
        "rated 4 out of 5",
    ],
)
def test_ratings(text):
    assert parse_rating(text, 5) == 4


@pytest.mark.parametrize("text", ["", "five-ish", "-4", "nan", "4 or 5", "2021-01-04"])
def test_unusable_ratings(text):
    assert parse_rating(text, 5) is None


@pytest.mark.parametrize(
    ("text", "count"),
    [("1,234", 1234), ("1.234", 1234), ("12.0", 12), ("one person found this", 1), ("[3, 400]", 3)],
)
def test_counts(text, count):
    assert parse_count(text) == count


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ('a<BR>b<br />c <a href="x">link</a>', "a\nb\nc link"),
        ("<3 days but >2, a<b and c>d", "<3 days but >2, a<b and c>d"),
        ("R&D &copy=1 &amp; &#34;x&#34; &lt;b&gt;", 'R&D &copy=1 & "x" <b>'),
        ("\xa0 padded\r\nline ", "padded\nline"),
        ("<p> </p>", None),
    ],
)
def test_html(text, plain):
    assert clean_text(pa.array(["plain", text, None])).to_pylist() == ["plain", plain, None]
