"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(func: F) -> F:
    """Compile ``func`` as a serial kernel that releases the GIL.

    Parallelism comes from :func:`~scanpy_cellstate._parallel.thread_map`: numba's own threading layers
    are not safe both after a fork and from two threads. Sums may be reordered so that they vectorise;
    NaN and infinity keep their meaning.
    """
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(func))
    except RuntimeError:  # Neither the installation nor the home directory can hold a cache.
        return cast(F, numba.njit(**options)(func))
