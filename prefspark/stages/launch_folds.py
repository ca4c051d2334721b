"""The folds of the prelaunch stage, and a category's tables from their results."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark.config import Settings
from prefspark.models import success
from prefspark.models.encoding import Encoder, Spec
from prefspark.models.launches import OUTCOMES, Past, review_floor
from prefspark.models.metrics import Figure
from prefspark.models.planning import PLANNER, Classifier, Planner, Product, Standing
from prefspark.models.success import BRAND_HISTORY, CLASSIFIERS, MIN_HELD_OUT, MIN_PRODUCTS
from prefspark.stages.families import Market, read_market
from prefspark.stages.fanout import Findings, Row, rows_of
from prefspark.stages.sampling import seed_for
from prefspark.tables import LAUNCHES

TASKS = {"success": "prelaunch", "popular": "prelaunch_volume"}
_BRAND_COLUMNS = {"success": 0, "popular": -1}  # of a standing: the rating, and the volume
_MAX_FOLDS, _FLOOR_PRODUCTS = 32, 10
_OVERVIEW, _FINAL = ("", 0), 1 << 30  # as keys of results


class Rows(NamedTuple):
    """Some launches, as the classifiers see them."""

    numbers: np.ndarray
    specs: list[Spec]
    standing: Standing
    days: np.ndarray


class Overview(NamedTuple):
    """What a category's tables need beside its folds. The arrays have a row for each family."""

    members: list[list[Row]]
    columns: dict[str, np.ndarray]
    brands: np.ndarray
    planner: Planner
    notes: list[str]


def make_folds(
    category: str, tables: Sequence[pa.Table | None], settings: Settings
) -> Iterator[tuple[tuple[str, str, int], Any]]:
    """Yield the overview, and for each outcome a fold for each half window and the final fit.

    Folds begin on fixed days of the calendar, so that later reviews do not move them.
    """
    listed, scored, sentiment = tables
    products = [product for product in rows_of(listed, "parent_id") if product["in_scope"]]
    if not products or scored is None or sentiment is None:
        return
    market = read_market(products, scored, settings.prelaunch)
    launches, dated, window = market.launches, market.dated, settings.prelaunch.window_days
    end = int(market.reviews.day.max(initial=0)) + 1
    past = Past(launches.days[:dated], launches.specs[:dated], market.reviews, window)
    standing, planner = past.at_launch(market.first_rating[:dated]), _planner(market, sentiment)
    planner.records = past.records(end)
    outcomes = {name: launches.outcome(name, end) for name in OUTCOMES}
    columns = {"reviews": launches.reviews, "rating": launches.rating, **outcomes}
    notes = list(_notes(market, outcomes["success"], settings))
    yield (category, *_OVERVIEW), Overview(market.members, columns, standing.brand, planner, notes)

    def rows(chosen: np.ndarray) -> Rows:
        numbers = np.flatnonzero(chosen)
        parts = Standing(*(part[numbers] for part in standing))
        return Rows(numbers, [launches.specs[n] for n in numbers], parts, launches.days[numbers])

    starts = launches.days - launches.days % (window // 2)
    for start in (*np.unique(starts[:dated])[-_MAX_FOLDS:].tolist(), _FINAL):
        for name in OUTCOMES:
            known = launches.outcome(name, min(start, end))
            if success.can_learn(known):
                is_known, is_tested = np.isfinite(known), (starts == start) & (start < _FINAL)
                yield (category, name, start), (rows(is_known), known[is_known], rows(is_tested))


def run_fold(key: tuple[str, str, int], task: Any) -> Iterator[tuple[str, Any]]:
    """Yield a fold's launches with each model's chances, or the final classifiers."""
    result = task
    if not isinstance(task, Overview):
        train, outcomes, test = task
        result = success.fit_classifiers(
            train.specs, train.standing, train.days, outcomes, _BRAND_COLUMNS[key[1]]
        )
        if key[2] != _FINAL:
            chances = {n: model.chances(test.specs, test.standing) for n, model in result.items()}
            result = test.numbers, chances
    yield key[0], (key[1:], result)


def conclude(
    category: str, results: Sequence[tuple[tuple[str, int], Any]], settings: Settings
) -> Iterator[tuple[str, pa.Table]]:
    """Judge the held-out chances, and store the classifier with the lower Brier score."""
    findings, by_key = Findings("prelaunch", category), dict(results)
    members, columns, brands, planner, notes = by_key.pop(_OVERVIEW)
    for name, task in TASKS.items():
        final: dict[str, Classifier] | None = by_key.pop((name, _FINAL), None)
        if not final:
            continue
        chances = {model: np.full(len(members), np.nan) for model in final}
        folds = [result for key, result in by_key.items() if key[0] == name]
        for fold, (numbers, own) in enumerate(folds, 1):
            for model, chance in own.items():
                chances[model][numbers] = chance
            if name == "success":
                columns.setdefault("fold", np.full(len(members), np.nan))[numbers] = fold
        held = np.flatnonzero(np.isfinite(columns[name] + chances["lr"]))
        figures = []
        if len(held) >= MIN_HELD_OUT and np.ptp(columns[name][held]):
            tested = {model: chance[held] for model, chance in chances.items()}
            seed = seed_for(category, settings.sample)
            figures = success.judge(
                columns[name][held], tested, brands[held, _BRAND_COLUMNS[name]], seed
            )
        findings.figures(task, figures)
        briers = [
            (f.value, f.model) for f in figures if f.metric == "brier" and f.model in CLASSIFIERS
        ]
        planner.classifiers[name] = final[best := min(briers, default=(0, "lr"))[1]]
        if name == "success":
            notes += _verdict(figures, best)
            kept = {"lr": "lr", "svm": "svm", "brand": BRAND_HISTORY}
            columns |= {f"chance_{label}": chances[model] for label, model in kept.items()}
    _add_launches(findings, members, columns)
    findings.model(PLANNER, planner.model_dump())
    for note in notes:
        findings.note(note)
    return iter(findings)


def _planner(market: Market, sentiment: pa.Table) -> Planner:
    specs = market.launches.specs
    leads = [max(family, key=lambda row: row["reviews"]) for family in market.members]
    encoder, features = Encoder.fit(specs), {}
    inputs, ids = encoder.transform(specs), pa.array([lead["parent_id"] for lead in leads])
    scores = sentiment.append_column("row", pc.index_in(sentiment["parent_id"], ids)).drop_null()
    for aspect in sorted(scores["aspect"].unique().to_pylist()):
        own = scores.filter(pc.field("aspect") == aspect).sort_by("row")
        row, score, reviews = (own[name].to_numpy() for name in ("row", "score", "reviews"))
        features[aspect] = success.fit_feature_score(inputs[row], score, reviews)
    products = [Product(**lead, spec=spec) for lead, spec in zip(leads, specs, strict=True)]
    return Planner(encoder=encoder, features=features, products=products)


def _notes(market: Market, outcomes: np.ndarray, settings: Settings) -> Iterator[str]:
    chosen, known = settings.prelaunch, int(np.isfinite(outcomes).sum())
    lack = "No chance of success is given, only comparable products: "
    if not len(market.reviews.day):
        yield f"{lack}the reviews have no dates."
    elif known < MIN_PRODUCTS:
        yield (
            f"{lack}that takes {MIN_PRODUCTS} products with {chosen.min_reviews} rated reviews "
            f"in their first {chosen.window_days} days, and there are {known}."
        )
    elif not success.can_learn(outcomes):
        yield f"{lack}nearly all products have the same outcome."
    counts = [max(row["reviews"] for row in family) for family in market.members]
    if len(counts) >= _FLOOR_PRODUCTS and (floor := review_floor(counts)):
        yield (
            f"Next to no product has fewer than {floor} reviews, so the dump probably leaves out "
            "those that flopped. A chance of success holds among products that got that far."
        )


def _verdict(figures: list[Figure], model: str) -> Iterator[str]:
    auc = next((f for f in figures if (f.model, f.metric) == (model, "auc")), None)
    if auc is None:
        yield (
            f"The chances of success are untested: fewer than {MIN_HELD_OUT} products were "
            "launched after enough outcomes were known."
        )
    elif (auc.low or 0) <= 0.5:
        yield (
            f"On {auc.n:,} later launches the chances of success did not clearly beat a coin toss "
            f"(AUC {auc.value:.2f}, {auc.low:.2f} to {auc.high:.2f}). Do not rely on them."
        )


def _add_launches(
    findings: Findings, members: list[list[Row]], columns: dict[str, np.ndarray]
) -> None:
    kinds = {"reviews": int, "fold": int, **dict.fromkeys(OUTCOMES, bool)}
    rows = []
    for number, family in enumerate(members):
        values = ((name, column[number]) for name, column in columns.items())
        shared = {name: kinds.get(name, float)(v) for name, v in values if np.isfinite(v)}
        shared |= {"family": family[0]["parent_id"], "launch_date": family[0]["launch_date"]}
        rows += [shared | {"parent_id": row["parent_id"]} for row in family]
    findings.add(LAUNCHES, rows)
