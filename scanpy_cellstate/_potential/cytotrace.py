"""Neighbours as CellRank's CytoTRACE has them, after scanpy's usual steps."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from .._jit import kernel
from .moments import gene_sums, mean_and_variance
from .projection import Projection, fit_projection

N_GENES = 2000
N_AXES = 30
N_NEIGHBOURS = 30


@dataclass(frozen=True)
class Neighbours:
    """A sample of cells. Two cells are neighbours if either is among the other's nearest."""

    projection: Projection
    points: np.ndarray
    reach: np.ndarray
    """The squared distance from each of the sample's cells to its last neighbour."""

    def average(self, cells: sparse.csr_matrix, values: np.ndarray) -> np.ndarray:
        """For each log-normalised cell, the mean of the sample's ``values`` over its neighbours."""
        distances = (_squared_distances(part, self.points) for part in self.projection.place(cells))
        return np.concatenate([_mean_within(part, _reach(part), self.reach, values) for part in distances])


def fit_neighbours(
    blocks: list[sparse.csr_matrix], batches: np.ndarray, rng: np.random.Generator
) -> Neighbours:
    """From blocks of log-normalised cells."""
    sums = reduce(np.add, (gene_sums(block.expm1()) for block in blocks))
    genes = _dispersed_genes(*mean_and_variance(sums, len(batches)))
    projection, _ = fit_projection(blocks, batches, genes, N_AXES, rng)
    parts = [part for block in blocks for part in projection.place(block)]
    points = np.concatenate(parts).astype(float)
    return Neighbours(
        projection, points, np.concatenate([_reach(_squared_distances(p, points)) for p in parts])
    )


def _dispersed_genes(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Scanpy's default choice: the dispersion, standardised within twenty bins of the mean."""
    genes = np.flatnonzero(variance > 0)
    if len(genes) <= N_GENES:
        return genes
    dispersion = pd.Series(np.log(variance[genes] / mean[genes]))
    bins = dispersion.groupby(pd.cut(np.log1p(mean[genes]), 20, labels=False))
    excess = ((dispersion - bins.transform("mean")) / bins.transform("std")).fillna(1.0)
    return np.sort(genes[np.argsort(-excess.to_numpy(np.float32), kind="stable")[:N_GENES]])


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    points = points.astype(float)
    distances = points @ (-2 * others.T)
    distances += (points**2).sum(axis=1)[:, None]
    distances += (others**2).sum(axis=1)
    return distances


def _reach(distances: np.ndarray) -> np.ndarray:
    """With a margin, so that rounding does not decide whether the last neighbour counts."""
    last = min(N_NEIGHBOURS, distances.shape[1] // 5) - 1
    return np.partition(distances, last, axis=1)[:, last] * (1 + 1e-6) + 1e-6


@kernel
def _mean_within(
    distances: np.ndarray, own_reach: np.ndarray, their_reach: np.ndarray, values: np.ndarray
) -> np.ndarray:
    means = np.empty(len(distances))
    for row in range(len(means)):
        total, count = 0.0, 0.0
        for other in range(len(values)):
            near = distances[row, other] <= max(own_reach[row], their_reach[other])
            total += near * values[other]
            count += near
        means[row] = total / count
    return means
