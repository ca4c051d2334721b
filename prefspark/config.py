"""Typed settings, from a TOML file and `--set section.key=value`."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from prefspark.errors import UserError

ReviewField = Literal[
    "review_id", "product_id", "parent_id", "product_title", "brand", "line", "category",
    "customer_id", "rating", "review_date", "title", "body", "helpful_votes", "unhelpful_votes",
    "total_votes", "verified", "incentivized",
]  # fmt: skip
Period = Literal["week", "month", "quarter", "half", "year"]
Action = Literal["click", "bookmark", "cart", "buy"]
Score = Annotated[float, Field(ge=-1, le=1)]
Count = Annotated[int, Field(ge=1)]
Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    """Settings are fixed once loaded, and a misspelt name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Derivation(Section):
    """A field cut from another column: what the pattern's groups match, joined by spaces."""

    column: str
    pattern: re.Pattern[str] = re.compile("(.*)")


class InputSettings(Section):
    encoding: str = "utf-8"
    delimiter: Annotated[str, Field(pattern=r"^[\t -~]$")] | None = None
    quoting: Literal["doubled", "backslash", "none"] | None = None
    date_order: Literal["mdy", "dmy", "ymd"] | None = None
    rating_scale: Annotated[float, Field(ge=2)] = 5
    category: Annotated[str, Field(min_length=1)] = "all"
    columns: dict[ReviewField, str] = {}
    derive: dict[Literal["parent_id", "brand", "line", "category"], Derivation] = {}
    layouts: dict[str, dict[ReviewField, str]] = {}
    actions: dict[str, Action] = {}
    survey_scale: Annotated[int, Field(ge=2, le=101)] = 5

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            b"1234".decode(name, "ignore")
        except LookupError:
            raise ValueError("unknown encoding; try cp1252, latin-1 or utf-16") from None
        return codecs.lookup(name).name.removesuffix("-sig")

    @field_validator("delimiter", mode="before")
    @classmethod
    def _named_tab(cls, value: Any) -> Any:
        return "\t" if value in ("tab", r"\t") else value


class ScopeSettings(Section):
    find_strays: bool = True
    keep: list[str] = []
    drop: list[str] = []


class DedupSettings(Section):
    similarity: Annotated[float, Field(ge=0.6, le=1)] = 0.7
    short_words: Annotated[int, Field(ge=3)] = 15


class SampleSettings(Section):
    reviews: Count = 20_000
    seed: Annotated[int, Field(ge=0)] = 0


class AspectSettings(Section):
    method: Literal["kmeans", "lda"] = "kmeans"
    limit: Annotated[int, Field(ge=3, le=100)] = 25
    taxonomy: Path | dict[str, Any] | None = None


class ScoreSettings(Section):
    model: Literal["default", "sentiwordnet"] = "default"
    adapt: bool = True
    phrases: dict[str, Score] = {}


class RankSettings(Section):
    min_reviews: Count = 30


class AggregateSettings(Section):
    period: Literal["auto", Period] = "auto"
    without_flagged: bool = False


class ForecastSettings(Section):
    form: Literal["default", "paper"] = "default"
    origins: Count = 5
    min_reviews: Count = 5
    particles: Count = 24
    iterations: Count = 30
    compare: bool = False


class PrelaunchSettings(Section):
    window_days: Annotated[int, Field(ge=7, le=3650)] = 365
    min_reviews: Count = 5
    rating: Annotated[float, Field(ge=1, le=5)] | None = None
    first_reviews: Annotated[int, Field(ge=0)] = 0
    compare: bool = False


class DesignSettings(Section):
    weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    bounds: dict[str, tuple[float, float]] = {}
    fixed: dict[str, str | bool] = {}
    constraints: list[str] = []
    candidates: Annotated[int, Field(ge=1, le=20)] = 3
    compare: bool = False


def _in_order(triangle: tuple[float, float, float]) -> tuple[float, float, float]:
    if not 0 <= triangle[0] <= triangle[1] <= triangle[2] <= 1:
        raise ValueError("a triangle is three rising numbers from 0 to 1")
    return triangle


Strength = (
    Literal["very low", "low", "medium", "high", "very high"]
    | Annotated[tuple[float, float, float], AfterValidator(_in_order)]
)


class PrimaryIndex(Section):
    importance: Strength = "medium"
    indices: Annotated[dict[str, Strength], Field(min_length=1)]


class SatisfactionSettings(Section):
    hierarchy: dict[str, PrimaryIndex] = {}
    correlations: list[tuple[str, str, Strength]] = []
    sequences: bool = False
    embeddings: Annotated[list[Annotated[int, Field(ge=2, le=256)]], Field(min_length=1)] = [
        8,
        16,
        32,
    ]


class SparkSettings(Section):
    memory: Annotated[str, Field(pattern=r"^\d+[mg]$")] | None = None
    cores: Count | None = None
    partitions: Count | None = None
    maven_url: Annotated[str, Field(pattern="^https?://")] = "https://repo1.maven.org/maven2"
    jars_dir: Path | None = None
    conf: dict[str, str | bool] = {}


class Settings(Section):
    input: InputSettings = InputSettings()
    scope: ScopeSettings = ScopeSettings()
    dedup: DedupSettings = DedupSettings()
    sample: SampleSettings = SampleSettings()
    aspects: AspectSettings = AspectSettings()
    score: ScoreSettings = ScoreSettings()
    rank: RankSettings = RankSettings()
    aggregate: AggregateSettings = AggregateSettings()
    forecast: ForecastSettings = ForecastSettings()
    prelaunch: PrelaunchSettings = PrelaunchSettings()
    design: DesignSettings = DesignSettings()
    satisfaction: SatisfactionSettings = SatisfactionSettings()
    spark: SparkSettings = SparkSettings()


def load_settings(file: Path | None = None, assignments: Sequence[str] = ()) -> Settings:
    """Read the file, apply the assignments, and report every fault at once."""
    values = read_toml(file) if file else {}
    aspects = values.get("aspects")
    if file and isinstance(aspects, dict) and isinstance(aspects.get("taxonomy"), str):
        aspects["taxonomy"] = file.parent / aspects["taxonomy"]
    for assignment in assignments:
        _assign(values, assignment)
    return validated(Settings, values, "settings")


def read_toml(file: Path) -> dict[str, Any]:
    """Return the contents of a user's TOML file."""
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{file}: {getattr(error, 'strerror', error)}") from None


def validated(model: type[Model], values: dict[str, Any], what: str) -> Model:
    """Return the values as the model, or raise one error that lists their faults."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_describe(model, fault) for fault in error.errors()]
        raise UserError("\n  ".join([f"Bad {what}:", *faults])) from None


def _assign(values: dict[str, Any], assignment: str) -> None:
    name, equals, text = assignment.partition("=")
    *sections, key = name.strip().split(".", 2 if name.startswith("spark.conf.") else -1)
    if not (equals and sections):
        raise UserError(f"--set takes section.key=value, not {assignment!r}")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise UserError(f"--set {name}: {section} holds a value, not settings")
    try:
        # Numbers and truth values are converted by the field that takes them.
        values[key] = tomllib.loads(f"v = {text}")["v"] if text[:1] in "\"'[{" else text
    except tomllib.TOMLDecodeError:
        values[key] = text


def _describe(model: type[BaseModel], fault: Any) -> str:
    name = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
    if fault["type"] != "extra_forbidden":
        return f"{name}: {fault['msg'].removeprefix('Value error, ')} (got {fault['input']!r})"
    known = [
        f"{section}.{key}"
        for section, field in model.model_fields.items()
        for key in getattr(field.annotation, "model_fields", ())
    ]
    close = difflib.get_close_matches(name, [*model.model_fields, *known], n=1)
    return f"{name}: no such setting" + (f"; did you mean {close[0]}?" if close else "")
