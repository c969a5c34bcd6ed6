"""Which genes follow the phase, and how."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import (
    Block,
    Expression,
    GeneMap,
    Rng,
    canonical_genes,
    fingerprint,
    in_memory,
    obs_numbers,
    stored_matrix,
    write_results,
)
from .._access.storage import Values, as_csr32
from .._cycle import trends
from .._messages import inform
from .._phase_columns import phase_and_rest, sibling
from ._phase_model import embedded_model


def cyclic_trends(
    adata: AnnData,
    *,
    phase_key: str = "cell_cycle_phase",
    include_resting: bool = False,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
    key_added: str = "cyclic",
    copy: bool = False,
    rng: Rng = 0,
) -> AnnData | None:
    """Fit every gene's trend along the phase, and test whether it has one.

    The trend is a periodic quadratic trend filter of log-normalised expression, with its penalty chosen by
    cross-validation. The test asks whether the gene's share of a cell's counts depends on the phase, so
    depth that rises through the cycle makes no gene significant. The matrix is read once.

    Cell types or samples that differ in their phases make their markers follow the phase too: run one
    population at a time.

    Parameters
    ----------
    adata
        Cells, in memory, backed or in Dask.
    phase_key
        Column of ``obs`` with angles in radians. Cells with NaN, and cells with no counts, are left out.
    include_resting
        Also use the cells whose stage is G0, although their phase means little. The stage is read from the
        column named like ``phase_key`` with ``_stage`` for ``_phase``, if there is one.
    layer, use_raw
        The matrix, if it should not be found. A layer that :func:`~scanpy_cellstate.pp.regress_out_cycle`
        wrote is taken as it is, to check what is left of the cycle.
    gene_symbols, gene_map
        Column of ``var`` with the genes' names, and a mapping from them to human symbols. Columns of the
        same gene are summed.
    library_size_key
        Column of ``obs`` with whole-transcriptome totals, for an object that was cut down to some genes.
    key_added
        Prefix of the results, and their key in ``uns``.
    copy
        Return a copy with the results.
    rng
        Seed or generator that orders cells with equal phases.

    Returns
    -------
    ``None``, or the copy, with:

    ``var["cyclic_pve"]``
        Proportion of the gene's variance that its trend explains. 0 for a constant gene.
    ``var["cyclic_peak"]``
        Phase at which the trend is highest. NaN for a constant gene.
    ``var["cyclic_pvalue"]``, ``var["cyclic_fdr"]``
        Permutation p-value, in closed form, and its Benjamini-Hochberg adjustment over the genes that vary.
    ``var["cyclic_circular"]``
        Whether the phase was inferred from this gene, so that its p-value proves nothing.
    ``varm["cyclic_trend"]``
        The trend at the phases of ``uns["cyclic"]["grid"]``, in ``uns["cyclic"]["unit"]``.
    ``uns["cyclic"]``
        Those two, ``cells_per_bin``, the parameters and the matrix that was read.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(500)
    >>> cs.tl.cyclic_trends(adata, phase_key="true_phase")
    >>> bool(adata.var.loc["TOP2A", "cyclic_fdr"] < 0.01)
    True
    """
    from scipy.stats import false_discovery_control

    phase, resting = phase_and_rest(adata, phase_key)
    if not include_resting:
        phase[resting] = np.nan
        if np.isnan(phase).all():
            raise ValueError(
                "Every cell is resting (G0), so there is no cycle to follow. Pass include_resting=True to "
                "use their phases all the same."
            )
    places = trends.place_cells(phase, rng)

    to_var: Callable[[np.ndarray, float], np.ndarray]
    if layer is not None and _is_regressed(adata, layer):
        stored = stored_matrix(adata, layer)
        sums = stored.fold(partial(_add_up_stored, places), operator.iadd, desc="Reading cells")
        if not np.isfinite(sums).all():
            raise ValueError(
                f"adata.{stored.name} holds NaN or infinite values. Regress the cycle out again."
            )
        record = {"matrix": stored.name, "scale": "as stored", "unit": layer}
        to_var = _unchanged
    else:
        expr = Expression(
            adata,
            layer=layer,
            use_raw=use_raw,
            gene_symbols=gene_symbols,
            gene_map=gene_map,
            library_size_key=library_size_key,
        )
        genes = expr.select()
        sums = expr.fold(partial(_add_up_counts, places), operator.iadd, genes, desc="Reading cells")
        record = {**expr.record(genes), "unit": "log1p(counts per 10,000)"}
        to_var = partial(expr.to_var, genes)
    if not (n_cells := trends.n_cells(sums)):
        raise ValueError(
            f"No cell with a phase has any counts in adata.{record['matrix']}. Check the matrix."
        )
    inform(f"Fitting trends to {n_cells} of {adata.n_obs} cells")

    found = trends.describe(sums)
    tested = ~np.isnan(found.peak)
    fdr = np.ones(len(tested))
    fdr[tested] = false_discovery_control(found.pvalue[tested])
    columns = {"pve": found.pve, "peak": found.peak, "pvalue": found.pvalue, "fdr": fdr}
    return write_results(
        adata,
        copy=copy,
        var={
            **{f"{key_added}_{name}": to_var(values, np.nan) for name, values in columns.items()},
            f"{key_added}_circular": _gave_the_phase(adata, phase_key),
        },
        varm={f"{key_added}_trend": to_var(found.curves, np.nan)},
        uns={
            key_added: {
                **record,
                "grid": trends.GRID.copy(),
                "cells_per_bin": found.cells_per_bin,
                "phase_key": phase_key,
                "fingerprint": fingerprint(obs_numbers(adata, phase_key)),
                "include_resting": include_resting,
                "layer": layer,
                "use_raw": use_raw,
                "gene_symbols": gene_symbols,
                "rng": rng,
            }
        },
    )


def _add_up_counts(places: np.ndarray, block: Block) -> np.ndarray:
    return trends.add_up(places[block.rows], block.lognorm().data, block.counts, block.totals)


def _add_up_stored(places: np.ndarray, rows: np.ndarray, values: Values) -> np.ndarray:
    cells = as_csr32(values)
    return trends.add_up(places[rows], cells.data, cells, np.ones(len(rows)))


def _is_regressed(adata: AnnData, layer: str) -> bool:
    record = adata.uns.get(layer)
    return hasattr(record, "keys") and "pve_before" in record


def _unchanged(values: np.ndarray, fill: float) -> np.ndarray:
    return values


def _gave_the_phase(adata: AnnData, phase_key: str) -> np.ndarray:
    used = sibling(phase_key, "used")
    if used in adata.var.columns:
        return in_memory(adata.var, used).isin([True]).to_numpy()
    if sibling(phase_key, "activity") not in adata.obs.columns:  # A measured phase.
        return np.zeros(adata.n_vars, dtype=bool)
    # anndata.concat drops var and uns, and with them which model it was.
    return pd.Index(canonical_genes(adata.var)).isin(embedded_model("cellstate").genes)
