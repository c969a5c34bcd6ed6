"""The real cells that come with the package."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._resources import RESOURCES

DEMO_PATH = RESOURCES / "neurogenesis.npz"
CELL_TYPES = ["cycling_progenitors", "transitional_progenitors", "neurons"]


def neurogenesis() -> AnnData:
    """400 human cells on their way from neural progenitor to neuron. Needs no download.

    The data are from Paun et al. 2023 (PMID 36931659), as distributed with Ouroboros 1.0.5 (MIT licence).
    Genes that no cell expresses are left out.

    Returns
    -------
    UMI counts, with ``obs["cell_type"]`` (assigned by the source, from expression) and ``obs["batch"]``.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> cs.datasets.neurogenesis().n_obs
    400
    """
    with np.load(DEMO_PATH, allow_pickle=False) as file:
        obs = pd.DataFrame(
            {
                "cell_type": pd.Categorical(file["cell_type"].astype(str), categories=CELL_TYPES),
                "batch": pd.Categorical(file["batch"].astype(str)),
            },
            index=file["cells"].astype(str),
        )
        counts = sparse.csr_matrix(file["counts"].T, dtype=np.float32)
        var = pd.DataFrame(index=file["genes"].astype(str))
    credit = "Paun et al. 2023, PMID 36931659; from Ouroboros 1.0.5 (MIT licence)"
    return AnnData(counts, obs=obs, var=var, uns={"credit": credit})
