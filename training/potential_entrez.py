"""Rebuild the table that names the nodes of CCAT's network: ``python training/potential_entrez.py``.

It holds NCBI's Entrez ids and their symbols. The network itself, and its degrees, are not embedded.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from scanpy_cellstate._access import canonical_genes
from scanpy_cellstate._files import save_model
from scanpy_cellstate.tl._potential_network import ENTREZ_PATH

if __name__ == "__main__":
    path = Path(os.environ["CELLSTATE_DATA"], "reference", "ppi_degree.csv")
    table = pd.read_csv(path, usecols=["entrez", "symbol"]).dropna().sort_values("entrez")
    arrays = {
        "ids": table["entrez"].to_numpy(np.int32),
        "symbols": canonical_genes(table["symbol"]).astype(str),
    }
    save_model(ENTREZ_PATH, kind="Entrez ids", version=1, meta={}, arrays=arrays, overwrite=True)
