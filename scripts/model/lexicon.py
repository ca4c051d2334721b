"""Compile the word tables from NLTK's corpora and the lists in words.toml."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import nltk
import pyarrow as pa
from nltk.corpus import opinion_lexicon, sentiwordnet
from nltk.corpus.reader import Synset, WordNetCorpusReader

from prefspark.text.lexicon import Role

LISTS = tomllib.loads((Path(__file__).parent / "words.toml").read_text(encoding="utf-8"))
ROLE_OF_PART = {"n": Role.NOUN, "a": Role.ADJECTIVE}
MIN_CORPUS_COUNT = 3


class EnglishWordNet(WordNetCorpusReader):
    """WordNet 3.0 without the mapping to other languages, which needs a further corpus."""

    def __init__(self) -> None:
        super().__init__(nltk.data.find("corpora/wordnet"), None)

    def map_wn(self, version: str = "wordnet") -> None:
        return None


def is_word(text: str) -> bool:
    return text.isascii() and text.isalpha() and text.islower()


def inflections(lemma: str, part: str) -> Iterator[str]:
    """Yield the regular forms of a lemma. WordNet's exception lists supply the others."""
    stem = lemma[:-1] + "i" if lemma.endswith("y") and lemma[-2:-1] not in "aeiou" else lemma
    if part in "nv":
        yield stem + "es" if stem != lemma or lemma.endswith(("s", "x", "ch", "sh")) else stem + "s"
    if part == "v":
        yield stem.removesuffix("e") + "ed"
        yield lemma.removesuffix("e") + "ing"
    if part == "a" and len(lemma) <= 6:
        yield stem.removesuffix("e") + "er"
        yield stem.removesuffix("e") + "est"


def readings(wordnet: EnglishWordNet) -> dict[str, Counter[tuple[str, str]]]:
    """Return how often each word form is each (lemma, part of speech)."""
    uses: Counter[tuple[str, str]] = Counter()
    for synset in wordnet.all_synsets():
        for lemma in synset.lemmas():
            if is_word(lemma.name()) and len(lemma.name()) > 1:
                uses[lemma.name(), synset.pos().replace("s", "a")] += 1 + 2 * lemma.count()
    forms: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for (lemma, part), count in uses.items():
        for form in (lemma, *inflections(lemma, part)):
            forms[form][lemma, part] = count
    for part, name in (("n", "noun"), ("v", "verb"), ("a", "adj")):
        for form, lemma, *_ in map(str.split, wordnet.raw(f"{name}.exc").splitlines()):
            if is_word(form) and (lemma, part) in uses:
                forms[form][lemma, part] = uses[lemma, part]
    return forms


def polarities() -> dict[str, int]:
    """Merge VADER and the opinion lexicon. A word that both hold counts for more."""
    vader = nltk.data.load("sentiment/vader_lexicon/vader_lexicon.txt", format="text")
    rows = (line.split("\t") for line in vader.splitlines())
    totals = defaultdict(float, {row[0]: float(row[1]) / 2 for row in rows})
    for sign, words in ((1, opinion_lexicon.positive()), (-1, opinion_lexicon.negative())):
        for word in words:
            totals[word] += sign * 1.4
    merged = {word: max(-3, min(3, round(total))) for word, total in totals.items()}
    for value, words in LISTS["polarity"].items():
        merged.update(dict.fromkeys(words.split(), int(value)))
    return {word: value for word, value in merged.items() if is_word(word)}


def noun_kind(senses: list[Synset]) -> str:
    """Return WordNet's class of a noun; "artifact" if any leading sense is one."""
    kinds = [sense.lexname().removeprefix("noun.") for sense in senses]
    if kinds[0] != "time" and "artifact" in kinds[:3]:
        return "artifact"
    return kinds[0]


def build_lexicon(wordnet: EnglishWordNet, corpus_words: Counter[str]) -> pa.Table:
    """Return a row for each known word. `corpus_words` adds the words that reviewers use."""
    forms, polarity = readings(wordnet), polarities()
    roles = {
        word: Role[role.upper()] for role, words in LISTS["roles"].items() for word in words.split()
    }
    stems = {word: stem for stem, words in LISTS["stems"].items() for word in words.split()}
    common = {word for word, count in corpus_words.items() if count >= MIN_CORPUS_COUNT}
    attested = {form for form, uses in forms.items() if max(uses.values()) > 1}
    lemmas = {lemma for uses in forms.values() for lemma, _ in uses if len(lemma) > 3}
    plurals = {form for form in forms if form.endswith("s") and 4 < len(form) < 11}
    numbers = {str(number) for number in range(2100)}
    rows = []
    for word in sorted({*attested, *lemmas, *plurals, *common, *polarity, *roles, *numbers}):
        uses = forms.get(word, Counter())
        stem, part = uses.most_common(1)[0][0] if uses and word not in roles else (word, "")
        nouns = Counter({lemma: count for (lemma, tag), count in uses.items() if tag == "n"})
        singular = min(nouns, key=lambda lemma: (-nouns[lemma], lemma), default=None)
        rows.append(
            {
                "word": word,
                "stem": stems.get(word, stem),
                "role": roles.get(word, ROLE_OF_PART.get(part, Role.OTHER)),
                "polarity": 0 if word in roles else polarity.get(word, 0),
                "singular": singular,
                "noun_share": round(nouns.total() / max(uses.total(), 1), 2) if uses else None,
                "kind": noun_kind(wordnet.synsets(singular, "n")) if singular else None,
            }
        )
    return pa.Table.from_pylist(rows)


def build_sentiwordnet(wordnet: EnglishWordNet, lexicon: pa.Table) -> pa.Table:
    """Return each word's positive minus negative score, senses weighted by 1 / their rank."""
    rows = (line.split("\t") for line in sentiwordnet.raw().splitlines() if line[:1].isalpha())
    senses = {(row[0], int(row[1])): float(row[2]) - float(row[3]) for row in rows}
    parts = {Role.NOUN: "n", Role.ADJECTIVE: "a"}
    scores = []
    for entry in lexicon.to_pylist():
        if entry["role"] >= Role.FUNCTION:
            continue
        synsets = wordnet.synsets(entry["word"], parts.get(entry["role"], "vr"))
        values = [senses.get((s.pos().replace("s", "a"), s.offset()), 0.0) for s in synsets]
        weights = [1 / rank for rank in range(1, len(values) + 1)]
        total = sum(value * weight for value, weight in zip(values, weights, strict=True))
        if total:
            scores.append({"word": entry["word"], "score": round(total / sum(weights), 3)})
    return pa.Table.from_pylist(scores)
