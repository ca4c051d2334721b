"""Catalogues: files with a row for each product, in any of the formats that reviews come in."""

import re
from collections.abc import Iterator
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from prefspark.config import InputSettings
from prefspark.sources import values
from prefspark.sources.dates import parse_dates
from prefspark.sources.files import Source, naming
from prefspark.sources.jsons import Json
from prefspark.sources.layouts import match_catalogue
from prefspark.sources.limits import Unreadable
from prefspark.sources.plan import ReadPlan, plan_source
from prefspark.sources.raw import Broken, RawBatch

# What customers did after launch is an outcome, and links describe nothing.
_NOT_ATTRIBUTES = re.compile(
    r"(?<![a-z])(?<!energy.)(?<!power.)(?:ratings?|stars?|reviews?|ranks?|sales|sold|votes|returns"
    r"|also|related|similar|bought|url|link|img|images?|videos)(?![a-z])"
    r"|avgrating|averagerating|ratingcount|numratings|review(?:count|url)|(?:num|total)reviews"
    r"|salesrank|imurl|^(?:overall|score|video|success|in.scope)$"
)


def plan_catalogue(source: Source, settings: InputSettings) -> ReadPlan:
    """Work out how to read a catalogue, or say why it is none."""
    plan = plan_source(source, settings, is_catalogue=True)
    with naming(source):
        if "product_id" not in plan.layout.columns:
            raise Unreadable(
                f"no column holds the product's id (its columns: {plan.listed_names}). "
                "Name one of them product_id."
            )
    return plan


def _describes(column: str) -> bool:
    return not _NOT_ATTRIBUTES.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())


def read_catalogue(plan: ReadPlan) -> Iterator[tuple[pa.Table, list[Broken], int]]:
    """Yield products, rejects, and the number of rows that name an earlier row's product."""
    seen: set[str] = set()
    with naming(plan.source):
        for batch in plan.format.batches(plan.source):
            products, kept, rejects, repeats = products_of(batch, plan), [], list(batch.broken), 0
            for row, product in enumerate(products["product_id"].to_pylist()):
                if product is None:
                    if products["attributes"][row].as_py() or products["title"][row].is_valid:
                        rejects.append(Broken(batch.describe(row), "no product"))
                elif product in seen:
                    repeats += 1
                elif product != plan.layout.columns["product_id"]:  # or it is the header again
                    seen.add(product)
                    kept.append(row)
            yield products.take(pa.array(kept, pa.int64())), rejects, repeats


def read_embedded(plan: ReadPlan) -> Iterator[pa.Table]:
    """Yield the products that a JSON file describes beside their lists of reviews."""
    with naming(plan.source):
        for batch in cast(Json, plan.format).holders(plan.source):
            products = products_of(batch, plan)
            ids = pc.coalesce(products["product_id"], products["title"]).fill_null(plan.source.stem)
            yield products.set_column(0, "product_id", ids)


def products_of(batch: RawBatch, plan: ReadPlan) -> pa.Table:
    """Return a batch as rows of `catalogue`."""
    columns = match_catalogue(batch.names).columns

    def field(name: str) -> pa.Array:
        if name not in columns:
            return pa.nulls(batch.rows, pa.string())
        clean = values.clean_id if name == "product_id" else values.clean_name
        return clean(batch.column(columns[name]))

    others = [name for name in batch.names if name not in columns.values() and _describes(name)]
    attributes: list[list[tuple[str, str]]] = [[] for _ in range(batch.rows)]
    for name in others:
        for listed, value in zip(
            attributes, values.clean_name(batch.column(name)).to_pylist(), strict=True
        ):
            if value is not None:
                listed.append((name, value))
    return pa.table(
        {
            "product_id": field("product_id"),
            **{name: values.clean_text(field(name)) for name in ("title", "brand", "line")},
            "launch_date": parse_dates(field("launch_date"), plan.date_order)[0],
            "attributes": pa.array(attributes, pa.map_(pa.string(), pa.string())),
            "embedded": pa.repeat(not plan.is_catalogue, batch.rows),
        }
    )
