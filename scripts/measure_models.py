"""The held-out figures and stage times of the modelling stages, on real review sets.

python -m scripts.measure_models DATA [SET ...]
"""

import sys
from pathlib import Path

import pandas as pd

from prefspark.tables import EVALUATIONS, FLAGS, REVIEWS, RUNS
from scripts.harness import load, prefspark, scratch

CONF = Path(__file__).parents[1] / "conf"
_SEQUENCES = ("--set", "satisfaction.sequences=true")
_METRICS = "mae|coverage|auc|auc_minus_.*|mae_minus_.*"


def inputs(data: Path) -> dict[str, tuple[object, ...]]:
    return {
        "hair-dryers": (data / "mcm2020/hair_dryer.xlsx",),
        "cars": (data / "cars", "--config", CONF / "cars-by-model.toml"),
        "car-years": (data / "cars", "--config", CONF / "cars-by-model-year.toml"),
        "cameras": (data / "cameras",),
        "ice-creams": (data / "ice-cream",),
        "instruments": (data / "mcauley2014/Musical_instruments_reviews.csv.zip", *_SEQUENCES),
        "alibaba": ("--events", data / "behaviour/t_alibaba_data.csv", *_SEQUENCES),
    }


def describe(name: str, arguments: tuple[object, ...]) -> None:
    """Run with the defaults, for the times, and then with the design stage's comparison."""
    with scratch() as folder:
        prefspark("run", *arguments, "--warehouse", folder)
        seconds = load(folder, RUNS).sort_values("run").set_index("stage")["seconds"]
        prefspark("design", "--set", "design.compare=true", "--warehouse", folder)
        figures = load(folder, EVALUATIONS)
        flagged, reviews = (len(load(folder, table, ["key"])) for table in (FLAGS, REVIEWS))
    print(f"\n{name}: {flagged:,} of {reviews:,} reviews flagged")
    print("seconds:", ", ".join(f"{stage} {time:.1f}" for stage, time in seconds.items()))
    shown = figures[figures["metric"].str.fullmatch(_METRICS)].drop(columns=["stage", "category"])
    with pd.option_context("display.precision", 4):
        print(shown.sort_values(["task", "metric", "value"]).to_string(index=False), flush=True)


if __name__ == "__main__":
    every = inputs(Path(sys.argv[1]))
    for chosen in sys.argv[2:] or every:
        describe(chosen, every[chosen])
