import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate._access import storage
from scanpy_cellstate._potential.maternal import MATERNAL_GENES
from scanpy_cellstate.tl import _potential_job

KEY = "developmental_potential"


def spearman(a, b):
    return cs.metrics.order_agreement(np.asarray(a), np.asarray(b))


def thin(adata, rows, keep):
    counts = adata.X.toarray()
    counts[rows] = np.random.default_rng(0).binomial(counts[rows].astype(int), keep)
    return ad.AnnData(sparse.csr_matrix(counts), obs=adata.obs.copy(), var=adata.var.copy())


def test_demo_cells_fall_from_progenitors_to_neurons():
    adata = cs.datasets.neurogenesis()
    cs.tl.developmental_potential(adata)
    means = adata.obs.groupby("cell_type", observed=True)[KEY].mean().sort_values()
    assert list(means.index) == ["neurons", "transitional_progenitors", "cycling_progenitors"]
    cs.tl.cell_cycle_phase(adata)
    record = adata.uns[KEY]
    activity, depth = adata.obs["cell_cycle_activity"], np.ravel(adata.X.sum(axis=1))
    assert record["correlation_with_activity"] == pytest.approx(spearman(adata.obs[KEY], activity), abs=0.02)
    assert record["correlation_with_depth"] == pytest.approx(spearman(adata.obs[KEY], depth), abs=1e-3)


def test_without_adapting_it_is_the_mean_weight_of_each_cell_alone(cells, potential):
    cs.tl.developmental_potential(cells, adapt=False, maternal=False)
    weights, counts = cells.var[f"{KEY}_weight"], cells.to_df()
    logs = np.log1p(1000 * counts.div(counts.sum(axis=1), axis=0)).loc[:, weights.notna()]
    np.testing.assert_allclose(cells.obs[KEY], logs @ weights.dropna() / logs.sum(axis=1), atol=1e-5)
    for options in {}, {"cycle_free": True}:
        together = potential(cells, adapt=False, **options)
        np.testing.assert_allclose(potential(cells[7], adapt=False, **options), together.iloc[7])


def test_neighbours_recover_the_order_of_shallow_cells(cells, potential):
    shallow, truth = thin(cells[~cells.obs["true_resting"]], slice(None), 0.1), "true_potential"
    smoothed, own = (spearman(potential(shallow, adapt=adapt), shallow.obs[truth]) for adapt in (True, False))
    assert smoothed > max(own + 0.02, 0.8)


def test_nearly_empty_cells_are_no_outliers(cells, potential):
    sparse_cells = thin(cells, slice(10), 0.002)
    own, smoothed = potential(sparse_cells, adapt=False), potential(sparse_cells)
    low, high = own.iloc[10:].agg(["min", "max"])
    assert not own.iloc[:10].between(low, high).all()
    assert smoothed.iloc[:10].between(low, high).all()


def test_bulk_samples_are_not_averaged(potential):
    deep = cs.datasets.simulate_cells(50, n_genes=500, depth=1e6)
    pd.testing.assert_series_equal(potential(deep), potential(deep, adapt=False))


def test_thinning_shifts_the_score_little(cells, potential):
    half = np.arange(cells.n_obs) % 2 == 0
    before, after = potential(cells), potential(thin(cells, half, 0.25))
    assert abs((after - before)[half].mean()) < 0.2 * before.std()
    assert spearman(before, after) > 0.93


@pytest.mark.parametrize("options", [{}, {"cycle_free": True}, {"method": "cytotrace"}])
def test_a_sample_of_landmarks_ignores_blocks_and_empty_cells(cells, potential, monkeypatch, options):
    whole = potential(cells, **options)
    monkeypatch.setattr(_potential_job, "N_LANDMARKS", 200)
    expected = potential(cells, **options)
    assert 0.85 < spearman(whole, expected) < 1
    monkeypatch.setattr(storage, "BLOCK_VALUES", 2**16)
    empty = ad.AnnData(sparse.csr_matrix((1, cells.n_vars), dtype=np.float32), var=cells.var)
    with pytest.warns(UserWarning, match="1 of 401 cells have no counts") as caught:
        found = potential(ad.concat([cells[:9], empty, cells[9:]]), **options)
    assert len(caught) == 1
    assert np.isnan(found.iloc[9])
    np.testing.assert_allclose(found.dropna(), expected, atol=1e-4)


def test_rare_cells_keep_their_lead(cells, potential):
    best = cs.tl.developmental_potential(cells, copy=True).var[f"{KEY}_weight"].rank(ascending=False) <= 300
    counts = cells.X.toarray()
    counts[:2, best] = 6 * counts[:2, best] + 3
    cells.X = counts
    own, smoothed = potential(cells, adapt=False), potential(cells)
    lead = own.iloc[:2].min() - own.iloc[2:].max()
    assert smoothed.iloc[:2].min() - smoothed.iloc[2:].max() > 0.7 * lead > 0


def test_batches_that_are_time_points_keep_their_differences(cells, potential):
    cells.obs["day"] = pd.qcut(-cells.obs["true_potential"], 4, labels=False)
    plain, batched = (
        potential(cells, batch_key=key).groupby(cells.obs["day"]).mean() for key in (None, "day")
    )
    assert batched.is_monotonic_decreasing
    assert np.ptp(batched) > 0.7 * np.ptp(plain)


def test_batch_key_shrinks_a_technical_shift(cells, potential):
    second = np.arange(cells.n_obs) % 2 == 0
    weights = cs.tl.developmental_potential(cells, copy=True).var[f"{KEY}_weight"].fillna(0).to_numpy()
    capture = np.random.default_rng(0).lognormal(-0.7 - 0.05 * weights, 0.7).clip(max=1)
    shifted = thin(cells, second, capture)
    shifted.obs["batch"] = second
    changes = [potential(shifted, batch_key=key) - potential(cells) for key in (None, "batch")]
    plain, batched = (abs(change[second].mean() - change[~second].mean()) for change in changes)
    assert batched < 0.95 * plain


def test_cycle_free_does_not_mark_resting_cells_down(cells, potential):
    resting = cells.obs["true_resting"].astype(float)
    assert spearman(potential(cells), resting) < -0.15
    free = potential(cells, cycle_free=True)
    assert abs(spearman(free, resting) - spearman(cells.obs["true_potential"], resting)) < 0.05
    assert spearman(free, cells.obs["true_potential"]) > 0.93


def test_the_maternal_programme_counts_but_single_genes_of_it_do_not(cells, potential):
    egg = np.zeros((cells.n_obs, len(MATERNAL_GENES)), np.float32)
    egg[0], egg[1, :3] = 3, 50
    markers = ad.AnnData(sparse.csr_matrix(egg), obs=cells.obs[[]], var=pd.DataFrame(index=MATERNAL_GENES))
    adata = ad.concat([cells[:, ~cells.var_names.isin(MATERNAL_GENES)], markers], axis=1)
    gain = potential(adata, adapt=False) - potential(adata, adapt=False, maternal=False)
    assert gain.iloc[0] > 1
    assert (gain.iloc[1:] == 0).all()
    assert potential(adata).argmax() == 0


@pytest.mark.parametrize("rows", [[0], [0, 1, 2], [0] * 40, [0, 1] * 20], ids=["1", "3", "alike", "two"])
@pytest.mark.parametrize("method", ["cellstate", "fitdevo", "cytotrace", "gene_counts"])
def test_few_or_identical_cells(cells, potential, rows, method):
    adata = ad.AnnData(cells.X[rows], var=cells.var)
    weights = cs.tl.GeneWeights.load() if method == "fitdevo" else None
    found = potential(adata, method=method, weights=weights, cycle_free=len(rows) > 1)
    assert np.isfinite(found).all()
    assert found.groupby(np.array(rows)).agg(np.ptp).max() < 1e-5


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "FitDevo"}, ValueError, "method must be one of"),
        ({"method": "cytotrace", "adapt": False}, ValueError, "needs adapt=True"),
        ({"method": "gene_counts", "weights": {"A": 1}}, ValueError, "has no gene weights"),
        ({"weights": [1, 2]}, TypeError, "a Series with genes"),
        ({"weights": {"VIM": 1, "DCX": 1}}, ValueError, "must differ"),
        ({"weights": {"VIM": np.inf, "DCX": 1}}, ValueError, "infinite"),
        ({"weights": {"VIM": "high", "DCX": "low"}}, TypeError, "must be numbers"),
        ({"weights": {"no": 1, "such": 2, "gene": 3}}, ValueError, "Only 0 of the 3 genes"),
        ({"weights": {"VIM": 1, "DCX": 2}, "method": "fitdevo"}, ValueError, "all on one side"),
        ({"batch_key": "donor"}, KeyError, "not a column"),
    ],
)
def test_bad_options_change_nothing(cells, options, error, message):
    with pytest.raises(error, match=message):
        cs.tl.developmental_potential(cells, **options)
    assert KEY not in cells.obs
    assert not cells.uns


def test_cycle_free_on_growing_cell_lines(data_dir, potential):
    adata = ad.read_h5ad(data_dir / "cycle" / "mixology_dropseq.h5ad")
    cs.tl.cell_cycle_phase(adata)
    phase = adata.obs["cell_cycle_phase"].to_numpy()
    design = np.column_stack([np.ones(adata.n_obs), np.cos(phase), np.sin(phase)])
    plain, free = (potential(adata, cycle_free=free).to_numpy() for free in (False, True))
    for line in adata.obs.groupby("cell_line", observed=True).indices.values():
        before, after = (
            1 - np.linalg.lstsq(design[line], y)[1] / (y.var() * len(y)) for y in (plain[line], free[line])
        )
        assert after < before / 4
