"""What the methods of developmental potential are given, what they return, and the steps they share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from .._access import Block, Expression, Selection
from .._potential.cytotrace import Neighbours
from .._potential.landmarks import MIN_CELLS, N_LANDMARKS, Landmarks

MIN_GENES = 100

Scorer = Callable[[sparse.csr_matrix], np.ndarray]
"""From log-normalised cells to one number each."""
Sample = TypeVar("Sample", bound=Landmarks | Neighbours)
Fit = Callable[[list[sparse.csr_matrix], np.ndarray, np.random.Generator], Sample | None]


@dataclass(frozen=True)
class Scores:
    """A method's result."""

    values: np.ndarray
    totals: np.ndarray
    genes: Selection
    weights: np.ndarray
    """For each selected gene, or NaN."""


@dataclass(frozen=True)
class Job:
    """The cells to score, and how."""

    expr: Expression
    batches: np.ndarray
    adapt: bool
    rng: np.random.Generator
    target: float = 1e4
    """The total that cells are normalised to."""

    def sample_rows(self, n: int) -> np.ndarray:
        return self.expr.sample_rows(n, rng=self.rng, groups=self.batches)

    def match(self, weights: pd.Series, what: str) -> tuple[Selection, np.ndarray]:
        """The measured genes of ``weights``, and their weights."""
        genes = self.expr.select(weights.index, at_least=min(MIN_GENES, len(weights) // 2 + 1), what=what)
        return genes, weights.to_numpy()[genes.found]

    def score(self, scorer: Scorer, genes: Selection) -> np.ndarray:
        """Each cell's score and total, as two rows."""
        return np.hstack(self.expr.map(partial(_scored, self.target, scorer), genes, desc="Scoring cells"))

    def score_with_neighbours(self, scorer: Scorer, genes: Selection, fit: Fit[Sample]) -> np.ndarray:
        """Each cell's score, its total, and the score of its neighbours in a sample, as three rows."""
        sample, blocks = self.fit_sample(genes, fit)
        if sample is None:
            return self.score(scorer, genes)[[0, 1, 0]]
        values = np.concatenate([scorer(block) for block in blocks])
        del blocks
        func = partial(_scored_with_neighbours, self.target, scorer, sample, values)
        return np.hstack(self.expr.map(func, genes, desc="Scoring cells"))

    def fit_sample(self, genes: Selection, fit: Fit[Sample]) -> tuple[Sample | None, list[sparse.csr_matrix]]:
        """A fitted sample and its log-normalised cells. There is none if cells are too few or all alike."""
        if not self.adapt or len(rows := self.sample_rows(N_LANDMARKS)) < MIN_CELLS:
            return None, []
        blocks = self.expr.map(partial(lognorm, self.target), genes, rows=rows, desc="Reading a sample")
        sample = fit(blocks, self.batches[rows], self.rng)
        return (sample, blocks) if sample is not None and sample.projection.axes.size else (None, [])


def lognorm(target: float, block: Block) -> sparse.csr_matrix:
    """``log1p(target * count / total)``."""
    return replace(block, totals=block.totals * (1e4 / target)).lognorm()


def _scored(target: float, scorer: Scorer, block: Block) -> np.ndarray:
    return np.array([scorer(lognorm(target, block)), block.totals])


def _scored_with_neighbours(
    target: float, scorer: Scorer, sample: Landmarks | Neighbours, values: np.ndarray, block: Block
) -> np.ndarray:
    cells = lognorm(target, block)
    return np.array([scorer(cells), block.totals, sample.average(cells, values)])
