"""Measures of how well a phase or a score agrees with the truth.

They take one value per cell, and leave out the cells where either value is missing.
"""

from typing import Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._cycle.circle import TURN, distance, wrap

__all__ = ["align_phases", "circular_error", "order_agreement", "stage_auc"]

_Align = Literal["rotate", "flip"] | None


@overload
def circular_error(
    phase: ArrayLike, truth: ArrayLike, *, align: _Align = None, per_cell: Literal[False] = False
) -> float: ...
@overload
def circular_error(
    phase: ArrayLike, truth: ArrayLike, *, align: _Align = None, per_cell: Literal[True]
) -> np.ndarray: ...
def circular_error(
    phase: ArrayLike, truth: ArrayLike, *, align: _Align = None, per_cell: bool = False
) -> float | np.ndarray:
    """Mean distance around the circle between two phases, as a share of the cycle.

    Perfect agreement gives 0, guessing 0.25, and opposite phases 0.5.

    Parameters
    ----------
    phase, truth
        Angles in radians, one per cell.
    align
        ``"rotate"`` first turns ``phase`` by the one angle that fits best, for phases whose origins differ.
        ``"flip"`` may also reverse its direction. See :func:`align_phases`.
    per_cell
        Return each cell's error (NaN where an angle is missing), not the mean.

    Examples
    --------
    >>> import numpy as np
    >>> import scanpy_cellstate as cs
    >>> truth = np.array([0.0, 2.0, 6.0])
    >>> round(cs.metrics.circular_error(truth + np.pi / 2, truth), 3)
    0.25
    >>> round(cs.metrics.circular_error(truth + np.pi / 2, truth, align="rotate"), 3)
    0.0
    """
    if align not in (None, "rotate", "flip"):
        raise ValueError(f"align must be None, 'rotate' or 'flip', not {align!r}.")
    ours, theirs, known = _angles(phase, truth)
    if align is not None:
        ours = align_phases(ours, theirs, flip=align == "flip")
    errors = distance(ours, theirs) / TURN
    return errors if per_cell else float(errors[known].mean())


def align_phases(phase: ArrayLike, truth: ArrayLike, *, flip: bool = False) -> np.ndarray:
    """Turn ``phase`` by the one angle that gives the least :func:`circular_error` against ``truth``.

    Parameters
    ----------
    phase, truth
        Angles in radians, one per cell. Cells without a true phase are turned with the others.
    flip
        Also reverse the direction if that fits better, for a phase learned without labels.

    Returns
    -------
    The aligned phase, in [0, 2π).

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> cs.metrics.align_phases([3.0, 2.0, 0.5], [1.0, 2.0, 3.5], flip=True).round(2)
    array([1. , 2. , 3.5])
    """
    ours, theirs, known = _angles(phase, truth)
    fits = {sign: _circular_median((theirs - sign * ours)[known]) for sign in ((1, -1) if flip else (1,))}
    sign = min(fits, key=lambda sign: fits[sign][1])
    return wrap(sign * ours + fits[sign][0])


def order_agreement(score: ArrayLike, order: ArrayLike, *, series: ArrayLike | None = None) -> float:
    """Spearman correlation of a score with a true order.

    Parameters
    ----------
    score
        One number per cell.
    order
        Numbers or an ordered categorical, which rise where the score should. To test a developmental
        potential against time, pass minus the time.
    series
        A label per cell, where the order compares only cells with the same label. The result is the
        mean over the series that have two stages or more.

    Returns
    -------
    From -1 (backwards) to 1. A constant score gets 0.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> round(cs.metrics.order_agreement([0.8, 0.9, 0.1, 0.2], [1, 2, 3, 4], series=list("aabb")), 3)
    1.0
    """
    values = [
        cells["score"].corr(cells["order"], method="spearman") if cells["score"].nunique() > 1 else 0.0
        for cells in _series(score, order, series)
    ]
    return float(np.mean(values))


def stage_auc(score: ArrayLike, order: ArrayLike, *, series: ArrayLike | None = None) -> float:
    """Area under the ROC curve between the first and the last stage.

    It is the chance that a cell with the highest ``order`` outscores one with the lowest; ties count half.

    Parameters
    ----------
    score, order, series
        As in :func:`order_agreement`.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> cs.metrics.stage_auc([0.1, 0.6, 0.0, 0.5, 0.9], [1, 1, 2, 3, 3])
    0.75
    """
    values = []
    for cells in _series(score, order, series):
        ends = cells[cells["order"].isin(cells["order"].agg(["min", "max"]))]
        high = ends["order"] == ends["order"].max()
        mean_rank = ends["score"].rank()[high].mean()
        values.append((mean_rank - (high.sum() + 1) / 2) / (~high).sum())
    return float(np.mean(values))


def _circular_median(angles: np.ndarray) -> tuple[float, float]:
    """The angle with the least summed distance to ``angles``, which is one of them, and that sum."""
    angles = np.sort(angles % TURN)
    unrolled = np.concatenate([angles - TURN, angles, angles + TURN])
    sums = np.concatenate([[0], np.cumsum(unrolled)])
    middle = np.arange(len(angles), 2 * len(angles))
    start = np.searchsorted(unrolled, angles - np.pi)
    stop = start + len(angles)
    cost = sums[stop] + sums[start] - 2 * sums[middle] + angles * (2 * middle - start - stop)
    best = cost.argmin()
    return angles[best], cost[best]


def _angles(phase: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both phases as arrays, and which cells have both."""
    table = _table(phase=phase, truth=truth)
    ours, theirs = _numbers(table["phase"]), _numbers(table["truth"])
    for name, angles in (("phase", ours), ("truth", theirs)):
        if (np.abs(angles) > 3 * TURN).any():
            raise ValueError(
                f"{name} reaches {np.nanmax(np.abs(angles)):.4g}, so it is not in radians. "
                "Convert it, for instance with numpy.deg2rad."
            )
    known = ~np.isnan(ours + theirs)
    if not known.any():
        raise ValueError("No cell has both a phase and a true phase.")
    return ours, theirs, known


def _series(score: ArrayLike, order: ArrayLike, series: ArrayLike | None) -> list[pd.DataFrame]:
    """The complete cells of each series that has an order to compare with."""
    table = _table(score=score, order=order, **({} if series is None else {"series": series}))
    table = table.assign(score=_numbers(table["score"]), order=_numbers(table["order"])).dropna()
    parts = [table] if series is None else [cells for _, cells in table.groupby("series", observed=True)]
    if not (parts := [cells for cells in parts if cells["order"].nunique() > 1]):
        raise ValueError("order needs at least two different values, within a series, in cells with a score.")
    return parts


def _table(**columns: ArrayLike) -> pd.DataFrame:
    """The arguments side by side, after checking that they describe the same cells."""
    shapes = {name: np.shape(values) for name, values in columns.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise ValueError(f"Pass one value per cell in each argument; their shapes are {shapes}.")
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    named = [index for index in indexes if not isinstance(index, pd.RangeIndex)]
    if not all(index.equals(named[0]) for index in named):
        raise ValueError(
            "The Series name different cells, or the same cells in another order. "
            "Match them with .reindex(), or pass arrays to compare by position."
        )
    return pd.DataFrame({name: pd.Series(values).array for name, values in columns.items()})


def _numbers(column: pd.Series) -> np.ndarray:
    if column.name == "order" and isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        column = column.cat.codes.where(column.notna())
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        hint = ", or an ordered categorical" if column.name == "order" else ""
        raise TypeError(f"{column.name} must be numbers{hint}, not {column.dtype} values.") from None
