"""The attention LSTM and its three simpler kin, in JAX. This needs the `sequences` extra."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from prefspark.models.sequences import ACTIONS, ITEMS, Sequences

_BATCH, _STEPS_A_CHECK, _CHECKS, _PATIENCE, _VALIDATING = 64, 40, 30, 6, 5
Weights = dict[str, Any]


class Network(NamedTuple):
    is_lstm: bool
    has_attention: bool
    size: int

    def start(self, seed: int) -> Weights:
        rng, size = np.random.default_rng(seed), self.size
        gates = 4 * size if self.is_lstm else size
        shapes = {"actions": (len(ACTIONS), size), "numbers": (2, size), "cell": (2 * size, gates)}
        shapes |= {"W": (size, size), "v": (size, 1), "out": (size, 1), "pooled": (size, 1)}
        weights = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
        zeros = {"items": (ITEMS, size), "bias": (gates,), "b": (size,), "level": ()}
        return jax.tree.map(jnp.float32, weights | {n: np.zeros(s) for n, s in zeros.items()})

    def logits(self, weights: Weights, rows: Sequences) -> Any:
        """Run over the events. Attention pools the states by softmax(vᵀ tanh(W·h + b)), masked."""
        events = (
            weights["items"][rows.items]
            + weights["actions"][rows.actions]
            + rows.numbers @ weights["numbers"]
        )

        def step(state: Any, event: Any) -> Any:
            (hidden, memory), (inputs, is_real) = state, event
            mixed = jnp.hstack([inputs, hidden]) @ weights["cell"] + weights["bias"]
            new = jnp.tanh(mixed), memory
            if self.is_lstm:
                take, keep, give, content = jnp.split(mixed, 4, axis=1)
                kept = jax.nn.sigmoid(keep + 1) * memory + jax.nn.sigmoid(take) * jnp.tanh(content)
                new = jax.nn.sigmoid(give) * jnp.tanh(kept), kept
            state = tuple(
                jnp.where(is_real[:, None], a, b) for a, b in zip(new, state, strict=True)
            )
            return state, state[0]

        empty = jnp.zeros((len(rows.mask), self.size))
        (last, _), states = jax.lax.scan(step, (empty, empty), (events.swapaxes(0, 1), rows.mask.T))
        logits = last @ weights["out"] + weights["level"]
        if self.has_attention:
            scores = jnp.tanh(states @ weights["W"] + weights["b"]) @ weights["v"]
            shares = jax.nn.softmax(scores, axis=0, where=rows.mask.T[..., None])
            logits += (shares * states).sum(axis=0) @ weights["pooled"]
        return logits[:, 0]


def fit_and_score(network: Network, train: Sequences, test: Sequences, seed: int) -> np.ndarray:
    """Train until a fifth of the consumers stops improving, and return the test's logits."""
    is_checked = np.arange(len(train.labels)) % _VALIDATING == 0
    checked, fitted = train.rows(is_checked), train.rows(~is_checked)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.005))

    def loss(weights: Weights, rows: Sequences) -> Any:
        errors = optax.sigmoid_binary_cross_entropy(network.logits(weights, rows), rows.labels)
        return errors.mean() + 0.01 * (weights["items"] ** 2).sum()

    @jax.jit
    def improve(weights: Weights, state: Any, batches: Sequences) -> Any:
        def step(carried: Any, rows: Sequences) -> Any:
            updates, state = optimiser.update(jax.grad(loss)(carried[0], rows), carried[1])
            return (optax.apply_updates(carried[0], updates), state), None

        weights, state = jax.lax.scan(step, (weights, state), batches)[0]
        return weights, state, loss(weights, checked)

    rng, weights = np.random.default_rng(seed), network.start(seed)
    state, best, least, waited = optimiser.init(weights), weights, np.inf, 0
    for _ in range(_CHECKS):
        batches = fitted.rows(rng.integers(len(fitted.labels), size=(_STEPS_A_CHECK, _BATCH)))
        weights, state, error = improve(weights, state, batches)
        best, least, waited = (weights, error, 0) if error < least else (best, least, waited + 1)
        if waited == _PATIENCE:
            break
    return np.asarray(jax.jit(network.logits)(best, test), float)
