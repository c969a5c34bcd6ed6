"""Plate effects: an additive linear model, its type III tests, and the plates' marginal means."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

MAX_LEVELS = 1000


def fit_plates(
    scores: np.ndarray, plates: np.ndarray, kept: Mapping[str, np.ndarray], plate_name: str
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each cell's marginal mean of its plate, and the ANOVA table of ``score ~ plate + kept``.

    ``plates`` and whole-numbered ``kept`` columns are factors; other columns are covariates. No term is in an
    interaction, so its type III sum of squares is what the fit loses without it.
    """
    from scipy.stats import f

    # Cells with the same design are one weighted row, so that the fit does not grow with their number.
    columns = pd.DataFrame({plate_name: plates, **kept})
    row = columns.groupby(list(columns), sort=False).ngroup().to_numpy()
    rows, weights = columns.drop_duplicates(), np.bincount(row)
    means = np.bincount(row, scores) / weights
    terms = {name: _contrasts(name, rows[name].to_numpy(), weights) for name in rows}
    within = float(((scores - means[row]) ** 2).sum())

    def fit(without: str | None) -> tuple[np.ndarray, float, int]:
        design = np.hstack([np.ones((len(rows), 1)), *(terms[name] for name in terms if name != without)])
        root = np.sqrt(weights)
        coefficients, _, rank, _ = np.linalg.lstsq(design * root[:, None], means * root, rcond=1e-9)
        return coefficients, within + float(weights @ (means - design @ coefficients) ** 2), int(rank)

    coefficients, residual, rank = fit(None)
    reduced = {name: fit(name) for name in terms}
    n_contrasts = terms[plate_name].shape[1]
    if rank - reduced[plate_name][2] < n_contrasts:
        raise ValueError(
            f"{plate_name!r} is confounded with {' and '.join(map(repr, kept))}: some plates share no level "
            "with the others, so their effects cannot be told from the differences to keep. Correct each "
            "set of linked plates on its own, or pass keep=None to remove both."
        )
    if len(scores) <= rank:
        raise ValueError(
            f"{len(scores)} cells with a score are too few for {rank} effects. Check that {plate_name!r} and "
            "keep name groups of cells, not single cells."
        )
    table = pd.DataFrame(
        [(max(lost - residual, 0.0), rank - left) for _, lost, left in reduced.values()]
        + [(residual, len(scores) - rank)],
        index=[*terms, "Residual"],
        columns=["sum_sq", "df"],
    )
    mean_squares = table["sum_sq"] / table["df"].where(table["df"] > 0)
    table["F"] = (mean_squares / mean_squares.iloc[-1]).iloc[:-1]
    table["pvalue"] = f.sf(table["F"], table["df"], len(scores) - rank)
    return (coefficients[0] + terms[plate_name] @ coefficients[1 : 1 + n_contrasts])[row], table


def _contrasts(name: str, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Columns that are zero on average: over the levels of a factor, or over the cells for a covariate."""
    if values.dtype.kind == "f":
        centred = values - np.average(values, weights=weights)
        return centred[:, None] / (np.abs(centred).max() if np.ptp(values) else np.inf)
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"{name!r} has {len(levels)} levels, and the limit is {MAX_LEVELS}. Name a coarser column."
        )
    return np.vstack([np.eye(len(levels) - 1), -np.ones(len(levels) - 1)])[codes]
