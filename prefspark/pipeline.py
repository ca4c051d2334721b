"""The stages, each declared once. The commands and the skipping of finished work derive from it."""

import importlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from prefspark import tables as t
from prefspark.config import Settings
from prefspark.errors import UserError
from prefspark.progress import Progress
from prefspark.sources.loads import Load
from prefspark.step import Step
from prefspark.taxonomy import load_taxonomy
from prefspark.warehouse import Warehouse

REPORT_FILE = "report/index.html"


@dataclass(frozen=True)
class Stage:
    """A stage's code is `run` in the module of its name under `prefspark.stages`."""

    name: str
    purpose: str
    reads: tuple[t.Table, ...]
    writes: tuple[t.Table, ...]
    settings: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


_COUNTED = (t.REVIEWS, t.DUPLICATES, t.SHARED_REVIEWS)
_SCORED = (t.REVIEW_SCORES, t.ASPECTS)
_SENTIMENT = (t.CATEGORIES, t.CATEGORY_SENTIMENT, t.PRODUCT_SENTIMENT, t.FEATURE_SENTIMENT)
STAGES = (
    Stage(
        "ingest",
        "Store the reviews of new or changed files.",
        reads=(),
        writes=(t.REVIEWS, t.REJECTS, t.REPEATS, t.SOURCES, t.CATALOGUE, t.PRODUCTS),
        settings=("scope",),
    ),
    Stage(
        "dedup",
        "Set exact and near copies aside.",
        reads=(t.REVIEWS,),
        writes=(t.DUPLICATES, t.SHARED_REVIEWS),
        settings=("dedup",),
    ),
    Stage(
        "aspects",
        "Find each category's features.",
        reads=_COUNTED,
        writes=(t.ASPECTS,),
        settings=("aspects", "sample"),
    ),
    Stage(
        "score",
        "Score every mention of a feature.",
        reads=(*_COUNTED, t.ASPECTS),
        writes=(t.SCORERS, t.REVIEW_SCORES, t.MENTIONS),
        settings=("score", "sample"),
    ),
    Stage(
        "rank",
        "Rank features by information gain and by their cost in stars.",
        reads=(*_SCORED, t.PRODUCTS),
        writes=(t.FEATURE_GAIN, t.REVIEW_GAIN),
        settings=("rank",),
    ),
    Stage(
        "aggregate",
        "Average sentiment by product, feature and period.",
        reads=(*_SCORED, t.PRODUCTS),
        writes=(t.SENTIMENT, *_SENTIMENT),
        settings=("aggregate",),
    ),
    Stage(
        "forecast",
        "Forecast each feature's score for the coming period.",
        reads=(t.SENTIMENT, t.CATEGORY_SENTIMENT, t.CATEGORIES, t.PRODUCTS),
        writes=(t.FORECASTS, t.BACKTESTS, *t.SHARED),
        settings=("forecast", "sample"),
    ),
    Stage(
        "prelaunch",
        "Learn what is known before launch about a product's success.",
        reads=(*_COUNTED, *_SCORED, t.PRODUCT_SENTIMENT, t.CATEGORIES, t.PRODUCTS),
        writes=(t.LAUNCHES, *t.SHARED),
        settings=("prelaunch", "sample", "rank", "score"),
    ),
    Stage(
        "report",
        "Write the report.",
        reads=(
            *_COUNTED,
            *_SENTIMENT,
            t.MENTIONS,
            t.FEATURE_GAIN,
            t.PRODUCTS,
            t.SOURCES,
            t.REJECTS,
            t.FORECASTS,
            t.LAUNCHES,
        ),
        writes=(),
        settings=("sample",),
        files=(REPORT_FILE,),
    ),
)
BY_NAME = {stage.name: stage for stage in STAGES}


def stages_until(name: str | None) -> Sequence[Stage]:
    """Return the stages up to and including one, or all of them."""
    if name and name not in BY_NAME:
        raise UserError(f"--until takes one of {', '.join(BY_NAME)}, not {name!r}.")
    return STAGES[: STAGES.index(BY_NAME[name]) + 1] if name else STAGES


def run_stages(
    stages: Sequence[Stage],
    warehouse: Warehouse,
    settings: Settings,
    loads: Sequence[Load] = (),
) -> None:
    """Run and publish each stage whose inputs or settings have changed since it last ran."""
    progress = Progress()
    used = {stage.name: _settings_of(stage, settings) for stage in stages}
    shared: dict[str, Any] = {}
    for stage in stages:
        _require_inputs(stage, warehouse, loads)
        last = warehouse.last_run(stage.name)
        is_done = last and last["settings"] == used[stage.name] and _is_current(stage, warehouse)
        if is_done and (stage.reads or not loads) and all(map(warehouse.has, stage.files)):
            progress.skipped(stage.name)
            continue
        with progress.stage(stage.name) as doing:
            started = time.perf_counter()
            step = Step(stage.name, warehouse, settings, loads, doing, shared)
            summary = importlib.import_module(f"prefspark.stages.{stage.name}").run(step)
            warehouse.publish(
                stage=stage.name,
                seconds=time.perf_counter() - started,
                summary=summary.splitlines()[-1],
                settings=used[stage.name],
                inputs=_input_versions(stage, warehouse),
                outputs=step.versions,
                rows=step.row_counts,
            )
            step.release()
        progress.finished(stage.name, summary, time.perf_counter() - started)


def stale_stage(stage: Stage, warehouse: Warehouse) -> Stage | None:
    """Return the earliest stage that has to run before this one's tables fit the reviews."""
    behind = (stale_stage(before, warehouse) for before in _before(stage))
    return next(filter(None, behind), None if _is_current(stage, warehouse) else stage)


def _before(stage: Stage) -> list[Stage]:
    return [other for other in STAGES if set(other.writes) & set(stage.reads)]


def _input_versions(stage: Stage, warehouse: Warehouse) -> dict[str, int | None]:
    return {table.name: warehouse.version(table) for table in stage.reads}


def _is_current(stage: Stage, warehouse: Warehouse) -> bool:
    last = warehouse.last_run(stage.name)
    return last is not None and last["inputs"] == _input_versions(stage, warehouse)


def _require_inputs(stage: Stage, warehouse: Warehouse, loads: Sequence[Load]) -> None:
    if not loads and not warehouse.last_run("ingest"):
        raise UserError(f"{warehouse.root} holds no reviews yet. Start with: prefspark run FILE")
    for before in _before(stage):
        if stale := stale_stage(before, warehouse):
            raise UserError(
                f"{stage.name} needs {stale.name} to run first. "
                f"Run what is missing with: prefspark run --until {stage.name}"
            )


def _settings_of(stage: Stage, settings: Settings) -> str:
    used = settings.model_dump(mode="json", include=set(stage.settings))
    if "aspects" in used:  # what counts is the file's content, not its name
        used["aspects"]["taxonomy"] = load_taxonomy(settings.aspects.taxonomy).model_dump()
    return json.dumps(used)
