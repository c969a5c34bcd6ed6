"""Periodic quadratic trend filtering for many genes that share one design.

On a circle of evenly spaced bins with ``w`` cells each and a gene's sums ``s``, the curve minimises::

    sum(w * curve**2 / 2 - s * curve) + penalty * sum(abs(third differences of curve))

which is least squares on the cells, whatever their number. Written in terms of the third differences this
is a lasso whose coefficients sum to zero. Only a few of them (the knots) are not zero, and all genes share
the Gram matrix, so an active-set method solves it exactly in microseconds.
"""

from functools import partial

import numpy as np

from .._jit import kernel
from .._parallel import thread_map

N_FOLDS = 5

PENALTIES = 0.95 * 0.6 ** np.arange(24)
"""As shares of the least penalty that flattens the gene. Even the first leaves a faint curve, with a peak."""

PATIENCE = 5
"""The search ends after this many penalties in a row that do not lower the held-out error."""

_GENES_PER_TASK = 512


def fit_trends(sums: np.ndarray, weights: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit each gene with the largest penalty whose held-out error is within a standard error of the least.

    The standard error is that of the difference between the two errors, fold by fold.

    Parameters
    ----------
    sums
        Folds × bins × genes: the sums of the cells' values.
    weights
        Folds × bins: the numbers of cells. Bins and folds may be empty.
    floors
        Each gene's least penalty, as the deviation of a noise whose scores are typically that large. On that
        scale it holds back a curve as much with any number of bins, and less the more cells there are.

    Returns
    -------
    The curves (genes × bins) and the penalties.
    """
    weights = np.asarray(weights, dtype=float)
    whole = weights.sum(axis=0)
    bases, grams = zip(*(_design(w) for w in (*(whole - weights), whole)), strict=True)
    floors = floors * np.sqrt((bases[-1] ** 2 @ whole).mean())
    task = partial(_fit_genes, sums, weights, floors, np.stack(bases), np.stack(grams))
    parts = list(thread_map(task, range(0, sums.shape[2], _GENES_PER_TASK), desc="Fitting trends"))
    return np.concatenate([curves for curves, _ in parts]), np.concatenate([chosen for _, chosen in parts])


def _fit_genes(
    sums: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    bases: np.ndarray,
    grams: np.ndarray,
    start: int,
) -> tuple[np.ndarray, np.ndarray]:
    genes = slice(start, start + _GENES_PER_TASK)
    sums = np.array(sums[:, :, genes].transpose(2, 0, 1), dtype=float, order="C")
    means = sums.sum(axis=(1, 2)) / weights.sum()
    sums -= means[:, None, None] * weights
    whole = sums.sum(axis=1)
    training = [*(whole - sums.transpose(1, 0, 2)), whole]
    scores = np.stack([s @ basis.T for s, basis in zip(training, bases, strict=True)], axis=1)
    curves, chosen = _cross_validate(sums, weights, scores, floors[genes], bases, grams)
    return curves + means[:, None], chosen


def _design(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curve of each knot (knots × bins), centred on the weighted mean, and their Gram matrix."""
    n = len(weights)
    spectrum = np.zeros(n, dtype=complex)
    spectrum[1:] = (np.exp(2j * np.pi * np.arange(1, n) / n) - 1) ** -3
    basis = np.fft.ifft(spectrum).real[(np.arange(n) - np.arange(n)[:, None]) % n]
    total = weights.sum() or 1.0
    scale = total * (basis[0] ** 2).mean()
    basis -= (basis @ weights / total)[:, None]
    # The coefficients sum to zero, so a constant changes nothing. With the trace of a ridge, it keeps the
    # matrix positive definite where bins are empty.
    return basis, (basis * weights) @ basis.T + scale * (1 + 1e-13 * np.eye(n))


@kernel
def _cross_validate(
    sums: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    floors: np.ndarray,
    bases: np.ndarray,
    grams: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Follow every fold down the penalties, choose one, and fit all folds together (the last design)."""
    n_genes, n_folds, n_bins = sums.shape
    curves, chosen = np.zeros((n_genes, n_bins)), np.zeros(n_genes)
    knots = np.zeros((n_folds + 1, n_bins), np.int64)
    states = np.zeros((n_folds + 1, n_bins + 6, n_bins))
    sizes = np.zeros(n_folds + 1, np.int64)
    errors, curve = np.zeros((len(PENALTIES), n_folds)), np.zeros(n_bins)
    total = weights.sum()
    trained = np.array([total - weights[fold].sum() for fold in range(n_folds)])
    for gene in range(n_genes):
        flat = (scores[gene, -1].max() - scores[gene, -1].min()) / 2
        if flat == 0:
            continue
        sizes[:] = 0
        best = 0
        for step in range(max(1, (flat * PENALTIES >= floors[gene]).sum())):
            for f in range(n_folds):
                penalty = flat * PENALTIES[step] * trained[f] / total
                sizes[f] = _solve(grams[f], scores[gene, f], penalty, knots[f], states[f], sizes[f])
                curve[:] = -sums[gene, f].sum() / trained[f] if trained[f] > 0 else 0.0
                _add_knots(curve, bases[f], knots[f], states[f, 0], sizes[f])
                error = 0.0
                for b in range(n_bins):
                    error += curve[b] * (weights[f, b] * curve[b] - 2 * sums[gene, f, b])
                errors[step, f] = error
            if errors[step].sum() < errors[best].sum():
                best = step
            elif step - best >= PATIENCE:
                break
        for step in range(best + 1):
            chosen[gene] = flat * PENALTIES[step]
            sizes[-1] = _solve(grams[-1], scores[gene, -1], chosen[gene], knots[-1], states[-1], sizes[-1])
            excess = errors[step] - errors[best]
            if excess.mean() <= excess.std() / np.sqrt(n_folds - 1):
                break
        _add_knots(curves[gene], bases[-1], knots[-1], states[-1, 0], sizes[-1])
    return curves, chosen


@kernel
def _add_knots(curve: np.ndarray, basis: np.ndarray, knots: np.ndarray, coef: np.ndarray, size: int) -> None:
    for i in range(size):
        row, factor = basis[knots[i]], coef[i]
        for b in range(len(curve)):
            curve[b] += factor * row[b]


@kernel
def _solve(
    gram: np.ndarray, score: np.ndarray, penalty: float, knots: np.ndarray, state: np.ndarray, size: int
) -> int:
    """Move the ``size`` knots of a larger penalty to the solution for this one, and return their number.

    ``state`` holds their coefficients and signs, four rows of scratch, and their Cholesky factor.
    """
    coef, sign, target, spread, slack, pivots = state[0], state[1], state[2], state[3], state[4], state[5]
    factor, factored = state[6:], size
    if size == 0:
        knots[0], knots[1] = score.argmax(), score.argmin()
        if score[knots[0]] - score[knots[1]] <= 2 * penalty:
            return 0
        coef[0], coef[1], sign[0], sign[1], size = 0.0, 0.0, 1.0, -1.0, 2
    for _ in range(20 * len(score)):
        for i in range(factored, size):
            for j in range(i + 1):
                value = gram[knots[i], knots[j]]
                for k in range(j):
                    value -= factor[i, k] * factor[j, k]
                if j < i:
                    factor[i, j] = value * pivots[j]
                else:
                    pivots[i] = 1 / np.sqrt(max(value, 1e-15 * gram[knots[i], knots[i]]))
        factored = size

        # The least-squares coefficients for these knots and signs, under the constraint on their sum.
        cross, norm = 0.0, 0.0
        for i in range(size):
            a, c = score[knots[i]] - penalty * sign[i], 1.0
            for k in range(i):
                a -= factor[i, k] * target[k]
                c -= factor[i, k] * spread[k]
            target[i], spread[i] = a * pivots[i], c * pivots[i]
            cross += target[i] * spread[i]
            norm += spread[i] ** 2
        multiplier = cross / norm
        for i in range(size - 1, -1, -1):
            a = target[i] - multiplier * spread[i]
            for k in range(i + 1, size):
                a -= factor[k, i] * target[k]
            target[i] = a * pivots[i]

        # Go towards them, and drop the first knot whose sign would change.
        reach, dropped = 1.0, -1
        for i in range(size):
            if target[i] * sign[i] < 0 and coef[i] / (coef[i] - target[i]) < reach:
                reach, dropped = coef[i] / (coef[i] - target[i]), i
        for i in range(size):
            coef[i] += reach * (target[i] - coef[i])
        if dropped >= 0:
            size -= 1
            if reach == 0 and dropped == size:  # The newest knot gains less than the rounding error.
                return size if size > 1 else 0
            for i in range(dropped, size):
                knots[i], coef[i], sign[i] = knots[i + 1], coef[i + 1], sign[i + 1]
            factored = dropped
            continue

        # Add the knot that most breaks the conditions for an optimum.
        for b in range(len(score)):
            slack[b] = multiplier - score[b]
        _add_knots(slack, gram, knots, coef, size)
        for i in range(size):
            slack[knots[i]] = 0.0
        worst, limit = -1, penalty * (1 + 1e-7)
        for b in range(len(score)):
            if abs(slack[b]) > limit:
                worst, limit = b, abs(slack[b])
        if worst < 0:
            break
        knots[size], coef[size], sign[size] = worst, 0.0, -np.sign(slack[worst])
        size += 1
    return size
