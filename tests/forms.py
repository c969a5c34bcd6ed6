"""The forms in which users bring the same cells: storage types, scales and gene names."""

import warnings
from contextlib import contextmanager

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from scanpy_cellstate._access.gene_table import CURRENT, PREVIOUS, _table


@contextmanager
def quiet():
    """For setting up objects: anndata and zarr warn about duplicate names and their own formats."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def save(adata, path):
    with quiet():
        adata.write_zarr(path) if path.suffix == ".zarr" else adata.write_h5ad(path)
    return path


def load(path):
    with quiet():
        return ad.read_zarr(path) if path.suffix == ".zarr" else ad.read_h5ad(path)


def round_trip(adata, path):
    return load(save(adata, path))


def with_matrix(adata, matrix):
    return ad.AnnData(matrix, obs=adata.obs.copy(), var=adata.var.copy())


def with_names(adata, names, **columns):
    return ad.AnnData(adata.X.copy(), obs=adata.obs.copy(), var=pd.DataFrame(columns, index=list(names)))


def normalised(adata, total, base=None):
    values = adata.X.toarray().astype(float)
    values *= total / values.sum(axis=1, keepdims=True)
    if base is not None:
        values = np.log1p(values) / np.log(base)
    return with_matrix(adata, sparse.csr_matrix(values, dtype=np.float32))


def tutorial(adata, *, keep):
    """Variable genes only and scaled X, with the counts or the logarithms kept."""
    done = normalised(adata, 1e4, np.e)
    if keep == "raw":
        done.raw = done.copy()
        done = done[:, ::3].copy()
    elif keep == "counts":
        done.layers["counts"] = adata.X.copy()
    values = done.X.toarray()
    done.X = ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)).clip(max=10)
    done.uns["log1p"] = {"base": None}
    return done


def _names_in(species, keep):
    table = _table()
    names = pd.Series(
        table[f"{species}_names"].astype(str), table["genes"][table[f"{species}_genes"]].astype(str)
    )
    names = names[keep(names.str.startswith("ENS").to_numpy(), table[f"{species}_tiers"])]
    return names[~names.index.duplicated()]


def ensembl(adata, species="human"):
    ids = _names_in(species, lambda is_id, tier: is_id & (tier == CURRENT))
    return [ids.get(gene, gene) for gene in adata.var_names]


def old_symbols(adata):
    old = _names_in("human", lambda is_id, tier: tier == PREVIOUS)
    return [old.get(gene, gene) for gene in adata.var_names]


def split_gene(adata, gene):
    """One gene's counts spread over two columns of the same name."""
    values = adata.X.toarray()
    column = adata.var_names.get_loc(gene)
    half = values[:, [column]] // 2
    values[:, [column]] -= half
    var = pd.DataFrame(index=[*adata.var_names, gene])
    return ad.AnnData(sparse.csr_matrix(np.hstack([values, half])), obs=adata.obs.copy(), var=var)


def _view(adata):
    return ad.concat([adata, adata[:5]], index_unique="-")[: adata.n_obs]


def _same_cell_names(adata):
    return ad.AnnData(adata.X.copy(), obs=adata.obs.set_axis(["cell"] * adata.n_obs), var=adata.var.copy())


def _unsorted(adata):
    order = np.random.default_rng(0).permutation(adata.n_vars)
    return ad.AnnData(adata.X[:, order], obs=adata.obs.copy(), var=adata.var.iloc[order].copy())


def _dask(adata, chunks, block):
    array = da.from_array(adata.X.toarray(), chunks=chunks)
    return with_matrix(adata, array if block is None else array.map_blocks(block))


def _backed(adata, matrix, folder):
    return ad.read_h5ad(save(with_matrix(adata, matrix), folder / "backed.h5ad"), backed="r")


IN_MEMORY = {
    "dense": lambda a, _: with_matrix(a, a.X.toarray()),
    "dense float64, by column": lambda a, _: with_matrix(a, np.asfortranarray(a.X.toarray(), dtype=float)),
    "csc": lambda a, _: with_matrix(a, a.X.tocsc()),
    "csr array": lambda a, _: with_matrix(a, sparse.csr_array(a.X)),
    "csc array": lambda a, _: with_matrix(a, sparse.csc_array(a.X)),
    "sparse integers": lambda a, _: with_matrix(a, a.X.astype(np.int64)),
    "dense integers": lambda a, _: with_matrix(a, a.X.toarray().astype(np.uint16)),
    "view": lambda a, _: _view(a),
    "duplicate cell names": lambda a, _: _same_cell_names(a),
    "genes in another order": lambda a, _: _unsorted(a),
}
BEYOND_MEMORY = {
    "backed csr": lambda a, folder: _backed(a, a.X, folder),
    "backed csc": lambda a, folder: _backed(a, a.X.tocsc(), folder),
    "backed dense": lambda a, folder: _backed(a, a.X.toarray(), folder),
    "lazy h5ad": lambda a, folder: ad.experimental.read_lazy(save(a.copy(), folder / "lazy.h5ad")),
    "lazy zarr": lambda a, folder: ad.experimental.read_lazy(save(a.copy(), folder / "lazy.zarr")),
    "dask dense": lambda a, _: _dask(a, (37, -1), None),
    "dask dense, cut both ways": lambda a, _: _dask(a, (101, 700), None),
    "dask csr": lambda a, _: _dask(a, (64, -1), sparse.csr_matrix),
    "dask csc, cut both ways": lambda a, _: _dask(a, (150, 900), sparse.csc_matrix),
}
SCALES = {
    "cpm": lambda a, _: normalised(a, 1e6),
    "small totals": lambda a, _: normalised(a, 100),
    "ln": lambda a, _: normalised(a, 1e4, np.e),
    "log2 cpm": lambda a, _: normalised(a, 1e6, 2),
    "log10": lambda a, _: normalised(a, 1e4, 10),
    "log3": lambda a, _: normalised(a, 1e4, 3),
    "log counts": lambda a, _: with_matrix(a, a.X.log1p()),
    "scaled, with counts": lambda a, _: tutorial(a, keep="counts"),
    "scaled, with raw": lambda a, _: tutorial(a, keep="raw"),
}
NAMES = {
    "lower case": lambda a, _: with_names(a, a.var_names.str.lower()),
    "mouse case": lambda a, _: with_names(a, a.var_names.str.capitalize()),
    "old symbols": lambda a, _: with_names(a, old_symbols(a)),
    "ensembl": lambda a, _: with_names(a, ensembl(a)),
    "mouse ensembl": lambda a, _: with_names(a, ensembl(a, "mouse")),
    "ensembl with version": lambda a, _: with_names(
        a, [f"{n}.12" if n[:4] == "ENSG" else n for n in ensembl(a)]
    ),
    "genome prefix": lambda a, _: with_names(a, "GRCh38_" + a.var_names),
    "chromosome suffix": lambda a, _: with_names(a, a.var_names + "__chr5"),
    "ids in a column": lambda a, _: with_names(a, map(str, range(a.n_vars)), gene_ids=ensembl(a)),
    "duplicate gene": lambda a, _: split_gene(a, "TOP2A"),
}
FORMS = IN_MEMORY | BEYOND_MEMORY | SCALES | NAMES


def make(form, adata, folder):
    with quiet():
        return FORMS[form](adata, folder)
