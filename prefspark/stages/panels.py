"""One category's sentiment tables as a panel of series for each feature."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark import periods
from prefspark.arrays import groups
from prefspark.config import ForecastSettings
from prefspark.models.encoding import Encoder, spec_of
from prefspark.models.series import Cells
from prefspark.stages.cells import Calendar
from prefspark.stages.fanout import rows_of
from prefspark.taxonomy import OVERALL

HISTORY_PERIODS = 24
ACTIVE_PERIODS = 2  # a product is still reviewed if it was in these complete periods, or since
WHOLE_CATEGORY = ""  # in place of a feature: the panel whose series are the category's features


class Panel(NamedTuple):
    """Series over the complete periods. `starts` also holds the coming period's first day."""

    names: np.ndarray
    starts: np.ndarray
    origins: range
    cells: Cells
    overall: Cells
    attributes: list[np.ndarray]  # as they could be encoded at each origin, and now
    labels: list[str]
    wanted: np.ndarray


def read_panels(
    category: str,
    tables: Sequence[pa.Table | None],
    settings: ForecastSettings,
) -> Iterator[tuple[tuple[str, str], Panel | str]]:
    """Yield ((category, feature), its panel), or the reason that the category has none."""
    facts, products, sentiment, trends = tables
    if facts is None:
        return
    [row] = facts.to_pylist()
    unit, complete = Calendar.of(row["period"], row["first_review"], row["last_review"])
    if not complete or trends is None or sentiment is None:
        cause = f"cover no whole {periods.NOUNS[unit]}" if row["period"] else "have no dates"
        yield (category, WHOLE_CATEGORY), f"There are no forecasts, as the reviews {cause}."
        return
    numbers = complete[-HISTORY_PERIODS:]
    count, starts = len(numbers), periods.period_start(np.array([*numbers, numbers.stop]), unit)
    origins = range(count - min(settings.origins, count // 2), count)

    def cells(rows: pa.Table, column: str, names: pa.Array) -> tuple[Cells, np.ndarray]:
        """Return the complete periods' cells, and each series' last period of all."""
        series = pc.index_in(rows[column], names).fill_null(-1).to_numpy()
        at = periods.period_number(rows["period"].to_numpy(), unit) - numbers.start
        last = np.full(len(names), -1)
        np.maximum.at(last, series[series >= 0], at[series >= 0])
        arrays, kept = np.zeros((2, len(names), count)), (series >= 0) & (at >= 0) & (at < count)
        for array, name in zip(arrays, ("score", "reviews"), strict=True):
            array[series[kept], at[kept]] = rows[name].to_numpy()[kept]
        return Cells(*arrays), last

    features = pa.array(sorted(trends["aspect"].unique().to_pylist()))
    whole, last = cells(trends, "aspect", features)
    plain = np.empty((len(features), 0))
    yield (
        (category, WHOLE_CATEGORY),
        Panel(np.array(features), starts, origins, whole, whole, [plain], [], last >= 0),
    )

    listed = [product for product in rows_of(products, "parent_id") if product["in_scope"]]
    ids = pa.array([product["parent_id"] for product in listed], pa.string())
    overall, last = cells(sentiment.filter(pc.field("aspect") == OVERALL), "parent_id", ids)
    specs, is_active = list(map(spec_of, listed)), last >= max(count - ACTIVE_PERIODS, 0)
    # The paper's form takes attributes as inputs, so there they stay those of the first origin.
    moments = [origins.start] if settings.form == "paper" else [*origins, count]
    known = (np.flatnonzero(overall.reviews[:, :moment].any(axis=1)) for moment in moments)
    encoders = [Encoder.fit([specs[number] for number in numbers]) for numbers in known]
    attributes = [encoder.transform(specs).astype(np.float16) for encoder in encoders]
    coded = sentiment["aspect"].chunk(0).dictionary_encode()
    for code, rows in groups(coded.indices.to_numpy()):
        own, last = cells(sentiment.take(rows), "parent_id", ids)
        used = np.flatnonzero(last >= 0)
        own, beside = (Cells(each.scores[used], each.reviews[used]) for each in (own, overall))
        series = (
            own,
            beside,
            [each[used] for each in attributes],
            encoders[0].labels,
            is_active[used],
        )
        if len(used):
            panel = Panel(np.array(ids)[used], starts, origins, *series)
            yield (category, coded.dictionary[code].as_py()), panel
