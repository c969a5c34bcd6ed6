import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from scanpy_cellstate._arrays import membership
from scanpy_cellstate._cycle.peco import PENALTY_FLOOR
from scanpy_cellstate._cycle.trend_filter import PENALTIES, fit_trends


def fit(values, bins, n_bins, floor=0.0):
    labels = np.arange(len(bins)) % 5 * n_bins + bins
    sums = (membership(labels, 5 * n_bins) @ values).reshape(5, n_bins, -1)
    cells = np.bincount(labels, minlength=5 * n_bins).reshape(5, n_bins)
    return fit_trends(sums, cells, floor * values.std(axis=0))


def by_cvxpy(values, bins, n_bins, penalty):
    third = np.linalg.matrix_power(np.roll(np.eye(n_bins), 1, axis=1) - np.eye(n_bins), 3)
    curve = cp.Variable(n_bins)
    loss = cp.sum_squares(values - curve[bins]) / 2 + penalty * cp.norm1(third @ curve)
    cp.Problem(cp.Minimize(loss)).solve(solver="CLARABEL")
    return curve.value


def shapes(bins, n_bins, noise, rng):
    angle = bins * 2 * np.pi / n_bins
    truth = np.column_stack([np.cos(angle), angle / 3, 3 * np.exp(8 * np.cos(angle) - 8), 0 * angle]) + 5
    return truth + noise * rng.normal(size=truth.shape)


@pytest.mark.parametrize("noise", [1, 0.02])
@pytest.mark.parametrize(
    ("n_bins", "filled"), [(50, range(50)), (100, range(100)), (50, range(10, 30)), (50, [3, 20, 41])]
)
def test_curves_are_cvxpys(n_bins, filled, noise):
    rng = np.random.default_rng(0)
    bins = np.sort(rng.choice(filled, 400))
    values = shapes(bins, n_bins, noise, rng)
    for gene, curve, penalty in zip(values.T, *fit(values, bins, n_bins), strict=True):
        np.testing.assert_allclose(curve[bins], by_cvxpy(gene, bins, n_bins, penalty)[bins], atol=1e-3)


def test_the_penalty_is_that_of_a_plain_cross_validation():
    rng = np.random.default_rng(1)
    bins = np.arange(300) // 15
    values = shapes(bins, 20, 0.5, rng)[:, [2]]
    # An endless floor leaves only the first penalty.
    penalties = fit(values, bins, 20, np.inf)[1] * PENALTIES[:16] / PENALTIES[0]
    errors = np.zeros((len(penalties), 5))
    for step, fold in np.ndindex(errors.shape):
        out = np.arange(300) % 5 == fold
        curve = by_cvxpy(values[~out, 0], bins[~out], 20, 0.8 * penalties[step])
        errors[step, fold] = ((values[out, 0] - curve[bins[out]]) ** 2).sum()
    excess = errors - errors[errors.sum(axis=1).argmin()]
    expected = np.argmax(excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(5))
    assert 0 < expected < 15
    assert fit(values, bins, 20)[1] == pytest.approx(penalties[expected])


def test_the_circle_has_no_seam():
    rng = np.random.default_rng(2)
    bins = np.arange(500) // 10
    values = shapes(bins, 50, 0.5, rng)
    turned = fit(values, (bins + 17) % 50, 50)[0]
    np.testing.assert_allclose(turned, np.roll(fit(values, bins, 50)[0], 17, axis=1), atol=1e-5)


def test_curves_are_close_to_rs(data_dir):
    table = pd.read_csv(data_dir / "reference" / "trendfilter_fits.csv.gz")
    values, theirs = (table[column].to_numpy().reshape(8, -1).T for column in ("y", "trend"))
    bins = np.arange(888) * 100 // 888
    ours = fit(values, bins, 100, PENALTY_FLOOR)[0].T[bins]
    distance = np.sqrt(((ours - theirs) ** 2).mean(axis=0))
    assert np.median(distance) < 0.04
    assert distance.max() < 0.12
