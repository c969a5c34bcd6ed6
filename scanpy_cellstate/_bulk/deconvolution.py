"""The share of each group's expression profile in mixed samples."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from .._arrays import membership
from .._parallel import progress

ROUNDS = 8
"""Rounds of reweighting."""
HUBER = 3.0
"""Past this many typical errors, a gene's pull on the fit stops growing."""
MAX_CORRECTION = 0.7
"""The largest share of the contrast between groups that is put down to noise, in any direction."""
PRIOR_SPREAD = 0.5
"""A weak prior's standard deviation of a fraction, in equal shares. It settles groups that look alike."""
SAMPLES_AT_ONCE = 32


@dataclass(frozen=True)
class Reference:
    """Groups by genes: each gene's share of a group's RNA, and the sampling variance of that share."""

    profiles: np.ndarray
    variances: np.ndarray


def group_moments(
    counts: sparse.csr_matrix, totals: np.ndarray, groups: np.ndarray, n_groups: int
) -> np.ndarray:
    """Sums over each group's cells of x, x² and x times the total. They add up over blocks of cells.

    The total is treated as one more gene, the last.
    """
    values = sparse.hstack([counts, sparse.csr_matrix(totals[:, None])], format="csr", dtype=float)
    member = membership(groups, n_groups)
    squares = sparse.csr_matrix((values.data**2, values.indices, values.indptr), values.shape)
    parts = member @ values, member @ squares, member.multiply(totals).tocsr() @ values
    return np.array([part.toarray() for part in parts])


def make_reference(moments: np.ndarray, n_cells: np.ndarray) -> Reference:
    """Pooled profiles from :func:`group_moments`, with the variance of a ratio estimator."""
    sums, squares, products = moments[:, :, :-1]
    total, total_squares, _ = moments[:, :, -1:]
    profiles = sums / total
    scatter = np.maximum(squares - 2 * profiles * products + profiles**2 * total_squares, 0)
    factor = np.where(n_cells > 1, n_cells / np.maximum(n_cells - 1, 1), 0)
    return Reference(profiles, scatter / total**2 * factor[:, None])


def gene_weights(reference: Reference) -> np.ndarray:
    """High for genes that the reference measures to 10% or better, and far higher for clear markers.

    A marker that is off in the other groups keeps its meaning when a platform or a donor scales it.
    """
    mean, noise = reference.profiles.mean(axis=0), reference.variances.mean(axis=0)
    spread = np.maximum(reference.profiles.var(axis=0, ddof=1) - 4 * noise, 0)
    contrast = np.sqrt(spread) / (mean + 0.1 * np.median(mean))
    return (1 + np.minimum(contrast, 2.5) ** 6) / (1 + 100 * noise / mean**2)


def regress(reference: Reference, samples: np.ndarray) -> np.ndarray:
    """RNA fractions by Huber regression on relative errors. Samples are linear, with NaN for unmeasured."""
    weights = gene_weights(reference)
    starts = progress(range(0, len(samples), SAMPLES_AT_ONCE), desc="Deconvolving")
    return np.vstack([_regress(reference, weights, samples[at : at + SAMPLES_AT_ONCE]) for at in starts])


def _regress(reference: Reference, weights: np.ndarray, samples: np.ndarray) -> np.ndarray:
    profiles = reference.profiles
    mean = profiles.mean(axis=0)
    weights = weights * ~np.isnan(samples)
    samples = np.nan_to_num(
        samples / np.nanmedian(np.where(samples > 0, samples / mean, np.nan), axis=1)[:, None]
    )
    floor, n_groups = np.median(mean), len(profiles)
    # The prior counts for more the worse the fit, and the fewer genes carry the weight.
    prior = (np.eye(n_groups) - 1 / n_groups) * (n_groups / PRIOR_SPREAD) ** 2
    emphasis = (weights**2).sum(axis=1) / weights.sum(axis=1)
    # The sum of the amounts is left free, since a sample's depth is unknown, and divided out at the end.
    amounts = np.full((len(samples), n_groups), 1 / n_groups)
    for _ in range(ROUNDS):
        fitted = amounts @ profiles
        expected = fitted + floor * amounts.sum(axis=1, keepdims=True)
        errors = np.abs(samples - fitted) / expected + 1e-9
        typical = 1.25 * np.average(np.minimum(errors, 5), axis=1, weights=weights, keepdims=True)
        robust = weights * np.minimum(1, HUBER * typical / errors) / expected**2
        grams = np.array([_denoised_gram(reference, row) for row in robust])
        grams += ((typical[:, 0] / amounts.sum(axis=1)) ** 2 * emphasis)[:, None, None] * prior
        amounts = solve_nonnegative(grams, (robust * samples) @ profiles.T)
    amounts[amounts < 1e-5 * amounts.sum(axis=1, keepdims=True)] = 0  # The solver only approaches zero.
    return amounts / amounts.sum(axis=1, keepdims=True)


def _denoised_gram(reference: Reference, weights: np.ndarray) -> np.ndarray:
    """The profiles' weighted products, less their sampling noise, which pulls fractions towards equality."""
    gram = (reference.profiles * weights) @ reference.profiles.T
    gram += 1e-9 * np.diag(np.diag(gram))
    noise = np.diag(reference.variances @ weights)
    noisiest = linalg.eigvalsh(noise, gram)[-1]
    return gram - noise * MAX_CORRECTION / max(noisiest, MAX_CORRECTION)


def solve_nonnegative(grams: np.ndarray, products: np.ndarray) -> np.ndarray:
    """For each sample, the x >= 0 that minimises ``x' gram x / 2 - product' x``."""
    import cvxpy as cp

    scales = np.sqrt(np.einsum("sii->si", grams))
    blocks = grams / scales[:, :, None] / scales[:, None, :]
    quadratic = sparse.block_diag([sparse.coo_array(block) for block in blocks], format="csc")
    linear = products / scales
    sizes = linear.max(axis=1, keepdims=True)
    x = cp.Variable(products.size)
    loss = cp.quad_form(x, quadratic, assume_PSD=True) / 2 - (linear / sizes).ravel() @ x
    cp.Problem(cp.Minimize(loss), [x >= 0]).solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    return np.maximum(x.value, 0).reshape(products.shape) * sizes / scales


def correlate(reference: Reference, samples: np.ndarray) -> np.ndarray:
    """Each sample's correlations with the log profiles, as shares of their sum. NaN if none is positive."""
    found = np.array([np.corrcoef(_logs(sample, reference.profiles))[0, 1:] for sample in samples]).clip(0)
    sums = found.sum(axis=1, keepdims=True)
    return found / np.where(sums > 0, sums, np.nan)


def fit_quality(reference: Reference, samples: np.ndarray, fractions: np.ndarray) -> dict[str, np.ndarray]:
    """How close each sample is to the mixture that was fitted to it, in log2(1 + counts per million)."""
    correlation, rmse = np.full((2, len(samples)), np.nan)
    for i in np.flatnonzero(~np.isnan(fractions[:, 0])):
        logs = _logs(samples[i], fractions[i] @ reference.profiles)
        correlation[i], rmse[i] = np.corrcoef(logs)[0, 1], np.std(logs[0] - logs[1])
    return {"correlation": correlation, "rmse": rmse, "n_genes": (~np.isnan(samples)).sum(axis=1)}


def _logs(sample: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    rows = np.vstack([sample, profiles])[:, ~np.isnan(sample)]
    return np.log2(1 + 1e6 * rows / rows.sum(axis=1, keepdims=True))
