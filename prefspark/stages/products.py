"""One row for each parent product: its names, its attributes, and whether it is a stray."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.blocks import (
    count_rows,
    gather_by,
    gather_categories,
    group_by,
    partition_count,
    sum_up,
    to_blocks,
    to_frame,
)
from prefspark.config import ScopeSettings
from prefspark.errors import UserError
from prefspark.step import Step
from prefspark.tables import CATALOGUE, PRODUCTS, REVIEWS
from prefspark.text.attributes import YES, read_attributes, words_of
from prefspark.text.titles import find_brands, find_descriptors, find_strays, model_keys

Row = dict[str, Any]
_IDS = ["parent_id", "product_id"]
_NAMES = ["category", "product_title", "brand", "line"]
_LISTED = ("title", "brand", "line", "launch_date")
_TOTALS = {
    **{name: (name, "sum") for name in ("reviews", "rated", "stars")},
    "first_review": ("first_review", "min"),
    "last_review": ("last_review", "max"),
}


def describe_products(
    reviews: DataFrame, catalogue: DataFrame | None = None, settings: ScopeSettings | None = None
) -> DataFrame:
    """Return the `products` table. A catalogue's ids may be of parents or of their variants."""
    chosen, partitions = settings or ScopeSettings(), partition_count(reviews.sparkSession)
    blocks = to_blocks(reviews, [*_IDS, *_NAMES, "rating", "review_date"])
    variants = gather_by(sum_up(blocks, _variants), "parent_id", partitions)
    parts = [variants.flatMap(lambda rows: _parents(rows).to_batches())]
    if catalogue is not None:
        parts.append(_entries(variants, to_blocks(catalogue, CATALOGUE.columns), partitions))
    categories = gather_categories(*parts, partitions=partitions).values()
    return to_frame(categories.map(lambda tables: _describe(chosen, *tables)), PRODUCTS)


def store_products(step: Step) -> tuple[int, int]:
    """Write `products` for what the running stage has stored. Count them, and the strays."""
    scope = step.settings.scope
    catalogue = step.read(CATALOGUE) if count_rows(step.read(CATALOGUE)) else None
    [count] = step.write({PRODUCTS: describe_products(step.read(REVIEWS), catalogue, scope)})
    named = pa.array([*scope.keep, *scope.drop], pa.string())
    counts = (
        to_blocks(step.read(PRODUCTS), ["parent_id", "in_scope"])
        .map(lambda b: (b["in_scope"].false_count, b[0].filter(pc.is_in(b[0], named)).to_pylist()))
        .collect()
    )
    if unknown := set(named.to_pylist()).difference(*(ids for _, ids in counts)):
        raise UserError(f"scope.keep and scope.drop name no parent product {min(unknown)!r}.")
    return count, sum(strays for strays, _ in counts)


def _variants(reviews: pa.Table) -> pa.Table:
    return group_by(
        reviews,
        [*_IDS, *_NAMES],
        reviews=("parent_id", "count"),
        rated=("rating", "count"),
        stars=("rating", "sum"),
        first_review=("review_date", "min"),
        last_review=("review_date", "max"),
    )


def _parents(variants: pa.Table) -> pa.Table:
    """Take the names from the earliest review, as later ones were not known at launch."""
    earliest = variants.sort_by([(name, "ascending") for name in ("first_review", *_NAMES)])
    rows = group_by(earliest, ["parent_id"], **{n: (n, "first") for n in _NAMES}, **_TOTALS)
    rows = rows.append_column("rating", pc.divide(rows["stars"], rows["rated"]))
    return rows.rename_columns({"product_title": "title"}).drop_columns(["stars", "rated"])


def _entries(variants: RDD, catalogue: RDD, partitions: int) -> RDD:
    """Return the catalogue's rows for products with reviews, with their parent and category."""

    def ids(rows: pa.Table) -> pa.Table:
        parents = _parents(rows).select(["parent_id", "category"])
        own = parents.append_column("product_id", parents["parent_id"])
        others = group_by(rows, _IDS).join(parents, "parent_id").select(own.column_names)
        return group_by(pa.concat_tables([own, others]), own.column_names)

    def match(rows: pa.Table) -> list[pa.RecordBatch]:
        if not {"parent_id", "source"} <= set(rows.column_names):
            return []
        is_id = rows["parent_id"].is_valid()
        listed = rows.filter(pc.invert(is_id)).select(CATALOGUE.columns)
        places = listed.select(["product_id"]).append_column(
            "row", pa.array(range(len(listed)), pa.int64())
        )
        owners = rows.filter(is_id).select([*_IDS, "category"])
        pairs = owners.join(places, "product_id", join_type="inner")
        found = listed.take(pairs["row"]).append_column("parent_id", pairs["parent_id"])
        return list(filter(len, found.append_column("category", pairs["category"]).to_batches()))

    return gather_by(variants.map(ids) + catalogue, "product_id", partitions).flatMap(match)


def _describe(scope: ScopeSettings, parents: pa.Table, entries: pa.Table | None = None) -> pa.Table:
    products = {row["parent_id"]: row for row in parents.sort_by("parent_id").to_pylist()}
    listed = {parent: Row(attributes={}) for parent in products}
    found = entries.to_pylist(maps_as_pydicts="lossy") if entries else []
    for entry in sorted(found, key=_precedence):
        own = listed[entry["parent_id"]]
        own.update({name: entry[name] for name in _LISTED if entry[name]})
        own["attributes"] |= entry["attributes"]
    rows = [row | {"launch_date": row["first_review"]} | listed[p] for p, row in products.items()]

    kind, reasons = find_strays([row["title"] for row in rows], [row["reviews"] for row in rows])
    kept, dropped = set(scope.keep), set(scope.drop)
    for row, reason in zip(rows, reasons, strict=True):
        reason = reason if scope.find_strays and row["parent_id"] not in kept else None
        row["stray_reason"] = "named in scope.drop" if row["parent_id"] in dropped else reason
        row["in_scope"] = not row["stray_reason"]
        row["attributes"] = read_attributes(row["title"], row["attributes"])
    _read_titles([row for row in rows if row["in_scope"]], kind)
    for row in rows:
        row["attributes"] = sorted(row["attributes"].items())
    return pa.Table.from_pylist(rows, PRODUCTS.arrow)


def _precedence(entry: Row) -> tuple[Any, ...]:
    """The last wins: a catalogue over a review file, and the parent's own id over a variant's."""
    is_parent = entry["product_id"] == entry["parent_id"]
    place = (entry[name] for name in ("product_id", "source", "source_version"))
    return not entry["embedded"], is_parent, *place


def _read_titles(rows: list[Row], kind: str | None) -> None:
    titles = [row["title"] for row in rows]
    brands = [row["brand"] for row in rows]
    found = brands if all(brands) else find_brands(titles)
    for row, brand, key in zip(rows, found, model_keys(titles), strict=True):
        row.update(brand=row["brand"] or brand, model_key=key)
    names = {word for brand in {row["brand"] or "" for row in rows} for word in words_of(brand)}
    for row, words in zip(rows, find_descriptors(titles, {*names, kind or ""}), strict=True):
        given = {name.casefold() for name in row["attributes"]}
        row["attributes"] |= dict.fromkeys(words - given, YES)
