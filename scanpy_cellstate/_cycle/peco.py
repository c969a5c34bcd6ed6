"""peco (Hsiao et al. 2020): trends of normal quantiles along the phase, and naive Bayes over them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from .._arrays import membership
from .circle import TURN, grid, wrap
from .trend_filter import N_FOLDS, fit_trends

N_PHASES = 100
PHASES = grid(N_PHASES)
"""The phases that a cell can be given."""

PENALTY_FLOOR = 2.0
"""The authors' solver stops after 1,000 steps down the penalties. This floor leaves curves as smooth."""


@dataclass(frozen=True)
class PecoFit:
    """The genes' trends, from the most cyclic gene down."""

    genes: np.ndarray
    """Columns of the training matrix."""
    pve: np.ndarray
    curves: np.ndarray
    """Genes × :data:`PHASES`, in normal quantiles."""
    sd: np.ndarray
    """Standard deviations around the curves."""


def normal_quantiles(cpm: np.ndarray, rng: int | np.random.Generator | None = 0) -> np.ndarray:
    """Each gene's ranks across cells as normal quantiles. Zeros take the lowest, in random order."""
    shuffled = np.random.default_rng(rng)
    quantiles = ndtri((np.arange(len(cpm)) + 0.5) / len(cpm))
    result = np.empty(cpm.shape[::-1])
    for values, out in zip(cpm.T, result, strict=True):
        cells = shuffled.permutation(len(cpm))
        out[cells[np.argsort(values[cells], kind="stable")]] = quantiles
    return result.T


def fit(
    cpm: np.ndarray, phase: np.ndarray, *, n_genes: int | None = 5, rng: int | np.random.Generator | None = 0
) -> PecoFit:
    """Fit the trends of a dense matrix of cells × genes, and keep the ``n_genes`` most cyclic."""
    phase = wrap(phase)
    order = np.argsort(phase, kind="stable")
    values = normal_quantiles(cpm, rng)[order]
    # The cells are evenly spaced in the order of their phases, and every fifth is in the same fold.
    ranks = np.arange(len(phase))
    bins = (2 * ranks + 1) * N_PHASES // (2 * len(phase))
    labels = ranks % N_FOLDS * N_PHASES + bins
    curves, _ = fit_trends(
        (membership(labels, N_FOLDS * N_PHASES) @ values).reshape(N_FOLDS, N_PHASES, -1),
        np.bincount(labels, minlength=N_FOLDS * N_PHASES).reshape(N_FOLDS, N_PHASES),
        PENALTY_FLOOR * values.std(axis=0),
    )
    residual = (values - curves.T[bins]).var(axis=0, ddof=1)
    pve = np.where(np.ptp(cpm, axis=0) > 0, 1 - residual / values.var(axis=0, ddof=1), 0)
    genes = np.argsort(-pve, kind="stable")[:n_genes]
    on_grid = [np.interp(PHASES, phase[order], curves[gene, bins], period=TURN) for gene in genes]
    return PecoFit(genes, pve[genes], np.array(on_grid), np.sqrt(residual[genes]))


def posterior(quantiles: np.ndarray, curves: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Cells × :data:`PHASES`, from the :func:`normal_quantiles` of the model's genes."""
    weighted = curves / sd[:, None] ** 2
    return softmax(quantiles @ weighted - (curves * weighted).sum(axis=0) / 2, axis=1)
