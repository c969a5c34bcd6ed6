"""Learning a ring from one study or several, with labels or without.

Each study has its own baselines, dispersions and amplitude. All share the curves, which are smooth periodic
functions whose shape may change with the amplitude: embryonic cells, with their short G1, both swing less
than other cells and swing differently.
"""

from dataclasses import dataclass

import numpy as np

from .circle import bumps, grid, harmonics
from .ring import N_STATES, Cells, Ring, likelihood, roots, softmax, weighted
from .ring_adapt import estimate_dispersion

N_HARMONICS = 4
N_ARCS = 64
"""The resolution of a readout."""

TEMPERATURE = 0.5
LABELLED_TEMPERATURE = 0.05
"""So low that expression only places a cell within the range that its label allows."""

STUDY_SPREAD = 0.25
"""How much a gene's log amplitude differs between studies. No study's size outweighs that."""

SMOOTH = 0.7
"""The penalty on a harmonic's coefficients, times the cube of its number."""

SHAPE = 3.0
"""How much more a change of shape with amplitude is penalised than the curve itself."""

GAINS = (0.25, 2.0)
"""The range of a study's amplitude."""

SHARED = 0.4
"""The share of the variance between studies that is modelled as common to many genes."""


@dataclass
class Study:
    """The cycling cells of one study, and what has been fitted to them."""

    cells: Cells
    measured: np.ndarray
    """Which of the model's genes are the columns of ``cells``."""
    batch: np.ndarray
    labels: np.ndarray | None = None
    """Cells by states: the distribution that each cell's label allows."""
    start: np.ndarray | None = None
    """Cells by states: a first guess, where there are no labels."""
    even: bool = False
    """Whether the cells are a growing population, spread evenly around the cycle."""

    def __post_init__(self) -> None:
        seen = self.cells.counts.any(axis=0)
        self.cells = self.cells._replace(counts=self.cells.counts[:, seen])
        self.measured = np.isin(np.arange(len(self.measured)), np.flatnonzero(self.measured)[seen])
        self.batch = np.unique(self.batch, return_inverse=True)[1]
        self.members = np.eye(self.batch.max() + 1, dtype=np.float32)[:, self.batch]
        self.sizes = self.cells.sizes.astype(np.float32)[:, None]
        self.shares = (self.members @ self.cells.counts + 0.1) / (self.members @ self.sizes)
        self.dispersion = np.full(seen.sum(), 0.5, np.float32)
        self.gain = 1.0
        self.posterior = self.labels if self.start is None else self.start

    def update_posterior(self, curves: np.ndarray) -> None:
        """Place the cells on the ring."""
        expected = self.cells.sizes.astype(np.float32)[:, None] * self.shares[self.batch]
        sides = weighted(self.cells.counts, expected, self.dispersion)
        fit, size_root = likelihood(*sides, roots(self._own(curves)), self.cells.size_precision)
        if self.labels is None:
            posterior = softmax(TEMPERATURE * fit)
        else:
            posterior = softmax(LABELLED_TEMPERATURE * fit + np.log(self.labels))
        for _ in range(30 if self.even else 0):
            posterior /= posterior.mean(axis=0)
            posterior /= posterior.sum(axis=1, keepdims=True)
        ratios = (posterior * size_root**2).sum(axis=1)
        self.posterior = posterior
        self.sizes = (self.cells.sizes * ratios / np.exp(np.log(ratios).mean())).astype(np.float32)[:, None]

    def update_parameters(self, curves: np.ndarray, *, fit_gain: bool) -> tuple[np.ndarray, np.ndarray]:
        """Refit what is the study's own. Returns the gradient and information for each state and gene."""
        assert self.posterior is not None
        posterior = self.posterior.astype(np.float32)
        for _ in range(2):
            inverse, root = roots(self._own(curves))
            observed, expected = self._weighted()
            above, below = observed * (posterior @ inverse.T), expected * (posterior @ root.T)
            self.shares *= (self.members @ above + 0.3) / (self.members @ below + 0.3)
            if fit_gain:
                gradient, information = self._derivatives(curves, posterior)
                slope = (curves[0] - curves[1])[:, self.measured]
                slope = slope - np.average(slope, axis=0, weights=information)
                step = (gradient * slope).sum() / ((information * slope**2).sum() + 1)
                self.gain = float(np.clip(self.gain + step, *GAINS))
        fitted = (
            self.sizes * self.shares[self.batch] * (posterior @ np.exp(self._own(curves), dtype=np.float32))
        )
        self.dispersion = estimate_dispersion(self.cells.counts, fitted, self.dispersion, 0.3)
        return self._derivatives(curves, posterior)

    def log_baseline(self, curves: np.ndarray) -> np.ndarray:
        """The log share of each measured gene, averaged around the cycle."""
        shares = np.average(self.shares, axis=0, weights=self.members.sum(axis=1))
        return np.log(shares * np.exp(self._own(curves)).mean(axis=0))

    def _own(self, curves: np.ndarray) -> np.ndarray:
        return _at_gain(curves, self.gain)[:, self.measured]

    def _weighted(self) -> tuple[np.ndarray, np.ndarray]:
        return weighted(self.cells.counts, self.sizes * self.shares[self.batch], self.dispersion)

    def _derivatives(self, curves: np.ndarray, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inverse, root = roots(self._own(curves))
        observed, expected = self._weighted()
        above, below = (posterior.T @ observed) * inverse.T, (posterior.T @ expected) * root.T
        return above - below, (above + below) / 2 + 1e-9


def fit_curves(studies: list[Study], *, rounds: int) -> np.ndarray:
    """Two sets of curves, states by genes: at the typical amplitude, and at none. Fits the studies too."""
    basis = harmonics(grid(N_STATES), N_HARMONICS)
    coefficients = np.zeros((len(studies[0].measured), 2, basis.shape[1]))
    for done in range(-3, rounds):  # At first, only from cells whose place is already known.
        for study in studies if done >= 0 else ():
            study.update_posterior(_curves(coefficients, basis))
        placed = [study for study in studies if study.posterior is not None]
        coefficients = _improve(coefficients, basis, placed)
        typical = float(np.exp(np.mean([np.log(study.gain) for study in placed])))
        coefficients[:, 0] = _at_gain(coefficients.swapaxes(0, 1), typical)
        for study in placed:
            study.gain /= typical
    curves = _curves(coefficients, basis)
    for study in studies:
        study.update_parameters(curves, fit_gain=False)
    return curves


def assemble(studies: list[Study], curves: np.ndarray, gains: tuple[float, ...], temperature: float) -> Ring:
    """The ring of fitted studies. Each state reads out as its own angle.

    Without resting cells to learn from, the half of the genes that swing most are taken to be silent in them.
    """
    baselines = np.full((len(studies), curves.shape[-1]), np.nan)
    dispersions = baselines.copy()
    for row, study in enumerate(studies):
        baselines[row, study.measured] = study.log_baseline(curves)
        dispersions[row, study.measured] = np.log(study.dispersion)
    baseline, residuals = _gene_effects(baselines)
    freedom = np.isfinite(baselines).sum(axis=0) - 1
    variance = ((residuals**2).sum(axis=0) + 4 * 0.4) / (freedom + 4)
    folds = np.array([_at_gain(curves, gain) for gain in gains])
    swing = curves[0].std(axis=0)
    return Ring(
        curves=(folds - np.log(np.exp(folds).mean(axis=1, keepdims=True))).astype(np.float32),
        baseline=baseline.astype(np.float32),
        baseline_variance=((1 - SHARED) * variance).astype(np.float32),
        baseline_factors=(residuals * np.sqrt(SHARED / np.maximum(freedom, 1))).astype(np.float32),
        dispersion=np.exp(_gene_effects(dispersions)[0], dtype=np.float32),
        resting=(swing < np.median(swing)).astype(np.float32),
        readout=bumps(grid(N_STATES), N_ARCS, 0.2).astype(np.float32),
        temperature=temperature,
    )


def _at_gain(curves: np.ndarray, gain: float) -> np.ndarray:
    return gain * curves[0] + (1 - gain) * curves[1]


def _curves(coefficients: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return basis @ coefficients.transpose(1, 2, 0)


def _improve(coefficients: np.ndarray, basis: np.ndarray, studies: list[Study]) -> np.ndarray:
    """One step of Fisher scoring for every gene, with each study's baseline profiled out."""
    roughness = SMOOTH * np.repeat(np.arange(1, N_HARMONICS + 1), 2) ** 3.0
    penalty = np.concatenate([roughness, SHAPE * roughness])
    hessian = np.tile(np.diag(penalty), (len(coefficients), 1, 1))
    score = -penalty * coefficients.reshape(len(coefficients), -1)
    curves = _curves(coefficients, basis)
    for study in studies:
        gradient, information = study.update_parameters(curves, fit_gain=len(studies) > 1)
        design = np.concatenate([study.gain * basis, (1 - study.gain) * basis], axis=1)
        centred = design - (information.T @ design / information.sum(axis=0)[:, None])[:, None]
        own = (centred * information.T[..., None]).swapaxes(1, 2) @ centred
        spread = STUDY_SPREAD if len(studies) > 1 else 0
        weight = 1 / (1 + spread**2 * (own[:, 0, 0] + own[:, 1, 1]) / 2)
        hessian[study.measured] += own * weight[:, None, None]
        score[study.measured] += np.einsum("kg,gki,g->gi", gradient, centred, weight)
    step = np.linalg.solve(hessian, score[..., None]).reshape(coefficients.shape)
    return coefficients + np.clip(step, -0.7, 0.7)


def _gene_effects(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's value in a typical study, and the residuals, from studies by genes with gaps."""
    genes = np.nanmean(table, axis=0)
    for _ in range(5):
        levels = np.nanmedian(table - genes, axis=1, keepdims=True)
        levels -= levels.mean()
        genes = np.nanmean(table - levels, axis=0)
    return genes, np.nan_to_num(table - levels - genes).clip(-3, 3)
