"""The sentences of the generated reviews. They vary enough that no two reviews match by chance."""

import random

_OPENINGS = (
    "I bought|We ordered|I picked up|We got|I chose|My partner ordered|I went for",
    "this kettle|this model|it",
    "for the office|for my mother|for our flat|for the caravan|for my studio|for our shop|for us",
    "# days ago|# weeks ago|on March #|on June #|on October #",
    "and it has made|and it has done|which now makes",
    "# cups|# pots|# mugs|# flasks",
    "for # people|in # sittings|over # visits",
)
_LEADS = "||Honestly, |For me |I think |So far |In our kitchen |I have to say "
_DEGREES = "|really |very |quite |rather "
# Each is a complaint and a praise. "_" is the feature, and "~" a word of degree.
_PARTS = (
    "the _ is ~flimsy|the _ is ~awkward|I hate the _|the _ is a disappointment|the _ feels ~poor"
    "|I don't like the _|the _ is ~annoying|the _ is not good",
    "the _ is ~solid|the _ works ~well|I love the _|the _ is excellent|the _ feels ~nice"
    "|I ~like the _|the _ is ~handy|the _ is not bad at all",
)
_OWN = {
    "noise": (
        "it is ~loud|the noise is ~annoying|it is ~noisy|the noise is terrible",
        "it is ~quiet|it is not loud at all|it boils ~quietly|the noise is no problem",
    ),
    "speed": (
        "the speed is ~poor|the speed is a disappointment|I hate the speed",
        "the speed is ~good|the speed is excellent|I love the speed",
    ),
    "price": (
        "it is ~expensive|the price is too high|it is overpriced|it is poor value",
        "the price is ~good|it is ~affordable|it is great value|the price is excellent",
    ),
}
_FAULTS = (
    "It stopped working after # months.|It died within # months.|It broke.|It started smoking."
)
_WISHES = "I wish it had a longer cord.|I wish the filter came out.|I wish the cord came off."
_STOCK = ("Terrible|Not good|Disappointed|Do not buy", "Great kettle|Love it|Very good|Perfect")


def opening(rng: random.Random) -> str:
    """Return a sentence without an opinion."""
    parts = (_one_of(part, rng).replace("#", str(rng.randint(2, 30))) for part in _OPENINGS)
    return " ".join(parts) + "."


def opinion(feature: str, is_praise: bool, rng: random.Random) -> str:
    """Return a sentence that praises a feature or complains of it."""
    clause = _one_of(_OWN.get(feature, _PARTS)[is_praise], rng)
    text = _one_of(_LEADS, rng) + clause.replace("_", feature).replace("~", _one_of(_DEGREES, rng))
    return f"{text[0].upper()}{text[1:]}."


def fault(rng: random.Random) -> str:
    """Return a sentence that tells of a breakdown or, now and then, a hazard."""
    return _one_of(_FAULTS, rng).replace("#", str(rng.randint(2, 14)))


def wish(rng: random.Random) -> str:
    """Return a sentence that asks for something."""
    return _one_of(_WISHES, rng)


def stock_phrase(rating: int, rng: random.Random) -> str:
    """Return what many customers write, word for word."""
    return _one_of(_STOCK[rating >= 4], rng)


def copy_of(text: str, rng: random.Random) -> str:
    """Return a text as it is, in capitals, or with a word added."""
    return rng.choice((text, text.upper(), f"{text} Thanks."))


def _one_of(choices: str, rng: random.Random) -> str:
    return rng.choice(choices.split("|"))
