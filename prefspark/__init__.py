"""Product decisions from product-review dumps."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefspark.text.sentiment import SentimentModel

__all__ = ["SentimentModel"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line answers without loading Numba.
    if name == "SentimentModel":
        from prefspark.text.sentiment import SentimentModel

        return SentimentModel
    raise AttributeError(f"module 'prefspark' has no attribute {name!r}")
