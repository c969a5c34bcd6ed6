"""Pooling neighbouring cells into pseudo-bulk samples."""

import numpy as np
from scipy import sparse

POOL_SIZE = 10
MAX_POOLS = 50
"""Pools of a larger group take more cells each: more of them would cost time and add no power."""
MIN_POOLS = 3
"""Pools of a small group take fewer cells each."""


def main_axes(lognorm: sparse.csr_matrix, n_genes: int = 1000, n_axes: int = 10) -> np.ndarray:
    """Genes by principal axes of the most variable genes, from a sample of cells."""
    from sklearn.utils.extmath import randomized_svd

    variances = np.ravel(lognorm.power(2).mean(axis=0)) - np.ravel(lognorm.mean(axis=0)) ** 2
    genes = np.argsort(-variances, kind="stable")[:n_genes]
    values = lognorm[:, genes].toarray()
    loadings = randomized_svd(values - values.mean(axis=0), n_axes, random_state=0)[2]
    axes = np.zeros((lognorm.shape[1], len(loadings)), np.float32)
    axes[genes] = loadings.T
    return axes


def neighbour_pools(points: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each cell's pool. A group is cut in random directions until its parts are pools of equal size."""
    pools = np.empty(len(groups), dtype=int)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    wanted = np.clip([round(len(cells) / POOL_SIZE) for cells in members], MIN_POOLS, MAX_POOLS)
    parts = [(cells, min(int(n), len(cells))) for cells, n in zip(members, wanted, strict=True)]
    n_done = 0
    while parts:
        cells, n = parts.pop()
        if n == 1:
            pools[cells], n_done = n_done, n_done + 1
            continue
        cells = cells[np.argsort(points[cells] @ rng.normal(size=points.shape[1]), kind="stable")]
        cut = len(cells) * (n // 2) // n
        parts += [(cells[:cut], n // 2), (cells[cut:], n - n // 2)]
    return pools
