"""The count model of the cell cycle, and what it says about each cell.

A gene's expected count is the cell's size, times the gene's baseline, times a periodic curve. Counts are
compared with that by the Tweedie quasi-likelihood of power 1.5, weighted so that a gene's variance at its
baseline is negative binomial. Under that power the best size for every state has a closed form, so the
likelihood of all cells in all states is two matrix products and a square root.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .circle import TURN, distance, grid, stage_of, wrap

N_STATES = 32
"""Points on the ring."""

OUTLIER = 24.0
"""A count is cut off at this many times its baseline."""

RESTING_LEVEL = 0.1
"""The :func:`marker_level` at which the activity is one half."""

SIZE_PRECISION = 30.0
"""How firmly the rest of a transcriptome fixes a cell's size, in units of one well-measured gene."""

PER_GENE = ("curves", "baseline", "baseline_variance", "baseline_factors", "dispersion", "resting")


@dataclass(frozen=True)
class Ring:
    """The parameters. Genes are on the last axis of each array in ``PER_GENE``."""

    curves: np.ndarray
    """Amplitudes by states by genes: log expression relative to the baseline."""
    baseline: np.ndarray
    """Log share of the transcriptome, averaged around the cycle."""
    baseline_variance: np.ndarray
    """How much baselines differ between studies, gene by gene..."""
    baseline_factors: np.ndarray
    """...and together."""
    dispersion: np.ndarray
    resting: np.ndarray
    """Expression in resting cells, as a multiple of the baseline."""
    readout: np.ndarray
    """States by arcs of the model's own scale: the distribution of a cell's phase, given its state."""
    temperature: float
    """The power to which the likelihood is raised, since genes do not vary independently."""

    def subset(self, genes: np.ndarray) -> "Ring":
        """The model of some of its genes."""
        return replace(self, **{name: getattr(self, name)[..., genes] for name in PER_GENE})

    @cached_property
    def roots(self) -> tuple[np.ndarray, np.ndarray]:
        """:func:`roots` of all curves."""
        return roots(self.curves.reshape(-1, self.curves.shape[-1]))

    @cached_property
    def marker_weights(self) -> np.ndarray:
        """How far each gene counts as a sign of cycling: fully if resting cells are silent in it."""
        return np.where(self.resting < 0.4, 1 / (1 + (self.resting / 0.1) ** 2), 0).astype(np.float32)

    @cached_property
    def loose_dispersion(self) -> np.ndarray:
        """The dispersion around a baseline that is known only from other studies."""
        return (self.dispersion + self.baseline_variance).astype(np.float32)


class Cells(NamedTuple):
    """Counts of the model's genes (dense, float32), and each cell's estimated library size."""

    counts: np.ndarray
    sizes: np.ndarray
    size_precision: float

    def take(self, rows: np.ndarray) -> "Cells":
        return Cells(self.counts[rows], self.sizes[rows], self.size_precision)


class Setting(NamedTuple):
    """What is adapted to a data set."""

    shares: np.ndarray
    """Batches by genes: the baselines, not as logarithms."""
    dispersion: np.ndarray


class Located(NamedTuple):
    """One value for each cell."""

    phase: np.ndarray
    uncertainty: np.ndarray
    activity: np.ndarray


def unadapted(ring: Ring) -> Setting:
    """The setting under which a cell's result depends on that cell alone."""
    shares = np.exp(ring.baseline, dtype=np.float32)[None]
    return Setting(shares, ring.loose_dispersion)


def size_precision(other_share: float) -> float:
    """The weight of the library size, when this share of a transcriptome is measured beside the model's."""
    return 0.3 + SIZE_PRECISION * float(np.clip(other_share / 0.3, 0, 1))


def roots(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Genes by states: the inverse square root of the fold change, and its square root."""
    root = np.ascontiguousarray(np.exp(curves.T / 2), dtype=np.float32)
    return 1 / root, root


def weighted(
    counts: np.ndarray, expected: np.ndarray, dispersion: np.ndarray, outlier: float = OUTLIER
) -> tuple[np.ndarray, np.ndarray]:
    """Observed and expected counts, each scaled down to a Poisson count of the same information."""
    weights = expected * dispersion
    weights += 1
    observed = expected * outlier
    observed += 2
    np.minimum(observed, counts, out=observed)
    observed /= weights
    return observed, np.divide(expected, weights, out=weights)


def likelihood(
    observed: np.ndarray, expected: np.ndarray, fold_roots: tuple[np.ndarray, np.ndarray], precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Cells by states: the log likelihood at the best size, and the root of its ratio to the given."""
    above, below = observed @ fold_roots[0], expected @ fold_roots[1]
    for side in above, below:
        side += precision
        np.sqrt(side, out=side)
    return -4 * above * below, above / below


def softmax(values: np.ndarray) -> np.ndarray:
    """Rows of log weights as probabilities. The floor keeps float32 out of slow, subnormal numbers."""
    values = values - values.max(axis=1, keepdims=True)
    np.exp(np.maximum(values, -40, out=values), out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def marker_level(ring: Ring, cells: Cells) -> np.ndarray:
    """Each cell's expression of the markers of cycling: 0 as in resting cells, 1 as in cycling ones."""
    markers = ring.marker_weights > 0
    weights, resting = ring.marker_weights[markers], ring.resting[markers]
    expected = np.outer(cells.sizes.astype(np.float32), np.exp(ring.baseline[markers], dtype=np.float32))
    counts = np.compress(markers, cells.counts, axis=1)
    observed, expected = weighted(counts, expected, ring.loose_dispersion[markers], outlier=4)
    excess = np.maximum(observed @ weights - expected @ (weights * resting), 0)
    # Half a count at a resting cell's level: a cell too shallow to tell shows no sign of cycling.
    return (excess + 0.5) / (expected @ (weights * (1 - resting)) + 0.5 / (RESTING_LEVEL / 2))


def activity(ring: Ring, cells: Cells) -> np.ndarray:
    """From 0 for a resting cell to 1 for a cycling one. It never depends on other cells."""
    odds = (marker_level(ring, cells).astype(float) / RESTING_LEVEL) ** 3
    return odds / (1 + odds)


def state_posterior(
    ring: Ring, setting: Setting, cells: Cells, batch: np.ndarray | None = None
) -> np.ndarray:
    """Cells by states, summed over amplitudes."""
    shares = setting.shares if batch is None or len(setting.shares) == 1 else setting.shares[batch]
    expected = cells.sizes.astype(np.float32)[:, None] * shares
    fit, _ = likelihood(
        *weighted(cells.counts, expected, setting.dispersion), ring.roots, cells.size_precision
    )
    fit *= ring.temperature
    return softmax(fit) @ np.tile(np.eye(N_STATES, dtype=np.float32), (len(ring.curves), 1))


def summarise(posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The phase with the least expected error, and that error, from distributions over equal arcs."""
    n = posterior.shape[1]
    arcs = grid(n)
    errors = posterior @ distance(arcs[:, None], arcs).astype(np.float32)
    best = errors.argmin(axis=1)
    before, at, after = (errors[np.arange(len(best)), (best + step) % n].astype(float) for step in (-1, 0, 1))
    between = (before - after) / (2 * np.maximum(before + after - 2 * at, 1e-6))
    return wrap(arcs[best] + between * TURN / n), at


def locate(
    ring: Ring, setting: Setting, cells: Cells, stage_starts: np.ndarray, batch: np.ndarray | None = None
) -> Located:
    """Each cell's phase, uncertainty and activity. A resting cell's phase falls in G1."""
    active = activity(ring, cells)
    posterior = state_posterior(ring, setting, cells, batch) @ ring.readout.astype(np.float32)
    in_g1 = stage_of(grid(posterior.shape[1]), stage_starts) == 0
    weight = active.astype(np.float32)[:, None]
    posterior *= weight
    posterior += (1 - weight) * (in_g1 / max(1, in_g1.sum())).astype(np.float32)
    return Located(*summarise(posterior), active)
