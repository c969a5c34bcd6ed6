"""An object's expression as every tool reads it: one matrix, named genes, blocks of counts."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData

from .annotations import obs_numbers
from .blocks import Block, BlockReader, join_blocks
from .choice import choose_matrix
from .genes import GeneMap, name_genes

T = TypeVar("T")
Rng: TypeAlias = int | np.random.Generator | None


@dataclass(frozen=True)
class Selection:
    """The genes that a method asked for, and those of them that were measured."""

    genes: np.ndarray
    """The measured ones, in the order asked: the columns of each block."""
    found: np.ndarray
    """For each gene asked for, whether it was measured."""
    missing: np.ndarray
    positions: np.ndarray
    """For each column of the matrix, its place in ``genes``, or -1."""


class Expression:
    """The matrix that a tool works on. Making one reads only a few rows."""

    def __init__(
        self,
        adata: AnnData,
        *,
        layer: str | None = None,
        use_raw: bool | None = None,
        gene_symbols: str | None = None,
        gene_map: "GeneMap | None" = None,
        library_size_key: str | None = None,
    ) -> None:
        choice = choose_matrix(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        self.stored, self.scale = choice.stored, choice.scale
        self.n_obs: int = adata.n_obs
        self._name_genes = partial(name_genes, gene_symbols=gene_symbols, gene_map=gene_map)
        self._var, self._own_var = adata.var, choice.var
        self._is_rna = choice.is_rna
        self._names = self._name_genes(choice.var)
        self._columns = np.flatnonzero(
            np.ones(self.stored.shape[1]) if self._is_rna is None else self._is_rna
        )
        self.genes: np.ndarray = pd.unique(self._names.canonical[self._columns])
        """The canonical name of each measured gene, once."""
        self._library_size_key = library_size_key
        self._library_sizes = None if library_size_key is None else obs_numbers(adata, library_size_key)

    def select(
        self, genes: Iterable[str] | None = None, *, at_least: int = 1, what: str = "the method"
    ) -> Selection:
        """Match canonical names (or all genes) to the matrix. Fewer than ``at_least`` is an error."""
        wanted = pd.Index(self.genes if genes is None else list(genes), dtype=object)
        found = wanted.isin(self.genes) & ~wanted.duplicated()
        missing = wanted[~wanted.isin(self.genes)].to_numpy()
        if found.sum() < at_least:
            raise ValueError(
                f"Only {found.sum()} of the {len(wanted)} genes of {what} are in adata.{self.stored.name}, "
                f"and it needs {at_least}. Missing, for example: {', '.join(missing[:5]) or 'none'}. Your "
                f"genes are named like: {', '.join(self._names.given[:5])}. Use an object with all genes; "
                "pass gene_symbols= if a column of var has the names, or gene_map= (your names to human "
                "symbols) for a species other than human, mouse, zebrafish and chicken."
            )
        positions = np.full(self.stored.shape[1], -1, dtype=np.int32)
        names = pd.Index(self._names.canonical[self._columns], dtype=object)
        positions[self._columns] = wanted[found].get_indexer(names)
        return Selection(wanted[found].to_numpy(), found, missing, positions)

    def map(
        self,
        func: Callable[[Block], T],
        genes: Selection,
        *,
        rows: np.ndarray | None = None,
        desc: str | None = None,
    ) -> list[T]:
        """``func`` of each block in row order, over sorted ``rows`` or all. It may run on a Dask worker."""
        return self.stored.map(partial(self._reader(genes).apply, func), rows=rows, desc=desc)

    def fold(
        self,
        func: Callable[[Block], T],
        combine: Callable[[T, T], T],
        genes: Selection,
        *,
        rows: np.ndarray | None = None,
        desc: str | None = None,
    ) -> T:
        """Like :meth:`map`, but results are combined as they come. ``combine`` may add in place."""
        return self.stored.fold(partial(self._reader(genes).apply, func), combine, rows=rows, desc=desc)

    def take(self, rows: np.ndarray, genes: Selection) -> Block:
        """One block of these rows, in rising order."""
        return join_blocks(self.map(_trimmed, genes, rows=np.unique(rows), desc="Reading a sample"))

    def sample_rows(self, n: int, *, rng: Rng, groups: np.ndarray | None = None) -> np.ndarray:
        """Up to ``n`` sorted rows that empty cells neither join nor shift, shared evenly among groups."""
        rows = self._filled_rows
        if len(rows) <= n:
            return rows
        rows = np.random.default_rng(rng).permutation(rows)
        if groups is not None:
            turn = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
            rows = rows[np.argsort(turn, kind="stable")]
        return np.sort(rows[:n])

    def sample(self, n: int, genes: Selection, *, rng: Rng, groups: np.ndarray | None = None) -> Block:
        """The block of :meth:`sample_rows`."""
        return self.take(self.sample_rows(n, rng=rng, groups=groups), genes)

    def to_var(self, genes: Selection, values: np.ndarray, fill: Any) -> np.ndarray:
        """Values of the selected genes, as one for each row of ``adata.var``."""
        positions = genes.positions
        if self._own_var is not self._var:
            own, names = self._own_var.index, self._var.index
            if own.is_unique and names.isin(own).all():
                positions = positions[own.get_indexer(names)]
            else:
                positions = pd.Index(genes.genes).get_indexer(self._name_genes(self._var).canonical)
        values = np.asarray(values)
        return np.concatenate([values, np.full((1, *values.shape[1:]), fill, values.dtype)])[positions]

    def own_names(self, genes: Selection) -> np.ndarray:
        """The name that the user's object has for each selected gene, for tables that list genes."""
        places, first = np.unique(genes.positions, return_index=True)
        return np.asarray(self._own_var.index, dtype=object)[first[places >= 0]]

    def record(self, genes: Selection) -> dict[str, Any]:
        """What a tool stores in ``uns`` about its input."""
        return {
            "matrix": self.stored.name,
            "scale": str(self.scale),
            "species": self._names.species,
            "gene_names_from": self._names.column or "var_names",
            "library_size_key": self._library_size_key,
            "genes_matched": genes.genes,
            "genes_missing": genes.missing,
        }

    @cached_property
    def _filled_rows(self) -> np.ndarray:
        rows = self.stored.filled_rows()
        if len(rows) == 0:
            raise _no_counts()
        return rows

    def _reader(self, genes: Selection) -> BlockReader:
        sizes = self._library_sizes
        # Totals taken after normalising are all alike, or fractional, and so in the matrix's own unit.
        known = np.array([]) if sizes is None else sizes[sizes > 0]
        in_counts = bool((known == np.rint(known)).all()) and not (len(known) > 1 and np.ptp(known) <= 1)
        return BlockReader(
            self.stored.name,
            self.scale.base,
            self._is_rna,
            genes.positions,
            len(genes.genes),
            sizes,
            in_counts,
        )


def warn_empty(totals: np.ndarray) -> None:
    """The one warning about cells with no counts, raised for the caller of a public function."""
    n_empty = int((totals == 0).sum())
    if n_empty == len(totals):
        raise _no_counts()
    if n_empty:
        warnings.warn(
            f"{n_empty} of {len(totals)} cells have no counts, and get NaN. sc.pp.filter_cells removes them.",
            stacklevel=3,
        )


def _no_counts() -> ValueError:
    return ValueError("The matrix is empty: no cell has any counts. Check the file, or pass layer=.")


def _trimmed(block: Block) -> Block:
    """Let go of the buffer that the block was read into."""
    return replace(block, counts=block.counts.copy())
