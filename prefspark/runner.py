"""Running stages: those that are not up to date, each published whole."""

import importlib
import json
import time
from collections.abc import Sequence
from typing import Any

from prefspark.config import Settings
from prefspark.errors import UserError
from prefspark.pipeline import STAGES, Stage
from prefspark.progress import Progress
from prefspark.step import Request, Step
from prefspark.taxonomy import load_taxonomy
from prefspark.warehouse import Warehouse


def run_stages(
    stages: Sequence[Stage], warehouse: Warehouse, settings: Settings, request: Request
) -> None:
    """Run and publish each stage whose inputs or settings have changed since it last ran."""
    progress = Progress()
    used = {stage.name: _settings_of(stage, settings) for stage in stages}
    shared: dict[str, Any] = {}
    for stage in stages:
        _require_inputs(stage, warehouse, request)
        last = warehouse.last_run(stage.name)
        is_refit = request.refit and stage.keeps_state
        if not last or is_refit or last["settings"] != used[stage.name]:
            last = None
        is_asked = not stage.reads and request.changes_reviews
        has_files = all(map(warehouse.has, stage.files))
        if last and _is_current(stage, warehouse) and has_files and not is_asked:
            progress.skipped(stage.name)
            continue
        with progress.stage(stage.name) as doing:
            started = time.perf_counter()
            step = Step(stage.name, warehouse, settings, request, last, doing, shared)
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


def run_as_before(warehouse: Warehouse, request: Request) -> None:
    """Carry out a request, and update every stage that has run, with the settings that it had."""
    for stage in STAGES:
        if last := warehouse.last_run(stage.name):
            run_stages([stage], warehouse, Settings.model_validate_json(last["settings"]), request)


def stale_stage(stage: Stage, warehouse: Warehouse) -> Stage | None:
    """Return the earliest stage that has to run before this one's tables fit the reviews."""
    stale: dict[str, Stage | None] = {}
    for each in STAGES[: STAGES.index(stage) + 1]:
        behind = (stale[before.name] for before in each.needs)
        own = None if _is_current(each, warehouse) else each
        stale[each.name] = next(filter(None, behind), own)
    return stale[stage.name]


def _input_versions(stage: Stage, warehouse: Warehouse) -> dict[str, int | None]:
    return {table.name: warehouse.revision(table) for table in stage.reads}


def _is_current(stage: Stage, warehouse: Warehouse) -> bool:
    last = warehouse.last_run(stage.name)
    return last is not None and last["inputs"] == _input_versions(stage, warehouse)


def _require_inputs(stage: Stage, warehouse: Warehouse, request: Request) -> None:
    if not request.loads and not warehouse.last_run("ingest"):
        raise UserError(f"{warehouse.root} holds no reviews yet. Start with: prefspark run FILE")
    for before in stage.needs:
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
