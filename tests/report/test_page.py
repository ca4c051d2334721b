import html.parser

import pytest

MARKUP = "<img src=x onerror=alert(1)>$\\frac$ {{7*7}}"


class Page(html.parser.HTMLParser):
    def __init__(self, place):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed((place.warehouse / "report" / "index.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_names_no_customer(analysed, market):
    page = Page(analysed)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {"svg", "mark"} <= page.tags
    for words in (
        "Complaints about lid",
        "Products against features",
        f"{len(market.copies)} duplicates",
    ):
        assert words in page.text
    assert not any(review["customer_id"] in page.text for review in market.reviews)
    assert str(analysed.folder) not in page.text


@pytest.mark.usefixtures("spark")
def test_users_text_stays_text(place, market, inputs):
    escaped = MARKUP.replace("<", "&lt;")
    rows = [
        row
        | {
            "category": escaped,
            "product_title": escaped,
            "body": row["body"].replace("lid", f"lid {escaped}"),
        }
        for row in market.reviews[:600]
    ]
    taxonomy = place.folder / "taxonomy.toml"
    taxonomy.write_text(f"all.rename.spout = '{MARKUP}'")
    file = place.csv("<i>.csv", rows)
    place.run("run", file, inputs / "markup.csv", "--set", f"aspects.taxonomy={taxonomy}")
    page = Page(place)
    assert not page.tags & {"img", "script"}
    assert f"lid {MARKUP}" in page.text
    assert "<i>.csv" in page.text
