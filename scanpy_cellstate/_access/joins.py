"""Noticing that an outer join has filled genes that one study never measured with zeros."""

import numpy as np

from .expression import Expression

CELLS = 32
"""Cells read from each part of the object."""
MAX_BATCHES, RUNS = 48, 12


def refuse_padded_genes(expr: Expression, batches: np.ndarray) -> None:
    """Raise if some batch, or run of rows, wholly lacks most of the genes that another one commonly has.

    Between cell types and depths, detection falls off gradually: about as many of those genes are seen in a
    few cells as in none. Padding leaves nothing in between.
    """
    n = expr.n_obs
    parts = [np.arange(at, at + CELLS) for at in np.linspace(0, n - CELLS, min(RUNS, n // CELLS)).astype(int)]
    if batches.any():
        largest = np.argsort(-np.bincount(batches), kind="stable")[:MAX_BATCHES]
        parts += [rows[:CELLS] for batch in largest if len(rows := np.flatnonzero(batches == batch)) >= CELLS]
    if len(parts) < 2:
        return
    block = expr.take(np.concatenate(parts), expr.select())
    seen = np.array([block.counts[np.searchsorted(block.rows, rows)].getnnz(axis=0) for rows in parts])
    common = seen >= CELLS / 2
    richest = common.sum(axis=1).argmax()
    wanted = seen[:, common[richest]]
    never, rarely = (wanted == 0).sum(axis=1), ((wanted > 0) & (wanted <= 3)).sum(axis=1)
    padded = (never > wanted.shape[1] / 2) & (never > 10 * (rarely + 10)) & (common.sum(axis=1) >= 20)
    if padded.any():
        part = padded.argmax()
        raise ValueError(
            f"Cells from row {parts[part][0]} have no counts at all in {never[part]} of the "
            f"{wanted.shape[1]} genes that are common in those from row {parts[richest][0]}. That happens "
            "when an outer join fills genes that a study did not measure with zeros, which would distort "
            "the result. Run on each study before joining, or join them with join='inner'."
        )
