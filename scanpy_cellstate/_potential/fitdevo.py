"""The parts of FitDevo's sample-specific step (Zhang et al. 2022), and of Seurat's, on which it stands."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from .axes import principal_axes
from .moments import gene_sums, mean_and_variance, ratio

MAX_CELLS = 50_000
N_GENES = 2000
N_AXES = 50
LARGEST_SCALED = 10.0
LOESS_SPAN = 0.3


def expected_deviation(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The standard deviation of counts that Seurat's ``vst`` expects at each gene's mean."""
    varies = variance > 0
    expected = np.zeros(len(mean))
    if varies.any():
        expected[varies] = 10 ** (loess(np.log10(mean[varies]), np.log10(variance[varies])) / 2)
    return expected


def variable_genes(clipped_sums: np.ndarray, mean: np.ndarray, expected: np.ndarray, n: int) -> np.ndarray:
    """The genes whose clipped counts vary most against what is expected."""
    spread = clipped_sums[1] - 2 * mean * clipped_sums[0] + n * mean**2
    best = np.argsort(-ratio(spread, expected**2).astype(np.float32), kind="stable")[:N_GENES]
    return np.sort(best[expected[best] > 0])


def loess(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Local quadratic regression with tricube weights, fitted at 100 points and interpolated."""
    knots = np.unique([*np.quantile(x, np.linspace(0, 1, 50)), *np.linspace(x.min(), x.max(), 50)])
    k = min(len(x) - 1, max(int(LOESS_SPAN * len(x)), 5))
    fitted = []
    for knot in knots:
        distance = np.abs(x - knot)
        reach = np.partition(distance, k)[k] * (1 + 1e-6) + 1e-12
        near = distance < reach
        offset = (x[near] - knot) / reach
        powers = np.vander(offset, 3, increasing=True)
        weighted = powers.T * (1 - np.abs(offset) ** 3) ** 3
        fitted.append(np.linalg.lstsq(weighted @ powers, weighted @ y[near], rcond=1e-10)[0][0])
    return np.interp(x, knots, fitted)


def principal_components(cells: sparse.csr_matrix, rng: np.random.Generator) -> np.ndarray:
    """Centred components of unit length, from log-normalised variable genes, which are scaled in place."""
    mean, variance = mean_and_variance(gene_sums(cells), cells.shape[0])
    factor = ratio(np.ones(1), np.sqrt(variance))
    cells.data *= factor.astype(np.float32)[cells.indices]
    # Only values above the mean are clipped, so the matrix stays sparse until it is centred.
    np.minimum(cells.data, (mean * factor + LARGEST_SCALED).astype(np.float32)[cells.indices], out=cells.data)
    components = cells @ principal_axes(cells, N_AXES, depth=6, rng=rng)
    components -= components.mean(axis=0, dtype=float)
    return components / np.linalg.norm(components, axis=0)


def predicted_weights(correlations: np.ndarray, binary: np.ndarray) -> np.ndarray:
    """pBGW: what a logistic regression on the genes' correlations with the components makes of BGW."""
    design = np.column_stack([np.ones(len(binary)), correlations])
    odds = np.zeros(len(binary))
    for _ in range(25):
        chance = expit(odds)
        curvature = (design.T * (chance * (1 - chance))) @ design
        step = design @ np.linalg.lstsq(curvature, design.T @ (binary - chance), rcond=1e-12)[0]
        odds += step
        if np.abs(step).max() < 1e-6:
            break
    return (odds > 0).astype(float)
