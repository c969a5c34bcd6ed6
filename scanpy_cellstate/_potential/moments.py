"""Sums over the cells of a sparse matrix, and the correlations that they give."""

import numpy as np
from scipy import sparse

from .._jit import kernel


def gene_sums(cells: sparse.csr_matrix, ceiling: np.ndarray | None = None) -> np.ndarray:
    """Each gene's sum and sum of squares, as two rows. Values are first cut to the gene's ``ceiling``."""
    ceiling = np.full(cells.shape[1], np.inf) if ceiling is None else ceiling
    return _gene_sums(cells.data, cells.indices, ceiling).T


def mean_and_variance(sums: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """From :func:`gene_sums` of ``n`` cells. A variance that is only rounding becomes 0."""
    mean = sums[0] / n
    spread = sums[1] - n * mean**2
    return mean, np.where(spread > 1e-10 * sums[1], spread / max(n - 1, 1), 0.0)


def cell_sums(cells: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """Each cell's weighted sum, sum and sum of squares, as three rows. A NaN weight leaves its gene out."""
    table = np.column_stack([np.nan_to_num(weights), np.isfinite(weights)])
    return _cell_sums(cells.data, cells.indices, cells.indptr, table).T


def weighted_mean(cells: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """The mean weight of the genes that each cell expresses, each counted by its expression."""
    weighted, total, _ = cell_sums(cells, weights)
    return ratio(weighted, total)


def correlation_with(cells: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """Each cell's Pearson correlation with ``weights`` over the genes, or 0 if either is constant."""
    centred, n = weights - np.nanmean(weights), int(np.isfinite(weights).sum())
    sums = cell_sums(cells, centred)
    _, variance = mean_and_variance(sums[1:], n)
    return ratio(sums[0], np.sqrt(variance * (n - 1) * np.nansum(centred**2)))


def dense_columns(cells: sparse.csr_matrix, genes: np.ndarray) -> np.ndarray:
    """A few columns as an array, in one pass."""
    slots = np.full(cells.shape[1], -1, np.int32)
    slots[genes] = np.arange(len(genes))
    return _dense_columns(cells.data, cells.indices, cells.indptr, slots, len(genes))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """``above / below``, and 0 where ``below`` is not positive."""
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


@kernel
def _gene_sums(data: np.ndarray, indices: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(ceiling), 2))
    for i in range(len(data)):
        gene = np.uint32(indices[i])
        value = min(np.float64(data[i]), ceiling[gene])
        sums[gene, 0] += value
        sums[gene, 1] += value * value
    return sums


@kernel
def _cell_sums(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(indptr) - 1, 3))
    for row in range(len(sums)):
        values, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        weighted, total, squares = 0.0, 0.0, 0.0
        for i in range(len(values)):
            gene = np.uint32(genes[i])
            value = values[i] * table[gene, 1]
            weighted += value * table[gene, 0]
            total += value
            squares += value * value
        sums[row, 0], sums[row, 1], sums[row, 2] = weighted, total, squares
    return sums


@kernel
def _dense_columns(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, slots: np.ndarray, n_slots: int
) -> np.ndarray:
    columns = np.zeros((len(indptr) - 1, n_slots), np.float32)
    for row in range(len(columns)):
        values, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        for i in range(len(values)):
            slot = slots[np.uint32(genes[i])]
            if slot >= 0:
                columns[row, slot] = values[i]
    return columns
