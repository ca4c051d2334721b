"""The fuzzy satisfaction index: from a survey, or else from the scores of features."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from prefspark.config import SatisfactionSettings
from prefspark.errors import UserError
from prefspark.models import qfd
from prefspark.sources.layouts import plain
from prefspark.stages.fanout import Row

EVERY_CATEGORY = ""  # consumers and surveys cross categories
Triangle = Sequence[float]
_STRENGTHS = {"very low": 0.0, "low": 0.25, "medium": 0.5, "high": 0.75, "very high": 1.0}


def survey_index(answers: Sequence[Row], settings: SatisfactionSettings) -> list[Row]:
    """Return the cuts of every index of the hierarchy. Without one, questions weigh the same."""
    questions = sorted({row["question"] for row in answers})
    ratings = {
        plain(name): _mean_answer([r for r in answers if plain(r["question"]) == plain(name)])
        for name in questions
    }
    primaries = {name: (own.importance, own.indices) for name, own in settings.hierarchy.items()}
    primaries = primaries or {name: ("medium", {name: "medium"}) for name in questions}
    secondaries = [name for _, indices in primaries.values() for name in indices]
    if missing := [name for name in secondaries if plain(name) not in ratings]:
        raise UserError(
            f"The survey has no answers on {missing[0]!r}, which satisfaction.hierarchy names. "
            f"Its questions: {', '.join(questions)}."
        )
    links = {frozenset(pair): _triangle(strength) for *pair, strength in settings.correlations}
    groups = [set(primaries), *(set(indices) for _, indices in primaries.values())]
    if unknown := [sorted(pair) for pair in links if not any(pair <= group for group in groups)]:
        raise UserError(
            f"satisfaction.correlations: {unknown[0]} are not siblings in the hierarchy."
        )

    def rows(alpha: float) -> Iterator[tuple[str, str, np.ndarray]]:
        parts = {}
        for name, (_, indices) in primaries.items():
            own = {index: qfd.cut(ratings[plain(index)], alpha) for index in indices}
            yield from (("secondary", *entry) for entry in own.items() if settings.hierarchy)
            parts[name] = _combine({n: _triangle(s) for n, s in indices.items()}, own, links, alpha)
            yield "primary", name, parts[name]
        weights = {name: _triangle(importance) for name, (importance, _) in primaries.items()}
        yield "overall", "overall", _combine(weights, parts, links, alpha)

    return [_row(EVERY_CATEGORY, alpha, *entry) for alpha in qfd.ALPHAS for entry in rows(alpha)]


def review_index(category: str, scores: Sequence[Row], gains: Sequence[Row]) -> list[Row]:
    """Return the cuts from each feature's score with its interval, weighted by its FIG."""
    weights = {
        row["aspect"]: np.clip(
            row["fig"] + np.array([-2, 0, 2]) / np.sqrt(row["reviews"]), 0, 1
        ).tolist()
        for row in sorted(gains, key=lambda row: row["aspect"])
        if row["fig"]
    }
    ratings = {r["aspect"]: (np.array([r["low"], r["score"], r["high"]]) + 1) / 2 for r in scores}
    weights, rows = {name: weight for name, weight in weights.items() if name in ratings}, []
    for alpha in qfd.ALPHAS if weights else ():
        cuts = {name: qfd.cut(ratings[name], alpha) for name in weights}
        rows += [_row(category, alpha, "primary", *entry) for entry in cuts.items()]
        rows.append(_row(category, alpha, "overall", "overall", _combine(weights, cuts, {}, alpha)))
    return rows


def _combine(
    weights: Mapping[str, Triangle],
    cuts: Mapping[str, np.ndarray],
    links: Mapping[frozenset[str], Triangle],
    alpha: float,
) -> np.ndarray:
    correlations = [
        [(1, 1, 1) if a == b else links.get(frozenset((a, b)), (0, 0, 0)) for b in weights]
        for a in weights
    ]
    shares = qfd.normalise(
        qfd.cut(np.array(list(weights.values())), alpha), qfd.cut(np.array(correlations), alpha)
    )
    return qfd.weighted_average(shares, np.array([cuts[name] for name in weights]))


def _triangle(strength: str | Triangle) -> Triangle:
    if not isinstance(strength, str):
        return strength
    return [min(max(_STRENGTHS[strength] + step, 0), 1) for step in (-0.25, 0, 0.25)]


def _mean_answer(rows: Sequence[Row]) -> np.ndarray:
    answers, scale, counts = np.array(
        sorted((r["answer"], r["scale"], r["respondents"]) for r in rows)
    ).T
    return np.average(qfd.answer_triangle(answers, scale), axis=0, weights=counts)


def _row(category: str, alpha: float, level: str, name: str, cut: np.ndarray) -> Row:
    return {
        "category": category,
        "level": level,
        "name": name,
        "alpha": alpha,
        "low": cut[0],
        "high": cut[1],
    }
