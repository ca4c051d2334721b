import pytest

from prefspark.demo.market import FEATURES
from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.discovery import discover
from prefspark.text.tokens import tokenize

BUILT_IN = {"safety", "reliability", "service"}


@pytest.mark.parametrize("method", ["kmeans", "lda"])
def test_planted_features_are_found(market, method):
    found = discover([review["body"] for review in market.reviews], method=method)
    assert {aspect.name for aspect in found[: len(FEATURES)]} == set(FEATURES)


def test_brands_the_product_and_generic_nouns_are_no_features():
    texts = [
        "I love this tent. The zipper is great, and the Coleman is better than my old one.",
        "This tent is fine but the zippers are awful. The thing is, the time is wasted.",
        "We like this tent. The tent is big. My husband is happy, the pole is strong.",
    ] * 20
    assert {aspect.name for aspect in discover(texts)} == {"zipper", "pole"} | BUILT_IN


def test_synonyms_are_one_feature():
    parts = ("sofa", "couch", "zipper", "pocket", "wheel", "hinge")
    texts = [f"The {part} is nice." for count, part in enumerate(parts) for _ in range(30 - count)]
    terms = {aspect.name: set(aspect.terms) for aspect in discover(texts)}
    assert terms["sofa"] == {"sofa", "couch"}
    assert terms.keys() == {"sofa", "zipper", "pocket", "wheel", "hinge"} | BUILT_IN


def test_a_common_feature_is_dropped_where_it_is_the_product():
    texts = ["This battery is great, the price is low.", "I love this battery."] * 20
    assert {aspect.name for aspect in discover(texts)} == {"price"} | BUILT_IN


@pytest.mark.parametrize("texts", [[], [""], ["!!!"], ["ok"], ["好吃"], ["lid"]])
def test_too_little_text_gives_the_built_in_features(texts):
    assert {aspect.name for aspect in discover(texts)} == BUILT_IN


def test_plurals_match_and_adjacent_terms_are_one_mention():
    finder = AspectFinder([Aspect("screen", ("lcd", "screen"), ""), Aspect("b", ("battery",), "")])
    found = finder.find(tokenize(["LCD screen and batteries"]))
    assert list(zip(*found, strict=True)) == [(0, 2, 0), (3, 4, 1)]
