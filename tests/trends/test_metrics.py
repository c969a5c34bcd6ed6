import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from scanpy_cellstate import metrics


def distance(a, b):
    return np.abs(np.angle(np.exp(1j * (a - b)))) / (2 * np.pi)


def test_error_goes_the_short_way_round_and_skips_missing_cells():
    phase, truth = np.array([0.1, 3.0, np.nan]), np.array([6.2, 1.0, 1.0])
    expected = distance(phase, truth)
    np.testing.assert_allclose(metrics.circular_error(phase, truth, per_cell=True), expected)
    assert metrics.circular_error(phase, truth) == pytest.approx(expected[:2].mean())


@pytest.mark.parametrize("n", [1, 2, 7, 200])
def test_rotation_is_the_best_of_a_search(n):
    rng = np.random.default_rng(n)
    truth = rng.uniform(0, 2 * np.pi, n)
    phase = truth + 4 + rng.vonmises(0, 0.7, n)
    searched = distance(phase + np.linspace(0, 2 * np.pi, 5000)[:, None], truth).mean(axis=1).min()
    assert searched - 2e-4 <= metrics.circular_error(phase, truth, align="rotate") <= searched + 1e-12


def test_flip_is_fitted_only_on_request_and_moves_unlabelled_cells():
    truth = np.linspace(0.1, 6, 50)
    labels = np.where(np.arange(50) % 5, truth, np.nan)
    np.testing.assert_allclose(metrics.align_phases(2 - truth, labels, flip=True), truth)
    assert metrics.circular_error(2 - truth, truth, align="rotate") > 0.2
    assert metrics.circular_error(2 - truth, truth, align="flip") < 1e-12


def test_order_measures_match_scipy_and_sklearn():
    rng = np.random.default_rng(0)
    order, series = rng.integers(0, 4, 300), rng.integers(0, 3, 300)
    order[series == 2] = 1  # A series with one stage says nothing.
    score = (order + 2 * rng.normal(size=300) + 5 * series).round()
    rho = [spearmanr(score[series == s], order[series == s])[0] for s in (0, 1)]
    assert metrics.order_agreement(score, order, series=series) == pytest.approx(np.mean(rho))
    ends = np.isin(order, [0, 3])
    assert metrics.stage_auc(score, order) == pytest.approx(roc_auc_score(order[ends] == 3, score[ends]))


def test_ordered_categories_and_constant_scores():
    order = pd.Categorical(["late", "early", None, "mid"], ["early", "mid", "late"], ordered=True)
    assert metrics.order_agreement([3, 1, 9, 2], order) == pytest.approx(1)
    assert metrics.order_agreement([1, 1, 1, 1], order) == 0
    assert metrics.stage_auc([1, 1, 1, 1], order) == 0.5


@pytest.mark.parametrize(
    ("func", "a", "b", "message"),
    [
        (metrics.circular_error, [1, 2], [1], "one value per cell"),
        (metrics.circular_error, [90, 270], [1, 2], "not in radians"),
        (metrics.circular_error, [np.nan], [1], "No cell"),
        (metrics.circular_error, pd.Series({"a": 1, "b": 2}), pd.Series({"b": 2, "a": 1}), "another order"),
        (metrics.order_agreement, [1, 2], [1, 1], "two different"),
        (metrics.stage_auc, [1, 2], ["early", "late"], "ordered categorical"),
    ],
)
def test_bad_input_is_named(func, a, b, message):
    with pytest.raises((ValueError, TypeError), match=message):
        func(a, b)
