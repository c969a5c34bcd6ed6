"""A ring model matched to one object's genes, and applied to its blocks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._access import Block, Expression, Rng, Selection
from .._cycle.library_size import coverage
from .._cycle.ring import Cells, Located, Ring, Setting, activity, locate, size_precision, unadapted
from .._cycle.ring_adapt import adapt
from ._phase_model import PhaseModel, start_angles

MIN_GENES = 10
"""The fewest genes from which a phase is given, unless the model itself has under twice as many."""

SAMPLE = 3000
BATCH_SAMPLE = (50, 8000)
"""Cells to sample for each batch, and for all of them together."""


@dataclass(frozen=True)
class PhaseReader:
    """Small and picklable: call it with a block of the selection that it was made for."""

    ring: Ring
    setting: Setting
    stage_starts: np.ndarray
    columns: np.ndarray | None
    """The model's genes among the block's, if the block has others too."""
    coverage: float
    size_precision: float
    own_totals: bool
    """Whether a cell's size is its sum over the block, and not its library size."""
    batch: np.ndarray | None = None

    def cells(self, block: Block) -> Cells:
        """The block as the numerics take it."""
        totals = np.asarray(block.counts.sum(axis=1)).ravel() if self.own_totals else block.totals
        counts = block.counts if self.columns is None else block.counts[:, self.columns]
        return Cells(counts.toarray(), totals / self.coverage, self.size_precision)

    def __call__(self, block: Block) -> Located:
        batch = None if self.batch is None else self.batch[block.rows]
        located = locate(self.ring, self.setting, self.cells(block), self.stage_starts, batch)
        return Located(*(np.where(block.totals > 0, values, np.nan) for values in located))

    def activity(self, block: Block) -> np.ndarray:
        """The activity alone, which is quicker."""
        return np.where(block.totals > 0, activity(self.ring, self.cells(block)), np.nan)

    def adapted(
        self, expr: Expression, genes: Selection, *, rng: Rng, batch: np.ndarray | None = None
    ) -> "PhaseReader":
        """The reader with its baselines adapted to a sample of the object, batch by batch."""
        n_batches = 1 if batch is None else int(batch.max()) + 1
        n_cells = int(np.clip(n_batches * BATCH_SAMPLE[0], SAMPLE, BATCH_SAMPLE[1]))
        return self.adapted_to(expr.sample(n_cells, genes, rng=rng, groups=batch), batch)

    def adapted_to(self, sample: Block, batch: np.ndarray | None = None) -> "PhaseReader":
        """The reader with its baselines adapted to these cells. ``batch`` is for all of the object's."""
        codes = np.zeros(len(sample.rows), dtype=int) if batch is None else batch[sample.rows]
        n_batches = 1 if batch is None else int(batch.max()) + 1
        return replace(self, setting=adapt(self.ring, self.cells(sample), codes, n_batches), batch=batch)


def model_genes(expr: Expression, model: PhaseModel) -> Selection:
    """The model's genes in the object. Too few is an error."""
    at_least = MIN_GENES if len(model.genes) >= 2 * MIN_GENES else max(2, -(-len(model.genes) * 2 // 3))
    return expr.select(model.genes, at_least=at_least, what="the phase model")


def genes_to_read(expr: Expression, model: PhaseModel) -> Selection:
    """The model's genes and, if it was trained on a panel, the rest of that, for the cells' sizes."""
    genes = model_genes(expr, model)
    return expr.select([*model.genes, *model.background.index]) if model.info.get("panel") else genes


def phase_reader(expr: Expression, model: PhaseModel, genes: Selection) -> PhaseReader:
    """The unadapted reader for blocks of ``genes``, which include those of :func:`model_genes`."""
    assert isinstance(model.parameters, Ring)
    columns = pd.Index(genes.genes, dtype=object).get_indexer(pd.Index(model.genes, dtype=object))
    ring, columns = model.parameters.subset(columns >= 0), columns[columns >= 0]
    own_totals = bool(model.info.get("panel"))
    measured = genes.genes if own_totals else expr.genes
    known = model.background.index.get_indexer(pd.Index(measured, dtype=object))
    share = coverage(model.background.to_numpy()[known[known >= 0]], int((known < 0).sum()))
    if expr.record(genes)["library_size_key"] is not None and not own_totals:
        share = 1.0
    return PhaseReader(
        ring=ring,
        setting=unadapted(ring),
        stage_starts=start_angles(model),
        columns=None if np.array_equal(columns, np.arange(len(genes.genes))) else columns,
        coverage=share,
        size_precision=size_precision(share - float(np.exp(ring.baseline).sum())),
        own_totals=own_totals,
    )
