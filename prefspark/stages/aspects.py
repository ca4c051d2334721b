"""Finds each category's features in a sample of its reviews, and applies the user's taxonomy."""

from collections import Counter

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.blocks import collect, from_rows, to_frame, union
from prefspark.config import Settings
from prefspark.errors import UserError
from prefspark.stages.sampling import held_categories, is_full, read_sample, seed_for, stored_state
from prefspark.step import Step
from prefspark.tables import ASPECTS
from prefspark.taxonomy import Edits, Taxonomy, load_taxonomy
from prefspark.text.aspects import Aspect

_NAMED_IN_SUMMARY = 8


def find_aspects(samples: RDD, settings: Settings | None = None) -> DataFrame:
    """Return the `aspects` table for the result of `sample_reviews`."""
    chosen = settings or Settings()
    taxonomy = load_taxonomy(chosen.aspects.taxonomy)

    def fit(category: str, sample: pa.Table) -> pa.Table:
        from prefspark.text.discovery import discover  # executors need it, the driver does not

        edits, aspects = taxonomy.edits_for(category), []
        if all(each.discover for each in edits):
            aspects = discover(
                sample["text"].to_pylist(),
                sample["product_title"].drop_null().unique().to_pylist(),
                limit=chosen.aspects.limit,
                method=chosen.aspects.method,
                seed=seed_for(category, chosen.sample),
            )
        for each in edits:
            aspects = edit(aspects, each)
        listed = [
            {
                "category": category,
                "aspect": aspect.name,
                "terms": aspect.terms,
                "origin": aspect.origin,
                "position": position,
                "fixed": is_full(sample, chosen.sample),
            }
            for position, aspect in enumerate(aspects)
        ]
        return pa.Table.from_pylist(listed, ASPECTS.arrow)

    return to_frame(samples.map(lambda entry: fit(*entry)), ASPECTS)


def edit(aspects: list[Aspect], edits: Edits) -> list[Aspect]:
    """Drop, rename and add features. A term that the user gives leaves the feature that had it."""
    dropped = {name.casefold() for name in edits.drop}
    renamed = {old.casefold(): new for old, new in edits.rename.items()}
    claimed = {term.casefold() for terms in edits.add.values() for term in terms}
    parts = [
        Aspect(
            renamed.get(aspect.name.casefold(), aspect.name),
            tuple(term for term in aspect.terms if term.casefold() not in claimed),
            "user" if aspect.name.casefold() in renamed else aspect.origin,
        )
        for aspect in aspects
        if aspect.name.casefold() not in dropped
    ]
    merged: dict[str, Aspect] = {}
    for part in (
        *parts,
        *(Aspect(name, tuple(terms), "user") for name, terms in edits.add.items()),
    ):
        if first := merged.get(part.name.casefold()):
            part = Aspect(part.name, tuple(dict.fromkeys(first.terms + part.terms)), "user")
        merged[part.name.casefold()] = part
    return [aspect for aspect in merged.values() if aspect.terms]


def aspects_by_category(aspects: DataFrame) -> dict[str, list[Aspect]]:
    """Return the `aspects` table on the driver, each category's features in their positions."""
    found: dict[str, list[Aspect]] = {}
    for row in sorted(collect(aspects), key=lambda row: row["position"]):
        aspect = Aspect(row["aspect"], tuple(row["terms"]), row["origin"])
        found.setdefault(row["category"], []).append(aspect)
    return found


def run(step: Step) -> str:
    _check_categories(load_taxonomy(step.settings.aspects.taxonomy), step)
    step.doing("reading a sample")
    kept = stored_state(step, ASPECTS)
    found = find_aspects(read_sample(step, {row["category"] for row in kept}), step.settings)
    step.write(
        {ASPECTS: union(ASPECTS, found, from_rows(step.spark, kept, ASPECTS)) if kept else found}
    )
    rows = step.rows(ASPECTS)
    counts = Counter(row["category"] for row in rows)
    if len(counts) != 1:
        return f"{len(rows):,} features in {len(counts):,} categories"
    return f"{len(rows)} features, led by " + ", ".join(
        r["aspect"] for r in rows[:_NAMED_IN_SUMMARY]
    )


def _check_categories(taxonomy: Taxonomy, step: Step) -> None:
    known = sorted(held_categories(step))
    held = {name.casefold() for name in known}
    if taxonomy.category and not held & {name.casefold() for name in taxonomy.category}:
        raise UserError(
            f"The taxonomy names the categories {list(taxonomy.category)}, "
            f"but the warehouse holds {known[:20]}."
        )
