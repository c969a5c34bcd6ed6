"""The loops that touch every stored value."""

import numpy as np

from .._jit import kernel

MAX_COUNTS_IN_SMALLEST = 16
"""A normalised cell's smallest value is taken to be at most this many counts."""
DEEPEST = 1e7
"""The largest total given to a cell without counts. Some quantifiers report values as small as 1e-40."""


@kernel
def count_unit(values: np.ndarray, smallest: float, n_positive: int) -> float:
    """The value of one count in a cell, or 0 if its values are not multiples of any."""
    for counts in range(1, MAX_COUNTS_IN_SMALLEST + 1):
        unit = smallest / counts
        checked = 0
        for value in values:
            ratio = value / unit
            if 0 < ratio < 2000:  # Past this, single precision cannot tell.
                if abs(ratio - np.rint(ratio)) > 0.02:
                    checked = -1
                    break
                checked += 1
                if checked == 128:
                    break
        if checked >= 8 or checked == n_positive:
            return unit
    for value in values:
        if value != np.rint(value):
            return 0.0
    return 1.0


@kernel
def summarise_rows(
    data: np.ndarray, indptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each row's sum (NaN if a value is negative), detected genes, unit, and whether that is one count."""
    n = len(indptr) - 1
    totals, detected = np.zeros(n), np.zeros(n, np.int32)
    units, counted = np.ones(n), np.ones(n, np.bool_)
    for row in range(n):
        values = data[indptr[row] : indptr[row + 1]]
        # Positive floats sort as their bits do, and a minimum of integers vectorises.
        bits = values.view(np.int32)
        total, positive, negative, least = 0.0, 0, 0, np.int32(2**31 - 1)
        for i in range(len(values)):
            total += values[i]
            positive += values[i] > 0
            negative += values[i] < 0
            least = min(least, bits[i] if bits[i] > 0 else np.int32(2**31 - 1))
        totals[row], detected[row] = np.nan if negative else total, positive
        if positive and np.isfinite(totals[row]):
            smallest = np.float64(np.int32(least).view(np.float32))
            unit = count_unit(values, smallest, positive) if smallest > total * 1e-12 else 0.0
            units[row], counted[row] = unit if unit else max(smallest, total / DEEPEST), unit > 0
    return totals, detected, units, counted


@kernel
def select_columns(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    positions: np.ndarray,
    n_genes: int,
    units: np.ndarray,
    counted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move each column to its position (-1 drops it), sum duplicates, and divide rows by their units."""
    out_data, out_indices = np.empty(len(data) + 1, np.float32), np.empty(len(data) + 1, np.int32)
    out_indptr = np.zeros(len(indptr), np.int32)
    last_slot = np.full(n_genes, -1, np.int32)
    end = 0
    for row in range(len(indptr) - 1):
        values, columns = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        start = end
        kept_data, kept_indices, n_kept = out_data[start:], out_indices[start:], np.uint32(0)
        for i in range(len(values)):  # Without a branch, which would be mispredicted all the time.
            position = positions[np.uint32(columns[i])]
            kept_data[n_kept], kept_indices[n_kept] = values[i], position
            n_kept = np.uint32(n_kept + ((position >= 0) & (values[i] > 0)))
        for i in range(n_kept):
            value, gene = kept_data[i], np.uint32(kept_indices[i])
            if last_slot[gene] >= start:
                out_data[last_slot[gene]] += value
            else:
                out_data[np.uint32(end)], out_indices[np.uint32(end)], last_slot[gene] = value, gene, end
                end += 1
        if units[row] != 1:
            kept_data = out_data[start:end]
            for i in range(len(kept_data)):
                count = kept_data[i] / units[row]
                whole = counted[row] and abs(count - np.rint(count)) < 0.02
                kept_data[i] = np.rint(count) if whole else count
        out_indptr[row + 1] = end
    return out_data[:end], out_indices[:end], out_indptr


@kernel
def compress_dense(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The CSR arrays of a dense block."""
    data, indices = np.empty(matrix.size + 1, np.float32), np.empty(matrix.size + 1, np.int32)
    indptr = np.zeros(len(matrix) + 1, np.int32)
    end = np.uint32(0)
    for row in range(len(matrix)):
        values = matrix[row]
        for column in range(len(values)):
            data[end], indices[end] = values[column], column
            end = np.uint32(end + (values[column] != 0))
        indptr[row + 1] = end
    return data[:end], indices[:end], indptr


@kernel
def csc_entries(
    indices: np.ndarray, indptr: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where the entries of a range of rows are in a sorted CSC matrix, and the range's own ``indptr``."""
    first, out_indptr = np.empty(len(indptr) - 1, np.int64), np.zeros(len(indptr), np.int64)
    for column in range(len(first)):
        rows = indices[indptr[column] : indptr[column + 1]]
        low = np.searchsorted(rows, start)
        first[column] = indptr[column] + low
        out_indptr[column + 1] = out_indptr[column] + np.searchsorted(rows[low : low + stop - start], stop)
    entries = np.empty(out_indptr[-1], np.int64)
    for column in range(len(first)):
        for i in range(out_indptr[column + 1] - out_indptr[column]):
            entries[out_indptr[column] + i] = first[column] + i
    return entries, out_indptr


@kernel
def rows_with_values(data: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """Which rows of a CSR matrix hold anything but zeros."""
    filled = np.zeros(len(indptr) - 1, np.bool_)
    for row in range(len(filled)):
        for i in range(indptr[row], indptr[row + 1]):
            if data[i] != 0:
                filled[row] = True
                break
    return filled
