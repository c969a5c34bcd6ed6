"""Opening a data file with its matrices left on disk, and writing it again with results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import zarr
from anndata.io import read_elem, sparse_dataset, write_elem

from .storage import BLOCK_VALUES
from .tenx import read_10x_folder, read_10x_h5

_MAPPINGS = ("layers", "obsm", "varm", "obsp", "varp")


@contextmanager
def open_data(path: Path) -> Iterator[tuple[ad.AnnData, Any]]:
    """Yield the object in an h5ad file, a zarr store or 10x output, and the store if it is left on disk."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if path.is_dir() and any((path / name).exists() for name in (".zgroup", "zarr.json")):
        store = zarr.open_group(path, mode="r")
        yield _on_disk(store, path), store
    elif path.is_dir():
        yield read_10x_folder(path), None
    elif not h5py.is_hdf5(path):
        raise ValueError(
            f"{path} is not an HDF5 file. Pass an .h5ad file, a .zarr store, a 10x .h5 file, or the folder "
            "that holds matrix.mtx."
        )
    else:
        with h5py.File(path, "r") as store:
            if "obs" not in store:
                yield read_10x_h5(path), None
            elif store.attrs.get("encoding-type") != "anndata":  # From before anndata 0.8.
                yield ad.read_h5ad(path), None
            else:
                yield _on_disk(store, path), store


def write_data(adata: ad.AnnData, source: Any, path: Path) -> None:
    """Write what :func:`open_data` yielded as h5ad or zarr. What was left on disk is copied in slices."""
    if source is not None:
        adata = ad.AnnData(obs=adata.obs, var=adata.var, uns=adata.uns, obsm=dict(adata.obsm))
    if path.suffix.lower() == ".zarr":
        adata.write_zarr(path)
        if source is not None:
            _copy_rest(source, zarr.open_group(path, mode="r+", use_consolidated=False))
            zarr.consolidate_metadata(path)
    else:
        adata.write_h5ad(path)
        if source is not None:
            with h5py.File(path, "r+") as target:
                _copy_rest(source, target)


def _on_disk(store: Any, path: Path) -> ad.AnnData:
    def matrix(element: Any) -> Any:
        return element if hasattr(element, "dtype") else sparse_dataset(element)

    if "obs" not in store or "var" not in store:
        raise ValueError(
            f"{path} does not hold an AnnData: it has no obs and var. Pass the store of one table."
        )
    has_raw = "raw" in store and not hasattr(store["raw"], "dtype")
    return ad.AnnData(
        matrix(store["X"]) if "X" in store else None,
        layers={name: matrix(store["layers"][name]) for name in store.get("layers", ())},
        raw={"X": matrix(store["raw/X"]), "var": read_elem(store["raw/var"])} if has_raw else None,
        **{slot: read_elem(store[slot]) for slot in ("obs", "var", "uns") if slot in store},
    )


def _copy_rest(source: Any, target: Any) -> None:
    for name in ("X", "raw"):
        if name in source:
            if name in target:
                del target[name]
            _copy(source[name], target, name)
    for slot in _MAPPINGS:
        for name in source.get(slot, ()):
            if name not in target[slot]:
                _copy(source[slot][name], target[slot], name)


def _copy(element: Any, target: Any, name: str) -> None:
    if isinstance(element, h5py.HLObject) and isinstance(target, h5py.Group):
        target.copy(element, name)
        return
    encoding = element.attrs.get("encoding-type", "array")
    if encoding in ("csr_matrix", "csc_matrix", "raw"):
        copy = target.create_group(name)
        for key in element:
            _copy(element[key], copy, key)
    elif encoding == "array" and element.dtype.kind in "biuf" and element.ndim and element.size:
        step = max(1, BLOCK_VALUES * element.shape[0] // element.size)
        if isinstance(target, h5py.Group):
            copy = target.create_dataset(name, shape=element.shape, dtype=element.dtype)
        else:
            chunks = (min(step, element.shape[0]), *element.shape[1:])
            copy = target.create_array(name, shape=element.shape, dtype=element.dtype, chunks=chunks)
        for start in range(0, element.shape[0], step):
            copy[start : start + step] = element[start : start + step]
    else:
        write_elem(target, name, read_elem(element))
        return
    copy.attrs.update({key: np.asarray(value).tolist() for key, value in element.attrs.items()})
