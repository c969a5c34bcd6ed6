"""Large count matrices, made by resampling and thinning the cells of several real data sets."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from scanpy_cellstate._access import canonical_genes

SOURCES = [
    "cycle/neurogenesis_10x",
    "cycle/intestine_10x",
    "cycle/mixology_dropseq",
    "cycle/hek293t_10x",
    "spatial/human_embryonic_heart_st",
]
N_GENES = 28_000
DETECTED = 1_800
CHUNK = 10_000


@cache
def real_cells() -> ad.AnnData:
    """The sources on one axis of human symbols, with the share of counts to keep for each."""
    parts = {}
    for name in SOURCES:
        adata = ad.read_h5ad(Path(os.environ["CELLSTATE_DATA"], f"{name}.h5ad"))
        genes = pd.Index(canonical_genes(adata.var))
        first = ~genes.duplicated()
        counts = sparse.csr_matrix(adata.X[:, first], dtype=np.float32)
        shares = np.geomspace(0.02, 1, 40)
        detected = np.array([(1 - (1 - share) ** counts.data).sum() / adata.n_obs for share in shares])
        obs = pd.DataFrame({"keep": np.interp(DETECTED, detected, shares)}, index=adata.obs_names)
        parts[Path(name).name] = ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=genes[first]))
    cells = ad.concat(parts, join="outer", label="source", index_unique="-")
    return cells[:, np.sort(np.argsort(-cells.X.getnnz(axis=0), kind="stable")[:N_GENES])].copy()


def chunks(rows: np.ndarray, rng: np.random.Generator) -> Iterator[sparse.csr_matrix]:
    cells = real_cells()
    for start in range(0, len(rows), CHUNK):
        chosen = rows[start : start + CHUNK]
        counts = cells.X[chosen]
        keep = np.repeat(cells.obs["keep"].to_numpy()[chosen], np.diff(counts.indptr))
        counts.data = rng.binomial(counts.data.astype(int), keep).astype(np.float32)
        counts.eliminate_zeros()
        yield counts


def large_file(n_cells: int, folder: Path) -> Path:
    """An uncompressed h5ad of that many cells, written once and in pieces."""
    path = folder / f"cells_{n_cells}.h5ad"
    if path.exists():
        return path
    rng, cells = np.random.default_rng(0), real_cells()
    source = cells.obs["source"]
    chance = 1 / source.map(source.value_counts()).to_numpy(float)
    rows = rng.choice(cells.n_obs, n_cells, p=chance / chance.sum())
    obs = pd.DataFrame({"source": source.array[rows]}, index=[f"cell{i}" for i in range(n_cells)])
    draft = path.with_suffix(".draft.h5ad")
    ad.AnnData(obs=obs, var=cells.var.copy()).write_h5ad(draft)
    with h5py.File(draft, "r+") as file:
        for counts in chunks(rows, rng):
            if "X" in file:
                sparse_dataset(file["X"]).append(counts)
            else:
                write_elem(file, "X", counts, dataset_kwargs={"indptr_dtype": np.int64})
    return draft.rename(path)
