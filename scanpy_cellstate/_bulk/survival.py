"""Signature scores, Cox models and the log-rank test."""

import warnings

import numpy as np
from scipy import special

NO_FIT = {"hazard_ratio": np.nan, "ci_low": np.nan, "ci_high": np.nan, "pvalue": np.nan}


def mean_scores(logs: np.ndarray) -> np.ndarray:
    """Each sample's mean over genes. A gap takes its gene's mean; a sample with no value gets NaN."""
    if logs.shape[1] == 0:
        return np.full(len(logs), np.nan)
    gaps = np.isnan(logs)
    return np.where(gaps.all(axis=1), np.nan, np.where(gaps, np.nanmean(logs, axis=0), logs).mean(axis=1))


def upper_half(scores: np.ndarray) -> np.ndarray:
    """Who is above the median, or at it if nobody is above."""
    median = np.median(scores)
    return scores > median if scores.max() > median else scores >= median


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns as z-scores."""
    spread = values.std(axis=0, ddof=1)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)


def cox(time: np.ndarray, event: np.ndarray, x: np.ndarray, covariates: np.ndarray) -> dict[str, float]:
    """The hazard ratio for one unit of ``x``, its 95% interval and Wald p-value, with Efron's ties.

    All are NaN where there is no finite estimate, as when all events fall on one side of a split.
    """
    from statsmodels.duration.hazard_regression import PHReg

    design = np.column_stack([x, covariates])
    design = design - design.mean(axis=0)
    if not event.any() or np.linalg.matrix_rank(design) < design.shape[1]:
        return NO_FIT
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # A rare level of a covariate may diverge and do no harm.
        try:
            fit = PHReg(time, design, status=event, ties="efron").fit(maxiter=25)
        except np.linalg.LinAlgError:
            return NO_FIT
        slope, error = fit.params[0], fit.bse[0]
    if not error < 50:
        return NO_FIT
    ratio, low, high = np.exp(slope + special.ndtri([0.5, 0.025, 0.975]) * error)
    pvalue = 2 * special.ndtr(-abs(slope / error))
    return {"hazard_ratio": ratio, "ci_low": low, "ci_high": high, "pvalue": pvalue}


def trend_pvalue(
    time: np.ndarray, event: np.ndarray, scores: np.ndarray, numbers: np.ndarray, covariates: np.ndarray
) -> float:
    """Whether risk goes with the higher bins' scores (patients by bins) more than with the lower bins'."""
    known = ~np.isnan(scores).any(axis=1)
    if len(numbers) < 2 or known.sum() < 3:
        return np.nan
    contrast = standardised(standardised(scores[known]) @ (numbers - numbers.mean()))
    return float(cox(time[known], event[known], contrast, covariates[known])["pvalue"])


def log_rank(time: np.ndarray, event: np.ndarray, high: np.ndarray) -> float:
    """The p-value of the log-rank test between two sets of patients."""
    from statsmodels.duration.survfunc import survdiff

    if high.all() or not high.any():
        return np.nan
    try:
        return float(special.chdtrc(1, survdiff(time, event, high.astype(int))[0]))
    except np.linalg.LinAlgError:  # No event while both sets were at risk.
        return np.nan


def kaplan_meier(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zero and each distinct time, with the share that survives past it."""
    times, which, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return np.r_[0, times], np.r_[1, np.cumprod(1 - np.bincount(which, event) / at_risk)]
