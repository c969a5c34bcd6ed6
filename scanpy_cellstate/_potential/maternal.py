"""The maternal programme: transcripts that the egg stores, and that the embryo uses up as it cleaves.

Zygotes have the highest potential of all, yet share little with later progenitors, so no one set of gene
weights ranks both. This list is prior knowledge, and is not learned.
"""

import numpy as np

MATERNAL_GENES = (
    *("ZP1", "ZP2", "ZP3", "ZP4", "ASTL", "OOSP2"),  # The egg's coat, and what it secretes.
    *("NLRP5", "NLRP9", "NLRP13", "NLRP14", "OOEP", "PADI6", "TLE6", "KHDC3L"),  # Cytoplasmic lattices.
    *("ZAR1", "ZAR1L", "BTG4", "PATL2", "PABPC1L"),  # Storage and decay of maternal RNA.
    *("NPM2", "H1-8", "MOS", "WEE2", "ACCSL"),  # Chromatin, meiotic arrest and metabolism.
    *("BMP15", "GDF9", "FIGLA", "NOBOX"),  # Growth and transcription factors.
)
N_IGNORED = 3
"""A cell's highest few do not count: several of the genes are also used, singly, in other tissues."""
MIN_GENES = 15
"""An object that has fewer has lost them to a filter for being silent."""
WEIGHT = 1.0
"""Puts a zygote above pluripotent cells."""


def maternal_level(shares: np.ndarray) -> np.ndarray:
    """From each maternal gene's share of each cell's counts: about 1 in a zygote, and 0 in other cells."""
    lower = np.log1p(1e4 * np.sort(shares, axis=1)[:, :-N_IGNORED])
    return lower.sum(axis=1, dtype=float) / (max(shares.shape[1], MIN_GENES) - N_IGNORED)
