"""Folding over the chunks of a Dask array, in local threads or on a cluster's workers."""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import reduce
from typing import Any, TypeVar

import dask
import numpy as np
from scipy import sparse

from .._parallel import progress, serial_blas
from .storage import StoredMatrix, Values

T = TypeVar("T")

FAN_IN = 4
"""Results combined by one task, which bounds how many wait in memory."""


def fold_chunks(
    array: Any,
    func: Callable[[np.ndarray, Values], T],
    combine: Callable[[T, T], T],
    rows: np.ndarray,
    desc: str | None,
) -> T:
    """Run ``func`` where each chunk of rows is, and combine the results there, in row order."""
    edges = np.cumsum([0, *array.chunks[0]])
    job = dask.delayed((func, combine), traverse=False)
    leaves = [
        dask.delayed(_fold_chunk)(job, list(chunks), _compact(at), int(first))
        for chunks, first, at in zip(
            array.to_delayed(), edges, np.split(rows, np.searchsorted(rows, edges[1:-1])), strict=False
        )
        if len(at)
    ]
    level = leaves
    while len(level) > 1:
        level = [dask.delayed(_merge)(job, level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    with progress(desc=desc, total=len(leaves)) as bar:
        client = _active_client()
        if client is None:
            keys = {leaf.key for leaf in leaves}
            callbacks = [(None, None, None, lambda key, *_: bar.update(key in keys), None)]
            with serial_blas():
                return level[0].compute(callbacks=callbacks, optimize_graph=False)
        from distributed import as_completed

        result, *done = client.compute([level[0], *map(dask.delayed(_nothing), leaves)])
        try:
            for _ in as_completed(done):
                bar.update()
            return result.result()
        finally:
            client.cancel([result, *done])


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def _compact(rows: np.ndarray) -> np.ndarray | range:
    """Keep the graph small: a run of rows is two numbers."""
    return range(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows


def _fold_chunk(job: Any, chunks: list[Any], rows: np.ndarray | range, first: int) -> Any:
    if len(chunks) == 1:
        values = chunks[0]
    else:
        values = sparse.hstack(chunks) if sparse.issparse(chunks[0]) else np.hstack(chunks)
    func, combine = job
    return StoredMatrix(values, "a Dask chunk").fold_here(func, combine, np.asarray(rows), first)


def _merge(job: Any, results: list[Any]) -> Any:
    return reduce(job[1], results[1:], deepcopy(results[0]))  # A task must not change its input.


def _nothing(_: object) -> None:
    """Marks a chunk as done, without holding on to its result."""
