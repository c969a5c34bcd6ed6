"""Telling counts, normalised values, logarithms and scaled values apart, from some cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from .kernels import summarise_rows

LARGEST_LOG = 50.0
"""No expression value has a logarithm above this, in base 2 or any likely other."""
_LOG_BASES = (np.e, 2.0, 10.0)
_TYPICAL_TOP_SHARE = 0.35
"""The share of a transcriptome that the top 1% of its detected genes hold."""


@dataclass(frozen=True)
class Scale:
    """What a matrix holds. The last three kinds cannot be turned back into expression."""

    kind: Literal["counts", "linear", "log", "scaled", "mixed", "non-finite"]
    base: float | None = None
    guessed: bool = False

    @property
    def usable(self) -> bool:
        return self.kind in ("counts", "linear", "log")

    def __str__(self) -> str:
        if self.base is None:
            return self.kind
        return "log, base " + ("e" if self.base == np.e else f"{self.base:.4g}")


def undo_log(values: np.ndarray, base: float | None) -> np.ndarray:
    """The values from which ``log(1 + x)`` in this base was taken."""
    if base is None:
        return values
    with np.errstate(over="ignore"):
        return np.expm1(values if base == np.e else values * values.dtype.type(np.log(base)))


def marked_log_base(uns: Mapping[str, Any]) -> float | None:
    """The base that ``sc.pp.log1p`` recorded, if it ran."""
    mark: Any = uns.get("log1p")
    return float(mark.get("base") or np.e) if hasattr(mark, "get") else None


def detect_scale(
    cells: sparse.csr_matrix, *, marked_base: float | None = None, marked_scaled: bool = False
) -> Scale:
    """The scale of some cells (CSR, float32).

    Evidence in the values comes first, since scanpy's marks outlive the matrix that they were made for:
    on the right scale, a cell's values are multiples of one count, or all cells have the same total.
    """
    cells = cells.copy()
    cells.eliminate_zeros()
    cells = cells[np.diff(cells.indptr) > 0]
    values = cells.data
    if not np.isfinite(values).all():
        return Scale("non-finite")
    if (values < 0).any():
        return Scale("scaled")
    if (values == np.rint(values)).all():
        return Scale("counts")
    if _mixes_counts_and_logs(cells):
        return Scale("mixed")
    if _is_linear(cells, None):
        return Scale("linear")
    may_be_log = values.max() <= LARGEST_LOG
    for base in _candidate_bases(cells, marked_base) if may_be_log else ():
        if _is_linear(cells, base):
            return Scale("log", base)
    doubling = [base for base in (None, *(_LOG_BASES if may_be_log else ())) if _levels_double(cells, base)]
    if len(doubling) == 1:
        return Scale("linear" if doubling[0] is None else "log", doubling[0])
    if marked_scaled or _has_unit_variance(cells):
        return Scale("scaled")
    if not may_be_log:
        return Scale("linear")
    if marked_base is not None:
        return Scale("log", marked_base)
    return _likeliest_scale(cells)


def _row_sums(cells: sparse.csr_matrix, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, cells.indptr[:-1], dtype=float)


def _spread_of_totals(cells: sparse.csr_matrix, base: float | None) -> float:
    return float(np.log(_row_sums(cells, undo_log(cells.data.astype(float), base))).std())


def _is_linear(cells: sparse.csr_matrix, base: float | None) -> bool:
    """Whether undoing this logarithm gives counts times a factor for each cell, or equal totals."""
    values = undo_log(cells.data, base)
    _, _, units, counted = summarise_rows(values, cells.indptr)
    # A cell with a single level, or with no small multiples of its unit, fits any scale.
    ratios = values / np.repeat(units, np.diff(cells.indptr))
    telling = ~counted | (_row_sums(cells, (ratios > 1.5) & (ratios < 2000)) > 0)
    if telling.any() and counted[telling].mean() > 0.9:
        return True
    varied = len(np.unique(_row_sums(cells, cells.data**2))) > (1 if base in (None, *_LOG_BASES) else 2)
    return varied and _spread_of_totals(cells, base) < 1e-3


def _lowest_levels(cells: sparse.csr_matrix) -> np.ndarray:
    """The two smallest values of some cells, which in counts are 1 and 2."""
    levels = [np.unique(row.data)[:2] for row in cells[:: max(1, cells.shape[0] // 16)]]
    return np.array([pair for pair in levels if len(pair) == 2], dtype=float).reshape(-1, 2)


def _levels_double(cells: sparse.csr_matrix, base: float | None) -> bool:
    """A looser sign of counts than :func:`_is_linear`, for values that were rounded to a few decimals."""
    first, second = undo_log(_lowest_levels(cells), base).T
    return len(first) >= 8 and first.std() > 0 and bool((np.abs(second / first - 2) < 0.04).mean() > 0.7)


def _candidate_bases(cells: sparse.csr_matrix, marked_base: float | None) -> Iterator[float]:
    yield from _LOG_BASES if marked_base is None else (marked_base, *_LOG_BASES)
    from scipy.optimize import brentq, minimize_scalar

    # The base in which a cell's second level is twice its first.
    roots = []
    for levels in _lowest_levels(cells):

        def excess(log_base: float, levels: np.ndarray = levels) -> float:
            return np.expm1(log_base * levels[1]) / np.expm1(log_base * levels[0]) - 2

        if excess(0.1) < 0 < excess(5):
            roots.append(brentq(excess, 0.1, 5))
    if roots:
        yield float(f"{np.exp(np.median(roots)):.6g}")
    # The base in which the totals agree.
    fit = minimize_scalar(lambda log_base: _spread_of_totals(cells, np.exp(log_base)), bounds=(0.1, 5))
    yield float(f"{np.exp(fit.x):.5g}")


def _mixes_counts_and_logs(cells: sparse.csr_matrix) -> bool:
    """Whether some cells are counts and others their logarithms, as after joining unlike objects."""
    whole = _row_sums(cells, cells.data != np.rint(cells.data)) == 0
    rest = cells[~whole]
    if not (whole & (np.diff(cells.indptr) > 20)).any() or rest.data.max() > LARGEST_LOG:
        return False
    return not _is_linear(rest, None) and any(_is_linear(rest, base) for base in _LOG_BASES)


def _has_unit_variance(cells: sparse.csr_matrix) -> bool:
    """Whether genes were divided by their standard deviations, though not centred."""
    n = cells.shape[0]
    detected, sums, squares = (np.bincount(cells.indices, cells.data**power) for power in (0, 1, 2))
    common = detected > n / 4
    variances = squares[common] / n - (sums[common] / n) ** 2
    return n >= 30 and common.sum() >= 20 and bool((np.abs(variances - 1) < 0.4).mean() > 0.8)


def _likeliest_scale(cells: sparse.csr_matrix) -> Scale:
    """Without proof, the scale that makes the cells look most like transcriptomes."""
    if cells.nnz > 0.9 * np.prod(cells.shape) and cells.data.max() > 12:  # Bulk samples, by convention.
        return Scale("log", 2.0, guessed=True)
    for log_base in _LOG_BASES:  # Totals that were equal before some genes were dropped.
        below, at, above = (_spread_of_totals(cells, log_base**power) for power in (0.75, 1, 1.33))
        if at < 0.7 * min(below, above):
            return Scale("log", log_base, guessed=True)
    rows = [np.sort(row.data).astype(float) for row in cells[:: max(1, cells.shape[0] // 32)] if row.nnz > 1]

    def misfit(base: float | None) -> float:
        odds = []
        for row in rows:
            rest, top = np.split(undo_log(row, base), [-max(1, len(row) // 100)])
            odds.append(top.sum() / rest.sum())
        return abs(np.log(np.median(odds) * (1 / _TYPICAL_TOP_SHARE - 1))) if odds else 0.0

    base = min((*_LOG_BASES, None), key=misfit)
    return Scale("linear" if base is None else "log", base, guessed=True)
