"""Nouns and noun phrases that attract opinions, found from the words around them.

A feature is spoken of as "the lid is …", "love the lid" or "a sturdy lid". The product itself is
"this kettle", the customer's own things are "my kitchen", and a brand is capitalised.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prefspark.text.lexicon import Role, english
from prefspark.text.tokens import NO_BREAK, SENTENCE, Tokens, tokenize

_DEFINITE = "the its"
_POINTING = "this these"
_OWNING = "my our your her his"
_LINKING = "is are was were isnt arent wasnt works feels looks seems doesnt does broke could"
_JUDGING = "love loves loved like likes liked hate hated dislike enjoy appreciate"
_NOT_FEATURES = ("time", "person", "group", "feeling", "quantity", "motive", "Tops")

MIN_NOUN_SHARE = 0.2
MIN_COMPOUND_USES, MIN_COMPOUND_SHARE = 5, 0.2
MAX_CAPITALISED, MAX_POINTED, MAX_OWNED = 0.3, 0.08, 0.25
MIN_JUDGED, MIN_DEFINITE = 0.03, 0.15
# What a word that is mostly a verb or an adjective must show to count as a noun ("the ride").
DOUBTFUL_JUDGED, DOUBTFUL_DEFINITE = 0.08, 0.3


@dataclass(frozen=True)
class Candidates:
    """`terms` is indexed by term, best first. `uses` has a row for each use of any noun term."""

    terms: pd.DataFrame
    uses: pd.DataFrame
    own_names: frozenset[str]


def find_candidates(texts: Sequence[str], tokens: Tokens, titles: Sequence[str]) -> Candidates:
    """Return the terms that could be features, and the terms that name the product itself."""
    words = _words(texts, tokens)
    uses = _noun_uses(words, tokens)
    signs = ["definite", "pointed", "owned", "judged", "praised", "capitalised", "doubtful"]
    terms = uses.groupby("term")[signs].mean()
    terms["reviews"] = uses.groupby("term")["review"].nunique()
    terms["kind"] = uses.groupby("term")["kind"].first()
    terms["evidence"] = terms["reviews"] * (terms["judged"] + terms["praised"] / 2)

    is_own_name = (terms["pointed"] > MAX_POINTED) & (terms["pointed"] > terms["definite"] / 2)
    is_common = terms["reviews"] >= max(3, 0.02 * len(texts))
    own_names = {word for term in terms.index[is_own_name & is_common] for word in term.split()}
    brands = {word for title in titles for word in title.lower().split()[:1]}
    is_doubtful = terms["doubtful"] > 0.5
    heads = terms.index.str.replace(r".* ", "", regex=True)
    is_feature = (
        ~is_own_name
        & ~heads.isin([*own_names, *brands])
        & ~terms["kind"].isin(_NOT_FEATURES)
        & (terms["capitalised"].fillna(0) < MAX_CAPITALISED)
        & ((terms["owned"] < MAX_OWNED) | (terms["owned"] < terms["definite"]))
        & (terms["judged"] >= np.where(is_doubtful, DOUBTFUL_JUDGED, MIN_JUDGED))
        & (terms["definite"] >= np.where(is_doubtful, DOUBTFUL_DEFINITE, MIN_DEFINITE))
    )
    ranked = terms[is_feature].sort_values("evidence", ascending=False, kind="stable")
    return Candidates(ranked, uses[["term", "review"]], frozenset(own_names))


def _words(texts: Sequence[str], tokens: Tokens) -> pd.DataFrame:
    """Return a row for each word of the texts, with its singular where it can be a noun."""
    lexicon = english()
    codes, hashes = pd.factorize(tokens.hashes)
    first_use = np.empty(len(hashes), np.int64)
    first_use[codes[::-1]] = np.arange(len(codes))[::-1]
    places = zip(
        tokens.text_of(first_use), tokens.starts[first_use], tokens.ends[first_use], strict=True
    )
    spelled = pd.Series([texts[text][start:end].lower() for text, start, end in places], dtype=str)
    rows = lexicon.index_of(hashes)
    known = lexicon.table.take(np.ma.masked_less(rows, 0)).to_pandas()
    entries = lexicon.entries[rows]
    share = known["noun_share"].fillna(1)
    can_be_noun = (share > 0) & (entries["polarity"] == 0) & (entries["role"] < Role.FUNCTION)
    can_be_noun &= spelled.str.fullmatch("[a-z]{3,}")
    is_doubtful = (share < MIN_NOUN_SHARE) | (entries["role"] == Role.ADJECTIVE)
    nouns = pd.Categorical(known["singular"].fillna(spelled).where(can_be_noun))

    review = np.repeat(np.arange(len(texts)), tokens.counts)
    letters = np.frombuffer(("".join(texts) + " ").encode("utf-32-le"), np.uint32)
    at = np.cumsum([0, *map(len, texts)])[review] + tokens.starts
    is_title_case = (letters[at] - ord("A") < 26) & (letters[at + 1] - ord("a") < 26)
    return pd.DataFrame(
        {
            "noun": nouns[codes],
            "kind": pd.Categorical(known["kind"].fillna(""))[codes],
            "review": review,
            "doubtful": is_doubtful.to_numpy()[codes],
            "is_adjective": (entries["role"] == Role.ADJECTIVE)[codes],
            "is_polar": (entries["polarity"] != 0)[codes],
            "capitalised": np.where(tokens.breaks == SENTENCE, np.nan, is_title_case),
        }
    )


def _compound_starts(nouns: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Return where two nouns stand together often enough to be one term ("cup holder")."""
    at = np.flatnonzero((nouns[:-1] >= 0) & (nouns[1:] >= 0) & joined[1:])
    counts = np.bincount(nouns[nouns >= 0])
    pairs, _ = pd.factorize(nouns[at] * len(counts) + nouns[at + 1])
    together = np.bincount(pairs)[pairs]
    rarer = np.minimum(counts[nouns[at]], counts[nouns[at + 1]])
    at = at[(together >= MIN_COMPOUND_USES) & (together >= MIN_COMPOUND_SHARE * rarer)]
    return at[np.diff(at, prepend=-2) > 1]


def _noun_uses(words: pd.DataFrame, tokens: Tokens) -> pd.DataFrame:
    """Return a row for each noun or compound, with the signs that its neighbours give."""
    nouns = words["noun"].cat.codes.to_numpy(np.int64)
    joined = tokens.breaks == NO_BREAK
    is_compound = np.zeros(len(nouns), bool)
    is_compound[_compound_starts(np.where(words["doubtful"], -1, nouns), joined)] = True
    first = np.flatnonzero((nouns >= 0) & ~np.roll(is_compound, 1))
    last = first + is_compound[first]
    after = (last + 1) % max(len(nouns), 1)

    def among(listed: str, at: np.ndarray) -> np.ndarray:
        return np.isin(tokens.hashes[at], tokenize([listed]).hashes)

    is_adjective = words["is_adjective"].to_numpy()[first - 1] & joined[first]
    article = first - 1 - is_adjective
    definite = among(_DEFINITE, article) & joined[first]
    is_subject = among(_LINKING, after) & joined[after] & (definite | ~joined[first])
    names = words["noun"].cat.categories.to_numpy(object)
    terms = names[nouns[first]]
    terms[last > first] += " " + names[nouns[last[last > first]]]
    return pd.DataFrame(
        {
            "term": terms,
            "kind": words["kind"].to_numpy()[last],
            "review": words["review"].to_numpy()[first],
            "doubtful": words["doubtful"].to_numpy()[first],
            "definite": definite,
            "pointed": among(_POINTING, article) & joined[first],
            "owned": among(_OWNING, article) & joined[first],
            "judged": is_subject | (definite & among(_JUDGING, np.maximum(article - 1, 0))),
            "praised": is_adjective & words["is_polar"].to_numpy()[first - 1],
            "capitalised": words["capitalised"].to_numpy()[first],
        }
    )
