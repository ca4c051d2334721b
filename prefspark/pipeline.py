"""The stages, each declared once.

The commands, the skipping of finished work and the Airflow DAG derive from this. Airflow imports it
without prefspark's dependencies, so it may need only NumPy and Arrow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from prefspark import tables as t
from prefspark.errors import UserError

REPORT_FILE = "report/index.html"


@dataclass(frozen=True)
class Stage:
    """A stage's code is `run` in the module of its name under `prefspark.stages`.

    The shared tables are never among `reads`: name another table of the stage whose rows are read.
    """

    name: str
    purpose: str
    reads: tuple[t.Table, ...]
    writes: tuple[t.Table, ...]
    settings: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    keeps_state: bool = False  # that only `--refit` or other settings fit again

    @property
    def needs(self) -> list["Stage"]:
        """The stages that write what this one reads."""
        return [other for other in STAGES if set(other.writes) & set(self.reads)]

    @property
    def with_all_needs(self) -> list["Stage"]:
        """This stage, after all that it builds on."""
        earlier = {stage for before in self.needs for stage in before.with_all_needs}
        return [stage for stage in STAGES if stage in earlier or stage == self]


_COUNTED = (t.REVIEWS, t.DUPLICATES, t.SHARED_REVIEWS)
_SCORED = (t.REVIEW_SCORES, t.ASPECTS)
_SENTIMENT = (t.CATEGORIES, t.CATEGORY_SENTIMENT, t.PRODUCT_SENTIMENT, t.FEATURE_SENTIMENT)
STAGES = (
    Stage(
        "ingest",
        "Store the reviews of new or changed files.",
        reads=(),
        writes=(
            *(t.REVIEWS, t.REJECTS, t.REPEATS, t.SOURCES, t.CATALOGUE, t.PRODUCTS),
            *(t.EVENTS, t.SURVEY, t.ERASED),
        ),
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
        keeps_state=True,
    ),
    Stage(
        "score",
        "Score every mention of a feature.",
        reads=(*_COUNTED, t.ASPECTS),
        writes=(t.SCORERS, t.REVIEW_SCORES, t.MENTIONS),
        settings=("score", "sample"),
        keeps_state=True,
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
        reads=(*_SCORED, t.PRODUCTS, t.REVIEWS, t.DUPLICATES),
        writes=(t.SENTIMENT, *_SENTIMENT),
        settings=("aggregate",),
        keeps_state=True,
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
        "design",
        "Recommend the specifications that go with the best scores.",
        reads=(t.LAUNCHES, t.PRODUCT_SENTIMENT, t.FEATURE_GAIN),
        writes=(t.DESIGNS, t.DESIGN_MODELS, *t.SHARED),
        settings=("design", "sample"),
    ),
    Stage(
        "market",
        "Find who leads, what changes, what goes wrong, and unnatural reviewing.",
        reads=(*_COUNTED, *_SCORED, t.SENTIMENT, t.CATEGORIES, t.PRODUCTS),
        writes=(
            *(t.STANDINGS, t.POPULARITY, t.RATING_TRENDS, t.SEASONS, t.ALERTS, t.INCIDENTS),
            *(t.FLAGS, t.CUSTOMER_PROFILE, t.VOICES, t.STAR_WORDS, t.DISAGREEMENTS),
            *(t.EVALUATIONS, t.NOTES),
        ),
        settings=("sample",),
    ),
    Stage(
        "satisfaction",
        "Segment consumers, and measure their satisfaction.",
        reads=(*_COUNTED, t.EVENTS, t.SURVEY, t.FEATURE_SENTIMENT, t.FEATURE_GAIN),
        writes=(t.CONSUMERS, t.SEGMENTS, t.MODES, t.SATISFACTION, t.EVALUATIONS, t.NOTES),
        settings=("satisfaction", "sample"),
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
            t.DESIGNS,
            t.STANDINGS,
            t.SATISFACTION,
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
