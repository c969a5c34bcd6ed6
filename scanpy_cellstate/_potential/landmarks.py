"""Averaging over similar cells in linear time: every cell is compared with one sample of landmarks."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from .._arrays import MAD_TO_SD
from .._jit import kernel
from .moments import gene_sums, mean_and_variance, ratio
from .projection import Projection, fit_projection

N_LANDMARKS = 4000
N_GENES = 2000
N_AXES = 32
N_NEIGHBOURS = 30
MIN_CELLS = 32
"""With fewer, as in most bulk experiments, a sample's neighbours are of another kind."""
SHARE = 0.85
"""How far a score moves towards that of its neighbours."""
FARTHEST = 3.0
"""The largest gap that is taken for noise, in standard deviations of all gaps."""


@dataclass(frozen=True)
class Landmarks:
    """A sample of cells, as directions in the space of their principal axes."""

    projection: Projection
    directions: np.ndarray
    """Axes by landmarks, of unit length. Depth changes a cell's length far more than its direction."""

    def average(self, cells: sparse.csr_matrix, values: np.ndarray) -> np.ndarray:
        """For each log-normalised cell, the mean of the landmarks' ``values`` near it."""
        k = min(N_NEIGHBOURS, len(values) // 4)
        parts = self.projection.place(cells)
        return np.concatenate([_nearest_mean(part @ self.directions, values, k) for part in parts])


def fit_landmarks(
    usable: np.ndarray, blocks: list[sparse.csr_matrix], batches: np.ndarray, rng: np.random.Generator
) -> Landmarks:
    """Landmarks from blocks of log-normalised cells. Similarity rests on the ``usable`` genes."""
    genes = _variable_genes(*mean_and_variance(reduce(np.add, map(gene_sums, blocks)), len(batches)), usable)
    projection, points = fit_projection(blocks, batches, genes, N_AXES, rng)
    directions = ratio(points, np.linalg.norm(points, axis=1, keepdims=True))
    return Landmarks(projection, np.ascontiguousarray(directions.T, dtype=np.float32))


def denoise(own: np.ndarray, nearby: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Move scores towards their neighbours', the more so in cells that are shallower than most.

    A rare cell with no like among the landmarks keeps its lead.
    """
    if len(own) == 0:
        return own
    gap, noise = nearby - own, np.sqrt(np.median(totals) / totals).clip(min=1)
    limit = FARTHEST * MAD_TO_SD * np.median(np.abs(gap)) * noise
    return own + (1 - (1 - SHARE) / noise) * gap.clip(-limit, limit)


def _variable_genes(mean: np.ndarray, variance: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Genes that vary more than others of their level, preferring those that are measured well."""
    genes = np.flatnonzero(usable & (variance > 0))
    if len(genes) <= N_GENES:
        return genes
    genes = genes[np.argsort(mean[genes].astype(np.float32), kind="stable")]
    dispersions = np.array_split(np.log(variance[genes] / mean[genes]), 20)
    excess = np.concatenate([part - np.median(part) for part in dispersions]) * np.sqrt(mean[genes])
    return np.sort(genes[np.argsort(-excess.astype(np.float32), kind="stable")[:N_GENES]])


@kernel
def _nearest_mean(similarity: np.ndarray, values: np.ndarray, k: int) -> np.ndarray:
    """Weights fall to zero at the last neighbour, so rounding cannot change a mean by swapping two."""
    means = np.zeros(len(similarity))
    best, which = np.empty(k + 1, np.float32), np.zeros(k + 1, np.int64)
    for row in range(len(similarity)):
        best[:] = -np.inf
        candidates, least = similarity[row], best[k]
        for landmark in range(len(candidates)):
            if candidates[landmark] > least:
                at = k
                while at > 0 and best[at - 1] < candidates[landmark]:
                    best[at], which[at] = best[at - 1], which[at - 1]
                    at -= 1
                best[at], which[at] = candidates[landmark], landmark
                least = best[k]
        total = 0.0
        for at in range(k):
            weight = best[at] - least + 1e-12
            total += weight
            means[row] += weight * values[which[at]]
        means[row] /= total
    return means
