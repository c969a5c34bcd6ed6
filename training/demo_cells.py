"""Rebuild the embedded demo cells: all cells of the source, and the genes that any of them expresses.

CELLSTATE_DATA=... python training/demo_cells.py
"""

import os
from pathlib import Path

import anndata as ad
import numpy as np

from scanpy_cellstate.datasets._embedded import DEMO_PATH

if __name__ == "__main__":
    adata = ad.read_h5ad(Path(os.environ["CELLSTATE_DATA"], "cycle", "neurogenesis_10x.h5ad"))
    adata = adata[:, adata.X.getnnz(axis=0) > 0]
    np.savez_compressed(
        DEMO_PATH,
        counts=np.ascontiguousarray(adata.X.toarray().T, dtype=np.uint16),  # By gene, it compresses best.
        genes=np.array(adata.var_names.tolist(), dtype="S"),
        cells=np.array(adata.obs_names.tolist(), dtype="S"),
        **{key: np.array(adata.obs[key].tolist(), dtype="S") for key in ("cell_type", "batch")},
    )
