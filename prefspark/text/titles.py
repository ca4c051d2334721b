"""What the titles of one category show together: its product type, strays, brands and variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from prefspark.text.attributes import own_part, vocabulary, words_of

DOMINANT_SHARE = 0.85  # of reviews, whose products' titles name the type
_HEAD_SHARE, _LARGEST_SHARE, _TYPED_PRODUCTS = 0.25, 0.05, 5
_FAMILIAR_SHARE = 0.75
_DESCRIPTOR_PRODUCTS, _COMMON_SHARE = 3, 0.9
_LEADING_SHARE, _FEW_PRODUCTS = 0.6, 30
_CLAUSE_END = re.compile(r" (?:with|w/|for|fits|by|in|and|&|[-–|/]) |, |[(\[]")
_FITS = re.compile(r"\b(?:for|fits|compatible with)\b")
_TOKEN = re.compile(r"\w+(?:[.'’]\w+)*")
_MODEL_NUMBER = re.compile(r"\b(?=\w{4})[a-z]+\d\w*")
_TELLING_WORDS = 7


class Scope(NamedTuple):
    """The dominant product type, if there is one, and why each product is not of it."""

    kind: str | None
    reasons: list[str | None]


def find_strays(titles: Sequence[str | None], reviews: Sequence[int]) -> Scope:
    """Mark the products that are something else, or a part for the dominant type."""
    texts = [own_part(title or "") for title in titles]
    words = [set(map(_singular, words_of(text))) for text in texts]
    kind = _dominant_type(texts, words, reviews)
    if not kind:
        return Scope(None, [None] * len(texts))
    usual = Counter(word for own in words if kind in own for word in own)

    def reason(text: str, own: set[str]) -> str | None:
        if kind in own:
            return f"a part or accessory for a {kind}" if _is_part(text, kind) else None
        telling = set(map(_singular, title_words(_CLAUSE_END.split(text)[0])))
        is_familiar = sum(usual[word] > 1 for word in telling) >= _FAMILIAR_SHARE * len(telling)
        is_part = bool(telling & vocabulary().parts)
        return None if is_familiar and not is_part else f"its title names no {kind}"

    return Scope(kind, list(map(reason, texts, words)))


def find_brands(titles: Sequence[str | None]) -> list[str | None]:
    """Take a title's first word, where that word mostly leads the titles that hold it."""
    known = vocabulary()
    plain = known.descriptors | known.filler | known.colours - {"black"}
    tokens = [[t for t in _TOKEN.findall(title or "") if not t[0].isdigit()] for title in titles]
    lowered = [[token.lower() for token in own] for own in tokens]
    leading = Counter(own[0] for own in lowered if own)
    leading.update(own[own.index("by") + 1] for own in lowered if "by" in own[1:-1])
    anywhere = Counter(token for own in lowered for token in set(own))
    spelt = Counter(own[0] for own in tokens if own)
    spelling = {token.lower(): token for token in sorted(spelt, key=lambda t: (spelt[t], t))}

    def brand(own: list[str]) -> str | None:
        maker = own[own.index("by") + 1 :][:1] if "by" in own else []
        established = [token for token in own[:3] if leading[token] > 1]
        for token in (*(t for t in maker if t in spelling), *established, *own[:1]):
            is_code = sum(map(str.isdigit, token)) > 1
            leads = leading[token] >= _LEADING_SHARE * anywhere[token]
            if leads and token not in plain and not is_code:
                name = spelling.get(token, token)
                return name if not name.islower() else name.title() if name[2:] else name.upper()
        return None

    brands = list(map(brand, lowered))
    repeated = sum(count for count in Counter(filter(None, brands)).values() if count > 2)
    are_brands = 2 * repeated >= sum(map(bool, tokens)) or len(titles) < _FEW_PRODUCTS
    return brands if are_brands else [None] * len(brands)  # such as flavours, each led by its own


def title_words(title: str | None) -> set[str]:
    """Return the words of a title that could be descriptors."""
    return set(words_of(own_part(title or ""))) - vocabulary().filler - vocabulary().colours


def find_descriptors(titles: Sequence[str | None], names: set[str]) -> list[set[str]]:
    """Return each title's words that several titles share, leaving out `names` (type, brands)."""
    units = {name for name, _ in vocabulary().units}
    words = [title_words(vocabulary().quantity.sub(" ", own_part(t or ""))) for t in titles]
    counts = Counter(word for own in words for word in own)
    most = _COMMON_SHARE * len(titles)
    shared = {word for word, count in counts.items() if _DESCRIPTOR_PRODUCTS <= count <= most}
    shared = {w for w in shared - units if w not in names and _singular(w) not in names}
    return [own & shared for own in words]


def model_keys(titles: Sequence[str | None]) -> list[str | None]:
    """Return a key that the colour variants of one model share, or None.

    Equal titles alone make no model, unless they are specific: many products are just "Kettle".
    """
    colours, keys, is_telling = vocabulary().colours, [], set()
    for title in titles:
        tokens = _TOKEN.findall(re.sub(r"(?<=\w)/[a-z]{1,2}\b", "", own_part(title or "")))
        kept = [token for token in tokens if token not in colours]
        has_colour = len(kept) < len(tokens)
        if has_colour:  # a model number's last letters often code the colour
            kept = [re.sub(r"^([a-z]{2,}\d{3,}[a-z]?)[a-z]+$", r"\1", token) for token in kept]
        keys.append(key := " ".join(sorted(kept)))
        if kept and (has_colour or len(kept) >= _TELLING_WORDS or _MODEL_NUMBER.search(key)):
            is_telling.add(key)
    return [key if key in is_telling else None for key in keys]


def _singular(word: str) -> str:
    return re.sub(r"(?<=[sx])es$|(?<=[cs]h)es$|(?<!s)s$", "", word) if word[-1] == "s" else word


def _head(text: str) -> str | None:
    words = [w for w in words_of(_CLAUSE_END.split(text)[0]) if w not in vocabulary().colours]
    return _singular(words[-1]) if words else None


def _dominant_type(texts: list[str], words: list[set[str]], reviews: Sequence[int]) -> str | None:
    most = _LARGEST_SHARE * sum(reviews)  # one best seller does not make a type
    weights = [min(count, most) if own else 0 for count, own in zip(reviews, words, strict=True)]
    heads = defaultdict[str | None, float](float)
    for text, weight in zip(texts, weights, strict=True):
        heads[_head(text)] += weight
    total, shares = sum(weights), []
    for head in (head for head, weight in heads.items() if head and weight >= _HEAD_SHARE * total):
        named = [weight for own, weight in zip(words, weights, strict=True) if head in own]
        if len(named) >= _TYPED_PRODUCTS and sum(named) >= DOMINANT_SHARE * total:
            shares.append((sum(named), head))
    return max(shares)[1] if shares else None


def _is_part(text: str, kind: str) -> bool:
    named = re.search(rf"\b{re.escape(kind)}(?:e?s)?\b", text)
    if not named:
        return False
    before, after = text[: named.start()], _CLAUSE_END.split(text[named.end() :])[0]
    is_for = bool(_FITS.search(before)) and not _CLAUSE_END.search(_FITS.split(before)[-1][1:])
    following = re.match(r"(?: +[a-z]+){1,2}", after)
    nouns = set(following[0].split()) if following else set()
    nouns |= set(map(_singular, nouns))
    return is_for or "replacement" in before or bool(nouns & vocabulary().parts)
