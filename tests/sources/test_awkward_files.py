import datetime
import json

import pytest

from prefspark.errors import UserError
from prefspark.sources.files import find_sources

HEADER = "product_id,rating,date,text\n"
ROWS = "P1,5,2021-01-13,Good\nP2,2,2021-01-14,Bad\n"


def essence(reviews):
    return [(r["product_id"], r["rating"], str(r["review_date"]), r["body"]) for r in reviews]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + HEADER + ROWS,
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace("\n", "\r\r\n"),
        (HEADER + ROWS).rstrip(),
        (HEADER + ROWS).replace(",", " , "),
        "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
        "Reviews\nExported today, by us\n\n" + HEADER + ROWS,
        HEADER + ROWS.replace("\nP2", "\n\n,,,\n  \n" + HEADER + "P2"),
        HEADER + ROWS.replace("\n", ",,\n"),
        (HEADER + ROWS).replace("\n", ",\n"),
        HEADER.replace("\n", ",notes\n") + ROWS,
        "ASIN,Star Rating,Date of Review,REVIEW-TEXT\n" + ROWS,
        '"Product\nID",Rating,Date,"Review\nText"\n' + ROWS,
        HEADER.replace(",", ", ") + '"P1", "5", "2021-01-13", "Good"\nP2, 2, 2021-01-14, Bad\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read_text, content):
    reviews, rejects = read_text(content)
    assert (essence(reviews), rejects) == (essence(read_text(HEADER + ROWS)[0]), [])


def test_an_unclosed_quote_does_not_swallow_the_rows_below(read_text):
    reviews, _ = read_text(HEADER + 'P0,4,2021-01-12,"Fine\n' + ROWS + 'P3,1,2021-01-15,"No, no"\n')
    assert [review["body"] for review in reviews] == ['"Fine', "Good", "Bad", "No, no"]


def test_quotes_escaped_with_a_backslash_or_not_at_all(read_text):
    for cell in (r'"A \"big\", red mug"', '"A "big" red mug"'):
        body = read_text(f"{HEADER}P1,5,2021-01-13,{cell}\n")[0][0]["body"]
        assert body.replace(",", "") == 'A "big" red mug'


def test_rows_that_cannot_be_used_keep_their_text_and_reason(read_text):
    bad = "P3,4,2021-01-15,a,b\nP4,,2021-01-15,Unrated\nP5,3,2021-01-15, \n,3,2021-01-15,Whose\n"
    reviews, rejects = read_text(HEADER + ROWS * 2 + bad)
    assert len(reviews) == 4
    assert [reject.reason for reject in rejects] == [
        *("wrong number of columns", "unusable rating", "no text", "no product")
    ]
    assert rejects[0].raw == "P3,4,2021-01-15,a,b"
    assert "Unrated" in rejects[1].raw


def test_the_date_order_comes_from_the_whole_file(read_text):
    content = HEADER + f"P1,5,02/03/2021,{'long ' * 200}\n" * 6000 + "P1,5,13/03/2021,Last\n"
    assert read_text(content)[0][0]["review_date"] == datetime.date(2021, 3, 2)


@pytest.mark.parametrize(
    ("content", "cause", "cure"),
    [
        (HEADER + "P1,5,02/03/2021,a\n", "input.date_order", {"date_order": "dmy"}),
        (HEADER + "P,5,13/03/21,a\nP,5,03/14/21,b\nP,5,2/3/21,c\n", "mixed", {"date_order": "dmy"}),
        (HEADER + "P1,9,,a\nP1,7,,b\nP1,4,,c\n", "input.rating_scale", {"rating_scale": 10}),
        (
            HEADER + "P1,1,,a\nP1,1,,b\nP1,0,,c\n",
            "input.columns.rating",
            {"columns": {"rating": ""}},
        ),
        (HEADER + "P1,good,,a\n", "input.columns.rating", {"columns": {"rating": ""}}),
        ((HEADER + ROWS).encode("utf-16"), "input.encoding", {"encoding": "utf-16"}),
        ((HEADER + "P1,5,,Café\n").encode("cp1252"), "input.encoding", {"encoding": "cp1252"}),
        ("Artikel,Meinung\nP1,gut\n", "input.columns.body", {"columns": {"body": "meinung"}}),
        ("rating~text\n5~a\n", "columns", {"delimiter": "~"}),
    ],
)
def test_a_refusal_names_the_setting_that_settles_it(read_text, content, cause, cure):
    with pytest.raises(UserError, match=cause):
        read_text(content)
    reviews, rejects = read_text(content, **cure)
    assert reviews
    assert not rejects


def test_a_layout_in_the_settings_applies_only_to_files_that_fit_it(read_text):
    layouts = {"shop": {"body": "Meinung", "rating": "Sterne"}}
    assert read_text("Meinung;Sterne\ngut;4,5\n", layouts=layouts)[0][0]["rating"] == 4.5
    assert len(read_text(HEADER + ROWS, layouts=layouts)[0]) == 2


def test_a_parent_can_be_derived(read_text):
    derive = {"parent_id": {"column": "item", "pattern": r"^\d{4} (\S+ \S+)"}}
    [review] = read_text("item,text\n2017 Kia Soul Wagon,Fun\n", derive=derive)[0]
    assert (review["product_id"], review["parent_id"]) == ("2017 Kia Soul Wagon", "Kia Soul")


def test_json_lines_survive_a_bad_line_and_changing_types(read_text):
    rows = [{"asin": 7, "rating": 5, "text": "a"}, {"asin": "B", "rating": "4", "text": "b"}]
    lines = [
        '{"asin": "cut',
        *map(json.dumps, rows),
        "{'asin': 'C', 'rating': 3, 'text': 'caf\\xe9'}",
    ]
    reviews, rejects = read_text("\n".join(lines), "a.json")
    assert [(r["product_id"], r["body"]) for r in reviews] == [
        ("7", "a"),
        ("B", "b"),
        ("C", "café"),
    ]
    assert [reject.reason for reject in rejects] == ["not valid JSON"]


def test_folders_and_globs(tmp_path):
    names = ["_a [1].csv", "deep/b c.JSON.gz", "README.txt", ".hidden.csv", "~$a.xlsx", "x.png"]
    (tmp_path / "deep").mkdir()
    for name in names:
        (tmp_path / name).touch()
    found = find_sources([str(tmp_path), str(tmp_path / "*.csv"), str(tmp_path / names[0])])
    assert [source.stem for source in found] == ["_a [1]", "b c"]
    with pytest.raises(UserError, match="no such file"):
        find_sources([str(tmp_path / "*.tsv")])


def test_ids_that_passed_through_floats(read_text):
    reviews, _ = read_text("review_id,product_id,text\n1.23457E+11,77.0,a\n5.0,077,b\n")
    assert [(r["review_id"], r["product_id"]) for r in reviews] == [(None, "77"), ("5", "077")]


def test_stray_quotes_on_two_lines_of_a_tsv_do_not_fuse_them(read_text):
    reviews, _ = read_text('rating\ttext\n5\t"Big\n4\tOnly 12"\n')
    assert [review["body"] for review in reviews] == ['"Big', 'Only 12"']
