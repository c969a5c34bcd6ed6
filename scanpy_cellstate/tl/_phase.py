"""Where in the cell cycle each cell is."""

import os
import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import (
    Block,
    Expression,
    GeneMap,
    Rng,
    Selection,
    group_codes,
    refuse_padded_genes,
    warn_empty,
    write_results,
)
from .._cycle.circle import stage_of
from .._cycle.peco_model import Peco, locate_peco
from .._cycle.ring import Located
from .._phase_columns import STAGE_DTYPE, stage_colors
from ._phase_model import PhaseModel, embedded_model, find_model, start_angles
from ._phase_reader import genes_to_read, model_genes, phase_reader

FEW_MARKERS = 2.0
"""Below this summed weight of markers, cycling cells can hardly be told from resting ones."""


def cell_cycle_phase(
    adata: AnnData,
    *,
    model: "str | os.PathLike[str] | PhaseModel" = "cellstate",
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
    batch_key: str | None = None,
    adapt: bool = True,
    key_added: str = "cell_cycle",
    copy: bool = False,
    rng: Rng = 0,
) -> AnnData | None:
    """Give each cell a continuous cell-cycle phase, a stage, an uncertainty and an activity.

    The default model compares a cell's counts of 200 genes with periodic curves learned from ten studies.
    It does not centre on the data set: resting cells are called G0 also when no cell cycles, and cells of one
    stage keep it when run alone. See :doc:`/model-phase` for its accuracy and its limits.

    Parameters
    ----------
    adata
        Counts, normalised or log-normalised values, in memory, backed or lazy.
    model
        ``"cellstate"``; ``"peco"``, the five-gene model of Hsiao et al. 2020, which spreads any population
        around the circle and knows no G0; a :class:`PhaseModel`; or the path of a saved one.
    layer, use_raw
        The matrix to read. By default a usable one is found among ``X``, the layers and ``raw``.
    gene_symbols
        A column of ``var`` with gene names. By default they are found.
    gene_map
        Your gene names to human symbols, for a species other than human, mouse, zebrafish and chicken.
    library_size_key
        A column of ``obs`` with whole-transcriptome totals, for an object cut down to a panel. Without it
        they are estimated from the genes that are there.
    batch_key
        A column of ``obs``. Each batch gets its own gene baselines (for peco, its own ranks).
    adapt
        Whether to adapt gene baselines and noise to the data. With ``False`` a cell's result depends on that
        cell alone, and ``batch_key`` has no effect.
    key_added
        The prefix of the results, and their key in ``uns``.
    copy
        Whether to return a changed copy instead of changing ``adata``.
    rng
        Seed or generator for the sample of cells that is adapted to (for peco, for ties).

    Returns
    -------
    ``None``, or the copy. With the default ``key_added`` it writes the following; a cell with no counts gets
    NaN.

    ``obs["cell_cycle_phase"]``
        Radians in [0, 2π). For the default model 0 is just after division, and resting cells lie in mid G1.
    ``obs["cell_cycle_stage"]``
        ``G0 < G1 < S < G2M``. G0 means no sign of cycling: an activity under 0.5.
    ``obs["cell_cycle_uncertainty"]``
        The expected error of the phase, in radians. A guess has π/2.
    ``obs["cell_cycle_activity"]``
        From 0 (resting) to 1 (cycling).
    ``obsm["X_cell_cycle"]``
        A plane in which the angle is the phase. Resting and uncertain cells are near the centre.
    ``var["cell_cycle_used"]``
        The model's genes.
    ``uns["cell_cycle"]``
        The parameters, the model and its version, ``stage_starts`` in radians, the matrix that was read, and
        the genes matched and missed.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> adata.obs.loc[adata.obs["cell_type"] == "neurons", "cell_cycle_stage"].mode()[0]
    'G0'
    """
    fitted = find_model(model)
    expr = Expression(
        adata,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    codes = group_codes(adata, batch_key)[0]
    batch = None if batch_key is None else codes
    genes = model_genes(expr, fitted)
    refuse_padded_genes(expr, codes)
    if isinstance(fitted.parameters, Peco):
        parameters = fitted.parameters.subset(genes.found)
        phase, uncertainty, activity = _by_peco(expr, parameters, genes, codes if adapt else None, rng)
    else:
        phase, uncertainty, activity = _by_ring(expr, fitted, batch, adapt, rng)
    warn_empty(np.isfinite(phase))

    starts = start_angles(fitted)
    stage = np.select([np.isnan(phase), activity < 0.5], [-1, 0], stage_of(phase, starts) + 1)
    stages = pd.Categorical.from_codes(stage, dtype=STAGE_DTYPE)
    radius = np.maximum(activity * (1 - uncertainty / (np.pi / 2)), 0.01)
    record = {
        "model": fitted.info.get("name", "trained"),
        "model_version": fitted.info.get("version"),
        "model_path": None if isinstance(model, PhaseModel) or model == fitted.info.get("name") else model,
        "method": fitted.method,
        "stage_starts": fitted.stage_starts,
        "layer": layer,
        "use_raw": use_raw,
        "gene_symbols": gene_symbols,
        "batch_key": batch_key,
        "adapt": adapt,
        "rng": rng,
    }
    return write_results(
        adata,
        copy=copy,
        obs={
            f"{key_added}_phase": phase,
            f"{key_added}_stage": stages,
            f"{key_added}_uncertainty": uncertainty,
            f"{key_added}_activity": activity,
        },
        obsm={f"X_{key_added}": radius[:, None] * np.column_stack([np.cos(phase), np.sin(phase)])},
        var={f"{key_added}_used": expr.to_var(genes, np.ones(len(genes.genes), dtype=bool), False)},
        uns={key_added: record | expr.record(genes), **stage_colors(adata, key_added, stages)},
    )


def _by_ring(expr: Expression, model: PhaseModel, batch: np.ndarray | None, adapt: bool, rng: Rng) -> Located:
    genes = genes_to_read(expr, model)
    reader = phase_reader(expr, model, genes)
    n_found = len(reader.ring.baseline)
    if reader.ring.marker_weights.sum() < FEW_MARKERS and n_found < len(model.genes) / 2:
        warnings.warn(
            f"adata.{expr.stored.name} has {n_found} of the model's {len(model.genes)} genes, and hardly any "
            "that are particular to cycling cells, so most cells will show no sign of cycling (G0). Use an "
            "object with all its genes, if there is one.",
            stacklevel=3,
        )
    if adapt:
        reader = reader.adapted(expr, genes, rng=rng, batch=batch)
    located = Located(*np.hstack(expr.map(reader, genes, desc="Cell-cycle phase")))
    return located if model.info.get("name") == "cellstate" else _with_known_rest(expr, located)


def _with_known_rest(expr: Expression, located: Located) -> Located:
    """A model trained on cycling cells has never seen rest, so the default one judges that if it can."""
    default = embedded_model("cellstate")
    genes = expr.select(default.genes, at_least=0)
    if genes.found.mean() < 0.5:
        return located
    known = np.concatenate(expr.map(phase_reader(expr, default, genes).activity, genes, desc="Finding rest"))
    activity = np.minimum(located.activity, known)
    doubt = (located.activity - activity) * np.maximum(np.pi / 2 - located.uncertainty, 0)
    return Located(located.phase, located.uncertainty + doubt, activity)


def _by_peco(expr: Expression, model: Peco, genes: Selection, batch: np.ndarray | None, rng: Rng) -> Located:
    cpm = np.concatenate(expr.map(_cpm, genes, desc="Cell-cycle phase"))
    filled = ~np.isnan(cpm[:, 0])
    located = np.full((len(Located._fields), len(cpm)), np.nan)
    located[:, filled] = locate_peco(
        model, cpm[filled], None if batch is None else batch[filled], np.random.default_rng(rng)
    )
    return Located(*located)


def _cpm(block: Block) -> np.ndarray:
    return block.dense() / np.where(block.totals > 0, block.totals, np.nan)[:, None] * 1e6
