"""The default method of developmental potential."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from .._potential.landmarks import Landmarks, denoise, fit_landmarks
from .._potential.maternal import MATERNAL_GENES, WEIGHT, maternal_level
from .._potential.moments import dense_columns, weighted_mean
from ._potential_job import Job, Scores

TARGET = 1000.0
"""Cells are normalised to this total. At the usual 10,000, one count means more the shallower the cell."""
BULK_DETECTED = 0.8
"""Samples that detect more of the genes have little noise to average away, and much to lose."""


def cellstate(job: Job, weights: pd.Series, *, maternal: bool) -> Scores:
    """The mean weight of what a cell expresses, plus its maternal programme, averaged with like cells."""
    job = replace(job, target=TARGET)
    genes, _ = job.match(weights, "the weights")
    markers = pd.Index(MATERNAL_GENES if maternal else [], dtype=object)
    markers = markers[markers.isin(job.expr.genes)]
    if not markers.isin(weights.index).all():
        genes = job.expr.select([*weights.index, *markers.difference(weights.index)])
    used = weights.reindex(genes.genes).to_numpy()
    scorer = partial(_score, used, pd.Index(genes.genes).get_indexer(markers))
    own, totals, nearby = job.score_with_neighbours(
        scorer, genes, partial(_fit_unless_bulk, np.isfinite(used))
    )
    filled = totals > 0
    own[filled] = denoise(own[filled], nearby[filled], totals[filled])
    return Scores(own, totals, genes, used)


def _fit_unless_bulk(
    usable: np.ndarray, blocks: list[sparse.csr_matrix], batches: np.ndarray, rng: np.random.Generator
) -> Landmarks | None:
    detected = sum(block.nnz for block in blocks) / (len(batches) * len(usable))
    return None if detected > BULK_DETECTED else fit_landmarks(usable, blocks, batches, rng)


def _score(weights: np.ndarray, markers: np.ndarray, cells: sparse.csr_matrix) -> np.ndarray:
    shares = np.expm1(dense_columns(cells, markers)) / TARGET
    return weighted_mean(cells, weights) + WEIGHT * maternal_level(shares)
