"""The output of Cell Ranger and Space Ranger, read into memory."""

import json
from pathlib import Path

import anndata as ad
import pandas as pd


def read_10x_h5(path: Path) -> ad.AnnData:
    """A feature-barcode matrix in HDF5, with features of every type."""
    import scanpy as sc

    try:
        adata = getattr(sc, "io", sc).read_10x_h5(path, gex_only=False)  # The readers moved in scanpy 1.13.
    except Exception as error:  # scanpy raises the base class for a missing data set.
        raise ValueError(f"{path} is neither an h5ad file nor a readable 10x matrix: {error}") from error
    adata.var_names_make_unique()
    return adata


def read_10x_folder(path: Path) -> ad.AnnData:
    """A folder with ``matrix.mtx``, or an ``outs`` folder, with its spots' positions if it has any."""
    patterns = "*matrix.mtx*", "*filtered_feature_bc_matrix.h5", "filtered_*/**/matrix.mtx*"
    found = next(filter(None, (sorted(path.glob(pattern)) for pattern in patterns)), [])
    if not found:
        raise ValueError(f"{path} is neither a zarr store nor a 10x folder: it has no matrix.mtx(.gz).")
    if len({str(file).removesuffix(".gz") for file in found}) > 1:
        raise ValueError(f"{path} holds {len(found)} matrices. Pass a folder that holds one.")
    adata = read_10x_h5(found[0]) if found[0].suffix == ".h5" else _read_mtx(found[0])
    if positions := sorted(path.glob("spatial/tissue_positions*.csv")):
        _add_spots(adata, positions[0], path.resolve().name)
    return adata


def _read_mtx(matrix: Path) -> ad.AnnData:
    """scanpy's own reader of folders takes version 2 only uncompressed, and version 3 only compressed."""

    def table(*names: str) -> pd.DataFrame:
        prefix = matrix.name.partition("matrix.mtx")[0]
        files = [matrix.with_name(f"{prefix}{name}.tsv{end}") for name in names for end in ("", ".gz")]
        if (file := next(filter(Path.exists, files), None)) is None:
            raise FileNotFoundError(f"{files[0]} is missing. Put it beside {matrix.name}.")
        return pd.read_csv(file, sep="\t", header=None, dtype=str, keep_default_na=False)

    features, barcodes = table("features", "genes"), table("barcodes")
    counts = ad.io.read_mtx(matrix).X.T.tocsr()
    if counts.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"{matrix} has {counts.shape[1]} features and {counts.shape[0]} barcodes, but the files beside "
            f"it list {len(features)} and {len(barcodes)}. Use the three files of one run, without headers."
        )
    columns = {
        name: features[at].array for at, name in ((0, "gene_ids"), (2, "feature_types")) if at in features
    }
    var = pd.DataFrame(
        columns, index=ad.utils.make_index_unique(pd.Index(list(features.get(1, features[0]))))
    )
    return ad.AnnData(counts, obs=pd.DataFrame(index=list(barcodes[0])), var=var)


def _add_spots(adata: ad.AnnData, positions: Path, library: str) -> None:
    """Store what scanpy's ``read_visium`` does. That needs both images, and is deprecated."""
    from matplotlib.image import imread

    spots = pd.read_csv(positions, index_col=0, header=None if positions.stem.endswith("_list") else 0)
    adata.obsm["spatial"] = spots.iloc[:, [4, 3]].reindex(adata.obs_names).to_numpy(dtype=float, copy=True)
    if (scales := positions.with_name("scalefactors_json.json")).exists():
        files = {name: positions.with_name(f"tissue_{name}_image.png") for name in ("hires", "lowres")}
        images = {name: imread(file) for name, file in files.items() if file.exists()}
        adata.uns["spatial"] = {library: {"images": images, "scalefactors": json.loads(scales.read_bytes())}}
