"""Whether groups differ in how their cells fall into classes, such as stages or bins of phase.

A test is given counts and a row of scores for each class. Its statistic is the sum of squares between the
groups' mean scores. Scores are indicators for stages, and harmonics for phase, so the origin does not matter.
"""

from collections.abc import Iterator

import numpy as np

from .circle import TURN, grid


def count_table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How many cells have each pair of codes. A negative code leaves the cell out."""
    known = (rows >= 0) & (columns >= 0)
    pairs = rows[known].astype(np.int64) * shape[1] + columns[known]
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def phase_bins(phase: np.ndarray, n_bins: int) -> np.ndarray:
    """Each phase's bin among ``n_bins`` equal ones from 0, and -1 for NaN."""
    return np.nan_to_num(np.floor(phase * (n_bins / TURN)) % n_bins, nan=-1).astype(np.int64)


def harmonic_scores(n_bins: int) -> np.ndarray:
    """Three harmonics at the centre of each bin, the higher ones weighing less, as in Watson's U²."""
    order = np.arange(1, 4)
    angles = np.outer(grid(n_bins), order)
    return np.hstack([np.cos(angles) / order, np.sin(angles) / order])


def compare_cells(counts: np.ndarray, scores: np.ndarray, n_draws: int, rng: np.random.Generator) -> float:
    """The p-value from permuting cells among the groups, the rows of ``counts``.

    Permutations are drawn as tables with the same margins, so their cost is free of the number of cells.
    """
    from scipy.stats import random_table

    seen = counts.any(axis=0)
    counts, scores = counts[counts.any(axis=1)][:, seen], scores[seen]
    if len(counts) < 2:
        return np.nan
    if len(scores) < 2:
        return 1.0
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    scores = scores - np.average(scores, axis=0, weights=totals)

    def between(tables: np.ndarray) -> np.ndarray:
        return (np.square(tables @ scores).sum(axis=-1) / sizes).sum(axis=-1)

    tables = random_table(sizes, totals, seed=rng)
    draws = [between(tables.rvs(size=n)) for n in _batches(n_draws, counts.size)]
    return _tail(np.concatenate(draws), float(between(counts)))


def compare_samples(
    counts: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray,
    samples: np.ndarray,
    n_draws: int,
    rng: np.random.Generator,
) -> float:
    """The p-value with one replicate for each row of ``counts``: the cells of one sample in one group.

    This is a weighted analysis of variance of the replicates' mean scores, within samples where those are
    paired. Its null comes from random rotations, which unlike permutations can give a small p-value for
    three samples against three. NaN where no replication is left.
    """
    from scipy.linalg import orth

    filled = counts.any(axis=1)
    counts, groups, samples = counts[filled], groups[filled], samples[filled]
    if len(np.unique(groups)) < 2:
        return np.nan
    sizes = counts.sum(axis=1)
    means = counts @ scores / sizes[:, None]
    cell_covariance = np.atleast_2d(np.cov(scores.T, aweights=counts.sum(axis=0), ddof=0))
    cell_variance = np.trace(cell_covariance)
    blocks = np.unique(samples if is_paired(samples) else np.zeros_like(samples), return_inverse=True)[1]
    free = len(sizes) - int(blocks.max()) - 1
    if cell_variance < 1e-15:
        return 1.0

    # A replicate varies by the draw of its cells, and by what sets its sample apart.
    sample_variance, weights = 0.0, sizes / cell_variance
    for _ in range(10):
        spread = np.square(_within(means, blocks, weights)).sum() / free
        sample_variance = max(sample_variance + (spread - 1) / weights.mean(), 0)
        weights = 1 / (sample_variance + cell_variance / sizes)

    values = _within(means, blocks, weights)
    design = orth(_within(np.equal.outer(groups, np.unique(groups)).astype(float), blocks, weights), 1e-9)
    tested = design.shape[1]
    if not 0 < tested < free:
        return np.nan
    between = float(np.square(design.T @ values).sum())

    strengths = np.linalg.svd(values, compute_uv=False)[:free] ** 2
    draws = []
    for n in _batches(n_draws, free * len(strengths)):
        rotation = np.linalg.qr(rng.standard_normal((n, free, len(strengths)))).Q
        draws.append(np.square(rotation[:, :tested]).sum(axis=1) @ strengths)
    # Replicates can agree by luck, such as in having no cell of a rare stage. The draw of cells sets a floor.
    chance = np.linalg.eigvalsh(cell_covariance) * np.min(weights / sizes)
    floor = rng.chisquare(tested, (n_draws, len(chance))) @ chance
    return max(_tail(np.concatenate(draws), between), _tail(floor, between))


def is_paired(samples: np.ndarray) -> bool:
    """Whether most replicates share their sample with a replicate of another group."""
    return bool(np.mean(np.bincount(samples)[samples] > 1) > 0.5)


def _within(values: np.ndarray, blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted deviations from the weighted mean of each block."""
    sums = np.zeros((blocks.max() + 1, values.shape[1]))
    np.add.at(sums, blocks, values * weights[:, None])
    return (values - (sums / np.bincount(blocks, weights)[:, None])[blocks]) * np.sqrt(weights)[:, None]


def _batches(n_draws: int, numbers_each: int) -> Iterator[int]:
    step = max(2_000_000 // numbers_each, 1)
    return (min(step, n_draws - start) for start in range(0, n_draws, step))


def _tail(draws: np.ndarray, observed: float) -> float:
    return (1 + int((draws >= observed * (1 - 1e-9)).sum())) / (1 + len(draws))
