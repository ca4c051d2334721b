"""A generated market with known answers, for the demo and the tests."""

from pathlib import PurePath

DEMO_FILE = "prefspark-demo-market.csv"


def is_demo(source: str) -> bool:
    """Tell whether a source is the demo's dump, which never shares a warehouse with real ones."""
    return PurePath(source).name == DEMO_FILE
