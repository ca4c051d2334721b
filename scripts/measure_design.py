"""How much of a planted gain the design stage reaches, and how often it invents one.

python -m scripts.measure_design
"""

import numpy as np
import pyarrow as pa

from prefspark.config import Settings
from prefspark.models.encoding import Encoder
from prefspark.models.planning import PLANNER, Planner, Product
from prefspark.stages import design, recommendation
from prefspark.stages.fanout import Row
from prefspark.tables import DESIGNS

SEEDS = range(20)
_COSTS = {"noise": 0.3, "speed": 0.2, "handle": 0.15, "lid": 0.1, "cord": 0.05}
_RANGES = {"watts": (1000, 3000), "litres": (0.5, 2.0), "cord length": (50, 150), "price": (15, 90)}
_BODIES = ("steel", "glass", "plastic")


class Market:
    """120 products. Two features peak inside the range, and one has a trade-off and a choice."""

    def __init__(self, seed: int, strength: float = 1.0) -> None:
        self.rng, self.strength = np.random.default_rng(seed), strength
        self.peaks = self.rng.uniform(0.25, 0.75, 2)
        self.specs = self.draw(120)

    def draw(self, count: int) -> list[dict[str, str]]:
        def cell(low: float, high: float) -> str:
            return f"{self.rng.uniform(low, high):.{2 if high < 5 else 0}f}"

        return [
            {name: cell(*span) for name, span in _RANGES.items()}
            | {
                "body": str(self.rng.choice(_BODIES)),
                "cordless": str(self.rng.choice(["yes", "no"])),
            }
            for _ in range(count)
        ]

    def truth(self, spec: dict[str, str]) -> dict[str, float]:
        watts, litres = (
            (float(spec[name]) - _RANGES[name][0]) / np.ptp(_RANGES[name])
            for name in ("watts", "litres")
        )
        effects = {
            "noise": 0.3 - 2.4 * (watts - self.peaks[0]) ** 2,
            "speed": 0.3 - 2.4 * (litres - self.peaks[1]) ** 2,
            "handle": 0.2 - 0.5 * watts * litres + 0.25 * (spec["body"] == "steel"),
        }
        return {
            name: float(np.clip(self.strength * effects.get(name, 0), -1, 1)) for name in _COSTS
        }

    def worth(self, spec: dict[str, str]) -> float:
        return sum(_COSTS[name] * score for name, score in self.truth(spec).items())

    def recommend(self, settings: Settings) -> list[Row]:
        """Run the stage's own steps on noisy scores, without Spark."""
        scores, products = [], []
        for number, spec in enumerate(self.specs):
            reviews = int(self.rng.lognormal(3.2, 0.8)) + 1
            products.append(
                Product(parent_id=str(number), title=None, spec=spec, rating=4, reviews=reviews)
            )
            for aspect, true in self.truth(spec).items():
                praise = self.rng.binomial(
                    reviews, np.clip((1 + self.rng.normal(true, 0.08)) / 2, 0, 1)
                )
                cell = {"aspect": aspect, "score": 2 * praise / reviews - 1, "reviews": reviews}
                scores.append({"parent_id": str(number), **cell})
        planner = Planner(encoder=Encoder.fit(self.specs), features={}, products=products)
        gains = [
            {"aspect": a, "significant": True, "star_impact": -c, "star_impact_high": -c / 2}
            for a, c in _COSTS.items()
        ]
        rows = [{"name": PLANNER, "data": planner.model_dump_json()}], scores, gains
        folds = design.make_folds("c", list(map(pa.Table.from_pylist, rows)), settings)
        results = [result for fold in folds for _, result in design.run_fold(*fold, settings)]
        found = dict(recommendation.conclude("c", results, settings))
        return found[DESIGNS.name].to_pylist(maps_as_pydicts="strict")


def share_of_gain(seed: int) -> float:
    """Return the first candidate's true gain over the average product, against the best one."""
    market = Market(seed)
    candidates, average = (
        market.recommend(Settings()),
        np.mean(list(map(market.worth, market.specs))),
    )
    if not candidates:
        return 0.0
    # What the candidate leaves open is as in an average product.
    reached = np.mean(
        [market.worth(spec | candidates[0]["specification"]) for spec in market.specs]
    )
    return float((reached - average) / (max(map(market.worth, market.draw(5000))) - average))


def false_recommendations() -> int:
    return sum(bool(Market(seed, strength=0).recommend(Settings())) for seed in SEEDS)


if __name__ == "__main__":
    shares = list(map(share_of_gain, SEEDS))
    print(f"share of the possible gain: median {np.median(shares):.3f}, least {min(shares):.3f}")
    print(f"with no effect: nothing recommended in {len(SEEDS) - false_recommendations()} of 20")
