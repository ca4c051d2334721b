"""The compiled inner loop of DENFIS: evolving clusters, memberships and rule consequents.

Inputs are scaled to [0, 1]. A row of `terms` is (1, x). A position of the swarm is
(D_1 ... D_q, λ, log10 of the penalty).
"""

import numpy as np

from prefspark.compiled import kernel

PAPER_PENALTY = 1e-3  # P₀ = 1000·I
_NEGLIGIBLE = 1e-9


@kernel
def evolve_clusters(
    terms: np.ndarray, thresholds: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres, and the radii in units of dist(x, c) = √mean(((x - c) / D)²).

    A row inside its nearest cluster changes nothing. Otherwise take the least V = dist + radius:
    V > 2 starts a cluster, if fewer than `limit` exist; else that radius becomes V/2, and that
    centre moves toward the row until V/2 from it.
    """
    size, count = len(thresholds), 0
    centres, radii = np.empty((min(limit, len(terms)), size)), np.zeros(min(limit, len(terms)))
    scale = 1 / thresholds
    for row in range(len(terms)):
        nearest, least, reach, chosen, is_inside = np.inf, np.inf, 0.0, 0, False
        for rule in range(count):
            squares = 0.0
            for i in range(size):
                squares += ((terms[row, i + 1] - centres[rule, i]) * scale[i]) ** 2
            distance = np.sqrt(squares / size)
            if distance < nearest:
                nearest, is_inside = distance, distance <= radii[rule]
            if distance + radii[rule] < least:
                least, reach, chosen = distance + radii[rule], distance, rule
        if is_inside:
            continue
        if least <= 2:
            radii[chosen] = least / 2
            for i in range(size):
                gap = centres[chosen, i] - terms[row, i + 1]
                centres[chosen, i] = terms[row, i + 1] + gap * least / 2 / reach
        elif count < len(centres):
            for i in range(size):
                centres[count, i] = terms[row, i + 1]
            count += 1
    return centres[:count], radii[:count]


@kernel
def fire(
    terms: np.ndarray,
    row: int,
    centres: np.ndarray,
    widths: np.ndarray,
    is_paper: bool,
    firing: np.ndarray,
) -> None:
    """Fill in each rule's share of a row, from μ = max(0, 1 - |x - c| / width).

    The paper sums the memberships and falls back on the nearest rule. The default form multiplies
    them, and leaves all shares at 0 where no rule fires.
    """
    total = 0.0
    for rule in range(len(centres)):
        strength = 0.0 if is_paper else 1.0
        for i in range(len(widths)):
            membership = max(0.0, 1 - abs(terms[row, i + 1] - centres[rule, i]) / widths[i])
            strength = strength + membership if is_paper else strength * membership
            if strength == 0 and not is_paper:
                break
        firing[rule] = strength
        total += strength
    if total == 0 and is_paper:
        nearest = 0
        for rule in range(len(centres)):
            if _distance(terms, row, centres, rule) < _distance(terms, row, centres, nearest):
                nearest = rule
        firing[nearest] = total = 1.0
    if total > 0:
        for rule in range(len(centres)):
            firing[rule] /= total


@kernel
def update(
    state: np.ndarray, terms: np.ndarray, row: int, target: float, weight: float, forgetting: float
) -> None:
    """Take one step of weighted recursive least squares. `state` stacks P, β and room for Pa.

    k = W·Pa / (λ + W·aᵀPa);  β += k(y - aᵀβ);  P = (P - k·aᵀP) / λ.
    From P = I/α with λ = 1, the steps give the ridge fit with penalty α.
    """
    size, spread, error = terms.shape[1], 0.0, target
    for i in range(size):
        product = 0.0
        for j in range(size):
            product += state[i, j] * terms[row, j]
        state[size + 1, i] = product
        spread += product * terms[row, i]
        error -= state[size, i] * terms[row, i]
    gain, growth = weight / (forgetting + weight * spread), 1 / forgetting
    for i in range(size):
        state[size, i] += gain * state[size + 1, i] * error
        for j in range(size):
            state[i, j] = (state[i, j] - gain * (state[size + 1, i] * state[size + 1, j])) * growth


@kernel
def fit_rules(
    terms: np.ndarray,
    targets: np.ndarray,
    evidence: np.ndarray,
    ages: np.ndarray,
    position: np.ndarray,
    overlap: float,
    limit: int,
    is_paper: bool,
    is_anchored: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres, and coefficients for each rule and, last, for the global model.

    The paper fits each rule from zero, with the weight 1 - distance, and forgets row by row. The
    default form fits corrections to the global model, with the weight firing · evidence · λ^age.
    """
    size = terms.shape[1]
    thresholds, forgetting, penalty = position[:-2], position[-2], 10.0 ** position[-1]
    centres = evolve_clusters(terms, thresholds, limit)[0]
    count = len(centres)
    states = np.zeros((count + 1, size + 2, size))
    for i in range(size):
        for rule in range(count):
            states[rule, i, i] = 1 / (PAPER_PENALTY if is_paper else penalty)
        states[count, i, i] = 1 / (penalty if i or is_anchored else PAPER_PENALTY)
    if is_paper:
        for rule in range(count):
            for row in range(len(terms)):
                weight = max(0.0, 1 - _distance(terms, row, centres, rule)) * evidence[row]
                update(states[rule], terms, row, targets[row], weight, forgetting)
    else:
        for row in range(len(terms)):
            weight = evidence[row] * forgetting ** ages[row]
            update(states[count], terms, row, targets[row], weight, 1.0)
        firing, widths = np.empty(count), overlap * thresholds
        for row in range(len(terms)):
            weight, residual = evidence[row] * forgetting ** ages[row], targets[row]
            for i in range(size):
                residual -= states[count, size, i] * terms[row, i]
            fire(terms, row, centres, widths, is_paper, firing)
            for rule in range(count):
                if firing[rule] > _NEGLIGIBLE:
                    update(states[rule], terms, row, residual, firing[rule] * weight, 1.0)
    return centres, states[:, size].copy()


@kernel
def infer(
    terms: np.ndarray,
    centres: np.ndarray,
    coefficients: np.ndarray,
    widths: np.ndarray,
    is_paper: bool,
) -> np.ndarray:
    """Return the global model plus the rules' outputs, weighted by their shares."""
    outputs, firing = np.zeros(len(terms)), np.ones(len(centres) + 1)
    for row in range(len(terms)):
        fire(terms, row, centres, widths, is_paper, firing)
        for rule in range(len(firing)):
            if firing[rule] > 0:
                for i in range(terms.shape[1]):
                    outputs[row] += firing[rule] * coefficients[rule, i] * terms[row, i]
    return outputs


@kernel
def infer_for_swarm(
    terms: np.ndarray,
    targets: np.ndarray,
    evidence: np.ndarray,
    ages: np.ndarray,
    held_out: np.ndarray,
    positions: np.ndarray,
    overlap: float,
    limit: int,
    is_paper: bool,
    is_anchored: bool,
) -> np.ndarray:
    """Return what each position's model, fitted on the rows, gives for the held-out terms."""
    outputs = np.empty((len(positions), len(held_out)))
    for particle in range(len(positions)):
        position = positions[particle]
        centres, coefficients = fit_rules(
            terms, targets, evidence, ages, position, overlap, limit, is_paper, is_anchored
        )
        inferred = infer(held_out, centres, coefficients, overlap * position[:-2], is_paper)
        for row in range(len(held_out)):
            outputs[particle, row] = inferred[row]
    return outputs


@kernel
def _distance(terms: np.ndarray, row: int, centres: np.ndarray, rule: int) -> float:
    squares = 0.0
    for i in range(centres.shape[1]):
        squares += (terms[row, i + 1] - centres[rule, i]) ** 2
    return np.sqrt(squares / centres.shape[1])
