"""PSO-DENFIS on the paper's five folds and on Mackey-Glass, and the time of one swarm.

python -m scripts.measure_denfis

The figures of `_PRODUCTS` and `_TABLE_3` are Tables 1 to 3 of the PSO-DENFIS paper.
"""

import time
from typing import Any

import numpy as np

from prefspark.models import PsoDenfis, windows
from prefspark.models.metrics import relative_errors

# Volume, suction, dust box, wet mopping, and the score of "clean well" in four periods.
_PRODUCTS = np.array([
    [438.178, 1400, 0.50, 1, 0.36, 0.43, 0.47, 0.40],
    [490.100, 1800, 0.60, 0, 0.37, 0.29, 0.35, 0.20],
    [417.720, 850, 0.30, 1, 0.28, 0.32, 0.44, 0.24],
    [515.573, 2000, 0.75, 0, 0.32, 0.33, 0.38, 0.24],
    [417.720, 1000, 0.30, 0, 0.33, 0.33, 0.33, 0.30],
    [442.368, 1400, 0.30, 0, 0.43, 0.40, 0.41, 0.39],
    [642.105, 1800, 0.50, 0, 0.33, 0.31, 0.27, 0.30],
    [645.979, 1800, 0.40, 0, 0.33, 0.32, 0.37, 0.31],
    [643.500, 2000, 0.70, 0, 0.30, 0.31, 0.30, 0.30],
    [466.215, 1500, 0.60, 0, 0.32, 0.32, 0.37, 0.28],
])  # fmt: skip
_TABLE_3 = {
    "sc_anfis": (0.3855, 0.4456, 0.3717, 0.1131, 0.0407),
    "fcm_anfis": (0.3843, 0.4429, 0.3685, 0.1110, 0.0364),
    "kmeans_anfis": (0.3854, 0.4430, 0.3693, 0.1110, 0.0373),
    "denfis": (0.3648, 0.4070, 0.2957, 0.0371, 0.0313),
    "pso_denfis_paper": (0.2800, 0.4070, 0.0870, 0.0188, 0.0313),
}
Series = tuple[np.ndarray, np.ndarray]


def paper_errors() -> dict[str, np.ndarray]:
    """Return each model's MRE and VoE on each fold."""
    specs = [{f"x{n}": str(value) for n, value in enumerate(row[:4])} for row in _PRODUCTS]
    held = windows.hold_out(windows.estimators(0), specs, _PRODUCTS[:, 4:])
    actual = _PRODUCTS[:, -1].reshape(5, 2)
    return {
        name: np.array(list(map(relative_errors, actual, predicted.reshape(5, 2)))).T
        for name, predicted in held.items()
    }


def mackey_glass() -> tuple[Series, Series]:
    """Return 3,000 rows to train on and 500 to test: x(t + 85) from lags 0, 6, 12 and 18."""
    x = [1.2]
    for step in range(56_000):  # of 0.1, with a delay of 17
        delayed = x[step - 170] if step >= 170 else 0
        x.append(x[-1] + 0.1 * (0.2 * delayed / (1 + delayed**10) - 0.1 * x[-1]))
    series = np.array(x[::10])

    def rows(times: np.ndarray) -> Series:
        return series[times[:, None] - [18, 12, 6, 0]], series[times + 85]

    return rows(np.arange(201, 3201)), rows(np.arange(5001, 5501))


def ndei(model: Any, inputs: np.ndarray, targets: np.ndarray) -> float:
    """Return the root mean squared error over the targets' standard deviation."""
    return float(np.sqrt(np.mean((model.predict(inputs) - targets) ** 2)) / targets.std())


def main() -> None:
    print(f"{'MRE':<18}{'   A,B    C,D    E,F    G,H    I,J':<36} mean  Table 3  mean VoE")
    for name, (mre, voe) in paper_errors().items():
        printed = f"{np.mean(_TABLE_3[name]):.3f}" if name in _TABLE_3 else ""
        folds = " ".join(f"{value:6.3f}" for value in mre)
        print(f"{name:<18}{folds} {mre.mean():6.3f} {printed:>8} {voe.mean():9.4f}")
    train, test = mackey_glass()
    model = PsoDenfis().fit(*train)
    print(f"Mackey-Glass: NDEI {ndei(model, *test):.3f} with {model.n_rules_} rules")
    for fitness, folds_used in (("training fit", [(np.arange(8),) * 2]), ("leave-one-out", None)):
        swarm = PsoDenfis(form="paper", overlap=1.2, patience=None, cv=folds_used)
        started = time.perf_counter()
        swarm.fit(_PRODUCTS[2:, :-1], _PRODUCTS[2:, -1])
        print(f"100 x 1,000 swarm, {fitness}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
