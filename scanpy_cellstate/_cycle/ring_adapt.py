"""Adapting a ring's baselines and dispersions to one data set.

This is EM with two guards against taking biology for a difference in baselines. The data count as only a few
cells, however many there are. And the more lopsided their place on the ring, the less they are believed in
the directions that the ring spans, so that cells of one stage cannot drag the ring onto themselves.
"""

import numpy as np

from .._arrays import membership
from .ring import N_STATES, OUTLIER, Cells, Ring, Setting, activity, likelihood, softmax, unadapted, weighted

ROUNDS = 10

EVIDENCE = 10.0
"""The number of cells that a data set counts as, at most."""

LOPSIDED = 0.4
"""The typical log fold change of a data set's mean cell at which it says nothing about where the ring is."""

LEVEL_SPREAD = 0.55
"""The standard deviation between studies of the log level that all genes share."""

RING_SPREAD = 0.15
"""The standard deviation between studies of the ring's position, as a share of its size."""

BATCH_VARIANCE = 0.3
"""The variance of baselines between batches, as a share of that between studies."""

AMPLITUDE_SPREAD = 0.25
"""How far a batch's amplitude may be from the fitted one, as a share of it."""

MAX_CELLS = 1000
"""The cycling cells that the shared setting is fitted on."""


def adapt(ring: Ring, cells: Cells, batch: np.ndarray, n_batches: int) -> Setting:
    """The setting for a data set, from a sample of its cells. Resting cells take no part."""
    cycling = np.flatnonzero((activity(ring, cells) > 0.5) & (cells.sizes > 0))
    if len(cycling) < 2:
        return unadapted(ring)
    spaced = np.linspace(0, len(cycling) - 1, min(len(cycling), MAX_CELLS)).astype(int)
    setting = _adapt_shared(ring, cells.take(cycling[spaced]))
    if n_batches == 1:
        return setting
    return _adapt_batches(ring, setting, cells.take(cycling), batch[cycling], n_batches)


def estimate_dispersion(
    counts: np.ndarray, fitted: np.ndarray, current: np.ndarray, prior: np.ndarray | float
) -> np.ndarray:
    """One step of the weighted moment estimate, with a prior worth a few cells."""
    weights = 1 / np.square(1 + current * fitted)
    excess = (np.minimum(counts, OUTLIER / 2 * fitted + 2) - fitted) ** 2 - fitted
    estimate = ((weights * excess).sum(axis=0) + 5 * prior) / ((weights * fitted**2).sum(axis=0) + 5)
    return np.clip(estimate, 0.03, 10).astype(np.float32)


def _expectation(
    ring: Ring, cells: Cells, expected: np.ndarray, dispersion: np.ndarray, log_prior: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The posterior, the root of each state's size, and the two sides of each baseline's equation."""
    observed, expected = weighted(cells.counts, expected, dispersion)
    fit, size_root = likelihood(observed, expected, ring.roots, cells.size_precision)
    posterior = softmax(fit + log_prior)
    observed *= (posterior / size_root) @ ring.roots[0].T
    expected *= (posterior * size_root) @ ring.roots[1].T
    return posterior, size_root, observed, expected


def _fitted(ring: Ring, expected: np.ndarray, posterior: np.ndarray, size_root: np.ndarray) -> np.ndarray:
    return expected * ((posterior * size_root**2) @ ring.roots[1].T ** 2)


def _evidence(
    observed: np.ndarray, expected: np.ndarray, n: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The change of log baseline that ``n`` cells ask for, and its precision."""
    observed, expected = observed + 0.3, expected + 0.3
    information = np.maximum(np.sqrt(observed * expected), expected)
    return np.log(observed / expected), information / (1 + n / EVIDENCE)


def _adapt_shared(ring: Ring, cells: Cells) -> Setting:
    shares, dispersion = unadapted(ring)
    n_amplitudes, _, n_genes = ring.curves.shape
    around = ring.curves[:, ::4].reshape(-1, n_genes)
    around = around / np.sqrt(len(around))
    level = np.full((1, n_genes), LEVEL_SPREAD)
    factors = np.concatenate([ring.baseline_factors, level, RING_SPREAD * around])
    folds = ring.roots[1].T ** 2
    sizes = cells.sizes.astype(np.float32)[:, None]
    shift, log_prior = np.zeros(n_genes), np.zeros(len(folds), np.float32)
    for done in range(1, ROUNDS + 1):
        expected = sizes * shares
        posterior, size_root, above, below = _expectation(ring, cells, expected, dispersion, log_prior)
        step, precision = _evidence(above.sum(axis=0), below.sum(axis=0), len(sizes))
        occupancy = posterior.mean(axis=0)
        doubt = (np.mean(np.log(occupancy @ folds) ** 2) / LOPSIDED**2) ** 2
        biology = doubt * np.concatenate([level, around])
        shift = _shrink(shift + step, precision, ring.baseline_variance, factors, biology)
        shares = np.exp(ring.baseline + shift, dtype=np.float32)[None]

        fitted = _fitted(ring, expected, posterior, size_root) * np.exp(step, dtype=np.float32)
        dispersion = estimate_dispersion(cells.counts, fitted, dispersion, ring.dispersion)
        # Doubt about the baselines fades as they are learned.
        dispersion += ring.baseline_variance * max(0.5**done, 1 / len(sizes))
        log_prior = np.tile(np.log(occupancy.reshape(-1, N_STATES).sum(axis=0) + 1 / N_STATES), n_amplitudes)
    return Setting(shares, dispersion)


def _shrink(
    target: np.ndarray, precision: np.ndarray, variance: np.ndarray, factors: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """The posterior mean of a vector with covariance ``diag(variance) + factors.T @ factors``.

    It was measured as ``target``, with errors of covariance ``diag(1 / precision) + noise.T @ noise``.
    """
    total = variance + 1 / precision
    both = np.concatenate([factors, noise])
    scaled = both / total
    scores = np.linalg.solve(np.eye(len(both)) + scaled @ both.T, scaled @ target)
    return scores[: len(factors)] @ factors + variance / total * (target - scores @ both)


def _shrink_batches(
    target: np.ndarray, trust: np.ndarray, variance: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """:func:`_shrink` for each row, with a precision of ``trust / variance`` and one direction of noise."""
    kept = trust / (1 + trust)
    scaled = noise * kept / variance
    scores = (scaled * target).sum(axis=1) / (1 + (scaled * noise).sum(axis=1))
    return kept * (target - scores[:, None] * noise)


def _adapt_batches(ring: Ring, shared: Setting, cells: Cells, batch: np.ndarray, n_batches: int) -> Setting:
    """Each batch's own baselines, around the shared ones. A batch without cycling cells keeps those."""
    present, batch, n_cells = np.unique(batch, return_inverse=True, return_counts=True)
    members = membership(batch, len(present)).astype(np.float32)
    sizes = cells.sizes.astype(np.float32)[:, None]
    shift = np.zeros((len(present), len(ring.baseline)), np.float32)
    dispersion, variance = shared.dispersion, BATCH_VARIANCE * ring.baseline_variance
    for _ in range(3):
        expected = sizes * (shared.shares * np.exp(shift, dtype=np.float32))[batch]
        posterior, size_root, above, below = _expectation(ring, cells, expected, dispersion)
        step, precision = _evidence(members @ above, members @ below, n_cells[:, None])
        # One cell alone cannot tell its batch from itself.
        trust = precision * variance * (1 - 1 / n_cells[:, None])
        # Nor can a batch of one stage tell its baselines from a wider swing towards that stage.
        lean = np.log(members @ posterior @ ring.roots[1].T ** 2 / n_cells[:, None])
        change = _shrink_batches(shift + step, trust, variance, AMPLITUDE_SPREAD * lean) - shift
        shift = shift + change
        fitted = _fitted(ring, expected, posterior, size_root) * np.exp(change, dtype=np.float32)[batch]
        dispersion = estimate_dispersion(cells.counts, fitted, dispersion, shared.dispersion)
    shares = np.repeat(shared.shares, n_batches, axis=0)
    shares[present] *= np.exp(shift)
    return Setting(shares, dispersion)
