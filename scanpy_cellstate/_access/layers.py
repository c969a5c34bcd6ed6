"""Building a dense layer from a stored matrix: block by block in memory, or lazily in Dask."""

import numpy as np
import psutil
from scipy import sparse

from .storage import StoredMatrix, Values

LAZY_CHUNK_VALUES = 2**25
"""A sparse chunk is split so that its dense result has at most this many values."""


def check_room(stored: StoredMatrix) -> None:
    """Refuse a matrix whose dense copy would not fit in the memory that is free."""
    needed = stored.shape[0] * stored.shape[1] * _dtype(stored).itemsize
    free = psutil.virtual_memory().available
    if not stored.is_dask and needed > 0.9 * free:
        raise MemoryError(
            f"The result is dense: {stored.shape[0]:,} cells by {stored.shape[1]:,} genes take "
            f"{needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB are free. Subset to the variable genes "
            "first, or open the data with anndata.experimental.read_lazy for a lazy result."
        )


def minus_product(stored: StoredMatrix, left: np.ndarray, right: np.ndarray) -> Values:
    """``matrix - left @ right``, which is a Dask array if the matrix is one."""
    dtype = _dtype(stored)
    left, right = left.astype(dtype), right.astype(dtype)
    if stored.is_dask:
        import dask.array as da

        matrix = stored.matrix
        height = max(1, LAZY_CHUNK_VALUES // max(matrix.chunks[1]))
        heights = [min(height, n - start) for n in matrix.chunks[0] for start in range(0, n, height)]
        matrix = matrix.rechunk({0: tuple(heights)})
        cells = da.from_array(left, chunks=(matrix.chunks[0], -1))
        genes = da.from_array(right, chunks=(-1, matrix.chunks[1]))
        meta = np.empty((0, 0), dtype)
        return da.blockwise(_minus, "ij", matrix, "ij", cells, "ik", genes, "kj", concatenate=True, meta=meta)

    result = np.empty(stored.shape, dtype)

    def fill(rows: np.ndarray, values: Values) -> None:
        span = slice(rows[0], rows[-1] + 1)
        _minus(values, left[span], right, result[span])

    stored.map(fill, desc="Writing the layer")
    return result


def _minus(values: Values, left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    out = np.matmul(-left, right, out=out)
    out += values.toarray() if sparse.issparse(values) else values
    return out


def _dtype(stored: StoredMatrix) -> np.dtype:
    return np.dtype(np.float64 if stored.matrix.dtype == np.float64 else np.float32)
