"""The products as a catalogue that a user can complete."""

from collections import Counter
from collections.abc import Iterator

from prefspark import show
from prefspark.tables import PRODUCTS
from prefspark.text.attributes import LONGEST_LABEL
from prefspark.warehouse import Warehouse

_NAMES = ["product_id", "title", "category", "brand", "line", "launch_date"]
_MAX_ATTRIBUTES = 60


def catalogue_rows(warehouse: Warehouse) -> tuple[list[str], Iterator[show.Row]]:
    """Return the columns and rows of the products in scope, with the commonest attributes."""

    def products() -> Iterator[show.Row]:
        return show.query(warehouse, PRODUCTS, "in_scope", None)[1]

    filled = Counter(
        name
        for row in products()
        for name, cell in row["attributes"].items()
        if len(cell) <= LONGEST_LABEL and name.casefold() not in _NAMES
    )
    names = sorted(filled, key=lambda name: (-filled[name], name))[:_MAX_ATTRIBUTES]
    rows = (
        row
        | {"product_id": row["parent_id"]}
        | {name: row["attributes"].get(name) for name in names}
        for row in products()
    )
    return [*_NAMES, *names], rows
