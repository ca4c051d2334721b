import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefspark.models.encoding import Encoder, spec_of
from prefspark.text.attributes import format_number, parse_number, quantities, read_attributes
from prefspark.text.titles import find_brands, find_strays, model_keys


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1875 Watt dryer", {"watts": 1875}),
        ("1,875-watt", {"watts": 1875}),
        ("1.875kW", {"watts": 1875}),
        ("0.7 cu.ft. oven", {"litres": 19.822}),
        ("1-1/2-cubic-foot", {"litres": 42.475}),
        ("SUV (3.3L 6cyl 8A)", {"litres": 3.3, "cylinders": 6}),
        ("1,7 l", {"litres": 1.7}),
        ('16 MP 5x Optical Zoom 2.7" LCD', {"megapixels": 16, "zoom": 5, "inches": 2.7}),
        ("64GB 4G phone with 4GB RAM", {"gigabytes": 64}),
        ("model WB250W, 2 in 1, 1/0 w", {"watts": 0}),
    ],
)
def test_quantities_come_in_one_unit(text, expected):
    assert quantities(text) == pytest.approx(expected, abs=1e-3)


@given(st.text("0123456789.,/- $wlkg'e"))
def test_any_cell_is_a_number_or_none(text):
    assert parse_number(text) is None or abs(parse_number(text)) < float("inf")


@given(st.floats(-1e8, 1e8).filter(lambda value: abs(value) > 1e-6))
def test_a_written_number_reads_back(value):
    assert parse_number(format_number(value)) == pytest.approx(value, rel=1e-3)


def test_descriptions_add_to_the_title_and_cells_win():
    listed = {"Watts": "1800", "about": "A cordless jug that holds 1700 ml and looks the part."}
    assert read_attributes("Ionic jug 2 kW + 64GB card", listed) == listed | {
        "ionic": "yes",
        "cordless": "yes",
        "litres": "1.7",
    }


def test_strays_are_other_things_and_parts():
    dryers = [
        f"Acme {word} ionic hair dryer" for word in ["pro", "max", "mini", "neo", "lux", "eco"]
    ] * 4
    others = ["Dental floss", "Hair dryer holder", "Nozzle for hair dryers", "Acme ionic 2000"]
    kind, reasons = find_strays([*dryers, *others, None], [50] * 24 + [3] * 5)
    assert (kind, list(map(bool, reasons[23:]))) == (
        "dryer",
        [False, True, True, True, False, False],
    )


def test_a_mixed_category_has_no_strays():
    titles = [f"{brand} {kind}" for brand in "ABCDEFGH" for kind in ("kettle", "toaster", "iron")]
    assert find_strays(titles, [900] + [10] * 23) == (None, [None] * 24)


def test_brands_lead_titles():
    titles = ["conair dryer", "Conair 1875W", "Travel dryer by Conair", "ionic dryer", None]
    assert find_brands(titles) == ["conair".title()] * 3 + [None, None]


def test_colour_variants_share_a_key_and_plain_namesakes_do_not():
    keys = model_keys(["Jug 9 (Red)", "Jug 9, deep blue", "Jug 8 (Red)", "Kettle", "Kettle"])
    assert keys[0] == keys[1] != keys[2]
    assert keys[3:] == [None, None]


def test_missing_and_categorical_values():
    cells = [
        {
            "Power": f"{1 + n / 10} kW",
            "watts": str(1000 + 100 * n),
            "body": "ab"[n % 2],
            "price": "0",
        }
        | ({"ionic": "yes"} if n < 6 else {})
        for n in range(20)
    ]
    encoder = Encoder.fit([spec_of({"attributes": own}) for own in cells])
    assert encoder.labels == ["power", "body=a", "body=b", "ionic"]
    rows = encoder.values([{"watts": "1500", "body": "B", "ionic": "yes"}, {"body": "new"}])
    assert rows.tolist() == [[1500, 0, 1, 1], [2000, 0, 0, 0]]
    assert encoder.attributes[0].fault({"power": "9 kW"}) == "power 9000 is outside 1000 to 2900"
