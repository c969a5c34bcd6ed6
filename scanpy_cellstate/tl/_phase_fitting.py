"""From a sample of training cells to a :class:`PhaseModel`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._access import (
    Block,
    Expression,
    Selection,
)
from .._cycle import ring_labels, ring_train
from .._cycle.circle import STAGES, stage_of
from .._cycle.peco_model import fit_peco
from .._cycle.ring import Cells, Located, size_precision
from ._phase_labels import Labels
from ._phase_model import PhaseModel, embedded_model, start_angles
from ._phase_reader import phase_reader

MIN_CELLS, MAX_CELLS = 20, 4000
MIN_GENES = 2
MIN_PER_BATCH = 10
PECO_MIN_CPM = 2.0

REFERENCE_GENES = 30
"""With this many of its genes, the default model says where the stages are on a new model's scale."""


@dataclass(frozen=True)
class Sample:
    """The training cells, with all their genes."""

    expr: Expression
    genes: Selection
    block: Block
    labels: Labels
    batch: np.ndarray

    @classmethod
    def draw(cls, expr: Expression, labels: Labels, batch: np.ndarray, rng: np.random.Generator) -> "Sample":
        rows = np.intersect1d(labels.rows(expr.n_obs), expr.sample_rows(expr.n_obs, rng=rng))
        _require_cells(
            len(rows), "labelled cells with counts" if any(x is not None for x in labels) else "cells"
        )
        rows = np.sort(rng.permutation(rows)[:MAX_CELLS])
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
        starts, reference = start_angles(embedded_model("cellstate")), self.reference()
        if reference is not None:
            stage = np.where(reference.activity > 0.5, stage_of(reference.phase, starts), -1)
            if np.isin(np.arange(len(STAGES)), stage).all():
                return ring_train.starts_on_scale(angles, stage), "the default model"
        return starts, "taking 0 as division"


def train_peco(
    sample: Sample,
    columns: np.ndarray,
    n_genes: int,
    drop_rare: bool,
    rng: np.random.Generator,
    info: dict[str, Any],
) -> PhaseModel:
    """The peco model of the most cyclic of these columns."""
    assert sample.labels.angles is not None
    cpm = sparse.csc_matrix(sparse.diags(1e6 / sample.block.totals) @ sample.block.counts[:, columns])
    if drop_rare:
        common = np.asarray(cpm.mean(axis=0)).ravel() >= PECO_MIN_CPM
        _require_genes(int(common.sum()))
        cpm, columns = cpm[:, common], columns[common]
    chosen, parameters = fit_peco(cpm, sample.labels.angles, n_genes, rng)
    starts, info["stages_from"] = sample.stage_starts(sample.labels.angles)
    return PhaseModel(sample.genes.genes[columns[chosen]], _named(starts), parameters, info=info)


def train_ring(sample: Sample, columns: np.ndarray, n_genes: int | None, info: dict[str, Any]) -> PhaseModel:
    """The default method's model of the most cyclic of these columns."""
    counts, totals, batch = sample.block.counts, sample.block.totals, sample.batch
    angles, stage = sample.labels
    _require_mixed_batches(batch, stage)
    shares = counts.T @ (1 / totals) / len(totals)
    rows = np.arange(len(batch))
    if angles is not None:
        states = ring_labels.from_angles(angles)
    elif stage is not None:
        states = ring_labels.from_stages(stage)
    else:
        rows = ring_train.cycling_cells(counts[:, columns].toarray(), totals)
        _require_cells(len(rows), "cells that express the genes")
        counts, totals, batch = counts[rows], totals[rows], batch[rows]
        columns = columns[counts[:, columns].getnnz(axis=0) > 0]
        _require_genes(len(columns))
        states = ring_train.first_guess(counts[:, columns], totals, batch)
    columns = columns[ring_train.cyclic_genes(counts[:, columns], totals, batch, states, n_genes)]
    precision = size_precision(0 if info["panel"] else 1 - shares[columns].sum())
    cells = Cells(counts[:, columns].toarray(), totals, precision)

    if angles is not None:
        ring = ring_train.from_angles(cells, batch, angles)
        starts, source = sample.stage_starts(angles)
    elif stage is not None:
        (ring, starts), source = ring_train.from_gates(cells, batch, stage), "the gates"
    else:
        reference = sample.reference()
        ring = ring_train.from_gene_list(
            cells, batch, states, None if reference is None else reference.phase[rows]
        )
        starts = start_angles(embedded_model("cellstate"))
        source = "library sizes" if reference is None else "the default model"
    background = pd.Series(shares.astype(np.float32), pd.Index(sample.genes.genes, dtype=object))
    return PhaseModel(
        sample.genes.genes[columns], _named(starts), ring, background, info | {"stages_from": source}
    )


def _named(starts: np.ndarray) -> dict[str, float]:
    return dict(zip(STAGES, starts.tolist(), strict=True))


def _require_cells(n: int, what: str) -> None:
    if n < MIN_CELLS:
        raise ValueError(f"Training needs at least {MIN_CELLS} {what}, and there are {n}. Use more cells.")


def _require_genes(n: int) -> None:
    if n < MIN_GENES:
        raise ValueError(f"Only {n} of the genes are expressed in the training cells. Pass other genes.")


def _require_mixed_batches(batch: np.ndarray, stage: np.ndarray | None) -> None:
    n_batches = batch.max() + 1
    if len(batch) < MIN_PER_BATCH * n_batches:
        cause = f"The batches have under {MIN_PER_BATCH} training cells each"
    elif stage is not None and len(set(zip(batch.tolist(), stage.tolist(), strict=True))) == n_batches:
        cause = "Each batch holds one stage"
    else:
        return
    raise ValueError(f"{cause}, so their differences cannot be told from the cycle. Leave batch_key out.")
