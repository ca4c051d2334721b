"""What goes wrong and what is missing: a row for each hazard, breakdown and wish in a review."""

import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.blocks import to_frame
from prefspark.stages.counted import CountedReviews
from prefspark.stages.sampling import review_texts
from prefspark.tables import INCIDENTS
from prefspark.text.incidents import find_incidents

_FOUND = ("kind", "quote", "words", "months")
_CARRIED = [name for name in INCIDENTS.columns if name not in _FOUND]
_CONTENTED = 4.5  # stars. With more, what broke or burned was nearly always the product before


def list_incidents(counted: CountedReviews) -> DataFrame:
    """Return the `incidents` table."""
    columns = [name for name in _CARRIED if name != "counts_for_category"]
    return to_frame(counted.blocks([*columns, "title", "body"]).map(_incidents), INCIDENTS)


def _incidents(reviews: pa.RecordBatch) -> pa.Table:
    ratings = reviews["rating"].fill_null(0).to_numpy()
    every = find_incidents(review_texts(reviews["title"], reviews["body"])[0])
    found = [each for each in every if each.kind == "wish" or ratings[each.text] <= _CONTENTED]
    rows = pa.table(reviews.select(_CARRIED)).take(
        pa.array([each.text for each in found], pa.int64())
    )
    for name in _FOUND:
        values = [getattr(each, name) for each in found]
        rows = rows.append_column(name, pa.array(values, INCIDENTS.arrow.field(name).type))
    return rows
