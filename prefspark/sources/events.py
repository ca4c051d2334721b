"""Event logs: a row for each click, bookmark, cart or purchase of a consumer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark.config import InputSettings
from prefspark.sources import values
from prefspark.sources.dates import ORDERS, parse_dates
from prefspark.sources.files import Source, naming
from prefspark.sources.layouts import EVENTS_LAYOUT, TEXT_SCORE, Layout, event_actions, match_events
from prefspark.sources.limits import Unreadable
from prefspark.sources.plan import ReadPlan, ambiguous_dates, sniff_format
from prefspark.sources.raw import Broken, RawBatch

NO_YEAR = 2096  # a leap year, for a log that gives none
_NEEDED = ("customer_id", "action", "time")
_WITHOUT_YEAR = r"^(\d\d?[-/.]\d\d?)($|[ T]\d\d?:)"
_CLOCK = re.compile(r"[ t](\d\d?)(?::(\d\d)(?::(\d\d))?|$)[\d.]* ?([ap]m)?")


def plan_events(source: Source, settings: InputSettings) -> ReadPlan:
    """Work out how to read a log, or say why it is none."""

    def score(names: Sequence[str]) -> int:
        return TEXT_SCORE * len(match_events(names))

    with naming(source):
        found = sniff_format(source, settings, score)
        evidence, names = Counter[str](), getattr(found, "names", [])
        for batch in found.batches(source):
            names = batch.names
            if "time" in (columns := match_events(names)):
                evidence += parse_dates(_with_year(batch.column(columns["time"])), None)[1]
            if not evidence or evidence.keys() & ORDERS:
                break
        layout = Layout(EVENTS_LAYOUT, match_events(names))
        shown = sorted(filter(evidence.__getitem__, ORDERS), key=evidence.__getitem__)
        order = settings.date_order or (shown[-1] if shown else None)
        plan = ReadPlan(source, found, names, layout, order, settings)
        if missing := [field for field in _NEEDED if field not in layout.columns]:
            raise Unreadable(
                f"an event log needs a column {missing[0]} (its columns: {plan.listed_names})."
            )
        if evidence and not order:
            raise Unreadable(ambiguous_dates())
    return plan


def read_events(plan: ReadPlan) -> Iterator[tuple[pa.Table, list[Broken], int]]:
    """Yield rows of `events`. A row that cannot be read refuses the file."""
    actions, before = (
        event_actions(plan.names) | {c.lower(): a for c, a in plan.settings.actions.items()},
        0,
    )
    with naming(plan.source):
        for batch in plan.format.batches(plan.source):
            if batch.broken:
                raise Unreadable(
                    f"{batch.broken[0].reason} in the row {batch.broken[0].raw[:100]!r}."
                )
            yield _events(batch, plan, actions, before), [], 0
            before += batch.rows


def _events(batch: RawBatch, plan: ReadPlan, actions: dict[str, str], before: int) -> pa.Table:
    absent, columns = pa.nulls(batch.rows, pa.string()), plan.layout.columns
    raw = {
        f: values.clean_id(batch.column(n)) if n in batch.names else absent
        for f, n in columns.items()
    }
    rows = pa.table(
        {
            "customer_id": raw["customer_id"],
            "item_id": raw.get("item_id", absent),
            "label": raw.get("label", absent),
            "action": values.by_value(raw["action"], actions.get, pa.string()),
            "day": parse_dates(_with_year(raw["time"]), plan.date_order)[0],
            "second": values.by_value(raw["time"], _second_of_day, pa.int32()),
        }
    )
    is_header = pc.equal(raw["action"], columns["action"]).fill_null(False).to_numpy(False)
    is_filler = is_header | np.all([cells.is_null() for cells in raw.values()], axis=0)
    for field, parsed in zip(_NEEDED, ("customer_id", "action", "day"), strict=True):
        for at in np.flatnonzero(rows[parsed].is_null().to_numpy() & ~is_filler)[:1].tolist():
            cell = raw[field][at].as_py()
            cause = f"is {cell!r}, which cannot be read" if cell else "is empty"
            cure = " Say what it means, as in --set input.actions.7=buy." * bool(
                cell and field == "action"
            )
            raise Unreadable(f"row {before + at + 1}: {columns[field]} {cause}.{cure}")
    return rows.filter(~is_filler)


def _with_year(times: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(
        pc.utf8_trim_whitespace(times), _WITHOUT_YEAR, rf"\1/{NO_YEAR}\2"
    )


def _second_of_day(time: str) -> int:
    if re.fullmatch(r"\d{10,19}", time):
        return int(time[:10]) % 86_400
    if re.fullmatch(r"\d{5}[.,]\d+", time):  # a spreadsheet's days
        return round(float(f"0.{time[6:]}") * 86_400)
    if not (clock := _CLOCK.search(time)):
        return 0
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
    return 3600 * hour + 60 * int(clock[2] or 0) + int(clock[3] or 0)
