"""The features of one category, found in a sample of its reviews without labels."""

import functools
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.candidates import Candidates, find_candidates
from prefspark.text.grouping import Method, group_terms
from prefspark.text.lexicon import shipped
from prefspark.text.tokens import Tokens, tokenize

MAX_CANDIDATES = 80
MIN_SHARE, MIN_REVIEWS = 0.01, 3
MIN_EVIDENCE_SHARE, MIN_EVIDENCE = 0.002, 2


def discover(
    texts: Sequence[str],
    titles: Sequence[str] = (),
    *,
    limit: int = 28,
    method: Method = "kmeans",
    seed: int = 0,
) -> list[Aspect]:
    """Return up to `limit` features, most mentioned first. `titles` are the products' titles."""
    tokens = tokenize(texts)
    candidates = find_candidates(texts, tokens, titles)
    common = _common_features(candidates)
    aspects = _add_found(common, candidates, len(texts), method, seed)
    aspects = _absorb_kin(aspects, tokens)
    counts = _review_counts(aspects, tokens)
    ranked = sorted(aspects, key=lambda aspect: (-counts[aspect.name], aspect.name))
    always = {name for name, entry in _library()["features"].items() if entry.get("always")}
    floor = max(MIN_REVIEWS, MIN_SHARE * len(texts))
    earned = [a.name for a in ranked if a.name not in always and counts[a.name] >= floor]
    kept = always.union(earned[: max(limit - len(always), 0)])
    return [_named_by_use(aspect, candidates) for aspect in ranked if aspect.name in kept]


@functools.cache
def _library() -> dict[str, Any]:
    return tomllib.loads(shipped("features.toml").decode())


def _listed(entry: dict[str, Any], key: str) -> list[str]:
    return [term.strip() for term in entry.get(key, "").split(",") if term.strip()]


def _review_counts(aspects: list[Aspect], tokens: Tokens) -> dict[str, int]:
    counts = AspectFinder(aspects).reviews_by_aspect(tokens, len(aspects))
    return {aspect.name: count for aspect, count in zip(aspects, counts, strict=True)}


def _common_features(candidates: Candidates) -> list[Aspect]:
    """Return the library's features, less the terms that here name the product itself."""
    aspects = []
    for name, entry in _library()["features"].items():
        listed = _listed(entry, "terms") + _listed(entry, "words")
        terms = tuple(term for term in listed if term not in candidates.own_names)
        if entry.get("always") or name not in candidates.own_names:
            aspects.append(Aspect(name, terms, "built-in"))
    return aspects


def _add_found(
    common: list[Aspect], candidates: Candidates, reviews: int, method: Method, seed: int
) -> list[Aspect]:
    """Group the candidates. A group with a term of a common feature adds its terms to that."""
    owners = {term: aspect.name for aspect in common for term in aspect.terms}
    # The library holds "the manual" because the bare word has other senses.
    ambiguous = {term.removeprefix("the ") for term in owners if term.startswith("the ")}
    generic = {*_library()["generic"].split(), *ambiguous}
    evidence = candidates.terms["evidence"]
    strong = evidence.index[evidence >= max(MIN_EVIDENCE, MIN_EVIDENCE_SHARE * reviews)]
    terms = [term for term in strong if not generic.issuperset(term.split())][:MAX_CANDIDATES]
    singles = {*terms, *owners}
    simple = [term for term in terms if term in owners or not _head(term, singles)]
    leaders = group_terms(simple, candidates.uses, method, seed)
    for term, leader in zip(simple, leaders, strict=True):
        owners.setdefault(term, owners.get(simple[leader], simple[leader]))
    for term in terms:
        owners.setdefault(term, owners[_head(term, singles) or term])
    members = defaultdict(list)
    for term, name in owners.items():
        members[name].append(term)
    origins = {aspect.name: aspect.origin for aspect in common}
    return [Aspect(name, tuple(own), origins.get(name, "found")) for name, own in members.items()]


def _head(term: str, singles: set[str]) -> str | None:
    """Return the word that makes a compound a kind of another term: a door handle is a handle."""
    words = term.split()
    return next((word for word in reversed(words) if word in singles and len(words) > 1), None)


def _absorb_kin(aspects: list[Aspect], tokens: Tokens) -> list[Aspect]:
    """Merge features that can mean the same: "loud" is sound on a phone and noise on a fan."""
    counts = _review_counts(aspects, tokens)
    by_name = {aspect.name: aspect for aspect in aspects}
    for name, entry in _library()["features"].items():
        ratios = {kin: ratio for kin, ratio in entry.get("joins", {}).items() if kin in by_name}
        kin = max(ratios, key=counts.__getitem__, default="")
        if kin and name in by_name and counts[kin] >= ratios[kin] * counts[name]:
            by_name[kin] = replace(by_name[kin], terms=by_name[kin].terms + by_name.pop(name).terms)
            counts[kin] += counts[name]
    return list(by_name.values())


def _named_by_use(aspect: Aspect, candidates: Candidates) -> Aspect:
    """Call a car's an engine and a dryer's a motor."""
    if not _library()["features"].get(aspect.name, {}).get("name_by_use"):
        return aspect
    uses = candidates.uses["term"]
    return replace(aspect, name=max(aspect.terms, key=lambda term: (uses == term).sum()))
