"""Stored values of any scale and gene order, turned into the counts that the methods take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from .choice import PROBLEMS
from .kernels import select_columns, summarise_rows
from .scale import LARGEST_LOG, undo_log
from .storage import Values, as_csr32, csr

T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """Some cells' expression of the selected genes.

    Logarithms are undone, and a normalised cell is divided by the value of one count, so that counts,
    CPM and log data arrive the same. Where values are no multiples of one count (TPM, array
    intensities), a cell's smallest value becomes 1, or its total 1e7 if that is less.
    """

    rows: np.ndarray
    """Row numbers in the object."""
    counts: sparse.csr_matrix
    """Cells by selected genes, float32, duplicates summed, no stored zeros. Indices are not sorted."""
    totals: np.ndarray
    """Library sizes in the same unit, over all columns or from ``library_size_key``. 0 for an empty cell."""
    detected: np.ndarray
    """Non-zero columns of each cell, selected or not."""
    counted: np.ndarray
    """Whether each cell's values are true counts."""

    def dense(self) -> np.ndarray:
        """The counts as a new dense array."""
        return self.counts.toarray()

    def lognorm(self) -> sparse.csr_matrix:
        """``log1p(1e4 * count / total)``, as a new matrix."""
        factors = (1e4 / np.where(self.totals > 0, self.totals, 1)).astype(np.float32)
        data = np.repeat(factors, np.diff(self.counts.indptr))
        np.log1p(np.multiply(data, self.counts.data, out=data), out=data)
        return csr(data, self.counts.indices.copy(), self.counts.indptr.copy(), self.counts.shape)


def join_blocks(blocks: list[Block]) -> Block:
    """One block with the cells of all."""
    rows, totals, detected, counted = (
        np.concatenate([getattr(block, field) for block in blocks])
        for field in ("rows", "totals", "detected", "counted")
    )
    return Block(rows, sparse.vstack([b.counts for b in blocks], format="csr"), totals, detected, counted)


@dataclass(frozen=True)
class BlockReader:
    """All that a thread or a worker needs to make a :class:`Block` of stored values."""

    name: str
    log_base: float | None
    is_rna: np.ndarray | None
    positions: np.ndarray
    n_genes: int
    library_sizes: np.ndarray | None
    library_in_counts: bool

    def apply(self, func: Callable[[Block], T], rows: np.ndarray, values: Values) -> T:
        stored = as_csr32(values)
        if self.is_rna is not None:
            stored.data = np.where(self.is_rna[stored.indices], stored.data, 0)
        if self.log_base is not None and LARGEST_LOG < stored.data.max(initial=0) < np.inf:
            raise ValueError(f"adata.{self.name} {PROBLEMS['mixed']}.")
        data = undo_log(stored.data, self.log_base)
        totals, detected, units, counted = summarise_rows(data, stored.indptr)
        if not np.isfinite(totals).all():
            problem = "scaled" if np.isfinite(stored.data).all() else "non-finite"
            raise ValueError(f"adata.{self.name} {PROBLEMS[problem]}.")
        parts = select_columns(
            data, stored.indices, stored.indptr, self.positions, self.n_genes, units, counted
        )
        totals = np.where(counted, np.rint(totals / units), totals / units)
        if self.library_sizes is not None:
            totals = self._library_totals(self.library_sizes[rows], totals, units, counted)
        return func(Block(rows, csr(*parts, (len(rows), self.n_genes)), totals, detected, counted))

    def _library_totals(
        self, sizes: np.ndarray, totals: np.ndarray, units: np.ndarray, counted: np.ndarray
    ) -> np.ndarray:
        sizes = np.where(counted & self.library_in_counts, sizes, sizes / units)
        if not (sizes >= 0.99 * totals)[totals > 0].all():
            raise ValueError(
                f"library_size_key is missing for some cells, or less than their sum in adata.{self.name}. "
                "It must hold each cell's total over the whole transcriptome, and not a logarithm or a size "
                "factor. Leave it out if the object has all its genes."
            )
        return np.where(totals > 0, sizes, 0.0)
