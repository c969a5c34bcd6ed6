"""How far each cell is from differentiated."""

from typing import Literal, get_args

import numpy as np
from anndata import AnnData

from .._access import GeneMap, Rng, group_codes, read_expression, warn_empty, write_results
from .._download import fetch
from . import _potential_published as published
from ._gene_weights import GeneWeights, Weights, read_weights
from ._potential_default import cellstate
from ._potential_job import Job
from ._potential_network import network_degrees

Method = Literal["cellstate", "fitdevo", "ccat", "cytotrace", "gene_counts"]


def developmental_potential(
    adata: AnnData,
    *,
    method: Method = "cellstate",
    weights: "Weights | None" = None,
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
    """Score how far each cell is from differentiated."""
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}, not {method!r}.")
    expr = read_expression(
        adata,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    job = Job(expr, group_codes(adata, batch_key)[0], adapt, np.random.default_rng(rng))
    if method == "cellstate":
        scores = cellstate(
            job, read_weights(GeneWeights.load() if weights is None else weights, gene_map), maternal=maternal
        )
    elif method == "fitdevo":
        scores = published.fitdevo(
            job, read_weights(fetch("BGW.rds") if weights is None else weights, gene_map)
        )
    elif method == "ccat":
        scores = published.ccat(job, network_degrees())
    else:
        scores = getattr(published, method)(job)
    warn_empty(scores.totals)
    return write_results(
        adata,
        copy=copy,
        obs={key_added: np.where(scores.totals > 0, scores.values, np.nan)},
        var={f"{key_added}_weight": expr.to_var(scores.genes, scores.weights, np.nan)},
        uns={key_added: {"method": method, **expr.record(scores.genes)}},
    )
