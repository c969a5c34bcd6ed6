"""Least squares of every gene on waves of the phase, beside covariates whose effects must stay."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .circle import harmonics

CELLS_PER_HARMONIC = 10
"""With fewer cycling cells than this for each wave, fewer waves are fitted: they would follow the noise."""

LEAST_OWN_VARIANCE = 0.02
"""A shape that the kept covariates explain but for this share cannot be told from them, and stays."""


@dataclass(frozen=True)
class Design:
    """Two matrices of cells × terms."""

    terms: np.ndarray
    """The functions of the cycle: orthonormal, each summing to 0, and 0 for cells that stay unchanged."""
    estimators: np.ndarray
    """Their products with a gene are its coefficients."""


@dataclass(frozen=True)
class Fit:
    """Terms × genes of coefficients, and for each gene its sums of squares: explained, and in all."""

    coefficients: np.ndarray
    before: tuple[np.ndarray, np.ndarray]
    after: tuple[np.ndarray, np.ndarray]


def make_design(
    phase: np.ndarray,
    resting: np.ndarray,
    kept: list[sparse.csr_array],
    *,
    n_harmonics: int,
    keep_resting: bool,
) -> Design:
    """The design for cells whose phase may be NaN. Each of ``kept`` is cells × covariates."""
    known = ~np.isnan(phase)
    cycling = known & ~resting
    n_harmonics = min(n_harmonics, int(cycling.sum()) // CELLS_PER_HARMONIC)
    terms = np.zeros((len(phase), 2 * n_harmonics + 1))
    if n_harmonics:
        waves = harmonics(phase[cycling], n_harmonics)
        terms[cycling, 1:] = waves - waves.mean(axis=0)
    if not keep_resting:
        terms[known, 0] = cycling[known] - cycling[known].mean()
    sizes, axes = np.linalg.eigh(terms.T @ terms)
    distinct = sizes > 1e-9 * len(phase)  # Ties and short arcs make some waves alike.
    terms = terms @ (axes[:, distinct] / np.sqrt(sizes[distinct]))

    fitted = cycling if keep_resting else known
    covariates = sparse.hstack([sparse.csr_array(np.ones((len(phase), 1))), *kept], format="csr")[fitted]
    inverse = np.linalg.pinv((covariates.T @ covariates).toarray(), rtol=1e-11, hermitian=True)
    own = terms.copy()
    own[fitted] -= covariates @ (inverse @ (covariates.T @ terms[fitted]))
    shares, axes = np.linalg.eigh(own.T @ own)
    clear = shares > LEAST_OWN_VARIANCE
    return Design(terms, own @ ((axes[:, clear] / shares[clear]) @ axes[:, clear].T))


def add_up(design: Design, rows: np.ndarray, values: np.ndarray | sparse.csr_matrix) -> np.ndarray:
    """The sums over some cells, which add to those of others."""
    values = values.astype(float)
    factors = np.column_stack([design.terms[rows], design.estimators[rows], np.ones(len(rows))])
    with np.errstate(invalid="ignore", over="ignore"):  # The caller looks for NaN in the result.
        if isinstance(values, np.ndarray):
            return np.vstack([factors.T @ values, np.einsum("ij,ij->j", values, values)])
        return np.vstack([factors.T @ values, np.bincount(values.indices, values.data**2, values.shape[1])])


def solve(sums: np.ndarray, n_cells: int) -> Fit:
    """The fit, from the sums of all cells."""
    along, coefficients = np.split(sums[:-2], 2)
    variation = sums[-1] - sums[-2] ** 2 / n_cells
    varies = variation > 1e-10 * sums[-1]
    along, coefficients, variation = along * varies, coefficients * varies, variation * varies
    # A gene that is off in all cycling cells must stay exactly so, and not gain a wave of rounding errors.
    coefficients[coefficients**2 < 1e-16 * variation] = 0
    explained, left = (along**2).sum(axis=0), ((along - coefficients) ** 2).sum(axis=0)
    return Fit(coefficients, (explained, variation), (left, variation - explained + left))
