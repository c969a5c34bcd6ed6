"""PyDESeq2's slowest steps for many genes at once, through its ``Inference`` interface.

Its own versions call SciPy's optimisers gene by gene, and take minutes for a single-cell data set.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from .._parallel import thread_map

RIDGE = 1e-6
_GOLDEN = (np.sqrt(5) - 1) / 2


class Information:
    """The matrices X'WX of a design, for the weights (genes by samples) of many genes."""

    def __init__(self, design: np.ndarray) -> None:
        self.n_samples, self.size = design.shape
        rows, ones = sparse.csr_array(design), np.ones((1, self.size))
        self.pairs = sparse.csr_array(sparse.kron(rows, ones).multiply(sparse.kron(ones, rows)).T)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return (self.pairs @ weights.T).T.reshape(-1, self.size, self.size) + RIDGE * np.eye(self.size)

    def by_chunks(self, func: Callable[[slice], np.ndarray], n_genes: int) -> np.ndarray:
        """``func`` of runs of genes that are short enough to stay in the cache, joined."""
        step = max(1, 2**16 // max(self.n_samples, self.size**2))
        return np.concatenate(
            list(thread_map(func, [slice(at, at + step) for at in range(0, n_genes, step)]))
        )


class BatchedSteps:
    """Overrides of ``pydeseq2.default_inference.DefaultInference``. Counts are samples by genes."""

    def lin_reg_mu(
        self, counts: np.ndarray, size_factors: np.ndarray, design_matrix: np.ndarray, min_mu: float
    ) -> np.ndarray:
        """Means from a linear model."""
        sizes = np.asarray(size_factors)[:, None]
        return np.maximum(
            sizes * (design_matrix @ (np.linalg.pinv(design_matrix) @ (counts / sizes))), min_mu
        )

    def irls(
        self,
        counts: np.ndarray,
        size_factors: np.ndarray,
        design_matrix: np.ndarray,
        disp: np.ndarray,
        min_mu: float,
        **_: Any,
    ) -> tuple[np.ndarray, ...]:
        """Coefficients, means, leverages (NaN: only Cook's distances need them) and convergence."""
        information, sizes = Information(design_matrix), np.asarray(size_factors)
        inverse = np.linalg.pinv(design_matrix)

        def fit(genes: slice) -> np.ndarray:
            y, alpha = counts[:, genes].T, disp[genes, None]
            beta, moving = np.log(y / sizes + 0.1) @ inverse.T, np.ones(len(y), dtype=bool)
            for _ in range(100):
                mu = np.maximum(sizes * np.exp(beta[moving] @ design_matrix.T), min_mu)
                weights = mu / (1 + mu * alpha[moving])
                target = (weights * (np.log(mu / sizes) + y[moving] / mu - 1)) @ design_matrix
                step = np.linalg.solve(information(weights), target[:, :, None])[:, :, 0] - beta[moving]
                longest = np.abs(step).max(axis=1)
                beta[moving] += step / np.maximum(longest, 1)[:, None]  # Long steps overshoot.
                moving[moving] = longest > 1e-4
                if not moving.any():
                    break
            return np.column_stack([beta, ~moving])

        fits = information.by_chunks(fit, counts.shape[1])
        beta = fits[:, :-1]
        means = sizes[:, None] * np.exp(design_matrix @ beta.T)
        return beta, means, np.broadcast_to(np.nan, means.shape), fits[:, -1] > 0

    def alpha_mle(
        self,
        counts: np.ndarray,
        design_matrix: np.ndarray,
        mu: np.ndarray,
        alpha_hat: np.ndarray,
        min_disp: float,
        max_disp: float,
        prior_disp_var: float | None = None,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cox-Reid dispersions, with a log-normal prior at ``alpha_hat`` if its variance is given."""
        information = Information(design_matrix)

        def fit(genes: slice) -> np.ndarray:
            y, means = np.array(counts[:, genes].T, float, order="C"), np.array(mu[:, genes].T, order="C")
            centre = np.log(alpha_hat[genes])

            def loss(log_alpha: np.ndarray) -> np.ndarray:
                shape = np.exp(-log_alpha)[:, None]
                total = means + shape
                terms = (y + shape) * np.log(total) - special.gammaln(y + shape)
                constant = y.shape[1] * (special.gammaln(shape) - shape * np.log(shape))[:, 0]
                cox_reid = np.linalg.slogdet(information(means * shape / total))[1] / 2
                prior = 0 if prior_disp_var is None else (log_alpha - centre) ** 2 / (2 * prior_disp_var)
                return terms.sum(axis=1) + constant + cox_reid + prior

            return np.exp(_golden_section(loss, *(np.full(len(y), np.log(x)) for x in (min_disp, max_disp))))

        return information.by_chunks(fit, counts.shape[1]), np.ones(counts.shape[1], dtype=bool)


def _golden_section(
    loss: Callable[[np.ndarray], np.ndarray], near: np.ndarray, far: np.ndarray
) -> np.ndarray:
    """The minimum of each of many functions between two ends, to a thousandth of their distance."""
    best = far + _GOLDEN * (near - far)
    least = loss(best)
    for _ in range(14):
        trial = near + _GOLDEN * (far - near)
        value = loss(trial)
        better = value < least
        near, far = np.where(better, best, trial), np.where(better, far, near)
        best, least = np.where(better, trial, best), np.minimum(value, least)
    return best
