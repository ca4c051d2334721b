"""Every table of the warehouse, once. docs/tables.md says what the columns mean."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

FORMAT = 2  # of the warehouse as a whole

_TYPES = {
    "string": pa.string(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "binary": pa.binary(),
    "array<string>": pa.list_(pa.string()),
    "map<string,string>": pa.map_(pa.string(), pa.string()),
    "map<string,double>": pa.map_(pa.string(), pa.float64()),
    "map<string,bigint>": pa.map_(pa.string(), pa.int64()),
}


@dataclass(frozen=True)
class Table:
    """A schema in Spark's DDL, the order that `show` lists rows in, and what it leaves out."""

    name: str
    ddl: str
    order: str = ""
    internal: tuple[str, ...] = ()

    @property
    def types(self) -> dict[str, str]:
        return dict(column.split() for column in " ".join(self.ddl.split()).split(", "))

    @property
    def columns(self) -> list[str]:
        return list(self.types)

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema({name: _TYPES[kind] for name, kind in self.types.items()})


_REVIEW = """review_id string, product_id string, parent_id string, product_title string,
    brand string, line string, category string, customer_id string, rating double,
    review_date date, title string, body string, helpful_votes int, total_votes int,
    verified boolean, incentivized boolean, source string, source_version int, key bigint,
    key_check bigint, content bigint"""
_HASHES = ("key", "key_check", "content")
REVIEWS = Table(
    "reviews",
    f"{_REVIEW}, words int, text_hash bigint, signature binary",
    internal=(*_HASHES, "text_hash", "signature"),
)
REPEATS = Table("repeats", _REVIEW, internal=(*_HASHES, "title", "body"))
REJECTS = Table(
    "rejects",
    "source string, source_version int, raw string, reason string, customer_id string",
    "source",
    internal=("customer_id",),
)
EVENTS = Table(
    "events",
    """customer_id string, item_id string, label string, action string, day date, second int,
    source string, source_version int""",
)
SURVEY = Table(
    "survey",
    """question string, answer double, scale int, respondents bigint, source string,
    source_version int""",
    "question, answer",
)
ERASED = Table("erased", "kind string, hash bigint")
SOURCES = Table(
    "sources",
    """source string, source_version int, layout string, read bigint, stored bigint,
    repeated bigint, rejected bigint, undated bigint, categories array<string>, bytes bigint,
    modified bigint, settings string""",
    "source, source_version",
    internal=("modified", "settings"),
)
CATALOGUE = Table(
    "catalogue",
    """product_id string, title string, brand string, line string, launch_date date,
    attributes map<string,string>, embedded boolean, source string, source_version int""",
)
PRODUCTS = Table(
    "products",
    """parent_id string, category string, title string, brand string, line string,
    launch_date date, first_review date, last_review date, reviews bigint, rating double,
    attributes map<string,string>, in_scope boolean, stray_reason string, model_key string""",
    "category, reviews DESC, parent_id",
    internal=("model_key",),
)
DUPLICATES = Table(
    "duplicates",
    "review_id string, product_id string, duplicate_of string, kind string, similarity double, "
    "key bigint",
    "review_id, product_id",
    internal=("key",),
)
SHARED_REVIEWS = Table(
    "shared_reviews",
    "review_id string, product_id string, counts_for_parent boolean, key bigint",
    "review_id, product_id",
    internal=("key",),
)
ASPECTS = Table(
    "aspects",
    """category string, aspect string, terms array<string>, origin string, position int,
    fixed boolean""",
    "category, position",
)
SCORERS = Table(
    "scorers",
    "category string, reviews bigint, weights binary, fixed boolean",
    "category",
    ("weights",),
)
REVIEW_SCORES = Table(
    "review_scores",
    """review_id string, product_id string, parent_id string, category string,
    counts_for_category boolean, rating double, review_date date, score double, base_score double,
    opinions binary, key bigint, stamp bigint""",
    internal=("opinions", "key", "stamp"),
)
# One mention in `review_scores.opinions`. `aspect` is a position in `aspects`.
OPINION = np.dtype([
    ("aspect", "<u2"), ("score", "<i2"), ("base_score", "<i2"), ("in_title", "?"),
    ("length", "u1"), ("start", "<i4"),
])  # fmt: skip
SCORE_UNIT = 1000  # scores are stored in thousandths, so that their sums are exact
MENTIONS = Table(
    "mentions",
    """review_id string, product_id string, parent_id string, aspect string, score double,
    base_score double, in_title boolean, start int, stop int""",
)
FEATURE_GAIN = Table(
    "feature_gain",
    """category string, aspect string, gain double, fig double, significant boolean,
    mentions bigint, reviews bigint, share double, praise_share double, complaint_share double,
    stars_per_complaint double, star_impact double, star_impact_low double,
    star_impact_high double""",
    "category, star_impact, mentions DESC, aspect",
)
REVIEW_GAIN = Table("review_gain", "review_id string, product_id string, delta double")
CATEGORIES = Table(
    "categories",
    """category string, period string, first_review date, last_review date, products bigint,
    reviews bigint, unread bigint, undated bigint, rating double, fixed boolean""",
    "reviews DESC, category",
)
_SCORE = "score double, low double, high double, reviews bigint, positive bigint, negative bigint"
SENTIMENT = Table(
    "sentiment",
    f"category string, parent_id string, aspect string, period date, {_SCORE}, partial boolean",
    "category, parent_id, aspect, period",
)
CATEGORY_SENTIMENT = Table(
    "category_sentiment",
    f"category string, aspect string, period date, {_SCORE}, partial boolean",
    "category, aspect, period",
)
PRODUCT_SENTIMENT = Table(
    "product_sentiment",
    f"category string, parent_id string, aspect string, {_SCORE}",
    "category, parent_id, aspect",
)
FEATURE_SENTIMENT = Table(
    "feature_sentiment", f"category string, aspect string, {_SCORE}", "category, aspect"
)
_FORECAST = "category string, parent_id string, aspect string, period date, model string"
FORECASTS = Table(
    "forecasts",
    f"{_FORECAST}, score double, low double, high double, recent double",
    "category, parent_id NULLS FIRST, aspect",
)
BACKTESTS = Table(
    "backtests",
    f"{_FORECAST}, score double, low double, high double, actual double, reviews bigint",
    "category, parent_id NULLS FIRST, aspect, period, model",
)
LAUNCHES = Table(
    "launches",
    """category string, parent_id string, family string, launch_date date, reviews bigint,
    rating double, success boolean, popular boolean, fold int, chance_lr double,
    chance_svm double, chance_brand double""",
    "category, launch_date, parent_id",
)
DESIGNS = Table(
    "designs",
    """category string, rank int, specification map<string,string>, gain double, low double,
    high double, chance double, changes map<string,double>, nearest array<string>""",
    "category, rank",
)
DESIGN_MODELS = Table(
    "design_models",
    """category string, aspect string, weight double, drives boolean, products int, skill double,
    msc double, formula string, reason string""",
    "category, weight DESC, aspect",
)
STANDINGS = Table(
    "standings",
    """category string, parent_id string, reviews bigint, rating double, adjusted_rating double,
    reputation double, rank int, adjusted_rank int, direction string, share double,
    previous_share double, flagged bigint, incentivized bigint, incentivized_rating double,
    hazard_rate double, hazard_low double, hazard_high double, breakdown_rate double,
    breakdown_low double, breakdown_high double, months_to_failure double,
    stated_failures bigint""",
    "category, reviews DESC, parent_id",
)
POPULARITY = Table(
    "popularity",
    """category string, parent_id string, period date, reviews bigint, share double, rating double,
    reputation double, partial boolean""",
    "category, parent_id, period",
)
RATING_TRENDS = Table(
    "rating_trends",
    """category string, period date, reviews bigint, rating double, adjusted_rating double,
    verified_rating double, unverified_rating double, incentivized_rating double,
    verified_share double, incentivized_share double, partial boolean""",
    "category, period",
)
SEASONS = Table(
    "seasons",
    "category string, month int, volume double, low double, high double, stands_out boolean",
    "category, month",
)
ALERTS = Table(
    "alerts",
    """category string, parent_id string, aspect string, period date, before double, after double,
    reviews bigint, p_value double, quotes array<string>, review_ids array<string>""",
    "category, period DESC, p_value",
)
INCIDENTS = Table(
    "incidents",
    """category string, parent_id string, review_id string, product_id string, review_date date,
    rating double, helpful_votes int, counts_for_category boolean, kind string, quote string,
    words string, months double""",
)
FLAGS = Table(
    "flags",
    """category string, parent_id string, review_id string, product_id string, rating double,
    review_date date, reasons array<string>, key bigint""",
    "category, parent_id, review_date, review_id",
    internal=("key",),
)
CUSTOMER_PROFILE = Table(
    "customer_profile", "category string, measure string, count bigint, share double", "1, 2"
)
VOICES = Table(
    "voices",
    """category string, kind string, review_id string, parent_id string, rating double,
    helpful_votes int, quote string""",
    "category, kind, helpful_votes DESC, review_id",
)
STAR_WORDS = Table(
    "star_words", "category string, stars int, word string, strength double", "1, 2, 4 DESC"
)
DISAGREEMENTS = Table(
    "disagreements",
    """category string, review_id string, parent_id string, rating double, predicted double,
    quote string""",
    "category, abs(rating - predicted) DESC, review_id",
)
CONSUMERS = Table(
    "consumers",
    "customer_id string, segment string, activity string, events bigint, periods bigint",
)
SEGMENTS = Table(
    "segments", "kind string, name string, size bigint, means map<string,double>", "1, 2"
)
MODES = Table("modes", "day date, mode string, events bigint", "day")
SATISFACTION = Table(
    "satisfaction",
    "category string, level string, name string, alpha double, low double, high double",
    "1, 2, 3, 4",
)
# Several stages write each of these. A stage replaces the rows that carry its name.
EVALUATIONS = Table(
    "evaluations",
    """task string, category string, model string, metric string, value double, low double,
    high double, n bigint, stage string""",
    "category, task, metric, model",
    internal=("stage",),
)
MODELS = Table("models", "stage string, category string, name string, data string", "1, 2, 3")
NOTES = Table("notes", "stage string, category string, note string", "category, stage, note")
SHARED = (EVALUATIONS, MODELS, NOTES)
RUNS = Table(
    "runs",
    """run bigint, stage string, finished timestamp, seconds double, summary string,
    settings string, inputs map<string,bigint>, outputs map<string,bigint>,
    rows map<string,bigint>, format int""",
    "run DESC",
    internal=("format",),
)

TABLES = {table.name: table for table in list(globals().values()) if isinstance(table, Table)}
