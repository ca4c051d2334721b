"""What a consumer does next, from the order of what they did: the attention LSTM and its rivals."""

import importlib.util
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from prefspark.models.metrics import Figure, figure, resampled
from prefspark.models.sequences import NETWORKS, Sequences, split_sequences
from prefspark.models.success import auc
from prefspark.stages.consumers import Behaviour
from prefspark.stages.fanout import Findings, fan_out
from prefspark.text.buffers import hash_rows

TASK, AVERAGE = "next_step", "own_average"
_CONSUMERS, _FEWEST = 20_000, 50


def compare_networks(findings: Findings, behaviour: Behaviour, sizes: list[int], seed: int) -> None:
    """Add each network's held-out AUC, and its paired lead over the consumer's own average."""
    if not all(map(importlib.util.find_spec, ("jax", "optax"))):
        findings.note(
            "The sequence models did not run. In prefspark's folder: pip install '.[sequences]'"
        )
        return
    is_log = behaviour.is_log
    parts = behaviour.by_consumer().map(lambda rows: _sample(_as_numbers(rows, is_log))).collect()
    events = _sample(pd.concat(parts)) if parts else []
    sets = split_sequences(events, is_log) if len(events) else ()
    if not sets or any(len(own.labels) < _FEWEST or not np.ptp(own.labels) for own in sets):
        findings.note(
            f"The sequence models did not run: they need {_FEWEST} consumers to train on and "
            f"{_FEWEST} to test, active before a cut-off, and with both outcomes after it."
        )
        return
    tasks = [((name, size), sets) for name in NETWORKS for size in sizes]
    scores = fan_out(
        behaviour.blocks.context.parallelize(tasks, 1), lambda key, own: _train(key, own, seed)
    )
    findings.figures(
        TASK, _figures(sets[1].labels, {AVERAGE: sets[1].average, **scores.collectAsMap()}, seed)
    )


def _as_numbers(rows: pa.Table, is_log: bool) -> pd.DataFrame:
    rows = rows.filter(rows["day"].is_valid())
    events = pd.DataFrame(
        {
            "consumer": (hash_rows(rows["customer_id"]) >> 1).astype(np.int64),
            "item": (hash_rows(rows["item_id"]) >> 1).astype(np.int64),
            "time": rows["day"].cast(pa.int32()).to_numpy() + rows["second"].to_numpy() / 86_400,
            "action": rows["action"].to_numpy(),
            "rating": rows["rating"].to_numpy(),
        }
    )
    return (
        events
        if is_log
        else events[events["rating"].notna() & events.duplicated("consumer", keep=False)]
    )


def _sample(events: pd.DataFrame) -> pd.DataFrame:
    return events[events["consumer"].isin(np.unique(events["consumer"])[:_CONSUMERS])]


def _train(
    key: tuple[str, int], sets: tuple[Sequences, Sequences], seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    from prefspark.models.recurrent import Network, fit_and_score

    yield "{}_{}".format(*key), fit_and_score(Network(*NETWORKS[key[0]], key[1]), *sets, seed)


def _figures(labels: np.ndarray, scores: dict[str, np.ndarray], seed: int) -> Iterator[Figure]:
    weights = list(resampled(np.arange(len(labels)), seed))
    aucs = {name: np.array([auc(labels, own, w) for w in weights]) for name, own in scores.items()}
    for name, draws in aucs.items():
        yield figure(name, "auc", draws, len(labels))
        if name != AVERAGE:
            yield figure(name, "auc_minus_own_average", draws - aucs[AVERAGE], len(labels))
