"""The slope of a score over an embedding, measured along the cells and never across a gap."""

import numpy as np
from scipy import sparse

from .moments import ratio

N_BINS = 160
"""Cells are first merged on a grid this fine, so that the work hardly depends on their number."""
STRAY_SHARE = 5e-6
"""A bin with a smaller share of the cells is dropped: among a million, strays fill every gap."""
N_LINKS = 12
LONGEST_LINK = 3.0
"""In distances to the third nearest node, at the denser end of the link."""
REACH = 2.5
"""How far an arrow looks, in bandwidths."""


def downhill_arrows(points: np.ndarray, values: np.ndarray, n_grid: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and arrows, about ``n_grid`` along the longer side of the embedding."""
    from scipy.sparse.csgraph import dijkstra
    from scipy.spatial import KDTree

    origin, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    if extent == 0:
        return np.empty((0, 2)), np.empty((0, 2))
    nodes, heights, sizes = _merge((points - origin) / extent, values - values[0])
    distances, neighbours = KDTree(nodes).query(nodes, min(N_LINKS + 1, len(nodes)))
    links = _links(distances, neighbours)
    step = 1 / n_grid
    bandwidth = max(step, float(np.median(distances[:, -1])) / 1.5)
    seeds = _seeds(nodes, step)
    slopes, trust, room = np.zeros((len(seeds), 2)), np.zeros(len(seeds)), np.full(len(seeds), np.nan)
    for chunk in np.array_split(np.arange(len(seeds)), len(seeds) // 64 + 1):
        for i, path in zip(
            chunk, dijkstra(links, indices=seeds[chunk], limit=REACH * bandwidth), strict=True
        ):
            near = np.flatnonzero(np.isfinite(path))
            if len(near) >= 3:
                offsets = nodes[near] - nodes[seeds[i]]
                weights = sizes[near] * np.exp(-((path[near] / bandwidth) ** 2) / 2)
                slopes[i], trust[i] = _slope(offsets, heights[near], weights / weights.sum())
                room[i] = (offsets @ -slopes[i]).max()
    kept = ~np.isnan(room)
    if not kept.any():
        return np.empty((0, 2)), np.empty((0, 2))
    steepness = np.linalg.norm(slopes[kept], axis=1)
    steep = np.maximum(np.quantile(steepness, 0.6), 0.05 * values.std())
    lengths = 0.9 * step * trust[kept] * ratio(steepness, steep).clip(max=1)
    lengths = np.minimum(lengths, ratio(room[kept], steepness))  # No arrow leaves its island.
    arrows = -slopes[kept] * ratio(lengths, steepness)[:, None]
    return origin + extent * nodes[seeds[kept]], extent * arrows


def _merge(points: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean position, mean value and number of the cells in each occupied bin."""
    bins = (points * N_BINS).astype(np.int64) @ [N_BINS + 1, 1]
    sizes = np.bincount(bins)
    kept = sizes > STRAY_SHARE * len(points)
    x, y, heights = (np.bincount(bins, column)[kept] / sizes[kept] for column in (*points.T, values))
    return np.column_stack([x, y]), heights, sizes[kept]


def _links(distances: np.ndarray, neighbours: np.ndarray) -> sparse.csr_matrix:
    """Nodes that are each other's neighbours, and no farther apart than is usual for both."""
    n, k = neighbours.shape
    usual = np.maximum(distances[:, min(3, k - 1)], 1 / N_BINS)
    lengths = np.where(distances <= LONGEST_LINK * usual[:, None], distances, 0)
    links = sparse.csr_matrix((lengths.ravel(), neighbours.ravel(), np.arange(n + 1) * k), shape=(n, n))
    return links.minimum(links.T)


def _seeds(nodes: np.ndarray, step: float) -> np.ndarray:
    """The most central node of each occupied square of the grid."""
    squares = np.rint(nodes / step)
    order = np.argsort(np.linalg.norm(nodes / step - squares, axis=1), kind="stable")
    return order[np.unique(squares[order], axis=0, return_index=True)[1]]


def _slope(offsets: np.ndarray, heights: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The gradient of a weighted plane, and from 0 to 1 how far it stands above noise."""
    offsets, heights = offsets - weights @ offsets, heights - weights @ heights
    spread = (offsets.T * weights) @ offsets
    covariance = (weights * heights) @ offsets
    # Counting no strand as thinner than half its length stops noise from tilting the plane across it.
    variances, axes = np.linalg.eigh(spread)
    slope = axes @ (covariance @ axes / np.maximum(variances, variances[-1] / 4))
    explained = slope @ covariance
    by_chance = 2 * (weights @ weights) * (weights @ heights**2 - explained)
    return slope, float(ratio(explained, np.array(explained + 4 * by_chance)))
