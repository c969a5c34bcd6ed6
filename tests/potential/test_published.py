import anndata as ad
import numpy as np
import pandas as pd
import pooch
import pytest
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate._potential import fitdevo
from scanpy_cellstate._potential.axes import principal_axes
from scanpy_cellstate.tl._potential_network import network_degrees


def test_fitdevo_is_a_correlation_with_its_weights(cells):
    weights = pd.Series(np.random.default_rng(0).normal(size=cells.n_vars), cells.var_names)
    counts = cells.to_df()
    logs = np.log1p(1e4 * counts.div(counts.sum(axis=1), axis=0))
    for adapt, levels in (False, {0, 1}), (True, {0, 1, 2}):
        cs.tl.developmental_potential(cells, method="fitdevo", weights=weights, adapt=adapt)
        used = cells.var["developmental_potential_weight"]
        assert set(used) == levels
        assert (used - (weights > 0)).between(0, adapt * 1).all()
        np.testing.assert_allclose(
            cells.obs["developmental_potential"], logs.corrwith(used, axis=1), atol=1e-5
        )


def test_gene_counts(cells, potential):
    np.testing.assert_array_equal(potential(cells, method="gene_counts"), (cells.to_df() > 0).sum(axis=1))


@pytest.mark.parametrize("shape", [(300, 40), (300, 400), (4, 400)])
def test_principal_axes_match_an_svd(shape):
    rng = np.random.default_rng(0)
    cells = (rng.normal(size=(shape[0], 5)) * [9, 7, 5, 4, 3]) @ rng.normal(size=(5, shape[1]))
    cells = (cells + rng.normal(3, 1, shape)).astype(np.float32)
    axes = principal_axes(sparse.csr_matrix(cells), 5, depth=5, rng=rng)
    exact = np.linalg.svd(cells - cells.mean(axis=0), full_matrices=False)[2][: min(5, shape[0] - 1)]
    np.testing.assert_allclose(np.abs(exact @ axes), np.eye(len(exact)), atol=1e-3)


def test_logistic_step_matches_statsmodels():
    from statsmodels.discrete.discrete_model import Logit

    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 6))
    y = (x[:, 0] - x[:, 1] + rng.normal(0.4, 1, 500) > 0).astype(float)
    expected = Logit(y, np.column_stack([np.ones(500), x])).fit(disp=False).predict() > 0.5
    np.testing.assert_array_equal(fitdevo.predicted_weights(x, y), expected)


def test_loess_reproduces_a_parabola():
    x = np.random.default_rng(0).normal(size=500)
    np.testing.assert_allclose(fitdevo.loess(x, x**2 - x), x**2 - x, atol=0.01)


@pytest.mark.parametrize(("method", "file"), [("fitdevo", "BGW.rds"), ("ccat", "net17Jan16.rda")])
def test_offline_the_error_says_where_to_put_the_file(cells, monkeypatch, method, file):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(pooch.Pooch, "fetch", offline)
    with pytest.raises(OSError, match=f"save it as .*{file}"):
        cs.tl.developmental_potential(cells, method=method)


@pytest.mark.parametrize("name", ["bastidas_pancreas", "gong_ipsc_cardiomyocyte"])
@pytest.mark.parametrize(
    ("peer", "options"),
    [
        ("fitdevo", {"method": "fitdevo"}),
        ("fitdevo_bgw", {"method": "fitdevo", "adapt": False}),
        ("cytotrace", {"method": "cytotrace"}),
    ],
)
def test_agrees_with_the_authors_code(data_dir, filled_cache, potential, name, peer, options):
    adata = ad.read_h5ad(data_dir / "potency" / f"{name}.h5ad")
    assert cs.metrics.order_agreement(potential(adata, **options), adata.obs[f"peer_{peer}"]) > 0.99


def test_ccat_agrees_with_r_and_counts_degrees_once(data_dir, filled_cache, potential):
    adata = ad.read_h5ad(data_dir / "potency" / "bastidas_pancreas.h5ad")
    assert cs.metrics.order_agreement(potential(adata, method="ccat"), adata.obs["peer_ccat"]) > 0.99
    assert (filled_cache / "net17Jan16.degrees.npz").exists()
    reference = pd.read_csv(data_dir / "reference" / "ppi_degree.csv", index_col="symbol")["degree"].head(50)
    found = network_degrees().reindex(reference.index).dropna()
    assert len(found) > 40
    np.testing.assert_array_equal(found, reference[found.index])
