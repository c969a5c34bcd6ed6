"""The part of a score that the cell cycle explains among cells of one state."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from .landmarks import Landmarks
from .projection import Projection

CELLS_PER_STATE = 60
MAX_STATES = 20
PRIOR_CELLS = 5.0
"""A ridge: a state with few cycling cells takes the effect that all states share."""


@dataclass(frozen=True)
class States:
    """Broad groups of similar cells."""

    projection: Projection
    centres: np.ndarray

    def of(self, cells: sparse.csr_matrix) -> np.ndarray:
        """The state of each log-normalised cell."""
        return (np.concatenate(self.projection.place(cells)) @ self.centres).argmax(axis=1)


def fit_states(landmarks: Landmarks, rng: np.random.Generator) -> States:
    """By k-means on the landmarks' directions."""
    from scipy.cluster.vq import kmeans

    points = landmarks.directions.T.astype(float)
    centres, _ = kmeans(points, min(len(points) // CELLS_PER_STATE + 1, MAX_STATES), iter=5, rng=rng)
    return States(landmarks.projection, centres.T / (np.linalg.norm(centres, axis=1) + 1e-12))


def cycle_effect(
    score: np.ndarray, phase: np.ndarray, activity: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """What cycling, and two harmonics of the phase, add to each cell's score.

    Only differences within states are fitted. Between them, progenitors both cycle more and have more
    potential, so a fit over all cells would remove the potential too.
    """
    waves = np.column_stack([wave(k * phase) for k in (1, 2) for wave in (np.cos, np.sin)])
    terms = activity[:, None] * np.column_stack([np.ones(len(score)), waves])
    members = pd.Series(states).groupby(states).indices.values()
    centred = [(terms[cells] - terms[cells].mean(axis=0), score[cells]) for cells in members]
    ridge = PRIOR_CELLS * np.eye(terms.shape[1])
    shared = np.linalg.solve(sum(x.T @ x for x, _ in centred) + ridge, sum(x.T @ y for x, y in centred))
    effect = terms @ shared
    for cells, (x, y) in zip(members, centred, strict=True):
        effect[cells] += x @ np.linalg.solve(x.T @ x + ridge, x.T @ (y - x @ shared))
    return effect
