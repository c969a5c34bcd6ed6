"""What the plots read from an object: results, and the expression and names of genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import Block, Expression, canonical_genes, check_adata, in_memory, obs_column, obs_numbers
from .._messages import call
from .._phase_columns import phase_and_rest
from . import _style as style

SYMBOL_COLUMNS = ("symbol", "gene_symbol", "gene_symbols", "gene_name", "feature_name")


@dataclass(frozen=True)
class Cycle:
    """The cells' places in the cycle."""

    phase: np.ndarray
    """In [0, 2π), or NaN."""
    resting: np.ndarray
    starts: dict[str, float]

    @property
    def cycling(self) -> np.ndarray:
        """The phase, with NaN for resting cells."""
        return np.where(self.resting, np.nan, self.phase)


def read_cycle(adata: AnnData, key: str) -> Cycle:
    """The results of the phase tool that ran with ``key_added=key``."""
    check_adata(adata)
    obs_column(adata, f"{key}_phase", made_by=call("cell_cycle_phase", key))
    return read_phase(adata, f"{key}_phase")


def read_phase(adata: AnnData, column: str) -> Cycle:
    """Any column of angles, with the stages that a tool stored beside it."""
    return Cycle(*phase_and_rest(adata, column), style.stage_starts(adata, column.removesuffix("_phase")))


def read_potential(adata: AnnData, key: str) -> np.ndarray:
    """The score of the potential tool that ran with ``key_added=key``."""
    check_adata(adata)
    potential = obs_numbers(adata, key, made_by=call("developmental_potential", key))
    if np.isnan(potential).all():
        raise ValueError(f"adata.obs[{key!r}] is NaN for every cell, so there is nothing to draw.")
    return potential


def potential_label(key: str) -> str:
    """The default key in words; a user's own as it is."""
    return "Developmental potential" if key == "developmental_potential" else key


def var_numbers(adata: AnnData, column: str, *, made_by: str) -> np.ndarray:
    """A column that a tool wrote into ``var``."""
    if column not in adata.var.columns:
        raise KeyError(f"{column!r} is not a column of adata.var. Run {made_by} first.")
    return in_memory(adata.var, column).to_numpy(dtype=float, na_value=np.nan)


def gene_labels(adata: AnnData, rows: np.ndarray, gene_symbols: str | None = None) -> list[str]:
    """Names of some rows of ``var`` that a reader knows: the user's own, unless those are ids or numbers."""
    if gene_symbols is None:
        gene_symbols = next((column for column in SYMBOL_COLUMNS if column in adata.var.columns), None)
    elif gene_symbols not in adata.var.columns:
        raise KeyError(
            f"gene_symbols={gene_symbols!r} is not a column of adata.var: {list(adata.var.columns)[:30]}."
        )
    names = adata.var_names if gene_symbols is None else in_memory(adata.var, gene_symbols)
    labels = pd.Series(np.asarray(names)[rows]).map(str)
    opaque = labels.str.contains(r"ENS[A-Z]*G\d{6}|^\d+$|^nan$|^<NA>$")
    if opaque.any():
        labels = labels.mask(opaque, canonical_genes(adata.var)[rows])
    return list(labels)


def gene_rows(adata: AnnData, genes: Sequence[str], gene_symbols: str | None = None) -> np.ndarray:
    """The row of ``var`` of each gene, by its name there or by any name of the same gene; -1 if none."""
    rows = _first_places(adata.var_names, genes)
    if (rows < 0).any():
        known = canonical_genes(adata.var, gene_symbols=gene_symbols)
        rows = np.where(rows < 0, _first_places(known, canonical_genes(genes)), rows)
    return rows


def _first_places(names: Any, wanted: Any) -> np.ndarray:
    places = pd.Series(np.arange(len(names)), index=pd.Index(names, dtype=object))
    return (
        places[~places.index.duplicated()].reindex(pd.Index(wanted, dtype=object), fill_value=-1).to_numpy()
    )


def gene_expression(
    adata: AnnData, genes: Sequence[str], cells: np.ndarray | None = None, **source: Any
) -> np.ndarray:
    """Cells by genes of ``log1p(1e4 * count / total)``, from the matrix that a tool would choose."""
    expr = Expression(adata, **source)
    measured = expr.select()
    rows = gene_rows(adata, genes, source.get("gene_symbols"))
    own = expr.to_var(measured, measured.genes.astype(object), None)
    names = np.where(rows >= 0, np.append(own, "")[rows], canonical_genes(genes))
    wanted = pd.Index(names, dtype=object)
    if missing := [gene for gene, found in zip(genes, wanted.isin(expr.genes), strict=True) if not found]:
        raise KeyError(
            f"{', '.join(map(repr, missing))} is neither a column of adata.obs nor a gene of "
            f"adata.{expr.stored.name}. Check the spelling, or pass gene_symbols= if var has the names."
        )
    selection = expr.select(wanted.unique())
    values = np.concatenate(expr.map(_lognorm, selection, rows=cells, desc="Reading genes"))
    return values[:, wanted.unique().get_indexer(wanted)]


def _lognorm(block: Block) -> np.ndarray:
    return np.where(block.totals[:, None] > 0, block.lognorm().toarray(), np.nan)
