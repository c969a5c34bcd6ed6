import functools
import http.server
import threading

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from forms import round_trip
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate import _download
from scanpy_cellstate._resources import RESOURCES


def dense(adata):
    return adata.X.toarray() if sparse.issparse(adata.X) else adata.X


@pytest.mark.parametrize(
    ("name", "file", "tolerance"),
    [
        ("hsiao2020", "cycle/hsiao_ipsc", 0),
        ("pancreas", "potency/bastidas_pancreas", 0),
        ("breast_tumor", "spatial/her2_breast_H1_st", 0),
        ("nki", "bulk/breast_nki_survival", 1 / 512),
    ],
)
def test_published_data_equal_an_independent_conversion(
    name, file, tolerance, filled_cache, data_dir, tmp_path
):
    ours = round_trip(getattr(cs.datasets, name)(), tmp_path / "data.h5ad")
    theirs = ad.read_h5ad(data_dir / f"{file}.h5ad")
    assert list(ours.obs_names) == list(theirs.obs_names)
    assert list(ours.var_names) == list(theirs.var_names)
    np.testing.assert_allclose(dense(ours), dense(theirs), atol=tolerance)
    for slot in ("obs", "var"):
        for column, values in getattr(ours, slot).items():
            expected = getattr(theirs, slot)[column]
            if pd.api.types.is_numeric_dtype(values):
                np.testing.assert_allclose(values, expected, atol=1e-4)
            else:
                known = values.notna()
                assert known.mean() > 0.7
                assert list(values[known]) == list(expected[known]), column
    if "spatial" in theirs.obsm:
        np.testing.assert_allclose(ours.obsm["spatial"], theirs.obsm["spatial"])
    assert " et al." in ours.uns["credit"]


def test_embedded_cells_are_the_source_cells(data_dir):
    ours, source = cs.datasets.neurogenesis(), ad.read_h5ad(data_dir / "cycle/neurogenesis_10x.h5ad")
    assert (source.X[:, source.X.getnnz(axis=0) > 0] != ours.X).nnz == 0
    assert list(ours.obs["cell_type"]) == list(source.obs["cell_type"])


@pytest.fixture
def server(data_dir, tmp_path, monkeypatch):
    """The published files, served on loopback in place of their hosts."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            served.requests += 1
            target.write(source.read(served.cut_at))

        def log_message(self, *args):
            pass

    handler = functools.partial(Handler, directory=data_dir / "upstream")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as served:
        served.requests, served.cut_at = 0, -1
        entries = [line.split() for line in (RESOURCES / "downloads.txt").read_text().splitlines()]
        lines = [
            f"{name} {digest} http://127.0.0.1:{served.server_port}/{name}" for name, digest, _ in entries
        ]
        (tmp_path / "downloads.txt").write_text("\n".join(lines))
        monkeypatch.setattr(_download, "RESOURCES", tmp_path)
        monkeypatch.setenv("CELLSTATE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield served
        served.shutdown()


def test_a_file_is_downloaded_once(server):
    assert cs.datasets.hsiao2020().shape == cs.datasets.hsiao2020().shape == (888, 101)
    assert server.requests == 1


def test_a_cut_off_download_leaves_nothing_behind(server, tmp_path):
    server.cut_at = 5000
    with pytest.raises(OSError, match=r"Could not download nkis.rda.*save it as .*cache"):
        cs.datasets.nki()
    assert list((tmp_path / "cache").iterdir()) == []
    server.cut_at = -1
    assert cs.datasets.nki().n_obs == 150


def test_simulated_cells_follow_their_truth():
    adata = cs.datasets.simulate_cells(600, resting=0.25, n_genes=500)
    counts, obs = pd.DataFrame(dense(adata), adata.obs_names, adata.var_names), adata.obs
    cycling = ~obs["true_resting"]
    assert cycling.mean() == pytest.approx(0.75, abs=0.05)
    peak = np.angle((counts["TOP2A"] * np.exp(1j * obs["true_phase"]))[cycling].sum()) % (2 * np.pi)
    assert peak == pytest.approx(adata.var.loc["TOP2A", "true_peak"], abs=0.3)
    assert counts["TOP2A"][~cycling].mean() < counts["TOP2A"][cycling].mean() / 10
    assert (counts["STMN2"] / counts.sum(axis=1)).corr(obs["true_potential"]) < -0.4
    with pytest.raises(ValueError, match="one finite angle for each"):
        cs.datasets.simulate_cells(5, phase=[0, 1])
