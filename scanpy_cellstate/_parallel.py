"""Threads and progress bars for long work."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8
"""Each thread holds a block of data, and past this many the memory bus is the limit."""

PROGRESS_DELAY = 2.0
"""Seconds of work before a progress bar appears."""


def n_threads() -> int:
    """The cores that this process may use, or ``CELLSTATE_THREADS``."""
    if chosen := os.environ.get("CELLSTATE_THREADS"):
        return max(1, int(chosen))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def progress(items: Iterable[T] | None = None, *, desc: str | None, total: int | None = None) -> Any:
    """A progress bar for terminals and notebooks, which short work and ``desc=None`` never show."""
    options = {"delay": PROGRESS_DELAY, "mininterval": PROGRESS_DELAY / 4, "leave": False}
    return _tqdm()(items, desc=desc, total=total, disable=desc is None, **options)


@cache
def _tqdm() -> Any:
    with warnings.catch_warnings():  # A notebook without widgets gets a text bar, which needs no warning.
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm
    return tqdm


def thread_map(func: Callable[[T], R], items: Sequence[T], *, desc: str | None = None) -> Iterator[R]:
    """Yield ``func(item)`` in order, computed by threads that stay a bounded number of items ahead."""
    workers = min(n_threads(), len(items))
    with progress(desc=desc, total=len(items)) as bar:
        for result in map(func, items) if workers < 2 else _pooled(func, items, workers):
            bar.update()
            yield result


def _pooled(func: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    with serial_blas(), ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                pending.append(pool.submit(func, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


_limiting_blas = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, so that its threads do not compete with ours.

    The limit belongs to the process, and only the thread that set it can lift it. So the first caller does
    both, and calls that overlap with it leave the limit alone.
    """
    with ExitStack() as stack:
        if _limiting_blas.acquire(blocking=False):
            stack.callback(_limiting_blas.release)
            stack.enter_context(_blas().limit(limits=1))
        yield
