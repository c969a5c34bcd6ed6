import anndata as ad
import dask.array as da
import numpy as np
import psutil
import pytest
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate._access import layers

N = 600
MEMORY = psutil.virtual_memory()


@pytest.fixture
def adata():
    """Gene 0 cycles, 1 rises by 2 on treatment, 2 does both, 3 is constant. Treatment shifts phases."""
    rng = np.random.default_rng(0)
    treated, resting = np.arange(N) % 2, np.arange(N) < 150
    phase = rng.vonmises(1, 2.5 * treated) % (2 * np.pi)
    cycle = np.where(resting, -3, np.cos(phase - 1) + np.sin(2 * phase) / 2)
    values = np.column_stack([cycle, 2 * treated, cycle + 2 * treated, 0 * cycle]) + 5.3
    values[:, :3] += rng.normal(0, 0.2, (N, 3))
    adata = ad.AnnData(values)
    adata.obs["cell_cycle_phase"], adata.obs["cell_cycle_stage"] = phase, np.where(resting, "G0", "S")
    adata.obs["treated"], adata.obs["dose"] = treated, rng.normal(1e6, 10, N)
    return adata


def regressed(adata, **options):
    return cs.pp.regress_out_cycle(adata, copy=True, **options).layers["cycle_regressed"]


def gap(values, group):
    return values[np.asarray(group, bool)].mean(axis=0) - values[~np.asarray(group, bool)].mean(axis=0)


def test_it_is_ordinary_least_squares(adata):
    cycling = (adata.obs["cell_cycle_stage"] != "G0").to_numpy()
    angles = adata.obs[["cell_cycle_phase"]].to_numpy() * np.arange(1, 5)
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    waves = (waves - waves[cycling].mean(axis=0)) * cycling[:, None]
    design = np.column_stack([waves, np.ones(N), adata.obs["treated"], adata.obs["dose"] - 1e6])
    expected = adata.X - waves @ np.linalg.lstsq(design[cycling], adata.X[cycling])[0][:8]
    before = adata.X.copy()
    cs.pp.regress_out_cycle(adata, keep=["treated", "dose"])
    np.testing.assert_allclose(adata.layers["cycle_regressed"], expected, atol=1e-9)
    np.testing.assert_array_equal(adata.X, before)
    for name, values in (("before", before[:, :3]), ("after", expected[:, :3])):
        pve = (waves @ np.linalg.lstsq(waves, values)[0]).var(axis=0) / values.var(axis=0)
        np.testing.assert_allclose(adata.var[f"cycle_regressed_pve_{name}"], [*pve, 0], atol=1e-9)
        overall = np.average(pve, weights=values.var(axis=0))
        assert adata.uns["cycle_regressed"][f"pve_{name}"] == pytest.approx(overall)


def test_keep_protects_a_condition_that_shifts_the_phases(adata):
    np.testing.assert_allclose(
        gap(regressed(adata, keep="treated"), adata.obs["treated"]), [0, 2, 2, 0], atol=0.06
    )
    assert gap(regressed(adata), adata.obs["treated"])[1] < 1.7


def test_a_condition_that_alone_gives_the_phase_keeps_its_effect(adata):
    adata.obs["cell_cycle_phase"] = 1 + 3 * adata.obs["treated"] + np.random.default_rng(0).normal(0, 0.01, N)
    assert gap(regressed(adata, keep="treated"), adata.obs["treated"])[1] == pytest.approx(2, abs=0.06)


def test_rest_is_kept_unless_asked(adata):
    resting = (adata.obs["cell_cycle_stage"] == "G0").to_numpy()
    kept, removed = regressed(adata), regressed(adata, keep_resting=False)
    np.testing.assert_array_equal(kept[resting], adata.X[resting])
    np.testing.assert_allclose(gap(kept, resting), gap(adata.X, resting), atol=1e-9)
    np.testing.assert_allclose(gap(removed, resting), 0, atol=1e-9)
    np.testing.assert_allclose(removed.mean(axis=0), adata.X.mean(axis=0))


def test_a_gene_of_resting_cells_gains_no_wave(adata):
    adata.X[150:, 0] = 0
    np.testing.assert_array_equal(regressed(adata, keep="treated")[:, 0], adata.X[:, 0])


def test_cells_without_a_phase_stay_and_change_no_other(adata):
    expected = regressed(adata[:500].copy(), keep="treated", keep_resting=False)
    adata.obs.loc[adata.obs_names[500:], "cell_cycle_phase"] = np.nan
    found = regressed(adata, keep="treated", keep_resting=False)
    np.testing.assert_allclose(found, np.vstack([expected, adata.X[500:]]))


@pytest.mark.parametrize("rows", [slice(0, 1), slice(200, 203), slice(0, 150)])
def test_few_or_only_resting_cells_stay_as_they_are(adata, rows):
    np.testing.assert_array_equal(regressed(adata[rows].copy()), adata.X[rows])


@pytest.mark.parametrize("to_block", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_dask_stays_lazy(adata, to_block, monkeypatch):
    expected = regressed(adata)
    monkeypatch.setattr(layers, "LAZY_CHUNK_VALUES", 300)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: MEMORY._replace(available=0))
    adata.X = da.from_array(adata.X, chunks=(250, 3)).map_blocks(to_block, meta=to_block(np.zeros((0, 0))))
    found = regressed(adata)
    assert max(found.chunks[0]) == 100
    np.testing.assert_allclose(found.compute(), expected)


def test_a_result_too_large_for_memory_is_refused_with_its_size():
    adata = ad.AnnData(sparse.csr_matrix((300_000, 300_000), dtype=np.float64))
    adata.obs["cell_cycle_phase"] = 1.0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psutil, "virtual_memory", lambda: MEMORY._replace(available=2**36))
        with pytest.raises(MemoryError, match=r"670\.6 GiB.*variable genes"):
            cs.pp.regress_out_cycle(adata)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "donor"}, "not a column"),
        ({"keep": "gaps"}, "no value for 1 cells"),
        ({"n_harmonics": 0}, "from 1 to"),
        ({"layer": "holes"}, "NaN or infinite"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(adata, options, message):
    adata.obs["gaps"] = [np.nan, *range(N - 1)]
    adata.layers["holes"] = np.where(adata.X > 8, np.inf, adata.X)
    before = repr(adata)
    with pytest.raises((KeyError, ValueError), match=message):
        cs.pp.regress_out_cycle(adata, **options)
    assert repr(adata) == before


def test_a_missing_phase_names_the_call(adata):
    del adata.obs["cell_cycle_phase"]
    with pytest.raises(KeyError, match=r"cs\.tl\.cell_cycle_phase"):
        cs.pp.regress_out_cycle(adata)
