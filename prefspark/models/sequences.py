"""Consumers' events before a cut-off, each with a label from after it."""

from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from prefspark.config import Action

ACTIONS = (*get_args(Action), "review")
ITEMS, LENGTH = 512, 30  # items are hashed; the latest events are kept
NETWORKS = {
    "rnn": (False, False),
    "lstm": (True, False),
    "attention_rnn": (False, True),
    "attention_lstm": (True, True),
}
_CUT_OFFS, _TESTED = (0.5, 0.75), 3


class Sequences(NamedTuple):
    """[consumer, event] arrays, padded at the start. `numbers` are the time gap and the rating."""

    items: np.ndarray
    actions: np.ndarray
    numbers: np.ndarray
    mask: np.ndarray
    labels: np.ndarray
    average: np.ndarray  # the consumer's own mean rating, or share of purchases

    def rows(self, chosen: np.ndarray) -> "Sequences":
        return Sequences(*(column[chosen] for column in self))


def split_sequences(events: pd.DataFrame, is_log: bool) -> tuple[Sequences, Sequences]:
    """Split by consumer and time. Training sees nothing after the cut-off of the tested third.

    The label is a purchase after the cut-off or, in reviews, a next rating of 4 or more.
    """
    events = events.sort_values(["consumer", "time", "item", "action", "rating"])
    first, second = np.quantile(events["time"], _CUT_OFFS)
    is_tested = events["consumer"] % _TESTED == 0
    training = events[~is_tested & (events["time"] <= second)]
    return _sequences(training, first, is_log), _sequences(events[is_tested], second, is_log)


def _sequences(events: pd.DataFrame, cut_off: float, is_log: bool) -> Sequences:
    events = events.assign(value=events["action"] == "buy" if is_log else events["rating"])
    before, after = (events[rows] for rows in (events["time"] <= cut_off, events["time"] > cut_off))
    later = after.groupby("consumer")["value"]
    average = before.groupby("consumer")["value"].mean()
    labels = later.max().reindex(average.index, fill_value=False) if is_log else later.first() >= 4
    labels = labels[labels.index.isin(average.index)]
    own = before[before["consumer"].isin(labels.index)]
    gaps = own.groupby("consumer")["time"].shift(-1).fillna(cut_off) - own["time"]
    back = own.groupby("consumer").cumcount(ascending=False).to_numpy()
    own, gaps = own[back < LENGTH], gaps[back < LENGTH]
    at, shape = (
        (labels.index.get_indexer(own["consumer"]), LENGTH - 1 - back[back < LENGTH]),
        (len(labels), LENGTH),
    )
    rows = Sequences(
        np.zeros(shape, np.int32),
        np.zeros(shape, np.int32),
        np.zeros((*shape, 2), np.float32),
        np.zeros(shape, bool),
        labels.to_numpy(np.float32),
        average[labels.index].to_numpy(float),
    )
    rows.items[at], rows.mask[at] = own["item"] % ITEMS, True
    rows.actions[at] = pd.Index(ACTIONS).get_indexer(own["action"])
    rows.numbers[at] = np.column_stack([np.log1p(gaps) / 3, (own["rating"].fillna(4) - 4) / 1.5])
    return rows
