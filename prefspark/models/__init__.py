"""Estimators and statistics. Nothing here imports Spark."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefspark.models.anfis import Anfis
    from prefspark.models.denfis import Denfis, PsoDenfis
    from prefspark.models.polynomial import FuzzyPolynomial

__all__ = ["Anfis", "Denfis", "FuzzyPolynomial", "PsoDenfis"]
_MODULES = {
    "Anfis": "anfis",
    "Denfis": "denfis",
    "PsoDenfis": "denfis",
    "FuzzyPolynomial": "polynomial",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `predict` answers without loading scikit-learn and Numba.
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
