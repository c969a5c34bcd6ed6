"""Gene weights from the stages of time courses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .moments import mean_and_variance, ratio

MAX_STAGES = 100
"""A finer time is cut into this many stages of equal size."""
NOISE_WEIGHT = 4.0
"""How many times over the sampling variance of the stages' means counts against a gene."""
PRIOR_STUDIES = 5
"""Imagined studies in which no gene changes. They shrink the weight of a gene that few studies have."""


@dataclass(frozen=True)
class Course:
    """One time course, summed by stage, earliest first."""

    sizes: np.ndarray
    sums: np.ndarray
    """Stages by genes."""
    squares: np.ndarray
    """Each gene's sum of squares over all cells."""


def stage_numbers(time: np.ndarray) -> np.ndarray:
    """0 for the earliest time, 1 for the next, and so on."""
    times, stages, sizes = np.unique(time, return_inverse=True, return_counts=True)
    if len(times) <= MAX_STAGES:
        return stages
    bins = (np.cumsum(sizes) - sizes) * MAX_STAGES // len(time)
    return np.unique(bins, return_inverse=True)[1][stages]


def cell_correlations(course: Course) -> np.ndarray:
    """Each gene's correlation over cells with the reverse order of time. NaN if it is constant."""
    n = int(course.sizes.sum())
    earliness = -np.arange(len(course.sizes), dtype=float)
    earliness -= np.average(earliness, weights=course.sizes)
    _, variance = mean_and_variance(np.array([course.sums.sum(axis=0), course.squares]), n)
    scale = np.sqrt(variance * (n - 1) * (course.sizes @ earliness**2))
    return np.where(variance > 0, ratio(earliness @ course.sums, scale), np.nan)


def stage_correlations(course: Course) -> np.ndarray:
    """The same over the stages' means, which puts shallow cells, deep cells and bulk samples on a par."""
    n, n_stages = int(course.sizes.sum()), len(course.sizes)
    means = course.sums / course.sizes[:, None]
    within = (course.squares - course.sizes @ means**2).clip(min=0) / max(n - n_stages, 1)
    spread = np.sqrt(means.var(axis=0) + NOISE_WEIGHT * within * np.mean(1 / course.sizes))
    earliness = np.linspace(1, -1, n_stages)
    covariance = earliness @ means / (n_stages * earliness.std())
    return np.where(spread > 1e-3 * means.mean(axis=0), ratio(covariance, spread), np.nan)


def fitdevo_weights(correlations: pd.DataFrame) -> pd.Series:
    """FitDevo's GW, from genes by courses: scaled by each gene's root mean square, and averaged."""
    n = correlations.count(axis=1)
    scale = np.sqrt((correlations**2).sum(axis=1) / (n - 1).clip(lower=1))
    return (correlations.mean(axis=1) / scale).fillna(0.0)[n > correlations.shape[1] / 2]


def shrunken_weights(correlations: pd.DataFrame) -> pd.Series:
    """From genes by studies: the shrunken mean of each gene that a third of them have."""
    n = correlations.count(axis=1)
    return (correlations.sum(axis=1) / (n + PRIOR_STUDIES))[n >= correlations.shape[1] / 3]
