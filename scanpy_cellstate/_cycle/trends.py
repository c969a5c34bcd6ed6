"""Every gene's trend along the phase and its significance, from sums that one pass over the cells gives."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._jit import kernel
from .circle import TURN, grid, wrap
from .trend_filter import N_FOLDS, fit_trends

N_BINS = 50
GRID = grid(N_BINS)

PENALTY_FLOOR = 0.25
"""Low enough for narrow and double peaks, and high enough that few genes get a rough curve by chance."""

N_RANKS = 32
"""For the test, the cells are cut into this many equal groups in the order of their phases."""

HARMONIC_SHARES = (0.7, 0.2, 0.1)
"""How the test's error rate is shared among waves with one, two and three peaks a cycle."""

DEEPEST = 1e5
"""In the test a cell weighs as its depth, up to this one: beyond it, sampling is not the main noise."""

_SLOTS = N_FOLDS * N_BINS
_SQUARES, _COUNT_SQUARES, _COUNT_BY_DEPTH = range(_SLOTS + N_RANKS, _SLOTS + N_RANKS + 3)


@dataclass(frozen=True)
class Trends:
    """One row for each gene."""

    curves: np.ndarray
    pve: np.ndarray
    peak: np.ndarray
    pvalue: np.ndarray
    cells_per_bin: np.ndarray


def place_cells(phase: np.ndarray, rng: int | np.random.Generator | None) -> np.ndarray:
    """Cells × 2: the row of the sums for a cell's fold and bin, and that for its rank. -1 without a phase."""
    cells = np.random.default_rng(rng).permutation(np.flatnonzero(~np.isnan(phase)))
    cells = cells[np.argsort(phase[cells], kind="stable")]  # Ties stay in random order.
    ranks = np.arange(len(cells))
    places = np.full((len(phase), 2), -1, dtype=np.int16)
    places[cells, 0] = ranks % N_FOLDS * N_BINS + np.minimum(phase[cells] * (N_BINS / TURN), N_BINS - 1) // 1
    places[cells, 1] = _SLOTS + ranks * N_RANKS // len(cells)
    return places


def add_up(
    places: np.ndarray, values: np.ndarray, counts: sparse.csr_matrix, totals: np.ndarray
) -> np.ndarray:
    """The sums of some cells, which add to those of others.

    ``values`` are what the trend is fitted to, one for each entry of ``counts``. A last column describes the
    cells themselves, as a gene with a value of 1 and all the counts.
    """
    sums = np.zeros((_COUNT_BY_DEPTH + 1, counts.shape[1] + 1))
    used = np.flatnonzero((places[:, 0] >= 0) & (totals > 0))
    used = used[np.lexsort(places[used].T)]  # Cells that add to the same rows find them in the cache.
    moments = np.zeros((sums.shape[1], 3))
    _add_up(sums, moments, used, places, values, counts.data, counts.indices, counts.indptr, totals)
    sums[_SQUARES:] = moments.T
    return sums


@kernel
def _add_up(
    sums: np.ndarray,
    moments: np.ndarray,
    cells: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    totals: np.ndarray,
) -> None:
    for cell in cells:
        by_bin, by_rank = sums[places[cell, 0]], sums[places[cell, 1]]
        depth = min(totals[cell], DEEPEST)
        scale = depth / totals[cell]
        for at in range(indptr[cell], indptr[cell + 1]):
            gene, value, count = np.uint32(indices[at]), np.float64(values[at]), counts[at] * scale
            by_bin[gene] += value
            by_rank[gene] += count
            moments[gene, 0] += value * value
            moments[gene, 1] += count * count
            moments[gene, 2] += count * depth
        by_bin[-1] += 1
        by_rank[-1] += depth
        moments[-1, 1] += depth * depth


def n_cells(sums: np.ndarray) -> int:
    """How many cells went into the sums."""
    return int(sums[:_SLOTS, -1].sum())


def describe(sums: np.ndarray) -> Trends:
    """Fit and test every gene, from the sums of all cells."""
    by_fold = sums[:_SLOTS].reshape(N_FOLDS, N_BINS, -1)
    by_bin = by_fold.sum(axis=0).T
    by_bin, cells = by_bin[:-1], by_bin[-1]
    means = by_bin.sum(axis=1, keepdims=True) / cells.sum()
    variation = _beyond_rounding(sums[_SQUARES, :-1], cells.sum() * means[:, 0] ** 2)
    varies = variation > 0

    floors = PENALTY_FLOOR * np.sqrt(variation / cells.sum())
    curves, _ = fit_trends(by_fold[:, :, :-1], by_fold[:, :, -1], floors)
    waves = np.where(varies[:, None], curves - means, 0)
    explained = (waves * (2 * (by_bin - means * cells) - waves * cells)).sum(axis=1)
    pve = np.clip(explained / np.where(varies, variation, 1), 0, 1)
    waves = _bridge(waves, cells > 0)
    peak = np.where(pve > 1e-12, _peaks(waves, cells > 0), np.nan)
    return Trends(waves + means, pve, peak, np.where(varies, _pvalues(sums), 1), cells.astype(int))


def _beyond_rounding(squares: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """A residual sum of squares, or 0 where rounding alone could have made it."""
    return np.where(squares - fitted > 1e-10 * squares, squares - fitted, 0)


def _bridge(curves: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Cross empty bins in a straight line, where a quadratic would invent a peak."""
    return curves[:, filled] @ [
        np.interp(GRID, GRID[filled], row, period=TURN) for row in np.eye(filled.sum())
    ]


def _peaks(curves: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """The top of the parabola through each curve's highest filled bin and its neighbours."""
    top = np.where(filled, curves, -np.inf).argmax(axis=1)
    before, at, after = np.take_along_axis(curves, (top[:, None] + np.arange(-1, 2)) % N_BINS, axis=1).T
    bend = 2 * at - before - after
    shift = np.clip((after - before) / np.where(bend > 0, 2 * bend, np.inf), -0.5, 0.5)
    return wrap(GRID[top] + shift * (TURN / N_BINS))


def _pvalues(sums: np.ndarray) -> np.ndarray:
    """The chance of so strong a wave in a gene's share of the counts, were the cells shuffled.

    The circle is stretched so that equal arcs hold equal numbers of molecules. A gene whose share does not
    depend on the phase then lies evenly on it, whatever the spread of the phases and however depth follows
    them. The squared length of its resultant, over its sum of squared residuals, is Rayleigh's statistic:
    exponential over shuffles, and lighter-tailed than that where a few cells hold the gene's counts.
    """
    counts, depth = sums[_SLOTS:_SQUARES, :-1], sums[_SLOTS:_SQUARES, -1]
    share = counts.sum(axis=0) / depth.sum()
    fitted = share * (2 * sums[_COUNT_BY_DEPTH, :-1] - share * sums[_COUNT_SQUARES, -1])
    n = n_cells(sums)
    variation = _beyond_rounding(sums[_COUNT_SQUARES, :-1], fitted) * n / max(n - 1, 1)
    arcs = depth / depth.sum()
    middles = TURN * (arcs.cumsum() - arcs / 2)
    log_chance = np.full(len(share), -np.inf)  # log(1 - p), by Šidák's rule with weights.
    for peaks, allowance in enumerate(HARMONIC_SHARES, start=1):
        wave = np.exp(1j * peaks * middles) * np.sinc(peaks * arcs)  # Its mean over each arc.
        expected = variation * (arcs @ np.abs(wave) ** 2) if n > 2 * peaks else 0 * variation
        strength = ((wave.real @ counts) ** 2 + (wave.imag @ counts) ** 2) / np.where(
            expected, expected, np.inf
        )
        with np.errstate(divide="ignore", under="ignore"):
            log_chance = np.maximum(log_chance, np.log1p(-np.exp(-strength)) / allowance)
    return np.maximum(-np.expm1(log_chance), np.finfo(float).tiny)
