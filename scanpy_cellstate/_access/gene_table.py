"""Look-ups in the embedded table of gene ids, symbols and orthologues."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._resources import RESOURCES

TABLE_PATH = RESOURCES / "genes.npz"
SPECIES = ("human", "mouse", "zebrafish", "chicken")

# How firmly a name points to its gene, firmest first.
MAPPED, CURRENT, PREVIOUS, ALIAS, UNKNOWN = range(5)


class Hits(NamedTuple):
    """For each name, its gene (an index for :func:`symbols`) and its tier."""

    gene: np.ndarray
    tier: np.ndarray


@cache
def _table() -> dict[str, np.ndarray]:
    with np.load(TABLE_PATH, allow_pickle=False) as archive:
        return dict(archive)


def look_up(names: list[str], species: str) -> Hits:
    """Find upper-case names among the ids and symbols of one species."""
    table = _table()
    known = table[f"{species}_names"]
    # The table is one character wider than its longest name, so that a name cut to fit matches nothing.
    wanted = np.array([name.encode() for name in names], dtype=known.dtype)
    at = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    tier = np.where(known[at] == wanted, table[f"{species}_tiers"][at], UNKNOWN)
    return Hits(table[f"{species}_genes"][at], tier)


def symbols(genes: np.ndarray) -> np.ndarray:
    """The canonical symbols of genes that :func:`look_up` found."""
    return _table()["genes"][genes].astype(str).astype(object)
