"""Library sizes for objects that hold only part of the transcriptome."""

import numpy as np

UNNAMED_TRANSCRIPTOME = 10_000
"""This many genes unknown to a model are taken to be all of the transcriptome that it did not recognise."""


def coverage(shares: np.ndarray, n_unknown: int) -> float:
    """The share of a transcriptome in a matrix, from the usual shares of its known genes."""
    known = min(1.0, float(shares.sum()))
    return known + (1 - known) * min(1.0, n_unknown / UNNAMED_TRANSCRIPTOME)
