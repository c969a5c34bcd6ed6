"""How far each cell is from differentiated."""

import hashlib
import os
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import (
    Expression,
    GeneMap,
    Rng,
    group_codes,
    refuse_padded_genes,
    warn_empty,
    write_results,
)
from .._download import fetch
from . import _potential_published as published
from ._gene_weights import GeneWeights, Weights, read_weights
from ._potential_cycle import confounders, remove_cycle, without_cycle_genes
from ._potential_default import cellstate
from ._potential_job import Job
from ._potential_network import network_degrees

Method = Literal["cellstate", "fitdevo", "ccat", "cytotrace", "gene_counts"]

_OWN_WEIGHTS = {"cellstate": "embedded", "fitdevo": "BGW.rds", "ccat": "net17Jan16"}


def developmental_potential(
    adata: AnnData,
    *,
    method: Method = "cellstate",
    weights: "Weights | None" = None,
    cycle_free: bool = False,
    maternal: bool = True,
    adapt: bool = True,
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
    key_added: str = "developmental_potential",
    copy: bool = False,
    rng: Rng = 0,
) -> AnnData | None:
    """Score how far each cell is from differentiated: the higher, the more potential it has left.

    Works on cells, spots and bulk samples, as counts, TPM or log-normalised values. The score orders the
    cells of one lineage within one experiment; it is no absolute measure of potency.

    Parameters
    ----------
    adata
        Cells by genes, in memory, backed or in Dask.
    method
        ``"cellstate"``
            The mean weight of the genes that a cell expresses, averaged with similar cells. Offline.
        ``"fitdevo"``
            FitDevo as published (Zhang et al. 2022). Downloads the authors' weights once.
        ``"ccat"``
            Correlation with the genes' degrees in a protein network, which is downloaded once.
        ``"cytotrace"``
            CytoTRACE as CellRank computes it, from 0 to 1.
        ``"gene_counts"``
            The number of genes detected.
    weights
        In place of the method's own: a result of :func:`train_gene_weights`, a Series by gene, or the path
        of saved weights or of an ``.rds`` file with a named vector. Genes that mark high potential have high
        weights. ``"fitdevo"`` keeps only whether a weight is above 0.
    cycle_free
        Leave out the cycle's genes, and subtract what cycling and phase add to the score among similar
        cells, so that resting stem cells are not marked down. With ``adapt=False``, only the first.
    maternal
        For ``"cellstate"``: add the level of the egg's stored transcripts, which ranks zygotes and cleaving
        embryos above later cells, and is 0 elsewhere. Turn it off to follow oocytes as they mature.
    adapt
        Use the other cells: to average over neighbours, or for FitDevo's sample-specific weights. With
        ``False`` a cell's score depends on that cell alone, and ``"fitdevo"`` is BGW alone.
    batch_key
        A column of ``obs``. Batches are sampled evenly, and neighbours are found across them by what varies
        within them. Batches are not set to one mean, so those that are time points keep their order, and a
        technical shift that looks like differentiation stays too.
    layer, use_raw
        The matrix to read. By default, one with all genes and unscaled values is found.
    gene_symbols
        A column of ``var`` with the gene names, if they are not found by themselves.
    gene_map
        Your gene names to human symbols, for species other than human, mouse, zebrafish and chicken.
    library_size_key
        A column of ``obs`` with whole-transcriptome totals, for an object that was cut down to a panel.
    key_added
        The name of the score, the prefix of the weights, and the key in ``uns``.
    copy
        Return a changed copy, and leave ``adata`` alone.
    rng
        Seed or generator for the sample of cells and the principal components.

    Returns
    -------
    ``None``, or the copy. It writes:

    ``obs["developmental_potential"]``
        The score. NaN for a cell without counts.
    ``var["developmental_potential_weight"]``
        The weight that each gene had, or NaN if it had none. For ``"cytotrace"``, the correlation with the
        number of genes detected, for the 200 genes that were averaged.
    ``uns["developmental_potential"]``
        The parameters, the matrix, the genes matched and missed, the ``model_version`` (a checksum of the
        weights), and the score's Spearman ``correlation_with_activity`` (cycling) and
        ``correlation_with_depth``, on up to 2,000 cells.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.developmental_potential(adata)
    >>> adata.obs.groupby("cell_type", observed=True)["developmental_potential"].mean().idxmin()
    'neurons'
    """
    _check_options(method, weights, cycle_free, adapt)
    expr = Expression(
        adata,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    job = Job(expr, group_codes(adata, batch_key)[0], adapt, np.random.default_rng(rng))
    refuse_padded_genes(expr, job.batches)
    if method in _OWN_WEIGHTS:
        given = _own_weights(method) if weights is None else read_weights(weights, gene_map)
        used = without_cycle_genes(given) if cycle_free else given
        if method == "cellstate":
            scores = cellstate(job, used / given.std(), maternal=maternal)
        else:
            scores = published.fitdevo(job, used) if method == "fitdevo" else published.ccat(job, used)
        source = "given" if weights is not None else _OWN_WEIGHTS[method]
        model = {
            "weights": weights if isinstance(weights, str | os.PathLike) else source,
            "model_version": hashlib.sha256(given.to_numpy(np.float32).tobytes()).hexdigest()[:12],
        }
    else:
        scores, model = published.cytotrace(job) if method == "cytotrace" else published.gene_counts(job), {}
    warn_empty(scores.totals)
    if cycle_free and adapt:
        scores = remove_cycle(job, scores)
    parameters = {
        "method": method,
        "cycle_free": cycle_free,
        "maternal": maternal and method == "cellstate",
        "adapt": adapt,
        "batch_key": batch_key,
        "rng": rng,
    }
    return write_results(
        adata,
        copy=copy,
        obs={key_added: np.where(scores.totals > 0, scores.values, np.nan)},
        var={f"{key_added}_weight": expr.to_var(scores.genes, scores.weights, np.nan)},
        uns={key_added: parameters | model | expr.record(scores.genes) | confounders(job, scores)},
    )


def _check_options(method: str, weights: "Weights | None", cycle_free: bool, adapt: bool) -> None:
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}, not {method!r}.")
    if weights is not None and method not in _OWN_WEIGHTS:
        raise ValueError(f"method={method!r} has no gene weights. Leave out weights=, or method=.")
    if not adapt and (method == "cytotrace" or (method == "gene_counts" and cycle_free)):
        what = f"method={method!r}" + (" with cycle_free" if method == "gene_counts" else "")
        raise ValueError(
            f"{what} learns from all cells, so it needs adapt=True. The default method does not."
        )


def _own_weights(method: str) -> pd.Series:
    if method == "ccat":
        return network_degrees()
    return read_weights(fetch("BGW.rds") if method == "fitdevo" else GeneWeights.load())
