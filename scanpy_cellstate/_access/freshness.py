"""Telling whether the values that a stored result was computed from are still those in the object."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def fingerprint(*columns: np.ndarray) -> np.ndarray:
    """A few numbers that stay when cells are reordered or stored in single precision."""
    return np.array([len(columns[0]), *(np.nansum(np.abs(c) ** power) for c in columns for power in (1, 2))])


def check_fresh(record: Mapping[str, Any], *columns: np.ndarray, rerun: str, subsets: bool = False) -> None:
    """Refuse a result whose input has changed. With ``subsets``, it still holds for some of its cells."""
    if "fingerprint" not in record:
        return
    then, now = np.asarray(record["fingerprint"]), fingerprint(*columns)
    if not (subsets and now[0] != then[0]) and not np.allclose(now, then, rtol=1e-6):
        raise ValueError(
            f"This result is out of date: the cells, or the values that it came from, have changed. Run "
            f"{rerun} again."
        )
