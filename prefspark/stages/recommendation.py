"""A category's candidates and their evidence, from the folds of the design stage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from prefspark.config import Settings
from prefspark.models.encoding import Encoder
from prefspark.models.gain import Z_95
from prefspark.models.metrics import mean_figures
from prefspark.models.planning import Planner, Product
from prefspark.models.responses import (
    FALSE_ALARMS,
    FOLDS,
    MEAN,
    MIN_PRODUCTS,
    MODEL,
    Response,
    Sample,
)
from prefspark.models.space import Space
from prefspark.stages.fanout import Findings, Row
from prefspark.stages.sampling import seed_for
from prefspark.tables import DESIGN_MODELS, DESIGNS

BRIEF = ("", 0)  # as the key of a result
CURVES = "curves"  # its name in `models`
_CURVE_POINTS, _DRAWN_PRODUCTS, _NEAREST = 25, 120, 3
WORTHWHILE_GAIN = 0.02
_NONE = "No specification is recommended: "


@dataclass
class Brief:
    """What a category's design rests on. `fault` says why the user's settings do not fit it."""

    planner: Planner
    products: list[Product]
    encoder: Encoder
    values: np.ndarray
    weights: dict[str, float] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)  # each sample's products
    fault: str | None = None


def conclude(
    category: str, results: Sequence[tuple[tuple[str, int], Any]], settings: Settings
) -> Iterator[tuple[str, pa.Table]]:
    """Judge each feature's model, and search with those that hold."""
    findings, by_key, seed = (
        Findings("design", category),
        dict(results),
        seed_for(category, settings.sample),
    )
    brief: Brief = by_key[BRIEF]
    fitted, errors = {}, []
    for aspect, sample in brief.samples.items():
        held = {model: np.empty(len(sample.scores)) for model in by_key[aspect, 0]}
        for fold in range(FOLDS):
            for model, scores in by_key[aspect, fold].items():
                held[model][fold::FOLDS] = scores
        fitted[aspect] = Response.of(sample, held[MODEL], held[MEAN], by_key[aspect, FOLDS])
        weights = sample.evidence / sample.evidence.mean()
        errors.append({m: weights * np.abs(scores - sample.scores) for m, scores in held.items()})
    if errors:
        joined = {
            (model, "mae"): np.concatenate([own[model] for own in errors]) for model in errors[0]
        }
        joined |= {
            (m, "mae_minus_mean"): e - joined[MEAN, "mae"]
            for (m, _), e in joined.items()
            if m != MEAN
        }
        findings.figures(
            "design", mean_figures(joined, np.concatenate(list(brief.rows.values())), seed)
        )
    driving = {a: r for a, r in fitted.items() if r.used and r.p_value < FALSE_ALARMS / len(fitted)}
    total = sum(brief.weights.values())
    weights_of = {aspect: weight / total for aspect, weight in brief.weights.items()}
    findings.add(
        DESIGN_MODELS,
        (_model_row(a, w, brief, fitted.get(a), a in driving) for a, w in weights_of.items()),
    )
    findings.model(
        CURVES, [c for aspect, own in driving.items() for c in _curves(aspect, own, brief.encoder)]
    )
    candidates, reason = list[Row](), _obstacle(brief, driving)
    if not reason:
        candidates, reason = _recommend(brief, driving, weights_of, settings, seed)
    findings.add(DESIGNS, candidates)
    if not candidates:
        findings.note(_NONE + reason)
    return iter(findings)


def _obstacle(brief: Brief, driving: Mapping[str, Response]) -> str:
    if brief.fault:
        return brief.fault
    if not brief.encoder.attributes:
        return "nothing is known in which the products differ. A catalogue (--products) can add it."
    if not brief.weights:
        return "no feature is significant or costs stars."
    if not brief.samples:
        return f"that takes {MIN_PRODUCTS} products with opinions on a feature that matters."
    return "" if driving else "no feature's model clearly beats the mean on held-out products."


def _recommend(
    brief: Brief,
    driving: Mapping[str, Response],
    weights: Mapping[str, float],
    settings: Settings,
    seed: int,
) -> tuple[list[Row], str]:
    """Return the candidates whose gain is clearly above zero, and the reason if there are none."""

    def gain(values: np.ndarray) -> np.ndarray:
        return np.sum([weights[a] * own.gain(values) for a, own in driving.items()], axis=0)

    space, columns = (
        Space(brief.encoder, settings.design),
        [c for r in driving.values() for c in r.used],
    )
    found, searched = space.search(gain, columns, brief.values, settings.design.candidates, seed)
    if not len(found):
        return [], "no real product comes near what design.bounds, fixed and constraints allow."
    draws = (
        weights[a] * own.gain_draws(found, seed + n) for n, (a, own) in enumerate(driving.items())
    )
    margins, gains = Z_95 * np.sum(list(draws), axis=0).std(axis=0), gain(found)
    specs = [space.describe(values, searched) for values in found]
    chances, nearest = brief.planner.chances("success", specs), brief.planner.comparables(specs)
    changes = {aspect: own.gain(found) for aspect, own in driving.items()}
    # Within the user's own limits, the best there is answers the question even without a gain.
    is_wanted = (gains > np.maximum(margins, WORTHWHILE_GAIN)) | (
        bool(space.named) & (np.arange(len(found)) == 0)
    )
    rows = [
        {
            "rank": rank,
            "specification": sorted(specs[at].items()),
            "gain": gains[at],
            "low": gains[at] - margins[at],
            "high": gains[at] + margins[at],
            "chance": None if np.isnan(chances[at]) else chances[at],
            "changes": [(aspect, own[at]) for aspect, own in changes.items()],
            "nearest": [product.parent_id for product in nearest[at][:_NEAREST]],
        }
        for rank, at in enumerate(np.flatnonzero(is_wanted), 1)
    ]
    return rows, (
        f"only the scores on {', '.join(driving)} go with the attributes, and the gain to be had "
        "from them is small or uncertain."
    )


def _model_row(
    aspect: str, weight: float, brief: Brief, response: Response | None, drives: bool
) -> Row:
    row = {"aspect": aspect, "weight": weight, "drives": drives}
    if response is None:
        return row | {"reason": "too few products with opinions on it and known attributes"}
    return row | {
        "products": len(response.sample.scores),
        "formula": response.formula(brief.encoder.labels, aspect),
        "skill": response.skill,
        "msc": response.model.msc_,
        "reason": None if drives else "does not clearly beat the mean on held-out products",
    }


def _curves(aspect: str, response: Response, encoder: Encoder) -> Iterator[Row]:
    """Yield the score along each attribute, averaged over the real products' other attributes."""
    sample = response.sample
    for column in response.used:
        attribute = encoder.attributes[encoder.owners[column]]
        steps = np.linspace(
            attribute.low, attribute.high, _CURVE_POINTS if attribute.kind == "number" else 2
        )
        scores = []
        for step in steps:
            values = np.where(np.arange(sample.values.shape[1]) == column, step, sample.values)
            scores.append(
                response.average + np.average(response.gain(values), weights=sample.evidence)
            )
        drawn = np.column_stack([sample.values[:, column], sample.scores, sample.reviews])
        yield {
            "aspect": aspect,
            "attribute": encoder.labels[column],
            "is_number": attribute.kind == "number",
            "curve": np.column_stack([steps, scores]).tolist(),
            "products": drawn[:_DRAWN_PRODUCTS].tolist(),
        }
