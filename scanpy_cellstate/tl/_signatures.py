"""The genes that mark each bin."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._access import Block, Expression, GeneMap, Rng, Selection, canonical_genes, group_codes
from .._arrays import membership
from .._bulk import differential, pooling
from .._messages import inform
from .._parallel import progress, serial_blas
from ._grouped import BIN_KEY, NOMINAL_DEPTH, GroupedCells, read_groups

Signatures: TypeAlias = "pd.DataFrame | Mapping[str, Iterable[str]]"


def bin_signatures(
    adata: AnnData,
    *,
    groupby: str = BIN_KEY,
    sample_key: str | None = None,
    min_fold_change: float = 2.0,
    max_fdr: float = 0.05,
    min_base_mean: float = 0.5,
    n_seeds: int = 3,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    rng: Rng = 0,
) -> pd.DataFrame:
    """Find the genes that are higher in each bin than in the rest, with PyDESeq2 on pseudo-bulk samples.

    Needs the extra ``de``. The default cut-offs are those of the FitDevo paper.

    Parameters
    ----------
    adata
        Cells or spots. Those with no group or no counts are left out.
    groupby
        The column of ``obs`` with the bins, or any other groups.
    sample_key
        The column of ``obs`` with each cell's donor or sample. Each donor's cells of a bin are then one
        replicate, and bins are compared within donors where they share them. Without it, the replicates
        are pools of about ten neighbouring cells (3 to 50 pools a bin), and the p-values speak only of
        these cells, not of other donors.
    min_fold_change
        The least ratio of a gene's mean in the bin to its mean over the other bins.
    max_fdr
        The largest adjusted p-value.
    min_base_mean
        Genes with fewer counts than this in ten average cells are not tested.
    n_seeds
        A gene must pass in this many different poolings. Donors are pooled in only one way.
    layer, use_raw, gene_symbols, gene_map
        The matrix and the gene names, as in :func:`developmental_potential`.
    rng
        The seed of the poolings.

    Returns
    -------
    A row for each gene of each signature, strongest first: ``group``, ``gene`` (as ``adata`` names it),
    ``symbol`` (the human one), ``log2_fold_change`` (the mean over seeds), ``pvalue`` and ``fdr`` (the
    worst seed's), and ``base_mean``. ``attrs["background"]`` holds the tested genes, one a line, for
    :func:`signature_enrichment`.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> signatures = cs.tl.bin_signatures(
    ...     adata, groupby="cell_type", sample_key="batch", min_base_mean=20
    ... )
    >>> signatures.set_index("gene").loc["STMN2", "group"]
    'neurons'
    """
    groups = read_groups(adata, groupby)
    if not (min_fold_change >= 1 and 0 < max_fdr <= 1 and min_base_mean >= 0 and 1 <= n_seeds <= 100):
        raise ValueError(
            "The cut-offs must be: min_fold_change (a ratio, not a log) at least 1, max_fdr above 0 and "
            "up to 1, min_base_mean at least 0, and n_seeds from 1 to 100."
        )
    donors = None if sample_key is None else group_codes(adata, sample_key)[0]
    differential.import_pydeseq2()
    expr = Expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, gene_map=gene_map)
    cells = GroupedCells(expr, groups)
    if not cells.counted:
        inform(f"The values are not counts, so each cell is taken to have {NOMINAL_DEPTH:.0f}")

    base_means = cells.moments(cells.genes)[0, :, :-1].sum(axis=0) * pooling.POOL_SIZE / len(cells.rows)
    tested = (base_means >= min_base_mean) & (base_means > 0)
    if tested.sum() < 10:
        raise ValueError(
            f"Only {tested.sum()} genes reach min_base_mean={min_base_mean}, and 10 are needed. Lower it, or "
            "use an object with all its genes."
        )
    genes = expr.select(expr.genes[tested])
    if donors is None:
        poolings = _neighbour_pools(cells, genes, n_seeds, rng)
    else:
        pairs = donors[cells.rows].astype(int) * len(groups.labels) + cells.codes[cells.rows]
        poolings = [np.unique(pairs, return_inverse=True)[1]]
    tests = _test(cells, genes, poolings, donors)

    changes = np.array([test.log2_fold_change for test in tests])
    fdr = np.max([test.fdr for test in tests], axis=0)
    group, gene = np.nonzero((changes >= np.log2(min_fold_change)).all(axis=0) & (fdr <= max_fdr))
    table = pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(group, groups.labels.rename(None), ordered=True),
            "gene": expr.own_names(genes)[gene],
            "symbol": genes.genes[gene],
            "log2_fold_change": changes.mean(axis=0)[group, gene],
            "pvalue": np.max([test.pvalue for test in tests], axis=0)[group, gene],
            "fdr": fdr[group, gene],
            "base_mean": base_means[tested][gene],
        }
    )
    table = table.sort_values(["group", "pvalue", "log2_fold_change"], ascending=[True, True, False])
    # One string, since pandas copies attrs item by item in every operation.
    table.attrs = {"groupby": groupby, "background": "\n".join(genes.genes)}
    return table.reset_index(drop=True)


def _neighbour_pools(cells: GroupedCells, genes: Selection, n_seeds: int, rng: Rng) -> list[np.ndarray]:
    axes = pooling.main_axes(cells.sample(2000, genes).lognorm())
    points = np.vstack(cells.expr.map(partial(_project, axes), genes, rows=cells.rows, desc="Placing cells"))
    generator = np.random.default_rng(rng)
    return [pooling.neighbour_pools(points, cells.codes[cells.rows], generator) for _ in range(n_seeds)]


def _project(axes: np.ndarray, block: Block) -> np.ndarray:
    return block.lognorm() @ axes


def _pool(rows: np.ndarray, pools: np.ndarray, n_pools: int, block: Block) -> sparse.csr_matrix:
    return membership(pools[np.searchsorted(rows, block.rows)], n_pools) @ block.counts


def _test(
    cells: GroupedCells,
    genes: Selection,
    poolings: list[np.ndarray],
    donors: np.ndarray | None,
) -> list[differential.Comparison]:
    tests = []
    with progress(desc="Testing genes", total=len(poolings) * len(differential.STEPS)) as bar, serial_blas():
        for pools in poolings:
            first = cells.rows[np.unique(pools, return_index=True)[1]]
            if len(first) > differential.MAX_SAMPLES:
                raise ValueError(
                    f"The groups make {len(first)} pseudo-bulk samples, and {differential.MAX_SAMPLES} can "
                    "be tested. Use fewer groups, and check that sample_key names donors, not cells."
                )
            design = differential.design_matrix(cells.codes[first], None if donors is None else donors[first])
            if len(design) <= design.shape[1]:
                raise ValueError(
                    "The groups have no replicates: each needs several cells, or with sample_key several "
                    "donors. For a single donor, leave sample_key out."
                )
            counts = cells.total(partial(_pool, cells.rows, pools, len(first)), genes, desc="Pooling cells")
            tests.append(
                differential.against_the_rest(counts.toarray(), cells.codes[first], design, bar.update)
            )
    return tests


def read_signatures(signatures: Signatures, gene_map: "GeneMap | None") -> dict[str, list[str]]:
    """The canonical genes of each group in order, from :func:`bin_signatures`' table or a dict."""
    if isinstance(signatures, pd.DataFrame) and {"group", "gene"} <= set(signatures.columns):
        groups = signatures["group"]
        order = groups.cat.categories if groups.dtype == "category" else groups.dropna().unique()
        if "symbol" in signatures:
            found = {group: signatures["symbol"][(groups == group).to_numpy()] for group in order}
            return {str(group): list(genes.dropna().unique()) for group, genes in found.items()}
        signatures = {group: signatures["gene"][(groups == group).to_numpy()] for group in order}
    if not isinstance(signatures, Mapping):
        raise TypeError(
            "signatures must be the table of cs.tl.bin_signatures, with the columns 'group' and 'gene', or a "
            "dict from a name to its genes."
        )
    return canonical_sets(signatures, gene_map)


def canonical_sets(sets: Mapping[str, Iterable[str]], gene_map: "GeneMap | None") -> dict[str, list[str]]:
    """Each set's canonical genes, once each."""
    lists = {str(name): [genes] if isinstance(genes, str) else list(genes) for name, genes in sets.items()}
    typed = list(dict.fromkeys(gene for genes in lists.values() for gene in genes))
    names = dict(zip(typed, canonical_genes(typed, gene_map=gene_map), strict=True)) if typed else {}
    return {name: list(dict.fromkeys(names[gene] for gene in genes)) for name, genes in lists.items()}


def all_genes(signatures: dict[str, list[str]]) -> list[str]:
    """The genes of any signature. None at all is an error."""
    genes = list(dict.fromkeys(gene for genes in signatures.values() for gene in genes))
    if not genes:
        raise ValueError(
            "The signatures have no genes. Try fewer bins, or looser cut-offs in bin_signatures."
        )
    return genes
