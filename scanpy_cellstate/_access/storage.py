"""Any matrix that AnnData can hold, read as blocks of rows."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from .._parallel import thread_map
from .annotations import check_adata
from .kernels import compress_dense, csc_entries, rows_with_values

T = TypeVar("T")
Values: TypeAlias = Any
"""Stored values of some rows: a dense array or a CSR matrix. It may share memory with the user's."""

BLOCK_VALUES = 2**21
"""Stored values in a block: enough to hide Python's overhead, and few enough to stay in the cache."""
BLOCK_ROWS = 4096
PANEL_VALUES = 2**25
"""Values held at once from a CSC file, which is read in full for each such panel of rows."""


class StoredMatrix:
    """The values of one matrix as they are stored: in memory, in a backed file or in Dask."""

    def __init__(self, matrix: Any, name: str) -> None:
        self.matrix, self.name = matrix, name
        self.shape: tuple[int, int] = matrix.shape
        self.is_dask = hasattr(matrix, "__dask_graph__")
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"{name} holds {matrix.dtype}, not numbers. Convert it with .astype('float32').")
        if sparse.issparse(matrix) and matrix.format not in ("csr", "csc"):
            self.matrix = matrix.tocsr()

    def fold(
        self,
        func: Callable[[np.ndarray, Values], T],
        combine: Callable[[T, T], T],
        *,
        rows: np.ndarray | None = None,
        desc: str | None = None,
    ) -> T:
        """Combine ``func(row numbers, values)`` of each block in row order, over sorted ``rows`` or all."""
        rows = np.arange(self.shape[0]) if rows is None else rows
        if self.is_dask:
            from .dask_blocks import fold_chunks

            return fold_chunks(self.matrix, func, combine, rows, desc)
        if isinstance(self.matrix, CSCDataset):
            parts = (panel.fold_here(func, combine, at, first) for panel, at, first in self._panels(rows))
            return reduce(combine, parts)
        return reduce(combine, thread_map(lambda at: func(at, self._read(at)), self._split(rows), desc=desc))

    def fold_here(
        self,
        func: Callable[[np.ndarray, Values], T],
        combine: Callable[[T, T], T],
        rows: np.ndarray,
        first: int,
    ) -> T:
        """:meth:`fold` in this thread, for a part of a larger matrix that begins at its row ``first``."""
        return reduce(combine, (func(at + first, self._read(at)) for at in self._split(rows - first)))

    def map(
        self,
        func: Callable[[np.ndarray, Values], T],
        *,
        rows: np.ndarray | None = None,
        desc: str | None = None,
    ) -> list[T]:
        """``func(row numbers, values)`` of each block, in row order."""
        return self.fold(partial(_listed, func), operator.add, rows=rows, desc=desc)

    def take(self, rows: np.ndarray) -> sparse.csr_matrix:
        """A copy of some sorted rows, as float32."""
        return sparse.vstack(self.map(_copied, rows=rows), format="csr")

    def filled_rows(self) -> np.ndarray:
        """The rows that hold anything but zeros. For CSR that takes no pass over the values."""
        if isinstance(self.matrix, CSRDataset):
            return np.flatnonzero(np.diff(self._indptr))
        if sparse.issparse(self.matrix) and self.matrix.format == "csr" and self.matrix.dtype == np.float32:
            return np.flatnonzero(rows_with_values(np.asarray(self.matrix.data), self.matrix.indptr))
        return np.concatenate(self.map(_filled, desc="Finding cells"))

    @cached_property
    def _indptr(self) -> np.ndarray:
        return self.matrix.indptr if sparse.issparse(self.matrix) else self.matrix.group["indptr"][...]

    def _split(self, rows: np.ndarray) -> list[np.ndarray]:
        layout = getattr(self.matrix, "format", "dense")
        if layout == "csr":
            sizes = np.diff(self._indptr)[rows]
        elif layout == "csc":  # The rows between the wanted ones are read too.
            sizes = np.diff(rows, prepend=rows[0] - 1) * (self.matrix.nnz / self.shape[0])
        else:
            sizes = np.full(len(rows), self.shape[1] / 2)
        block = np.cumsum(np.maximum(sizes, BLOCK_VALUES // BLOCK_ROWS)) // BLOCK_VALUES
        return np.split(rows, np.flatnonzero(np.diff(block)) + 1)

    def _read(self, rows: np.ndarray) -> Values:
        matrix, start, stop = self.matrix, int(rows[0]), int(rows[-1]) + 1
        whole_range = stop - start == len(rows)
        shape = (stop - start, self.shape[1])
        if getattr(matrix, "format", None) == "csr" and whole_range:
            indptr = self._indptr[start : stop + 1]
            span = slice(int(indptr[0]), int(indptr[-1]))
            if sparse.issparse(matrix):
                data, indices = matrix.data[span], matrix.indices[span]
            else:
                data, indices = matrix.group["data"][span], matrix.group["indices"][span]
            return csr(data, indices, indptr - indptr[0], shape)
        if sparse.issparse(matrix) and matrix.format == "csr":  # SciPy may first convert all the indices.
            spans = [slice(*ends) for ends in matrix.indptr[rows[:, None] + [0, 1]].tolist()]
            data, indices = (
                np.concatenate([part[span] for span in spans]) for part in (matrix.data, matrix.indices)
            )
            indptr = np.cumsum([0, *(span.stop - span.start for span in spans)])
            return csr(data, indices, indptr, (len(rows), self.shape[1]))
        if sparse.issparse(matrix) and matrix.format == "csc" and matrix.has_sorted_indices:
            entries, indptr = csc_entries(matrix.indices, matrix.indptr, start, stop)
            part = sparse.csc_matrix((matrix.data[entries], matrix.indices[entries] - start, indptr), shape)
            return part.tocsr() if whole_range else part.tocsr()[rows - start]
        values = matrix[start:stop] if whole_range else matrix[rows]
        return sparse.csr_matrix(values) if sparse.issparse(values) else np.asarray(values)

    def _panels(self, rows: np.ndarray) -> Iterator[tuple["StoredMatrix", np.ndarray, int]]:
        indptr = self._indptr
        edges = np.unique([0, *np.flatnonzero(np.diff(indptr // (4 * BLOCK_VALUES))), self.shape[1]])
        height = max(1, self.shape[0] * PANEL_VALUES // max(int(indptr[-1]), 1))
        for at in np.split(rows, np.flatnonzero(np.diff(rows // height)) + 1):
            stripes = [self.matrix[:, a:b][at[0] : at[-1] + 1] for a, b in pairwise(edges)]
            yield StoredMatrix(sparse.hstack(stripes, format="csc"), self.name), at, int(at[0])


def stored_matrix(adata: AnnData, layer: str | None = None) -> StoredMatrix:
    """``adata.X`` or one of its layers."""
    check_adata(adata)
    if adata.n_vars == 0:
        raise ValueError("The object is empty: it has no genes. Check the filter that made it.")
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise KeyError(f"layer={layer!r} is not in adata.layers, which has {layers}.")
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"adata.X is None. Pass layer=, with one of {layers}.")
    return StoredMatrix(matrix, "X" if layer is None else f"layers[{layer!r}]")


def csr(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_matrix:
    """A CSR matrix on these very arrays. SciPy's constructor would check them, and copy a slice."""
    matrix = sparse.csr_matrix(shape, dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr.astype(indices.dtype, copy=False)
    return matrix


def as_csr32(values: Values) -> sparse.csr_matrix:
    """A block as CSR with 32-bit arrays, the one form that the kernels are compiled for."""
    if not sparse.issparse(values):
        return csr(*compress_dense(np.ascontiguousarray(values, dtype=np.float32)), values.shape)
    data, indices = np.asarray(values.data, dtype=np.float32), np.asarray(values.indices, dtype=np.int32)
    return csr(data, indices, values.indptr, values.shape)


def _listed(func: Callable[[np.ndarray, Values], T], rows: np.ndarray, values: Values) -> list[T]:
    return [func(rows, values)]


def _copied(rows: np.ndarray, values: Values) -> sparse.csr_matrix:
    return as_csr32(values).copy()


def _filled(rows: np.ndarray, values: Values) -> np.ndarray:
    block = as_csr32(values)
    return rows[rows_with_values(block.data, block.indptr)]
