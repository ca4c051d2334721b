"""Sentences that show what customers mean by each feature, chosen from the sample."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.blocks import rows_where
from prefspark.tables import MENTIONS

QUOTED_REVIEWS = 4000  # of each category's sample
QUOTES_A_SIDE = 2
CLEAR_SCORE = 0.6
_GOOD_LENGTH = range(30, 200)
_REACH = 130  # characters on either side of the feature's words
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|[A-Z]|$)|\n")
_COLUMNS = ["review_id", "parent_id", "rating", "helpful_votes", "title", "body"]


@dataclass(frozen=True)
class Quote:
    """A sentence, split around the words that name the feature."""

    before: str
    words: str
    after: str
    is_praise: bool
    review_id: str
    rating: float | None


def find_quotes(
    samples: RDD, mentions: DataFrame, categories: Sequence[str]
) -> dict[str, dict[str, list[Quote]]]:
    """Return the clearest complaints and praise, by category and feature."""
    shown = samples.filter(lambda entry: entry[0] in categories)
    tables = shown.mapValues(
        lambda sample: sample.select(_COLUMNS).slice(0, QUOTED_REVIEWS).to_pylist()
    )
    reviews = {
        (row["review_id"], row["parent_id"]): row | {"category": category}
        for category, rows in tables.collect()
        for row in rows
    }
    candidates = defaultdict(list)
    for mention in rows_where(mentions, MENTIONS.columns, "review_id", [key[0] for key in reviews]):
        review = reviews.get((mention["review_id"], mention["parent_id"]))
        if review and mention["start"] is not None and abs(mention["score"]) >= CLEAR_SCORE:
            quote = _quote(review, mention)
            side = review["category"], mention["aspect"], quote.is_praise
            candidates[side].append((_merit(quote, review, mention), quote))
    quotes: dict[str, dict[str, list[Quote]]] = defaultdict(lambda: defaultdict(list))
    for (category, aspect, _), ranked in sorted(candidates.items()):
        ranked.sort(key=lambda entry: entry[0], reverse=True)
        best: dict[str, Quote] = {}
        for _, quote in ranked:
            best.setdefault(quote.review_id, quote)
        quotes[category][aspect] += list(best.values())[:QUOTES_A_SIDE]
    return quotes


def _quote(review: dict[str, Any], mention: dict[str, Any]) -> Quote:
    text, start, stop = (
        review["title" if mention["in_title"] else "body"],
        mention["start"],
        mention["stop"],
    )
    before = _SENTENCE_END.split(text[max(0, start - 2 * _REACH) : start] + text[start])[-1][:-1]
    after = text[stop : stop + 2 * _REACH]
    after = after[: end.end()] if (end := _SENTENCE_END.search(after)) else after
    if len(before) > _REACH:
        before = "…" + before[-_REACH:].partition(" ")[2]
    if len(after) > _REACH:
        after = after[:_REACH].rpartition(" ")[0] + "…"
    is_praise = mention["score"] > 0
    return Quote(
        before.lstrip(),
        text[start:stop],
        after.rstrip(),
        is_praise,
        review["review_id"],
        review["rating"],
    )


def _merit(quote: Quote, review: dict[str, Any], mention: dict[str, Any]) -> tuple[Any, ...]:
    """Prefer a whole short sentence that its stars and both models agree with, then the helpful."""
    length = len(quote.before + quote.words + quote.after)
    agrees = quote.rating is None or (quote.rating >= 4) == quote.is_praise
    clarity = round(
        min(abs(mention["score"]), mention["base_score"] * (1 if quote.is_praise else -1)), 1
    )
    helpful = review["helpful_votes"] or 0
    return (
        agrees,
        length in _GOOD_LENGTH,
        clarity,
        helpful,
        quote.review_id,
        mention["in_title"],
        mention["start"],
    )
