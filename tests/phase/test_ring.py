"""The numerics of the count model, against slow and obvious answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from scanpy_cellstate._cycle import circle, ring, ring_adapt, ring_fit, ring_labels
from scanpy_cellstate._cycle.library_size import coverage


def test_likelihood_is_the_tweedie_one_at_the_best_size():
    rng = np.random.default_rng(0)
    expected, dispersion, curves = rng.gamma(2, 3, (4, 9)), rng.uniform(0.1, 1, 9), rng.normal(size=(5, 9))
    counts, precision = rng.poisson(expected), 2.0
    fit, size_root = ring.likelihood(
        *ring.weighted(counts, expected, dispersion), ring.roots(curves), precision
    )
    for cell, state in np.ndindex(fit.shape):
        # The library size enters as one more gene, observed exactly at its mean.
        y, base = np.append(counts[cell], 1), np.append(expected[cell], 1)
        variance = np.append(expected[cell] + dispersion * expected[cell] ** 2, 1 / precision)

        def loss(log_size, y=y, base=base, variance=variance, state=state):
            mean = base * np.exp(log_size + np.append(curves[state], 0))
            return (2 * base**1.5 / variance * (y / np.sqrt(mean) + np.sqrt(mean))).sum()

        best = minimize_scalar(loss)
        assert fit[cell, state] == pytest.approx(-best.fun, rel=1e-5)
        assert size_root[cell, state] == pytest.approx(np.exp(best.x / 2), rel=1e-4)


def test_shrinking_matches_the_dense_posterior_mean():
    rng = np.random.default_rng(0)
    target, (precision, variance) = rng.normal(size=12), rng.uniform(0.5, 2, (2, 12))
    factors, noise = rng.normal(size=(3, 12)), rng.normal(size=(2, 12))
    prior = np.diag(variance) + factors.T @ factors
    dense = prior @ np.linalg.solve(prior + np.diag(1 / precision) + noise.T @ noise, target)
    np.testing.assert_allclose(ring_adapt._shrink(target, precision, variance, factors, noise), dense)


def test_shrinking_batches_matches_shrinking_each_alone():
    rng = np.random.default_rng(0)
    target, noise = rng.normal(size=(2, 3, 12))
    precision, variance = rng.uniform(0.5, 2, (3, 12)), rng.uniform(0.5, 2, 12)
    together = ring_adapt._shrink_batches(target, precision * variance, variance, noise)
    for i, row in enumerate(together):
        alone = ring_adapt._shrink(target[i], precision[i], variance, np.empty((0, 12)), noise[[i]])
        np.testing.assert_allclose(row, alone)


@given(st.floats(0, 2 * np.pi), st.floats(0.2, 1))
def test_summary_of_a_bump_is_its_centre_and_mean_distance(centre, width):
    posterior = circle.bumps(np.array([centre]), 64, width)
    phase, uncertainty = ring.summarise(posterior)
    assert 0 <= phase[0] < 2 * np.pi
    assert circle.distance(phase[0], centre) < 0.01
    draws = np.random.default_rng(0).vonmises(0, width**-2, 50_000)
    assert uncertainty[0] == pytest.approx(np.abs(draws).mean(), abs=0.015)


def test_wrap_never_returns_a_full_turn():
    assert circle.wrap(np.array([-1e-20, 2 * np.pi, -np.pi])).tolist() == [0, 0, np.pi]


@pytest.mark.parametrize("starts", [(0, 2, 4), (5.5, 1, 3), (3, 5, 0.5)])
def test_boundaries_are_found_wherever_zero_falls(starts):
    phase = circle.grid(3000)
    stage = circle.stage_of(phase, np.array(starts))
    assert circle.stage_of(np.array(starts) + 0.1, np.array(starts)).tolist() == [0, 1, 2]
    found, accuracy = circle.best_starts(circle.stage_densities(phase, stage))
    assert circle.distance(found, np.array(starts)).max() < 0.12
    assert accuracy > 0.9


def test_curves_and_amplitudes_are_recovered_from_two_studies():
    rng = np.random.default_rng(0)
    peaks, studies = circle.grid(30), []
    for amplitude, measured in (0.5, np.arange(30) >= 5), (1.2, np.arange(30) < 25):
        phase = rng.uniform(0, 2 * np.pi, 600)
        means = rng.lognormal(2, 1, 30) * np.exp(amplitude * np.cos(phase[:, None] - peaks))
        cells = ring.Cells(rng.poisson(means)[:, measured].astype(np.float32), np.full(600, 1e4), 30.0)
        studies.append(ring_fit.Study(cells, measured, np.zeros(600, int), ring_labels.from_angles(phase)))
    curves = ring_fit.fit_curves(studies, rounds=5)
    found = np.angle(np.exp(1j * circle.grid(ring.N_STATES)) @ curves[0])
    assert circle.distance(found, peaks).mean() < 0.1
    assert studies[1].gain / studies[0].gain == pytest.approx(1.2 / 0.5, rel=0.25)


def test_coverage_of_panels_and_of_unrecognised_transcriptomes():
    assert coverage(np.array([0.01, 0.02]), 0) == pytest.approx(0.03)
    assert coverage(np.array([0.01, 0.02]), 15_000) == 1
