"""The report in headless Chromium, as a reader gets it."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

from prefspark.report import page as page_module

MARKUP = "</script><img src=x onerror=alert(1)>$\\frac$ {{7*7}}"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        pytest.skip("the report's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextlib.contextmanager
def opened(browser, place, width=1200):
    """Give the page, and fail afterwards on any error, pop-up or request for another file."""
    uri, trouble = (place.warehouse / "report" / "index.html").as_uri(), []
    page = browser.new_page(viewport={"width": width, "height": 800})
    for event in ("console", "pageerror"):
        page.on(event, lambda message: trouble.append(str(message)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == uri or trouble.append(request.url))
    page.goto(uri)
    yield page
    page.close()
    assert trouble == []


def test_it_opens_with_the_five_answers_and_names_no_customer(browser, analysed, market):
    with opened(browser, analysed) as page:
        answers = page.locator(".answers li").all_inner_texts()
        text = page.content()
    expected = (
        "Complaints about lid",
        "best regarded is Brewell",
        "spout fell",
        "success was picked",
        "watts",
    )
    assert all(words in answer for words, answer in zip(expected, answers, strict=True)), answers
    assert f"{len(market.copies)} duplicates" in text
    assert "C-0" not in text
    assert str(analysed.folder) not in text


def test_a_reader_compares_products_and_reaches_the_quotes(browser, analysed):
    with opened(browser, analysed) as page:
        options = page.locator("[data-role=own] option").all_inner_texts()
        for role, brand in (("own", "Brewell"), ("rival", "Orvane")):
            page.select_option(f"[data-role={role}]", label=next(o for o in options if brand in o))
        assert "lid" in page.inner_text(".verdict").split(".")[0].partition("ahead")[2]
        page.locator(".compare [data-feature=lid][data-product]").last.click()
        assert page.inner_text("dialog h3").startswith("lid · Orvane")
        assert set(page.locator("dialog mark").all_inner_texts()) == {"lid"}
        page.keyboard.press("Escape")
        page.locator(".answers [data-feature=lid]").first.click()
        assert "Forecast for 2025" in page.inner_text("dialog")
        page.click("dialog .close")
        page.locator("[data-fault=breakdown]").first.click()
        assert page.inner_text("dialog h3").startswith("breakdown · ")


def test_it_fits_a_phone_and_prints(browser, analysed):
    with opened(browser, analysed, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.pdf().startswith(b"%PDF")
        assert page.locator("details:not([open])").count() == 0


@pytest.mark.usefixtures("spark")
def test_users_text_stays_text_and_categories_can_be_picked(
    browser, place, market, inputs, monkeypatch
):
    escaped = MARKUP.replace("<", "&lt;")
    marked = {"category": escaped, "product_title": escaped}
    rows = [
        r | marked | {"body": r["body"].replace("lid", f"lid {escaped}")}
        for r in market.reviews[:600]
    ]
    taxonomy = place.folder / "taxonomy.toml"
    taxonomy.write_text(f"all.rename.spout = '{MARKUP}'\nall.add.lid = ['lid']")
    settings = "--set", f"aspects.taxonomy={taxonomy}"
    place.run("run", place.csv("<i>.csv", rows), inputs / "markup.csv", *settings)
    with opened(browser, place) as page:
        assert page.inner_text("h1:visible") == MARKUP
        page.locator("table [data-feature=lid]").first.click()
        assert f"lid {MARKUP[:20]}" in page.inner_text("dialog")
        page.keyboard.press("Escape")
        page.select_option("#category", index=1)
        assert page.inner_text("h1:visible") == "All products"
        titles = {row["title"] for row in place.rows("products") if row["category"] == "all"}
        assert set(
            page.locator(".category:visible [data-role=own] option").all_text_contents()
        ) >= titles - {None}
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
        assert "<i>.csv" in page.inner_text("#removed")

    monkeypatch.setattr(page_module, "MAX_BYTES", 1000)
    (report := place.warehouse / "report" / "index.html").unlink()
    place.run("report")
    assert "1 smaller categories" in report.read_text()
