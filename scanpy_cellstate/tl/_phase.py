"""Where in the cell cycle each cell is."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import GeneMap, Rng, group_codes, read_expression, warn_empty, write_results
from .._cycle.circle import STAGES, stage_of
from ._phase_model import PhaseModel, embedded_model
from ._phase_reader import model_genes, phase_reader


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
    """Give each cell a phase, a stage, an uncertainty and an activity."""
    fitted = model if isinstance(model, PhaseModel) else embedded_model(str(model))
    expr = read_expression(
        adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, gene_map=gene_map,
        library_size_key=library_size_key,
    )  # fmt: skip
    batch = None if batch_key is None else group_codes(adata, batch_key)[0]
    genes = model_genes(expr, fitted)
    reader = phase_reader(expr, fitted, genes)
    if adapt:
        reader = reader.adapted(expr, genes, rng=rng, batch=batch)
    phase, uncertainty, activity = map(
        np.concatenate, zip(*expr.map(reader, genes, desc="Cell-cycle phase"), strict=True)
    )
    warn_empty(np.isfinite(phase))
    starts = np.array([fitted.stage_starts[stage] for stage in STAGES])
    codes = np.select([np.isnan(phase), activity < 0.5], [-1, 0], stage_of(phase, starts) + 1)
    return write_results(
        adata,
        copy=copy,
        obs={
            f"{key_added}_phase": phase,
            f"{key_added}_stage": pd.Categorical.from_codes(codes, ["G0", *STAGES], ordered=True),
            f"{key_added}_uncertainty": uncertainty,
            f"{key_added}_activity": activity,
        },
        obsm={
            f"X_{key_added}": (activity * (1 - uncertainty / (np.pi / 2)))[:, None]
            * np.column_stack([np.cos(phase), np.sin(phase)])
        },
        var={f"{key_added}_used": expr.to_var(genes, np.ones(len(genes.genes), dtype=bool), False)},
        uns={key_added: {"stage_starts": fitted.stage_starts, **expr.record(genes)}},
    )
