"""Accuracy of the sentiment model on opinions that people labelled, as shipped and adapted.

python -m scripts.measure_polarity DATA
"""

import sys
from pathlib import Path

import numpy as np

from prefspark import SentimentModel
from prefspark.tables import SCORERS
from prefspark.text.sentiment import polarity
from scripts.harness import load, prefspark, scratch
from scripts.labelled import Opinion, hu_liu_archive, semeval


def accuracies(model: SentimentModel, opinions: list[Opinion]) -> tuple[float, float]:
    """Return the accuracy of the sign on praise and complaints, and that of all three classes."""
    texts, spans, labels = zip(*opinions, strict=True)
    scores, signs = model.score(texts, spans), np.array(labels)
    return (np.sign(scores) == signs)[signs != 0].mean(), (polarity(scores) == signs).mean()


def adapted_by_a_run(reviews: Path) -> SentimentModel:
    with scratch() as folder:
        prefspark("run", reviews, "--until", "score", "--warehouse", folder)
        return SentimentModel.from_bytes(load(folder, SCORERS)["weights"][0])


def main(data: Path) -> None:
    sets = {
        "laptops": semeval(data / "labelled" / "Laptop_Train_v2.xml"),
        "product_reviews_1": hu_liu_archive(data / "labelled" / "product_reviews_1.zip"),
    }
    models = {
        "SentiWordNet": SentimentModel.sentiwordnet(),
        "as shipped": SentimentModel.default(),
        **{f"adapted to {name}": adapted_by_a_run(data / name) for name in ("phones", "cameras")},
    }
    for name, opinions in sets.items():
        print(f"{name}: {sum(o.sign != 0 for o in opinions):,} polar of {len(opinions):,}")
        for label, model in models.items():
            print(
                "  {:20} two-way {:.3f}  three-way {:.3f}".format(
                    label, *accuracies(model, opinions)
                )
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
