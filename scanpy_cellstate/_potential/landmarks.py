"""Averaging over similar cells in linear time: every cell is compared with one sample of landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._jit import kernel
from .axes import principal_axes
from .moments import dense_columns, gene_sums, mean_and_variance, ratio

N_LANDMARKS = 4000
N_GENES = 2000
N_AXES = 32
N_NEIGHBOURS = 30
FEWEST_CELLS = 32
"""With fewer, as in most bulk experiments, a sample's neighbours are of another kind."""
SHARE = 0.85
"""How far a score moves towards that of its neighbours."""
FARTHEST = 3.0
"""The largest gap that is taken for noise, in standard deviations of all gaps."""


@dataclass(frozen=True)
class Landmarks:
    """A sample of cells, as directions in the space of their principal axes."""

    slots: np.ndarray
    """For each gene, its row in ``axes``, or -1."""
    axes: np.ndarray
    centre: np.ndarray
    directions: np.ndarray
    """Axes by landmarks, of unit length. Depth changes a cell's length far more than its direction."""

    def average(self, cells: sparse.csr_matrix, values: np.ndarray) -> np.ndarray:
        """For each log-normalised cell, the mean of ``values`` (landmarks by columns) near it."""
        points = _project(cells.data, cells.indices, cells.indptr, self.slots, self.axes) - self.centre
        k = min(N_NEIGHBOURS, self.directions.shape[1] // 4)
        parts = np.array_split(points, len(points) // 128 + 1)  # Similarities then stay in the cache.
        return np.concatenate([_nearest_mean(part @ self.directions, values, k) for part in parts])


def fit_landmarks(
    blocks: list[sparse.csr_matrix], batches: np.ndarray, *, usable: np.ndarray, rng: np.random.Generator
) -> Landmarks | None:
    """Landmarks from blocks of log-normalised cells, or ``None`` if they are all alike.

    The axes describe variation within batches, but cells are placed on them as they are. So a shift that
    is peculiar to a batch is ignored, and one along the biology, as between time points, is kept.
    """
    genes = _variable_genes(*mean_and_variance(sum(map(gene_sums, blocks)), len(batches)), usable)
    cells = np.empty((len(batches), len(genes)), np.float32)
    start = 0
    for block in blocks:
        cells[start : start + block.shape[0]] = dense_columns(block, genes)
        start += block.shape[0]
    _, batches, sizes = np.unique(batches, return_inverse=True, return_counts=True)
    members = sparse.csr_matrix((1 / sizes[batches], (batches, np.arange(len(batches)))), dtype=np.float32)
    means = members @ cells
    for start in range(0, len(cells), 256):
        cells[start : start + 256] -= means[batches[start : start + 256]]
    axes = principal_axes(cells, N_AXES, depth=5, rng=rng)
    if axes.shape[1] == 0:
        return None
    points = cells @ axes + (means @ axes)[batches]
    centre = points.mean(axis=0)
    points -= centre
    directions = ratio(points, np.linalg.norm(points, axis=1, keepdims=True))
    slots = np.full(len(usable), -1, np.int32)
    slots[genes] = np.arange(len(genes))
    return Landmarks(slots, axes, centre, np.ascontiguousarray(directions.T, dtype=np.float32))


def denoise(own: np.ndarray, nearby: np.ndarray) -> np.ndarray:
    """Move scores towards their neighbours'. A rare cell with no like among the landmarks keeps its lead."""
    gap = nearby - own
    limit = FARTHEST * 1.4826 * np.median(np.abs(gap)) if len(gap) else 0.0
    return own + SHARE * gap.clip(-limit, limit)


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
def _project(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, slots: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    points = np.zeros((len(indptr) - 1, axes.shape[1]), np.float32)
    kept_values, kept_slots = np.empty(len(slots) + 1, np.float32), np.empty(len(slots) + 1, np.int32)
    for row in range(len(points)):
        values, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        n_kept = np.uint32(0)
        for i in range(len(values)):  # Without a branch, which would be mispredicted all the time.
            slot = slots[np.uint32(genes[i])]
            kept_values[n_kept], kept_slots[n_kept] = values[i], slot
            n_kept = np.uint32(n_kept + (slot >= 0))
        point = points[row]
        for i in range(n_kept):
            value, loadings = kept_values[i], axes[np.uint32(kept_slots[i])]
            for axis in range(len(point)):
                point[axis] += value * loadings[axis]
    return points


@kernel
def _nearest_mean(similarity: np.ndarray, values: np.ndarray, k: int) -> np.ndarray:
    """Weights fall to zero at the last neighbour, so rounding cannot change a mean by swapping two."""
    means = np.zeros((len(similarity), values.shape[1]))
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
            for column in range(values.shape[1]):
                means[row, column] += weight * values[which[at], column]
        means[row] /= total
    return means
