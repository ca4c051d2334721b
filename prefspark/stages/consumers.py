"""Consumers' segments and activity classes, and the modes of days, from their events."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame
from scipy.ndimage import median_filter

from prefspark.blocks import gather_by, group_by, partition_count, sum_up, to_blocks, to_frame
from prefspark.models.mixtures import ACTIVITY, Mixture, activity_classes
from prefspark.stages.counted import CountedReviews
from prefspark.stages.fanout import Row
from prefspark.tables import CONSUMERS, EVENTS
from prefspark.text.buffers import hash_rows

_SAMPLE, _DAYS, _LABELS, _TREND_DAYS = 5000, 1096, 4, 29
_DESCRIBED = {
    True: ("events", "active periods", "items", "purchases", "bookmarks and carts"),
    False: ("events", "active periods", "items", "rating"),
}


class Behaviour(NamedTuple):
    """Blocks with the columns of `events` and a `rating`; from a log, or else from the reviews."""

    blocks: RDD
    is_log: bool
    partitions: int

    @classmethod
    def of_log(cls, events: DataFrame) -> "Behaviour":
        blocks = to_blocks(events, EVENTS.columns[:6])
        rated = blocks.map(lambda b: b.append_column("rating", pa.nulls(len(b), pa.float64())))
        return cls(rated, True, partition_count(events.sparkSession))

    @classmethod
    def of_reviews(cls, counted: CountedReviews) -> "Behaviour":
        def as_events(batch: pa.RecordBatch) -> pa.RecordBatch:
            own = batch.filter(batch["counts_for_category"])
            columns = [*own.columns[1:4], pa.repeat("review", len(own)), own["review_date"]]
            second = pa.repeat(pa.scalar(0, pa.int32()), len(own))
            return pa.record_batch(
                [*columns, second, own["rating"]], [*EVENTS.columns[:6], "rating"]
            )

        blocks = counted.blocks(["customer_id", "parent_id", "category", "review_date", "rating"])
        return cls(blocks.map(as_events), False, partition_count(counted.spark))

    def by_consumer(self) -> RDD:
        """Return tables that each hold all the events of their consumers."""
        named = self.blocks.map(lambda block: block.filter(block["customer_id"].is_valid()))
        return gather_by(named, "customer_id", self.partitions)


def segment_consumers(behaviour: Behaviour, seed: int) -> tuple[DataFrame, list[Row]]:
    """Return `consumers`, and their rows of `segments`. One event alone shows no behaviour."""
    names, is_log = _DESCRIBED[behaviour.is_log], behaviour.is_log
    summaries = behaviour.by_consumer().map(lambda rows: _summarise(rows, is_log)).cache()
    parts = summaries.map(
        lambda s: (s[0], s[1][["acts", "acting periods"]].sum(), s[1].nsmallest(_SAMPLE, "hash"))
    ).collect()
    singles = sum(count for count, _, _ in parts)
    rows: list[Row] = [
        {"kind": "consumers", "name": "seen once", "size": singles, "means": []}
    ] * bool(singles)
    sample = pd.concat([own for _, _, own in parts]).nsmallest(_SAMPLE, "hash") if parts else []
    if not len(sample):
        return to_frame(summaries.context.emptyRDD(), CONSUMERS), rows
    sums = np.sum([totals for _, totals, _ in parts], axis=0)
    acts, periods = sums / summaries.map(lambda summary: len(summary[1])).sum()
    mixture = Mixture().fit(_inputs(sample, names), seed)

    def assign(own: pd.DataFrame) -> pd.DataFrame:
        classes = activity_classes(
            own["acts"].to_numpy(), own["acting periods"].to_numpy(), (acts, periods)
        )
        groups = mixture.groups(_inputs(own, names))
        return own.assign(
            segment=[f"segment {group}" for group in groups], activity=np.array(ACTIVITY)[classes]
        )

    assigned = summaries.values().filter(lambda own: len(own) > 0).map(assign).cache()
    kinds = {"consumers": "segment", "activity": "activity"}
    totals = assigned.map(
        lambda own: [own.groupby(by)[list(names)].agg(["sum", "count"]) for by in kinds.values()]
    )
    for kind, each in zip(kinds, zip(*totals.collect(), strict=True), strict=True):
        rows += _described(kind, pd.concat(each).groupby(level=0).sum())
    listed = assigned.map(
        lambda own: pa.Table.from_pandas(own.rename(columns={"active periods": "periods"}))
    )
    return to_frame(listed, CONSUMERS), rows


def find_modes(behaviour: Behaviour, seed: int) -> tuple[list[Row], list[Row]]:
    """Return `modes`, and their rows of `segments`: days, by their events under each main label."""

    def count(rows: pa.Table) -> pa.Table:
        labelled = pa.table(
            {"day": rows["day"], "label": pc.coalesce(rows["label"], rows["action"])}
        )
        return group_by(labelled.drop_null(), ["day", "label"], events=("day", "count"))

    parts = [part for part in sum_up(behaviour.blocks, count).collect() if len(part)]
    if not parts:
        return [], []
    counts = pa.concat_tables(parts).to_pandas(date_as_object=False)
    labels = (
        counts.groupby("label")["events"].sum().sort_values(ascending=False, kind="stable").index
    )
    counts["label"] = counts["label"].where(counts["label"].isin(labels[:_LABELS]), "other labels")
    days = counts.pivot_table("events", "day", "label", "sum", 0).asfreq("D", fill_value=0)[-_DAYS:]
    # The root evens out a count's variance, and a running median takes the growth away.
    roots = np.sqrt(days.to_numpy() + 3 / 8)
    against_usual = roots - median_filter(roots, (_TREND_DAYS, 1), mode="mirror")
    groups = Mixture().fit(against_usual, seed).groups(against_usual)
    days = days.rename(columns="events: {}".format).assign(events=days.sum(axis=1))
    modes = [f"mode {group}" for group in groups]
    listed = zip(days.index.date, modes, days["events"].tolist(), strict=True)
    rows = [{"day": day, "mode": mode, "events": events} for day, mode, events in listed]
    return rows, list(_described("days", days.groupby(np.array(modes)).agg(["sum", "count"])))


def _summarise(events: pa.Table, is_log: bool) -> tuple[int, pd.DataFrame]:
    """Return the number of consumers seen once, and a row for each of the others."""
    hashes = hash_rows(events["customer_id"]).view(np.int64)
    is_again = pd.Series(hashes).duplicated(keep=False).to_numpy()
    rows = events.filter(is_again).append_column("hash", pa.array(hashes[is_again]))
    # Weeks in a log, months in reviews. The paper's activity counts what goes beyond a click.
    period = pc.divide(rows["day"].cast(pa.int32()), 7 if is_log else 30)
    is_act = pc.not_equal(rows["action"], "click")
    more = {
        "period": period,
        "act": is_act,
        "acting": pc.if_else(is_act, period, None),
        "buy": pc.equal(rows["action"], "buy"),
        "keep": pc.is_in(rows["action"], pa.array(["bookmark", "cart"])),
    }
    totals = {
        "events": ("hash", "count"),
        "active periods": ("period", "count_distinct"),
        "items": ("item_id", "count_distinct"),
        "purchases": ("buy", "sum"),
        "bookmarks and carts": ("keep", "sum"),
        "rating": ("rating", "mean"),
        "acts": ("act", "sum"),
        "acting periods": ("acting", "count_distinct"),
    }
    whole = pa.table([*rows.columns, *more.values()], [*rows.column_names, *more])
    return int((~is_again).sum()), group_by(whole, ["customer_id", "hash"], **totals).to_pandas()


def _inputs(consumers: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    columns = [consumers[n].fillna(3) if n == "rating" else np.log1p(consumers[n]) for n in names]
    return np.column_stack(columns).astype(float).round(9)


def _described(kind: str, sums: pd.DataFrame) -> Iterator[Row]:
    totals, counts = (sums.xs(part, axis=1, level=1) for part in ("sum", "count"))
    for name, means in (totals / counts).iterrows():
        size = int(counts.loc[name, "events"])
        yield {"kind": kind, "name": name, "size": size, "means": list(means.dropna().items())}
