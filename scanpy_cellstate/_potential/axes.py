"""Principal axes of a matrix of cells by variable genes."""

import numpy as np
from scipy import sparse


def principal_axes(
    cells: np.ndarray | sparse.csr_matrix, n_axes: int, *, depth: int, rng: np.random.Generator
) -> np.ndarray:
    """Genes by leading axes, without those that hold no variance. ``cells`` is centred implicitly.

    A block Krylov method: the covariance is applied ``depth`` times to random vectors, and the axes are
    the best within all that this spans.
    """
    n_cells, n_genes = cells.shape
    mean = np.asarray(cells.sum(axis=0, dtype=float)).ravel() / n_cells
    width = n_axes + 10

    def covariance_times(vectors: np.ndarray) -> np.ndarray:
        scores = cells @ vectors.astype(np.float32) - (mean @ vectors).astype(np.float32)
        return cells.T @ scores - np.outer(mean, scores.sum(axis=0, dtype=float))

    if n_genes <= width * depth:
        basis = np.eye(n_genes)
        images = covariance_times(basis)
    else:
        basis, images = np.empty((n_genes, 0)), np.empty((n_genes, 0))
        step = rng.standard_normal((n_genes, width))
        for _ in range(depth):
            for _ in range(2):  # Once is not enough when the step lies almost within the basis.
                step = np.linalg.qr(step - basis @ (basis.T @ step))[0]
            basis, step = np.hstack([basis, step]), covariance_times(step)
            images = np.hstack([images, step])
    variances, rotation = np.linalg.eigh(basis.T @ images)
    floor = 1e-5 * max(variances.max(initial=0), 1e-3 * n_cells * (mean @ mean))
    best = np.flatnonzero(variances > floor)[::-1][: min(n_axes, n_cells - 1)]
    return (basis @ rotation[:, best]).astype(np.float32)
