"""Bins of potential, and the share of marker-positive cells in each."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import (
    Block,
    Expression,
    GeneMap,
    canonical_genes,
    check_adata,
    fingerprint,
    group_codes,
    obs_numbers,
    write_results,
)
from .._arrays import membership
from .._bulk.bins import equal_bins
from ._grouped import BIN_KEY, read_groups


def potential_bins(
    adata: AnnData,
    *,
    n_bins: int = 10,
    key: str = "developmental_potential",
    groupby: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Put the cells into bins of equal size, from the lowest potential (``"1"``) to the highest.

    Cells with the same value share a bin, so many ties make the bins unequal. A cell with NaN gets no bin.

    Parameters
    ----------
    adata
        Cells or spots.
    n_bins
        The number of bins.
    key
        The numeric column of ``obs`` to bin.
    groupby
        A column of ``obs``, such as the patient, within whose groups the cells are ranked.
    key_added
        The name of the result; by default ``f"{key}_bin"``.
    copy
        Return a changed copy, and leave ``adata`` as it is.

    Returns
    -------
    ``None``, or the copy. Writes ``obs[key_added]``, an ordered categorical, and the parameters in
    ``uns[key_added]``.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.developmental_potential(adata)
    >>> cs.tl.potential_bins(adata, n_bins=4)
    >>> adata.obs["developmental_potential_bin"].value_counts(sort=False).to_dict()
    {'1': 100, '2': 100, '3': 100, '4': 100}
    """
    check_adata(adata)
    made_by = "cs.tl.developmental_potential(adata)" if key == "developmental_potential" else None
    values = obs_numbers(adata, key, made_by=made_by)
    if not isinstance(n_bins, int | np.integer) or not 1 <= n_bins <= 10_000:
        raise ValueError(f"n_bins must be a whole number from 1 to 10,000, not {n_bins!r}.")
    if np.isnan(values).all():
        raise ValueError(f"adata.obs[{key!r}] is NaN for every cell, so there is nothing to bin.")
    codes = equal_bins(values, group_codes(adata, groupby)[0], n_bins)
    if n_empty := n_bins - len(np.unique(codes[codes >= 0])):
        warnings.warn(
            f"{n_empty} of {n_bins} bins are empty: adata.obs[{key!r}] has too few different values. "
            "Choose a smaller n_bins.",
            stacklevel=2,
        )
    bins = pd.Categorical.from_codes(codes, pd.Index(range(1, n_bins + 1)).astype(str), ordered=True)
    name = f"{key}_bin" if key_added is None else key_added
    params = {"key": key, "n_bins": n_bins, "groupby": groupby}
    return write_results(
        adata, copy=copy, obs={name: bins}, uns={name: {"params": params, "fingerprint": fingerprint(values)}}
    )


def marker_shares(
    adata: AnnData,
    markers: str | Iterable[str] | Mapping[str, Iterable[str]],
    *,
    groupby: str = BIN_KEY,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
) -> pd.DataFrame:
    """The share of each bin's cells in which a marker is detected.

    Deeper cells detect more of any gene, so compare a marker with a gene that should not change.

    Parameters
    ----------
    adata
        Cells or spots. Those with no group or no counts are left out.
    markers
        Genes, or a dict from a name to genes that must all be detected in the same cell.
    groupby
        The column of ``obs`` with the bins, or any other groups.
    layer, use_raw, gene_symbols, gene_map
        The matrix and the gene names, as in :func:`developmental_potential`.

    Returns
    -------
    Groups by markers, from 0 to 1.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> shares = cs.tl.marker_shares(adata, ["MKI67", "STMN2"], groupby="cell_type")
    >>> shares.idxmax().to_dict()
    {'MKI67': 'cycling_progenitors', 'STMN2': 'neurons'}
    """
    groups = read_groups(adata, groupby, at_least=1)
    if not isinstance(markers, Mapping):
        markers = {gene: gene for gene in ([markers] if isinstance(markers, str) else markers)}
    sets = {name: [genes] if isinstance(genes, str) else list(genes) for name, genes in markers.items()}
    if not sets or not all(sets.values()):
        raise ValueError("markers is empty, or has an entry with no genes. Name at least one gene in each.")
    expr = Expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, gene_map=gene_map)

    typed = list(dict.fromkeys(gene for genes in sets.values() for gene in genes))
    names = dict(zip(typed, canonical_genes(typed, gene_map=gene_map), strict=True))
    own = dict(zip(expr.own_names(expr.select()), expr.genes, strict=True))
    names.update({gene: own[gene] for gene in typed if gene in own})
    genes = expr.select(names.values(), at_least=0)
    if missing := [gene for gene in typed if names[gene] in genes.missing]:
        raise KeyError(f"{missing} are not among the genes of adata.{expr.stored.name}. Leave them out.")
    needed = np.array(
        [np.isin(genes.genes, [names[gene] for gene in of]) for of in sets.values()], dtype=float
    )

    count = partial(_count_positive, needed, groups.codes, len(groups.labels))
    counts = expr.fold(count, operator.add, genes, rows=groups.rows, desc="Counting cells")
    return pd.DataFrame(counts[:, 1:], groups.labels, list(sets)).div(counts[:, 0], axis=0)


def _count_positive(needed: np.ndarray, codes: np.ndarray, n_groups: int, block: Block) -> np.ndarray:
    """For each group, its cells with any counts, then those positive for each marker."""
    positive = (block.dense() > 0) @ needed.T == needed.sum(axis=1)
    return membership(codes[block.rows], n_groups) @ np.column_stack([block.totals > 0, positive])
