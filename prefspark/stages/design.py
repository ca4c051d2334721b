"""Recommends specifications: those that the best liked products' attributes point to.

1. For each feature that is significant or costs stars, a fuzzy polynomial relates attributes to the
   score. It is fitted on folds of products, and once on all.
2. A feature drives the search only if its model clearly beats the mean on the held-out products.
3. A swarm searches the allowed specifications near real ones, for the best weighted score.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from prefspark import tables as t
from prefspark.blocks import to_blocks
from prefspark.config import DesignSettings, Settings
from prefspark.errors import UserError
from prefspark.models import responses
from prefspark.models.encoding import Encoder
from prefspark.models.planning import PLANNER, Planner
from prefspark.models.responses import FOLDS, MIN_PRODUCTS, Sample
from prefspark.models.space import Space
from prefspark.stages.fanout import (
    Row,
    as_frames,
    by_categories,
    fan_in,
    fan_out,
    rows_of,
    run_each,
    whole,
)
from prefspark.stages.recommendation import BRIEF, Brief, conclude
from prefspark.stages.sampling import seed_for
from prefspark.step import Step
from prefspark.text.attributes import YES

_TABLES = (t.DESIGNS, t.DESIGN_MODELS, *t.SHARED)
_MAX_PRODUCTS, _ONE_BRAND = 1000, 0.9


class Designs(NamedTuple):
    """The tables of these names."""

    designs: DataFrame
    design_models: DataFrame
    evaluations: DataFrame
    models: DataFrame
    notes: DataFrame


def design(
    models: DataFrame,
    product_sentiment: DataFrame,
    feature_gain: DataFrame,
    settings: Settings | None = None,
) -> Designs:
    """Return the candidates, and the models behind them. `models` is that of `prelaunch`."""
    chosen = settings or Settings()
    is_planner = (pc.field("stage") == "prelaunch") & (pc.field("name") == PLANNER)
    tables = by_categories(
        whole(models, t.MODELS)
        .map(lambda block: block.filter(is_planner))
        .filter(lambda b: len(b) > 0),
        to_blocks(product_sentiment, ["category", "parent_id", "aspect", "score", "reviews"]),
        whole(feature_gain, t.FEATURE_GAIN),
    )
    folds = run_each(tables, lambda category, own: make_folds(category, own, chosen)).cache()
    if chosen.design.model_dump(
        include={"bounds", "fixed", "constraints", "weights"}, exclude_defaults=True
    ):
        faults = (
            folds.filter(lambda e: e[0][1:] == BRIEF).map(lambda e: (e[0], e[1].fault)).collect()
        )
        if faults and all(fault for _, fault in faults):
            raise UserError(min(faults)[1])
    results = fan_out(folds, lambda key, task: run_fold(key, task, chosen))
    findings = fan_in(results, lambda category, own: conclude(category, own, chosen))
    return Designs(*as_frames(findings, _TABLES))


def run(step: Step) -> str:
    step.doing("relating attributes to scores")
    sentiment, gains = step.read(t.PRODUCT_SENTIMENT), step.read(t.FEATURE_GAIN)
    found = design(step.read(t.MODELS), sentiment, gains, step.settings)
    count, *_ = step.write(dict(zip(_TABLES, found, strict=True)))
    if not count:
        return "no specification stands out: `prefspark show notes` says why"
    driving = [row for row in step.rows(t.DESIGN_MODELS) if row["drives"]]
    return f"{count:,} candidates, from {len(driving):,} features that go with attributes"


def make_folds(
    category: str, tables: Sequence[pa.Table | None], settings: Settings
) -> Iterator[tuple[tuple[str, str, int], Any]]:
    """Yield the brief, and each feature's folds. The last of them holds no product out."""
    stored, sentiment, gains = tables
    if stored is None or sentiment is None:
        return
    planner = Planner.model_validate_json(stored["data"][0].as_py())
    products = sorted(planner.products, key=lambda p: (-p.reviews, p.parent_id))[:_MAX_PRODUCTS]
    specs = _without_brands([product.spec for product in products])
    encoder = Encoder.fit(specs)
    brief = Brief(planner, products, encoder, encoder.values(specs))
    try:
        Space(encoder, settings.design)
        brief.weights = _weights(rows_of(gains, "aspect"), settings.design)
    except UserError as error:
        brief.fault = str(error)
    ids = pa.array([product.parent_id for product in products])
    scores = sentiment.append_column("row", pc.index_in(sentiment["parent_id"], ids)).drop_null()
    for aspect in brief.weights if encoder.attributes else ():
        own = scores.filter(pc.field("aspect") == aspect).sort_by("row")
        rows, score, reviews = (own[name].to_numpy() for name in ("row", "score", "reviews"))
        if len(rows) >= MIN_PRODUCTS:
            brief.samples[aspect] = Sample(brief.values[rows], score, reviews)
            brief.rows[aspect] = rows
    yield (category, *BRIEF), brief
    for aspect, sample in brief.samples.items():
        for fold in range(FOLDS + 1):
            yield (category, aspect, fold), sample


def run_fold(key: tuple[str, str, int], task: Any, settings: Settings) -> Iterator[tuple[str, Any]]:
    """Yield the held-out scores of a fold, or the model of all products."""
    (category, aspect, fold), result = key, task
    seed = seed_for(f"{category} {aspect}", settings.sample)
    if isinstance(task, Sample) and fold == FOLDS:
        result = responses.fit_polynomial(task, seed)
    elif isinstance(task, Sample):
        is_held = np.arange(len(task.scores)) % FOLDS == fold
        train, asked = task.rows(~is_held), task.values[is_held]
        result = responses.predict_fold(train, asked, seed, settings.design.compare)
    yield category, (key[1:], result)


def _without_brands(specs: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Leave out what cannot be designed: brand, line, and words that only one brand uses."""
    users: dict[str, Counter[str | None]] = defaultdict(Counter)
    for spec in specs:
        for name in (name for name, cell in spec.items() if cell == YES):
            users[name][spec.get("brand")] += 1
    has_rivals = len({spec.get("brand") for spec in specs}) > 2
    own = {
        name
        for name, brands in users.items()
        for brand, count in brands.most_common(1)
        if has_rivals and brand and count >= _ONE_BRAND * brands.total()
    }
    return [
        {n: cell for n, cell in spec.items() if n not in {"brand", "line", *own}} for spec in specs
    ]


def _weights(features: Sequence[Row], settings: DesignSettings) -> dict[str, float]:
    """Return the user's weights, or else the costs in stars; without ratings, the complaints."""
    names = {row["aspect"].casefold(): row["aspect"] for row in features}
    if unknown := [name for name in settings.weights if name.casefold() not in names]:
        raise UserError(
            f"design.weights names {unknown[0]!r}. The features: {', '.join(names.values())}."
        )
    if settings.weights:
        return {
            names[name.casefold()]: weight for name, weight in settings.weights.items() if weight
        }
    if all(row["star_impact"] is None for row in features):
        return {
            row["aspect"]: row["complaint_share"]
            for row in features
            if row["complaint_share"] >= 0.02
        }
    telling = (row for row in features if row["significant"] or (row["star_impact_high"] or 0) < 0)
    return {row["aspect"]: max(-row["star_impact"], 1e-3) for row in telling}
