import pytest

from prefspark.config import InputSettings
from prefspark.errors import UserError
from prefspark.sources.files import find_sources
from prefspark.sources.loads import plan_reviews
from prefspark.sources.rows import Tally, faults, read_rows


def read_file(path, span_bytes=1 << 30, **settings):
    """Return the reviews and the rejects of a file, as ingest reads them."""
    reviews, rejects = [], []
    for source in find_sources([str(path)]):
        plan, tally = plan_reviews(source, InputSettings(**settings)), Tally()
        for rows in (rows for span in plan.spans(span_bytes) for rows in read_rows(plan, span)):
            reviews += rows.reviews.to_pylist()
            rejects += rows.rejects
            tally += rows.tally
        for fault in faults(plan, tally):
            raise UserError(fault)
    return reviews, rejects


@pytest.fixture(scope="session")
def read():
    return read_file


@pytest.fixture
def read_text(tmp_path):
    def read(content, name="reviews.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / name, **settings)

    return read
