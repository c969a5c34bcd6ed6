import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from forms import round_trip
from scipy import sparse, stats

import scanpy_cellstate as cs

TURN = 2 * np.pi
COLUMNS = ["cyclic_pve", "cyclic_peak", "cyclic_pvalue", "cyclic_fdr"]


def cells(phase, *, n_flat=300, depth=1.0, rng=0):
    """Gene 0 peaks at 1, gene 1 sharply at 4, gene 2 twice, gene 3 is off; the rest are flat."""
    rng = np.random.default_rng(rng)
    waves = [
        np.exp(np.cos(phase - 1)),
        0.3 + 4 * np.exp(6 * np.cos(phase - 4) - 6),
        np.exp(np.cos(2 * phase)),
    ]
    flat = np.outer(np.ones(len(phase)), np.geomspace(0.003, 20, n_flat))
    means = np.column_stack([*(3 * wave for wave in waves), 0 * phase, flat]) * np.reshape(depth, (-1, 1))
    adata = ad.AnnData(sparse.csr_matrix(rng.negative_binomial(8, 8 / (8 + means)), dtype=np.float32))
    adata.var_names = [f"gene{i}" for i in range(adata.n_vars)]
    adata.obs["cell_cycle_phase"] = phase
    return adata


def results(adata, **options):
    return cs.tl.cyclic_trends(adata, copy=True, **options).var[COLUMNS]


@pytest.fixture
def adata():
    return cells(np.random.default_rng(1).uniform(0, TURN, 600))


def test_trends_peaks_and_pve(adata):
    cs.tl.cyclic_trends(adata)
    var, grid = adata.var, adata.uns["cyclic"]["grid"]
    np.testing.assert_allclose(var["cyclic_peak"].iloc[:2], [1, 4], atol=0.25)
    assert (var["cyclic_fdr"].iloc[:3] < 1e-10).all()
    assert var["cyclic_pve"].iloc[:3].min() > 0.2 > 0.04 > var["cyclic_pve"].iloc[3:].max()
    np.testing.assert_array_equal(var[COLUMNS].iloc[3], [0, np.nan, 1, 1])

    counts = adata.X.toarray()
    values = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))[:, :3]
    nearest = np.abs(adata.obs[["cell_cycle_phase"]].to_numpy() - grid).argmin(axis=1)
    residuals = values - adata.varm["cyclic_trend"][:3, nearest].T
    np.testing.assert_allclose(residuals.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(
        1 - residuals.var(axis=0) / values.var(axis=0), var["cyclic_pve"][:3], atol=1e-5
    )
    varied = var[counts.any(axis=0)]
    np.testing.assert_allclose(varied["cyclic_fdr"], stats.false_discovery_control(varied["cyclic_pvalue"]))


SPREADS = {
    "even": lambda rng, n: rng.uniform(0, TURN, n),
    "crowded": lambda rng, n: np.where(
        rng.random(n) < 0.95, rng.normal(0.5, 0.05, n), rng.uniform(0, TURN, n)
    ),
    "half": lambda rng, n: rng.uniform(0, np.pi, n),
    "three gates": lambda rng, n: rng.choice([1.0, 3.0, 5.0], n, p=[0.8, 0.15, 0.05]),
}


@pytest.mark.parametrize("scatter", [0, 0.5])
@pytest.mark.parametrize("spread", SPREADS)
def test_depth_that_follows_the_phase_makes_no_flat_gene_cyclic(spread, scatter):
    rng = np.random.default_rng(2)
    phase = SPREADS[spread](rng, 500)
    adata = cells(phase, n_flat=2000, depth=3 ** (phase / TURN) * rng.lognormal(0, scatter, 500))
    cs.tl.cyclic_trends(adata)
    assert 0.015 < (adata.var["cyclic_pvalue"].iloc[4:] < 0.05).mean() < 0.065
    assert adata.var["cyclic_pvalue"].iloc[4:].min() > 1e-5
    assert np.isfinite(adata.varm["cyclic_trend"]).all()
    if spread != "crowded":
        assert adata.var["cyclic_fdr"].iloc[0] < 1e-3


def test_pvalues_are_those_of_shuffling_the_cells():
    rng = np.random.default_rng(3)
    adata = cells(rng.uniform(0, TURN, 200), n_flat=200, depth=rng.lognormal(0, 0.4, 200))
    shuffles = []
    for _ in range(100):
        adata.obs["cell_cycle_phase"] = rng.permutation(adata.obs["cell_cycle_phase"])
        cs.tl.cyclic_trends(adata)
        shuffles.append(adata.var["cyclic_pvalue"].to_numpy())
    common = (adata.X > 0).sum(axis=0).A1 > 40
    for level in (0.5, 0.05, 0.01):
        assert (np.array(shuffles)[:, common] < level).mean() == pytest.approx(0.85 * level, rel=0.3)
        assert (np.array(shuffles)[:, ~common] < level).mean() < 1.1 * level


def test_no_peak_is_invented_where_there_are_no_cells():
    adata = cells(np.random.default_rng(0).uniform(1.5, 3.5, 500))
    cs.tl.cyclic_trends(adata)
    assert adata.var["cyclic_peak"].dropna().between(1.35, 3.65).all()
    assert adata.uns["cyclic"]["cells_per_bin"][30:].sum() == 0


def test_resting_cells_and_cells_without_a_phase_are_left_out(adata):
    expected = results(adata[200:].copy())
    adata.obs["cell_cycle_stage"] = np.where(np.arange(600) < 100, "G0", "S")
    adata.obs.loc[adata.obs_names[100:200], "cell_cycle_phase"] = np.nan
    pd.testing.assert_frame_equal(results(adata), expected)
    cs.tl.cyclic_trends(adata, include_resting=True, key_added="all")
    assert adata.uns["all"]["cells_per_bin"].sum() == 500


def test_genes_that_gave_the_phase_are_marked():
    adata = cs.datasets.neurogenesis()
    cs.tl.cell_cycle_phase(adata)
    cs.tl.cyclic_trends(adata)
    assert adata.var["cyclic_circular"].any()
    np.testing.assert_array_equal(adata.var["cyclic_circular"], adata.var["cell_cycle_used"])
    adata.obs["measured"] = adata.obs["cell_cycle_phase"]
    cs.tl.cyclic_trends(adata, phase_key="measured")
    assert not adata.var["cyclic_circular"].any()


def test_the_order_of_cells_and_the_chunks_do_not_matter(adata):
    expected = results(adata)
    other = adata[::-1].copy()
    other.X = da.from_array(other.X.toarray(), chunks=(77, 100))
    pd.testing.assert_frame_equal(results(other), expected, atol=1e-6)


def test_a_regressed_layer_is_checked_as_it_is(adata, tmp_path):
    adata.X = np.log1p(adata.X.toarray())
    cs.pp.regress_out_cycle(adata)
    adata = round_trip(adata, tmp_path / "cells.h5ad")
    cs.tl.cyclic_trends(adata, layer="cycle_regressed")
    assert adata.var["cyclic_fdr"].min() > 0.5
    np.testing.assert_allclose(adata.varm["cyclic_trend"].mean(axis=1), adata.X.mean(axis=0), atol=0.02)
    adata.layers["cycle_regressed"] = adata.X - 1
    assert (results(adata, layer="cycle_regressed")["cyclic_fdr"].iloc[:3] < 1e-10).all()


@pytest.mark.parametrize("phase", [[1.0], [1.0, 2.0], [0.0, 2.0, TURN], [2.0] * 40])
def test_too_little_to_go_on_is_no_finding(phase):
    adata = cells(np.array(phase), n_flat=50)
    cs.tl.cyclic_trends(adata)
    assert adata.var["cyclic_pve"].between(0, 1).all()
    assert adata.var["cyclic_fdr"].min() > 0.2
    assert np.isfinite(adata.varm["cyclic_trend"]).all()


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("cell_cycle_phase", np.linspace(0, 360, 600), "not in radians"),
        ("cell_cycle_phase", np.nan, "NaN for every cell"),
        ("cell_cycle_phase", "G1", "not numbers"),
        ("cell_cycle_stage", "G0", "include_resting=True"),
    ],
)
def test_bad_phases_are_named(adata, column, values, message):
    adata.obs[column] = values
    with pytest.raises((ValueError, TypeError), match=message):
        cs.tl.cyclic_trends(adata)
    assert adata.var.empty


def test_the_published_pve_is_reproduced(data_dir):
    adata = ad.read_h5ad(data_dir / "cycle" / "hsiao_ipsc.h5ad")
    cs.tl.cyclic_trends(adata, phase_key="fucci_phase", library_size_key="total_counts")
    assert adata.var["cyclic_pve"].corr(adata.var["published_pve"]) > 0.95
    assert list(adata.var.nlargest(3, "cyclic_pve")["symbol"]) == ["CDK1", "UBE2C", "TOP2A"]
