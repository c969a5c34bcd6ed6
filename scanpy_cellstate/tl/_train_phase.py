"""Training a model of cell-cycle phase on the user's own cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._access import (
    Block,
    Expression,
    GeneMap,
    Rng,
    Selection,
    canonical_genes,
    group_codes,
    read_expression,
)
from .._cycle import ring_labels, ring_train
from .._cycle.circle import STAGES, stage_of
from .._cycle.peco_model import fit_peco
from .._cycle.ring import Cells, Located, Ring, size_precision
from .._messages import inform
from ._phase_labels import Labels, read_labels
from ._phase_model import METHODS, PhaseModel, embedded_model
from ._phase_reader import phase_reader

MIN_CELLS, MOST_CELLS = 20, 4000
MIN_GENES, MOST_GENES = 2, 5000

WHOLE_TRANSCRIPTOME = 5000
"""An object with fewer genes and no library sizes is a panel."""

PECO_GENES, PECO_MIN_CPM = 5, 2.0

REFERENCE_GENES = 30
"""With this many of its genes, the default model says where the stages are on a new model's scale."""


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
    The model. Its stage boundaries come from the gates, else from the default model's calls on the same cells.
    Where that does not know the genes, 0 is taken to be division and its boundaries are copied;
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
    if n_genes is not None and not (isinstance(n_genes, Integral) and MIN_GENES <= n_genes <= MOST_GENES):
        raise ValueError(f"n_genes must be a whole number from {MIN_GENES} to {MOST_GENES}, not {n_genes!r}.")
    expr = read_expression(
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
    sample = _Sample.draw(expr, labels, batch, generator)
    candidates = sample.candidates(listed)
    if listed is not None and n_genes is None:
        n_genes = len(candidates)
        if n_genes > MOST_GENES:
            raise ValueError(
                f"A model has at most {MOST_GENES} genes. Pass n_genes to choose among the {n_genes}."
            )

    info: dict[str, Any] = {"phase_key": phase_key, "n_cells": len(sample.batch)}
    if method == "peco":
        return _train_peco(sample, candidates, n_genes or PECO_GENES, listed is None, generator, info)
    info["panel"] = library_size_key is None and len(expr.genes) < WHOLE_TRANSCRIPTOME
    return _train_ring(sample, candidates, n_genes, info)


def _listed_genes(
    expr: Expression, genes: Iterable[str] | None, gene_map: "GeneMap | None", *, labelled: bool
) -> np.ndarray | None:
    """The measured genes of the user's list, or ``None`` if the labels are to choose among all."""
    if genes is not None:
        given = [genes] if isinstance(genes, str) else list(genes)
        names = canonical_genes(given, gene_map=gene_map)
        # A short list cannot show that it is from another species, whose names may be nicknames of human genes.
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


@dataclass(frozen=True)
class _Sample:
    """The training cells, with all their genes."""

    expr: Expression
    genes: Selection
    block: Block
    labels: Labels
    batch: np.ndarray

    @classmethod
    def draw(cls, expr: Expression, labels: Labels, batch: np.ndarray, rng: np.random.Generator) -> "_Sample":
        rows = np.intersect1d(labels.rows(expr.n_obs), expr.sample_rows(expr.n_obs, rng=rng))
        _require_cells(
            len(rows), "labelled cells with counts" if any(x is not None for x in labels) else "cells"
        )
        rows = np.sort(rng.permutation(rows)[:MOST_CELLS])
        genes = expr.select()
        batch = np.unique(batch[rows], return_inverse=True)[1]
        return cls(expr, genes, expr.take(rows, genes), labels.take(rows), batch)

    def candidates(self, listed: np.ndarray | None) -> np.ndarray:
        """The columns of the listed genes, or of all, that are detected."""
        usable = self.block.counts.getnnz(axis=0) > 0
        if listed is not None:
            usable &= pd.Index(self.genes.genes, dtype=object).isin(listed)
        _require_genes(int(usable.sum()))
        return np.flatnonzero(usable)

    def reference(self) -> Located | None:
        """What the default model makes of the cells, if it knows their genes and finds them cycling."""
        default = embedded_model("cellstate")
        if self.expr.select(default.genes, at_least=0).found.sum() < REFERENCE_GENES:
            return None
        located = phase_reader(self.expr, default, self.genes).adapted_to(self.block)(self.block)
        return located if (located.activity > 0.5).sum() >= MIN_CELLS else None

    def stage_starts(self, angles: np.ndarray) -> tuple[np.ndarray, str]:
        """Where the stages begin on the scale of measured phases, and how that is known."""
        starts, reference = _default_starts(), self.reference()
        if reference is not None:
            stage = np.where(reference.activity > 0.5, stage_of(reference.phase, starts), -1)
            if np.isin(np.arange(len(STAGES)), stage).all():
                return ring_train.starts_on_scale(angles, stage), "the default model"
        return starts, "taking 0 as division"


def _train_peco(
    sample: _Sample,
    columns: np.ndarray,
    n_genes: int,
    drop_rare: bool,
    rng: np.random.Generator,
    info: dict[str, Any],
) -> PhaseModel:
    assert sample.labels.angles is not None
    cpm = sparse.csc_matrix(sparse.diags(1e6 / sample.block.totals) @ sample.block.counts[:, columns])
    if drop_rare:
        common = np.asarray(cpm.mean(axis=0)).ravel() >= PECO_MIN_CPM
        _require_genes(int(common.sum()))
        cpm, columns = cpm[:, common], columns[common]
    chosen, parameters = fit_peco(cpm, sample.labels.angles, n_genes, rng)
    starts, info["stages_from"] = sample.stage_starts(sample.labels.angles)
    return PhaseModel(sample.genes.genes[columns[chosen]], _named(starts), parameters, info=info)


def _train_ring(
    sample: _Sample, columns: np.ndarray, n_genes: int | None, info: dict[str, Any]
) -> PhaseModel:
    block, (angles, stage), batch = sample.block, sample.labels, sample.batch
    shares = block.counts.T @ (1 / block.totals) / len(block.totals)
    rows = np.arange(len(batch))

    def cells() -> Cells:
        counts = block.counts[rows][:, columns].toarray()
        precision = size_precision(0 if info["panel"] else 1 - shares[columns].sum())
        return Cells(counts, block.totals[rows], precision)

    if angles is not None:
        states = ring_labels.from_angles(angles)
    elif stage is not None:
        _require_mixed_batches(stage, batch)
        states = ring_labels.from_stages(stage)
    else:
        rows = ring_train.cycling_cells(cells())
        _require_cells(len(rows), "cells that express the genes")
        columns, batch = columns[cells().counts.any(axis=0)], batch[rows]
        _require_genes(len(columns))
        states = ring_train.first_guess(cells(), batch)
    columns = columns[
        ring_train.cyclic_genes(block.counts[rows][:, columns], block.totals[rows], batch, states, n_genes)
    ]

    ring: Ring
    if angles is not None:
        ring = ring_train.from_angles(cells(), batch, angles)
        starts, info["stages_from"] = sample.stage_starts(angles)
    elif stage is not None:
        (ring, starts), info["stages_from"] = ring_train.from_gates(cells(), batch, stage), "the gates"
    else:
        ring, reference = ring_train.from_gene_list(cells(), batch, states), sample.reference()
        phase = ring_train.phases(ring, cells(), batch)
        ring = ring_train.orient(
            ring, phase, None if reference is None else reference.phase[rows], block.totals[rows]
        )
        starts, info["stages_from"] = (
            _default_starts(),
            "library sizes" if reference is None else "the default model",
        )
    background = pd.Series(shares.astype(np.float32), pd.Index(sample.genes.genes, dtype=object))
    return PhaseModel(sample.genes.genes[columns], _named(starts), ring, background, info)


def _default_starts() -> np.ndarray:
    return np.array(list(embedded_model("cellstate").stage_starts.values()))


def _named(starts: np.ndarray) -> dict[str, float]:
    return dict(zip(STAGES, starts.tolist(), strict=True))


def _require_cells(n: int, what: str) -> None:
    if n < MIN_CELLS:
        raise ValueError(f"Training needs at least {MIN_CELLS} {what}, and there are {n}. Use more cells.")


def _require_genes(n: int) -> None:
    if n < MIN_GENES:
        raise ValueError(f"Only {n} of the genes are expressed in the training cells. Pass other genes.")


def _require_mixed_batches(stage: np.ndarray, batch: np.ndarray) -> None:
    if len(set(zip(batch.tolist(), stage.tolist(), strict=True))) == batch.max() + 1:
        raise ValueError(
            "Each batch holds one stage, so differences between batches cannot be told from the cycle. "
            "Leave batch_key out."
        )
