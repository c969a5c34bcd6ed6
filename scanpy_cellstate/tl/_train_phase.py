"""Training a model of cell-cycle phase on the user's own cells."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import (
    Expression,
    GeneMap,
    Rng,
    canonical_genes,
    group_codes,
)
from .._messages import inform
from ._phase_fitting import MIN_GENES, REFERENCE_GENES, Sample, train_peco, train_ring
from ._phase_labels import read_labels
from ._phase_model import METHODS, PhaseModel, embedded_model

MAX_GENES = 5000

WHOLE_TRANSCRIPTOME = 5000
"""An object with fewer genes and no library sizes is a panel."""

PECO_GENES = 5


def train_phase_model(
    adata: AnnData,
    phase_key: str | None = None,
    *,
    method: Literal["cellstate", "peco"] = "cellstate",
    genes: Iterable[str] | None = None,
    n_genes: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
    batch_key: str | None = None,
    rng: Rng = 0,
) -> PhaseModel:
    """Learn a model of cell-cycle phase from measured phases, from sorted stages, or from a gene list.

    It works for any species, and leaves ``adata`` as it is. At most 4,000 cells are used.

    Parameters
    ----------
    adata
        The training cells: counts, normalised or log-normalised values.
    phase_key
        A column of ``obs``. Numbers are phases in radians, and the model predicts on their scale. Text is
        gates: G1, S and G2M (or G2, M, G2/M), in any case. Cells with NaN or G0 are left out. With ``None``
        the cycle is found in ``genes``, without labels.
    method
        ``"cellstate"``, the method of the default model, or ``"peco"`` as published, which needs phases.
    genes
        The genes to use or, with ``n_genes``, to choose from, named as in ``adata`` or by human symbol. By
        default all genes are chosen from, and without labels the default model's genes are used.
    n_genes
        How many of the most cyclic genes to keep. By default all of ``genes``; without those, as many as are
        cyclic beyond chance, from 10 to 200, or 5 for peco.
    layer, use_raw, gene_symbols, gene_map, library_size_key
        As in :func:`cell_cycle_phase`.
    batch_key
        A column of ``obs``. Each batch gets its own gene baselines, so it must hold cells from around the
        cycle. peco does not use it.
    rng
        Seed or generator for the sample of cells, and for peco's ties.

    Returns
    -------
    The model. Its stage boundaries come from the gates, else from the default model's calls on the same
    cells. Where that does not know the genes, 0 is taken to be division and its boundaries are copied;
    ``model.info["stages_from"]`` says which.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> model = cs.tl.train_phase_model(cs.datasets.simulate_cells(300), "true_phase")
    >>> new = cs.datasets.simulate_cells(100, rng=1)
    >>> cs.tl.cell_cycle_phase(new, model=model)
    >>> cs.metrics.circular_error(new.obs["cell_cycle_phase"], new.obs["true_phase"]) < 0.05
    True
    """
    if method not in METHODS:
        raise ValueError(f"method must be 'cellstate' or 'peco', not {method!r}.")
    if n_genes is not None and not (isinstance(n_genes, Integral) and MIN_GENES <= n_genes <= MAX_GENES):
        raise ValueError(f"n_genes must be a whole number from {MIN_GENES} to {MAX_GENES}, not {n_genes!r}.")
    expr = Expression(
        adata,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    labels = read_labels(adata, phase_key)
    if method == "peco" and labels.angles is None:
        raise ValueError(
            "peco learns from measured phases: pass a phase_key with angles in radians. For gates or no "
            "labels, use method='cellstate'."
        )
    batch, _ = group_codes(adata, batch_key)
    listed = _listed_genes(expr, genes, gene_map, labelled=phase_key is not None)
    generator = np.random.default_rng(rng)
    sample = Sample.draw(expr, labels, batch, generator)
    candidates = sample.candidates(listed)
    if listed is not None and n_genes is None:
        n_genes = len(candidates)
        if n_genes > MAX_GENES:
            raise ValueError(
                f"A model has at most {MAX_GENES} genes. Pass n_genes to choose among the {n_genes}."
            )

    info: dict[str, Any] = {"phase_key": phase_key, "n_cells": len(sample.batch)}
    if method == "peco":
        return train_peco(sample, candidates, n_genes or PECO_GENES, listed is None, generator, info)
    info["panel"] = library_size_key is None and len(expr.genes) < WHOLE_TRANSCRIPTOME
    return train_ring(sample, candidates, n_genes, info)


def _listed_genes(
    expr: Expression, genes: Iterable[str] | None, gene_map: "GeneMap | None", *, labelled: bool
) -> np.ndarray | None:
    """The measured genes of the user's list, or ``None`` if the labels are to choose among all."""
    if genes is not None:
        given = [genes] if isinstance(genes, str) else list(genes)
        names = canonical_genes(given, gene_map=gene_map)
        # A short list cannot show its species, and its names may be nicknames of human genes.
        own = pd.Index([str(name).strip().upper() for name in given], dtype=object)
        found = expr.select(np.where(own.isin(expr.genes), own, names), at_least=MIN_GENES, what="your list")
        if len(found.missing):
            inform(f"{len(found.missing)} of the genes are not measured, such as {found.missing[0]}.")
        return found.genes
    if labelled:
        return None
    default = expr.select(embedded_model("cellstate").genes, at_least=0)
    if len(default.genes) < REFERENCE_GENES:
        raise ValueError(
            f"Training without labels needs a list of cell-cycle genes, and only {len(default.genes)} of the "
            "default model's are in this object. Pass genes=, or a phase_key."
        )
    return default.genes
