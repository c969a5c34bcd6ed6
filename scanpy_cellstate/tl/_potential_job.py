"""What the methods of developmental potential are given, what they return, and the steps they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._access import Block, Expression, Selection
from .._potential.landmarks import FEWEST_CELLS, N_LANDMARKS, Landmarks, fit_landmarks

FEWEST_GENES = 100

Scorer = Callable[[sparse.csr_matrix], np.ndarray]
"""From log-normalised cells to one number each."""


@dataclass(frozen=True)
class Scores:
    """A method's result."""

    values: np.ndarray
    totals: np.ndarray
    genes: Selection
    weights: np.ndarray
    """For each selected gene, or NaN."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """The cells to score, and how."""

    expr: Expression
    batches: np.ndarray
    adapt: bool
    rng: np.random.Generator

    def sample_rows(self, n: int) -> np.ndarray:
        return self.expr.sample_rows(n, rng=self.rng, groups=self.batches)

    def match(self, weights: pd.Series, what: str) -> tuple[Selection, np.ndarray]:
        """The measured genes of ``weights``, and their weights."""
        genes = self.expr.select(weights.index, at_least=min(FEWEST_GENES, len(weights) // 2 + 1), what=what)
        return genes, weights.to_numpy()[genes.found]

    def score(self, scorer: Scorer, genes: Selection) -> np.ndarray:
        """Each cell's score and total, as two rows."""
        return np.hstack(self.expr.map(partial(_scored, scorer), genes, desc="Scoring cells"))

    def score_with_neighbours(self, scorer: Scorer, genes: Selection, usable: np.ndarray) -> np.ndarray:
        """Each cell's score, its total and its neighbours' score. Similarity rests on ``usable`` genes."""
        landmarks, values = self._landmarks(scorer, genes, usable)
        if landmarks is None:
            return self.score(scorer, genes)[[0, 1, 0]]
        func = partial(_scored_with_neighbours, scorer, landmarks, values[:, None])
        return np.hstack(self.expr.map(func, genes, desc="Scoring cells"))

    def _landmarks(
        self, scorer: Scorer, genes: Selection, usable: np.ndarray
    ) -> tuple[Landmarks | None, np.ndarray]:
        if not self.adapt or len(rows := self.sample_rows(N_LANDMARKS)) < FEWEST_CELLS:
            return None, np.empty(0)
        blocks = self.expr.map(Block.lognorm, genes, rows=rows, desc="Reading a sample")
        landmarks = fit_landmarks(blocks, self.batches[rows], usable=usable, rng=self.rng)
        return landmarks, np.concatenate([scorer(block) for block in blocks])


def _scored(scorer: Scorer, block: Block) -> np.ndarray:
    return np.array([scorer(block.lognorm()), block.totals])


def _scored_with_neighbours(
    scorer: Scorer, landmarks: Landmarks, values: np.ndarray, block: Block
) -> np.ndarray:
    cells = block.lognorm()
    return np.array([scorer(cells), block.totals, landmarks.average(cells, values)[:, 0]])
