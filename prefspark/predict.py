"""Answers for planned products, from the stored models. No JVM is started."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TextIO

from prefspark import show
from prefspark.errors import UserError
from prefspark.models.encoding import spec_of
from prefspark.models.planning import FIRST_RATING, PLANNER, Planner, Product
from prefspark.progress import printable
from prefspark.show import Row
from prefspark.sources.layouts import match_catalogue, plain
from prefspark.sources.sheets import Sheet
from prefspark.tables import MODELS, NOTES
from prefspark.text.attributes import YES, parse_number, read_attributes, words_of
from prefspark.warehouse import Warehouse

_WIDTH = 100


def predict_candidates(sheet: Sheet, warehouse: Warehouse) -> tuple[list[Row], list[str]]:
    """Return an answer for each row, in order, and what a reader should know beside them."""
    stored = show.query(warehouse, MODELS, f"stage = 'prelaunch' AND name = '{PLANNER}'", None)[1]
    models = {row["category"]: row["data"] for row in stored}
    fields = match_catalogue(sheet.names).columns
    fields |= {plain(name): name for name in sheet.names if plain(name) == "category"}
    numbers: dict[str, list[int]] = {}
    for number in range(len(sheet.rows)):
        numbers.setdefault(_category(sheet, number, fields, list(models)), []).append(number)
    cautions = [row for row in warehouse.rows(NOTES) if row["stage"] == "prelaunch"]
    answers, used = dict[int, Row](), set(fields.values())
    for category, own in numbers.items():
        planner = Planner.model_validate_json(models[category])
        columns = _known_columns(sheet.names, planner)
        specs = [_spec(sheet, number, fields, columns, planner) for number in own]
        note = " ".join(sorted(row["note"] for row in cautions if row["category"] == category))
        for number, answer in zip(own, _answers(planner, specs), strict=True):
            names = (sheet.rows[number].get(fields.get(f, "")) for f in ("product_id", "title"))
            name = next(filter(None, names), f"row {number + 1}")
            answers[number] = {
                "product": name,
                "category": category,
                **answer,
                "note": note or None,
            }
        used |= columns.keys()
        known = ", ".join(attribute.name for attribute in planner.encoder.attributes)
        if known and not any(specs):
            raise UserError(
                f"{sheet.source}: nothing in it describes a product of {category}. "
                f"Give a column `title`, or some of: {known}."
            )
    unused = [name for name in sheet.names if name not in used]
    notes = [f"No model uses the columns {', '.join(unused)}."] if unused else []
    return [answers[number] for number in sorted(answers)], notes


def write_answers(answers: Sequence[Row], form: show.Format, out: TextIO) -> None:
    """Write answers as paragraphs, as JSON, or as CSV with a column for each feature."""
    if form == "json":
        show.write_rows([], answers, form, out)
    elif form == "csv":
        rows = [_flat(answer) for answer in answers]
        blank = dict.fromkeys(name for row in rows for name in row)
        show.write_rows(list(blank), (blank | row for row in rows), form, out)
    else:
        for answer in answers:
            out.write(printable(_paragraph(answer)))
        for note in dict.fromkeys(answer["note"] for answer in answers if answer["note"]):
            out.write(printable(textwrap.fill(note, _WIDTH)) + "\n")


def _category(sheet: Sheet, number: int, fields: Mapping[str, str], held: Sequence[str]) -> str:
    if not held:
        raise UserError("The warehouse holds no products that a model could learn from.")
    asked = sheet.rows[number].get(fields.get("category", ""))
    matching = [name for name in held if not asked or name.casefold() == asked.casefold()]
    if len(matching) != 1:
        cause = f"there is no category {asked!r}" if asked else "it needs a column `category`"
        raise sheet.fault(number, f"{cause}. The warehouse holds: {', '.join(held[:20])}.")
    return matching[0]


def _known_columns(names: Sequence[str], planner: Planner) -> dict[str, str]:
    known = {plain(name): name for each in planner.attributes for name in each.names}
    known[plain(FIRST_RATING)] = FIRST_RATING
    return {name: known[plain(name)] for name in names if plain(name) in known}


def _spec(
    sheet: Sheet,
    number: int,
    fields: Mapping[str, str],
    columns: Mapping[str, str],
    planner: Planner,
) -> dict[str, str]:
    """Read a row as a real product is read, with the descriptors and brands that were seen."""
    row = sheet.rows[number]
    title = row.get(fields.get("title", ""))
    numeric = {name for each in planner.attributes if each.kind != "choice" for name in each.names}
    cells = {
        columns.get(name, name): cell for name, cell in row.items() if name not in fields.values()
    }
    for name in sorted(cells.keys() & {*numeric, FIRST_RATING}):
        if (value := parse_number(cells[name])) is None:
            raise sheet.fault(number, f"{name} is {cells[name]!r}, not a number or yes or no.")
        if name == FIRST_RATING:
            cells[name] = str(value)
    flags = {name for each in planner.attributes if each.kind == "flag" for name in each.names}
    attributes = dict.fromkeys(flags.intersection(words_of(title or "")), YES)
    attributes |= read_attributes(title, cells)
    unused = cells.keys() - columns.values()
    described = {name: cell for name, cell in attributes.items() if name not in unused}
    for kind, known in planner.names.items():
        named = (name for name in known if f" {name.casefold()} " in f" {title or ''} ".casefold())
        described[kind] = row.get(fields.get(kind, "")) or max(named, key=len, default="")
    return spec_of({"attributes": described})


def _answers(planner: Planner, specs: Sequence[dict[str, str]]) -> list[Row]:
    chances = [planner.chances(outcome, specs) for outcome in ("success", "popular")]
    scores, answers = planner.scores(specs), []
    for at, (spec, comparables) in enumerate(zip(specs, planner.comparables(specs), strict=True)):
        success, popular = (None if math.isnan(c[at]) else round(float(c[at]), 3) for c in chances)
        faults = planner.faults(spec)
        features = {
            name: dict(zip(("score", "low", "high"), own[:, at].round(3).tolist(), strict=True))
            for name, own in scores.items()
        }
        answers.append(
            {
                "chance": success,
                "chance_popular": popular,
                "drivers": [f"{name} {effect:+.0%}" for name, effect in planner.drivers(spec)],
                "outside": bool(faults),
                "outside_because": faults,
                "features": features,
                "comparables": list(map(_describe, comparables)),
            }
        )
    return answers


def _describe(product: Product) -> str:
    stars = f"{product.rating:.1f} stars, " if product.rating else ""
    name = textwrap.shorten(product.title or product.parent_id, 70, placeholder="…")
    return f"{name} ({stars}{product.reviews:,} review{'s' * (product.reviews != 1)})"


def _flat(answer: Row) -> Row:
    cells: Row = {name: "; ".join(v) if isinstance(v, list) else v for name, v in answer.items()}
    return cells | {f"score_{name}": own["score"] for name, own in cells.pop("features").items()}


def _paragraph(answer: Row) -> str:
    features = sorted(answer["features"].items(), key=lambda entry: -entry[1]["score"])
    lines = {
        "outside what was seen": "; ".join(answer["outside_because"]),
        "chance of success": "not given" if answer["chance"] is None else f"{answer['chance']:.0%}",
        "moved by": ", ".join(answer["drivers"]),
        "chance of many reviews": answer["chance_popular"] and f"{answer['chance_popular']:.0%}",
        "expected scores (80%)": ", ".join(
            f"{name} {s['score']:+.2f} ±{(s['high'] - s['low']) / 2:.2f}".replace(" ", "\xa0")
            for name, s in features
        ),
        "comparable products": "\n".join(answer["comparables"]),
    }
    text = f"{answer['product']}\n"
    for label, content in lines.items():
        parts = [
            p for line in (content or "").splitlines() for p in textwrap.wrap(line, _WIDTH - 4)
        ]
        text += "".join(f"  {'' if n else label:<24}{part}\n" for n, part in enumerate(parts))
    return text.replace("\xa0", " ") + "\n"
