"""Adapting a ring's baselines, dispersions and amplitude to one data set.

This is EM in which the data count as only a few cells, however many there are. Baselines then move freely in
the directions that say nothing about phase, but a data set of one stage cannot drag the ring onto itself.
"""

import numpy as np
from scipy import sparse

from .ring import N_STATES, OUTLIER, Cells, Ring, Setting, activity, likelihood, softmax, unadapted, weighted

ROUNDS = 10
TEMPERATURE = 0.4
EVIDENCE = 20.0
"""The number of cells that a data set counts as, at most."""

LEVEL_VARIANCE = 0.3
"""The variance between studies of the log level that all genes share."""

BATCH_VARIANCE = 0.2
"""The variance of baselines between batches, as a share of that between studies."""

MOST_CELLS = 1500
"""The cycling cells that the shared setting is fitted on."""


def adapt(ring: Ring, cells: Cells, batch: np.ndarray, n_batches: int) -> Setting:
    """The setting for a data set, from a sample of its cells. Resting cells take no part."""
    cycling = np.flatnonzero((activity(ring, cells) > 0.5) & (cells.sizes > 0))
    if len(cycling) < 2:
        return unadapted(ring)
    setting = _adapt_shared(ring, cells.take(cycling[:: -(-len(cycling) // MOST_CELLS)]))
    if n_batches == 1:
        return setting
    return _adapt_batches(ring, setting, cells.take(cycling), batch[cycling], n_batches)


def estimate_dispersion(
    counts: np.ndarray, fitted: np.ndarray, current: np.ndarray, prior: np.ndarray | float
) -> np.ndarray:
    """One step of the weighted moment estimate, with a prior worth a few cells."""
    weights = (1 + current * fitted) ** -2
    excess = (np.minimum(counts, OUTLIER / 2 * fitted + 2) - fitted) ** 2 - fitted
    estimate = ((weights * excess).sum(axis=0) + 5 * prior) / ((weights * fitted**2).sum(axis=0) + 5)
    return np.clip(estimate, 0.03, 10).astype(np.float32)


def _expectation(
    ring: Ring, setting: Setting, cells: Cells, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The posterior, the root of each state's size, and the two sides of each baseline's equation."""
    observed, expected = weighted(cells.counts, expected, setting.dispersion)
    fit, size_root = likelihood(observed, expected, ring.roots, cells.size_precision)
    posterior = softmax(TEMPERATURE * fit + np.repeat(setting.log_prior, N_STATES))
    observed *= (posterior / size_root) @ ring.roots[0].T
    expected *= (posterior * size_root) @ ring.roots[1].T
    return posterior, size_root, observed, expected


def _evidence(
    observed: np.ndarray, expected: np.ndarray, n: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The change of log baseline that ``n`` cells ask for, and its precision."""
    observed, expected = observed + 0.3, expected + 0.3
    information = np.maximum(np.sqrt(observed * expected), expected)
    return np.log(observed / expected), information / (1 + n / EVIDENCE)


def _adapt_shared(ring: Ring, cells: Cells) -> Setting:
    setting = unadapted(ring)
    level = np.full((1, len(ring.baseline)), np.sqrt(LEVEL_VARIANCE))
    factors = np.concatenate([ring.baseline_factors, level])
    shift = np.zeros(len(ring.baseline))
    sizes = cells.sizes.astype(np.float32)[:, None]
    for done in range(1, ROUNDS + 1):
        expected = sizes * setting.shares
        posterior, size_root, above, below = _expectation(ring, setting, cells, expected)
        step, precision = _evidence(above.sum(axis=0), below.sum(axis=0), len(sizes))
        shift = _shrink(shift + step, precision, ring.baseline_variance, factors)
        fitted = (
            expected * ((posterior * size_root**2) @ ring.roots[1].T ** 2) * np.exp(step, dtype=np.float32)
        )
        dispersion = estimate_dispersion(cells.counts, fitted, setting.dispersion, ring.dispersion)
        # Doubt about the baselines fades as they are learned.
        dispersion += ring.baseline_variance * max(0.5**done, 1 / len(sizes))
        amplitudes = posterior.mean(axis=0).reshape(-1, N_STATES).sum(axis=1)
        shares = np.exp(ring.baseline + shift, dtype=np.float32)[None]
        setting = Setting(shares, dispersion, np.log(amplitudes + 0.02 + 1 / len(sizes)))
    return setting


def _shrink(
    target: np.ndarray, precision: np.ndarray, variance: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """The posterior mean of a vector with covariance ``diag(variance) + factors.T @ factors``."""
    total = variance + 1 / precision
    scaled = factors / total
    shared = np.linalg.solve(np.eye(len(factors)) + scaled @ factors.T, scaled @ target) @ factors
    return shared + variance / total * (target - shared)


def _adapt_batches(ring: Ring, shared: Setting, cells: Cells, batch: np.ndarray, n_batches: int) -> Setting:
    """Each batch's own baselines, around the shared ones. A batch without cycling cells keeps those."""
    n = len(batch)
    members = sparse.csr_matrix((np.ones(n, np.float32), (batch, np.arange(n))), shape=(n_batches, n))
    n_cells = np.bincount(batch, minlength=n_batches)[:, None]
    sizes = cells.sizes.astype(np.float32)[:, None]
    shift = np.zeros((n_batches, len(ring.baseline)))
    shares = np.repeat(shared.shares, n_batches, axis=0)
    for _ in range(3):
        *_, above, below = _expectation(ring, shared, cells, sizes * shares[batch])
        step, precision = _evidence(members @ above, members @ below, n_cells)
        trust = precision * BATCH_VARIANCE * ring.baseline_variance * (n_cells > 1)
        shift = (shift + step) * trust / (1 + trust)
        shares = shared.shares * np.exp(shift, dtype=np.float32)
    return shared._replace(shares=shares)
