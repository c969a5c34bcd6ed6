"""Placing any cell in the space of a sample's principal axes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._jit import kernel
from .axes import principal_axes
from .moments import dense_columns


@dataclass(frozen=True)
class Projection:
    """Principal axes of some variable genes."""

    slots: np.ndarray
    """For each gene, its row in ``axes``, or -1."""
    axes: np.ndarray
    centre: np.ndarray

    def place(self, cells: sparse.csr_matrix) -> list[np.ndarray]:
        """Coordinates of log-normalised cells, in parts whose distances to the sample fit in the cache."""
        points = _project(cells.data, cells.indices, cells.indptr, self.slots, self.axes) - self.centre
        return np.array_split(points, len(points) // 128 + 1)


def fit_projection(
    blocks: list[sparse.csr_matrix],
    batches: np.ndarray,
    genes: np.ndarray,
    n_axes: int,
    rng: np.random.Generator,
) -> tuple[Projection, np.ndarray]:
    """The projection for blocks of log-normalised cells, and their coordinates.

    The axes describe variation within batches, but cells are placed on them as they are. So a shift that
    is peculiar to a batch is ignored, and one along the biology, as between time points, is kept.
    """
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
    axes = principal_axes(cells, n_axes, depth=5, rng=rng)
    points = cells @ axes + (means @ axes)[batches]
    centre = points.mean(axis=0)
    slots = np.full(blocks[0].shape[1], -1, np.int32)
    slots[genes] = np.arange(len(genes))
    return Projection(slots, axes, centre), points - centre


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
