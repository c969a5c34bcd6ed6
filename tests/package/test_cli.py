import gzip
import io

import anndata as ad
import h5py
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from forms import ensembl, load, save, tutorial
from scipy import sparse
from scipy.io import mmwrite

import scanpy_cellstate as cs
from scanpy_cellstate import cli
from scanpy_cellstate._access import files

RESULTS = ["cell_cycle_phase", "cell_cycle_activity", "developmental_potential"]


@pytest.fixture(scope="module")
def expected(plain_cells):
    adata = cs.tl.cell_cycle_phase(plain_cells, copy=True)
    cs.tl.developmental_potential(adata)
    return adata.obs[RESULTS].to_numpy()


def run(*args):
    return cli.main([str(arg) for arg in args])


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("demo") == 0
    assert "neurons" in capsys.readouterr().out
    assert plt.imread("cellstate_demo.png").std() > 0.05
    obs = ad.read_h5ad("cellstate_demo.h5ad").obs
    assert obs.groupby("cell_type", observed=True)["developmental_potential"].median().idxmin() == "neurons"
    phase = obs.query("cell_type == 'cycling_progenitors' and cell_cycle_stage != 'G0'")["cell_cycle_phase"]
    assert np.histogram(phase, bins=6, range=(0, 2 * np.pi))[0].min() >= 5

    (tmp_path / "cellstate_demo.h5ad").write_text("mine")
    assert run("demo") == 0
    assert (tmp_path / "cellstate_demo.h5ad").read_text() == "mine"
    assert (tmp_path / "cellstate_demo_2.h5ad").exists()


@pytest.mark.parametrize("source", ["in.h5ad", "in.zarr"])
@pytest.mark.parametrize("target", ["out.h5ad", "out.zarr"])
def test_annotate_keeps_all_that_the_input_had(source, target, plain_cells, expected, tmp_path):
    adata = tutorial(plain_cells, keep="raw")
    adata.layers["extra"] = sparse.csc_matrix(plain_cells.X[:, ::3])
    adata.obsm["X_pca"], adata.varm["PCs"] = adata.X[:, :5].copy(), adata.X[:4].T.copy()
    adata.obsm["table"] = adata.obs.copy()
    adata.obsp["graph"] = sparse.eye(adata.n_obs, format="csr")
    adata.uns["note"] = {"by": "someone"}
    assert run("annotate", save(adata, tmp_path / source), "-o", tmp_path / target) == 0
    done = load(tmp_path / target)
    np.testing.assert_allclose(done.obs[RESULTS], expected, atol=2e-3)
    np.testing.assert_array_equal(done.X, adata.X)
    np.testing.assert_array_equal(done.obsm["X_pca"], adata.obsm["X_pca"])
    np.testing.assert_array_equal(done.varm["PCs"], adata.varm["PCs"])
    for ours, theirs in [
        (done.raw.X, adata.raw.X),
        (done.layers["extra"], adata.layers["extra"]),
        (done.obsp["graph"], adata.obsp["graph"]),
    ]:
        assert (ours != theirs).nnz == 0
    assert list(done.raw.var_names) == list(adata.raw.var_names)
    assert list(done.obsm["table"]["batch"]) == list(adata.obs["batch"])
    assert done.uns["note"] == {"by": "someone"}
    assert done.obsm["X_cell_cycle"].shape == (adata.n_obs, 2)
    assert {path.name for path in tmp_path.iterdir()} == {source, target}


def write_10x_folder(adata, folder):
    folder.mkdir()
    matrix = io.BytesIO()
    mmwrite(matrix, adata.X.T.astype(int))
    (folder / "matrix.mtx.gz").write_bytes(gzip.compress(matrix.getvalue(), 1))
    features = pd.DataFrame({"id": ensembl(adata), "name": adata.var_names, "kind": "Gene Expression"})
    features.to_csv(folder / "features.tsv.gz", sep="\t", header=False, index=False)
    pd.Series(adata.obs_names).to_csv(folder / "barcodes.tsv.gz", header=False, index=False)
    return folder


def write_plain_folder(adata, folder):
    for file in list(write_10x_folder(adata, folder).iterdir()):
        (folder / f"GSM1_{file.stem}").write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()
    return folder


def write_version_2_outs(adata, folder):
    (folder / "filtered_gene_bc_matrices").mkdir(parents=True)
    inner = write_10x_folder(adata, folder / "filtered_gene_bc_matrices" / "hg19")
    features = pd.read_csv(inner / "features.tsv.gz", sep="\t", header=None)
    features[[0, 1]].to_csv(inner / "genes.tsv", sep="\t", header=False, index=False)
    (inner / "features.tsv.gz").unlink()
    return folder


def write_10x_h5(adata, path):
    with h5py.File(path, "w") as file:
        for name, values in {
            "data": adata.X.data.astype(np.int32),
            "indices": adata.X.indices,
            "indptr": adata.X.indptr,
            "shape": adata.shape[::-1],
            "barcodes": np.array(list(adata.obs_names), "S"),
            "features/id": np.array(ensembl(adata), "S"),
            "features/name": np.array(list(adata.var_names), "S"),
            "features/genome": np.array(["GRCh38"] * adata.n_vars, "S"),
            "features/feature_type": np.array(["Gene Expression"] * adata.n_vars, "S"),
        }.items():
            file[f"matrix/{name}"] = values
    return path


@pytest.mark.parametrize("write", [write_10x_folder, write_plain_folder, write_version_2_outs, write_10x_h5])
def test_annotate_reads_10x(write, plain_cells, expected, tmp_path):
    assert run("annotate", write(plain_cells, tmp_path / "in"), "-o", tmp_path / "out.h5ad") == 0
    np.testing.assert_allclose(load(tmp_path / "out.h5ad").obs[RESULTS], expected, atol=2e-3)


def test_annotate_reads_space_ranger_output(data_dir, tmp_path):
    assert run("annotate", data_dir / "spatial/visium_mouse_embryo_outs", "-o", tmp_path / "out.h5ad") == 0
    done = load(tmp_path / "out.h5ad")
    assert done.obs[RESULTS].notna().mean().min() > 0.99
    spots = pd.read_csv(
        data_dir / "spatial/visium_mouse_embryo_outs/spatial/tissue_positions.csv", index_col=0
    )
    np.testing.assert_array_equal(done.obsm["spatial"][:, 0], spots.loc[done.obs_names, "pxl_col_in_fullres"])
    assert len(np.ravel(cs.pl.potential_spatial(done, show=False))[0].images) == 1


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_output_is_replaced_only_when_asked(name, plain_cells, tmp_path, capsys):
    path = save(plain_cells.copy(), tmp_path / name)
    assert run("annotate", path, "-o", path) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert "cell_cycle_phase" not in load(path).obs
    assert run("annotate", path, "-o", path, "--overwrite", "--only", "phase") == 0
    done = load(path)
    assert "cell_cycle_phase" in done.obs
    assert "developmental_potential" not in done.obs
    assert (done.X != plain_cells.X).nnz == 0


@pytest.mark.parametrize(
    ("error", "status"), [(OSError("No space left on device"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_leaves_the_old_file_alone(error, status, plain_cells, tmp_path, monkeypatch):
    def fail(*args):
        raise error

    monkeypatch.setattr(files, "_copy_rest", fail)
    source, target = save(plain_cells.copy(), tmp_path / "in.h5ad"), tmp_path / "out.h5ad"
    target.write_text("old")
    assert run("annotate", source, "-o", target, "--overwrite") == status
    assert target.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, target}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.h5ad -o out.h5ad", "does not exist"),
        ("table.csv -o out.h5ad", "not an HDF5 file"),
        ("cut.h5ad -o out.h5ad", "truncated"),
        (". -o out.h5ad", "neither a zarr store nor a 10x folder"),
        ("scaled.h5ad -o out.h5ad", "scaled"),
        ("in.h5ad -o out.csv", ".h5ad or .zarr"),
        ("in.h5ad -o absent/out.h5ad", "Create it first"),
        ("in.h5ad -o out.h5ad --batch-key donor", "'donor' is not a column"),
    ],
)
def test_errors_are_one_line(arguments, message, plain_cells, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.h5ad").write_bytes(
        save(plain_cells[:9].copy(), tmp_path / "in.h5ad").read_bytes()[:9000]
    )
    save(tutorial(plain_cells[:9], keep=None), tmp_path / "scaled.h5ad")
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    before = set(tmp_path.iterdir())
    assert run("annotate", *arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert set(tmp_path.iterdir()) == before
