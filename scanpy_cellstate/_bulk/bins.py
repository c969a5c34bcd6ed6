"""Equal bins of a score, and how a quantity changes across ordered groups."""

import numpy as np
import pandas as pd


def equal_bins(values: np.ndarray, groups: np.ndarray, n_bins: int) -> np.ndarray:
    """Each value's bin within its group, from 0, or -1 for NaN. Ties share the bin of their middle rank."""
    grouped = pd.Series(values).groupby(groups)
    bins = (grouped.rank() - 0.5) * n_bins // grouped.transform("count")
    return bins.fillna(-1).to_numpy(dtype=int)


def rank_correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Spearman's correlation over the complete pairs; NaN for fewer than three, or a constant."""
    pairs = pd.DataFrame({"x": x, "y": y}).dropna()
    return float(pairs.corr(method="spearman", min_periods=3).to_numpy()[0, 1])
