"""What several of the numerics packages need, since they do not import each other."""

import numpy as np
from scipy import sparse

MAD_TO_SD = 1.4826
"""The standard deviation of normal noise over its median absolute deviation."""


def membership(groups: np.ndarray, n_groups: int) -> sparse.csr_matrix:
    """Groups by cells: the matrix that sums each group's cells."""
    cells = np.arange(len(groups))
    return sparse.csr_matrix((np.ones(len(groups)), (groups, cells)), (n_groups, len(groups)))
