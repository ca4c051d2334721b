"""A market of kettles with planted features, trends, attribute effects and duplicates."""

import csv
import datetime
import io
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prefspark.demo import DEMO_FILE, wording

CATEGORY = "Kettles"
FIRST_DAY, DAYS = datetime.date(2021, 1, 1), 4 * 365
BRANDS = ("Brewell", "Calder", "Hobnest", "Orvane")
COPY_SHARE, STOCK_SHARE, FAULT_SHARE, WISH_SHARE = 0.04, 0.08, 0.03, 0.02
FAULT_COST = 1.0


@dataclass(frozen=True)
class Feature:
    """How often a feature comes up, its usual chance of praise, and the stars a complaint costs."""

    share: float
    praise: float
    cost: float


FEATURES = {
    "lid": Feature(0.45, 0.5, 1.7),
    "spout": Feature(0.35, 0.6, 0.8),
    "handle": Feature(0.35, 0.6, 0.5),
    "filter": Feature(0.30, 0.55, 0.3),
    "noise": Feature(0.35, 0.55, 0.5),
    "price": Feature(0.30, 0.7, 0.2),
    "speed": Feature(0.30, 0.55, 0.6),
    "cord": Feature(0.20, 0.5, 0.0),
}
# The change in the chance of praise from the first day to the last.
TRENDS = {"filter": 0.6, "spout": -0.5}
# The change in the chance of praise from the lowest value of an attribute to the highest.
EFFECTS = {"noise": ("watts", -0.7), "handle": ("litres", -0.6), "speed": ("watts", 0.8)}
LEVELLING = {"speed"}  # these effects are quick at first, and then level off
LID_PRAISE = dict(zip(BRANDS, (0.3, 0.1, -0.1, -0.3), strict=True))
LAUNCH_DAYS, SELLING_DAYS = 3 * 365, 900
STRAYS = {"X001": "Kettle descaler, 6 sachets", "X002": "Stoneware teapot"}
ATTRIBUTES = {
    "watts": (1200, 1500, 1800, 2100, 2400, 3000),
    "litres": (0.8, 1.0, 1.2, 1.5, 1.7, 2.0),
}


@dataclass
class Market:
    """The rows of a dump, each product's attributes, and the original of each planted copy."""

    reviews: list[dict[str, Any]] = field(default_factory=list)
    products: dict[str, dict[str, Any]] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)

    def to_csv(self) -> bytes:
        out = io.StringIO()
        writer = csv.DictWriter(out, list(self.reviews[0]))
        writer.writeheader()
        writer.writerows(self.reviews)
        return out.getvalue().encode()


def generate_market(reviews: int = 12_000, products: int = 150, seed: int = 0) -> Market:
    """Return a market. The same arguments give the same one."""
    rng, market = random.Random(seed), Market()
    for number in range(products):
        attributes = {name: rng.choice(values) for name, values in ATTRIBUTES.items()}
        launch = max(0, rng.randrange(-LAUNCH_DAYS // 3, LAUNCH_DAYS))
        names = {"model": f"K{number + 1:03}", "brand": BRANDS[number % len(BRANDS)]}
        market.products[names["model"]] = {**names, "launch": launch, **attributes}
    originals: list[dict[str, Any]] = []
    for number in range(reviews):
        ids = {"review_id": f"R{number:06}", "customer_id": f"C-{rng.randrange(4 * reviews):06}"}
        if len(originals) > 50 and rng.random() < COPY_SHARE:
            original = originals.pop(rng.randrange(len(originals)))
            later = original["review_date"] + datetime.timedelta(rng.randint(1, 30))
            body = wording.copy_of(original["body"], rng)
            market.reviews.append(original | ids | {"review_date": later, "body": body})
            market.copies[ids["review_id"]] = original["review_id"]
            continue
        review: dict[str, Any] = _review(market.products, rng) | ids
        if "." not in review["body"]:  # or one customer might post a stock phrase twice
            review["customer_id"] = f"C-{4 * reviews + number:06}"
        if number % 1000 == 999:
            stray = rng.choice(list(STRAYS))
            review |= {"product_id": stray, "product_title": STRAYS[stray], "brand": None}
        market.reviews.append(review)
        if len(review["body"].split()) >= 25 and review["review_date"].month < 12:
            originals.append(review)
    return market


def write_market(folder: Path) -> Path:
    """Write the demo's dump, unless it is there already, and return its path."""
    path, content = folder / DEMO_FILE, generate_market().to_csv()
    if not path.exists() or path.read_bytes() != content:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def chance_of_praise(name: str, product: dict[str, Any], day: int) -> float:
    """Return the planted chance that a review of a product praises a feature on a day."""
    chance = FEATURES[name].praise + TRENDS.get(name, 0) * (day / DAYS - 0.5)
    if name in EFFECTS:
        attribute, effect = EFFECTS[name]
        least, *_, most = ATTRIBUTES[attribute]
        place = (product[attribute] - least) / (most - least)
        chance += effect * (0.3 - (1 - place) ** 3 if name in LEVELLING else place - 0.5)
    return chance + (LID_PRAISE[product["brand"]] if name == "lid" else 0)


def _review(products: dict[str, dict[str, Any]], rng: random.Random) -> dict[str, Any]:
    [product_id] = rng.choices(list(products), [1 / (rank + 30) for rank in range(len(products))])
    product = products[product_id]
    day = rng.randint(product["launch"], min(product["launch"] + SELLING_DAYS, DAYS))
    stars, sentences = rng.gauss(4.8, 0.4), [wording.opening(rng)]
    for name, feature in rng.sample(list(FEATURES.items()), len(FEATURES)):
        if rng.random() < feature.share:
            is_praise = rng.random() < chance_of_praise(name, product, day)
            sentences.append(wording.opinion(name, is_praise, rng))
            stars -= 0 if is_praise else feature.cost
    if rng.random() < FAULT_SHARE:
        stars -= FAULT_COST
        sentences.append(wording.fault(rng))
    if rng.random() < WISH_SHARE:
        sentences.append(wording.wish(rng))
    rating = min(5, max(1, round(stars)))
    is_stock = rng.random() < STOCK_SHARE
    return {
        "product_id": product_id,
        "product_title": "{brand} {model} {litres} L {watts} W kettle".format(**product),
        "brand": product["brand"],
        "category": CATEGORY,
        "rating": rating,
        "verified": rng.random() < 0.9,
        "helpful_votes": int(rng.expovariate(0.7)),
        "review_date": FIRST_DAY + datetime.timedelta(day),
        "body": wording.stock_phrase(rating, rng) if is_stock else " ".join(sentences),
    }
