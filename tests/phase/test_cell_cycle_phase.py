"""What ``cell_cycle_phase`` says about real and simulated cells."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scanpy_cellstate as cs

RESULTS = [f"cell_cycle_{name}" for name in ("phase", "stage", "uncertainty", "activity")]


def run(adata, **options):
    return cs.tl.cell_cycle_phase(adata, copy=True, **options).obs


def apart(a, b):
    return cs.metrics.circular_error(a["cell_cycle_phase"].to_numpy(), b["cell_cycle_phase"].to_numpy())


@pytest.fixture(scope="module")
def demo():
    return cs.tl.cell_cycle_phase(cs.datasets.neurogenesis(), copy=True)


@pytest.fixture(scope="module")
def cycling(demo):
    return demo[demo.obs["cell_cycle_activity"] > 0.9].copy()


@pytest.fixture(scope="module")
def simulated():
    return cs.datasets.simulate_cells(600, resting=0.3)


def test_results_agree_with_each_other(demo):
    phase, stage, uncertainty, activity = (demo.obs[key] for key in RESULTS)
    assert phase.between(0, 2 * np.pi, inclusive="left").all()
    assert uncertainty.between(0, np.pi / 2).all()
    assert activity.between(0, 1).all()
    assert stage.cat.ordered
    assert list(stage.cat.categories) == ["G0", "G1", "S", "G2M"]
    record = demo.uns["cell_cycle"]
    assert record["stage_starts"]["G1"] == 0
    by_phase = pd.cut(phase, [*record["stage_starts"].values(), 7], right=False, labels=["G1", "S", "G2M"])
    assert (stage == np.where(activity < 0.5, "G0", by_phase)).all()
    x, y = demo.obsm["X_cell_cycle"].T
    assert cs.metrics.circular_error(np.arctan2(y, x), phase) < 1e-9
    assert demo.var["cell_cycle_used"].sum() == len(record["genes_matched"]) > 190
    assert demo.var.loc["TOP2A", "cell_cycle_used"]
    assert (record["model"], record["model_version"], record["matrix"]) == ("cellstate", "1", "X")


def test_progenitors_fill_the_circle_with_markers_in_their_order(cycling):
    phase = cycling.obs["cell_cycle_phase"].to_numpy()
    assert np.histogram(phase, 8, (0, 2 * np.pi))[0].min() >= 5
    shares = cycling.to_df().div(cycling.to_df().sum(axis=1), axis=0)
    peaks = [
        np.angle(shares[gene] @ np.exp(1j * phase)) % (2 * np.pi)
        for gene in ("MCM6", "RRM2", "CDK1", "CCNB1")
    ]
    assert peaks == sorted(peaks)


def test_simulated_phase_and_rest_are_recovered(simulated):
    obs = run(simulated)
    assert ((obs["cell_cycle_stage"] == "G0") == obs["true_resting"]).mean() > 0.9
    obs = obs[~obs["true_resting"]]
    assert cs.metrics.circular_error(obs["cell_cycle_phase"], obs["true_phase"]) < 0.09


@pytest.mark.parametrize(("min_cells", "in_g0"), [(0, 0.95), (3, 0.4)])
def test_neurons_alone_do_not_cycle(demo, min_cells, in_g0):
    neurons = demo[demo.obs["cell_type"] == "neurons"]
    obs = run(neurons[:, neurons.X.getnnz(axis=0) >= min_cells].copy())
    assert (obs["cell_cycle_stage"] == "G0").mean() > in_g0
    assert not obs["cell_cycle_stage"].isin(["S", "G2M"]).any()
    assert np.isfinite(obs["cell_cycle_phase"]).all()


def test_blood_cells_without_markers_do_not_cycle():
    with pytest.warns(UserWarning, match="hardly any that are particular to cycling"):
        obs = run(sc.datasets.pbmc68k_reduced())
    assert obs["cell_cycle_stage"].isin(["S", "G2M"]).mean() < 0.05


def test_stages_run_alone_are_kept(demo):
    whole = demo.obs["cell_cycle_stage"]
    kept = [run(demo[whole == stage])["cell_cycle_stage"] == stage for stage in ("G1", "S", "G2M")]
    assert pd.concat(kept).mean() >= 0.85


@pytest.mark.parametrize("model", ["cellstate", "peco"])
def test_without_adapting_a_cell_ignores_the_others(demo, model):
    rows = [3, 77, 250]
    whole, few = run(demo, model=model, adapt=False).iloc[rows], run(demo[rows], model=model, adapt=False)
    pd.testing.assert_frame_equal(whole[RESULTS], few[RESULTS], atol=1e-3)


def distorted(adata, rng):
    """The cells as another protocol might see them: each gene is caught at its own rate."""
    adata = adata.copy()
    rates = np.exp(-rng.exponential(1.0, adata.n_vars))
    adata.X.data = rng.binomial(adata.X.data.astype(int), rates[adata.X.indices]).astype(adata.X.dtype)
    return adata


def test_adapting_and_batches_undo_differences_between_protocols():
    rng = np.random.default_rng(0)
    clean = cs.datasets.simulate_cells(1200, depth=40_000)
    mixed = ad.concat([distorted(clean[i::4], rng) for i in range(4)], label="batch")
    truth = run(clean).loc[mixed.obs_names]
    assert apart(run(mixed, batch_key="batch"), truth) < 0.9 * apart(run(mixed), truth)
    one = mixed[mixed.obs["batch"] == "0"]
    assert apart(run(one), truth.loc[one.obs_names]) < apart(run(one, adapt=False), truth.loc[one.obs_names])


@pytest.mark.parametrize("size", [1, 2, 10, "stage"])
def test_tiny_or_one_sided_batches_do_no_harm(cycling, size):
    adata = cycling.copy()
    adata.obs["b"] = adata.obs["cell_cycle_stage"] if size == "stage" else np.arange(adata.n_obs) // size
    assert apart(run(adata, batch_key="b"), run(adata)) < 0.02


def test_shallow_cells_are_less_certain_but_not_lost(cycling):
    shallow = cycling.copy()
    shallow.X.data = np.random.default_rng(0).binomial(shallow.X.data.astype(int), 0.08).astype(np.float32)
    obs = run(shallow)
    assert apart(obs, cycling.obs) < 0.07
    assert obs["cell_cycle_uncertainty"].mean() > 1.1 * cycling.obs["cell_cycle_uncertainty"].mean()


@pytest.mark.parametrize("key", ["total", None])
def test_a_panel_gives_the_same_answer(demo, key):
    genes = demo.var["cell_cycle_used"].to_numpy() & (np.arange(demo.n_vars) % 3 == 0)
    panel = demo[:, genes | (np.arange(demo.n_vars) % 100 == 0)].copy()
    panel.obs["total"] = np.asarray(demo.X.sum(axis=1)).ravel()
    obs = run(panel, library_size_key=key)
    assert apart(obs, demo.obs) < 0.04
    assert (obs["cell_cycle_stage"] == demo.obs["cell_cycle_stage"]).mean() > (0.8 if key else 0.7)


def test_another_species_with_only_its_cycle_genes_mapped(demo):
    other = ad.AnnData(demo.X, var=pd.DataFrame(index=[f"locus{i}" for i in range(demo.n_vars)]))
    used = demo.var["cell_cycle_used"].to_numpy()
    assert (
        apart(
            run(other, gene_map=dict(zip(other.var_names[used], demo.var_names[used], strict=True))), demo.obs
        )
        < 0.005
    )


@pytest.mark.parametrize("model", ["cellstate", "peco"])
def test_an_empty_cell_gets_nan_and_changes_no_other(cycling, model):
    padded = ad.AnnData(sparse.vstack([cycling.X[:1] * 0, cycling.X], format="csr"), var=cycling.var[[]])
    with pytest.warns(UserWarning, match="1 of .* cells have no counts") as caught:
        obs = run(padded, model=model)
    assert len(caught) == 1
    assert obs[RESULTS].iloc[0].isna().all()
    assert apart(obs.iloc[1:], run(cycling, model=model)) < 1e-5


@pytest.mark.parametrize("model", ["cellstate", "peco"])
@pytest.mark.parametrize("n", [1, 3])
def test_very_few_cells(cycling, model, n):
    assert run(cycling[:n], model=model)[RESULTS].notna().all().all()


def test_peco_needs_four_of_its_five_genes(cycling):
    result = cs.tl.cell_cycle_phase(cycling[:, cycling.var_names != "H4C5"], model="peco", copy=True)
    assert list(result.uns["cell_cycle"]["genes_missing"]) == ["H4C5"]
    assert (
        cs.metrics.circular_error(
            result.obs["cell_cycle_phase"], cycling.obs["cell_cycle_phase"], align="rotate"
        )
        < 0.15
    )
    with pytest.raises(ValueError, match="Only 3 of the 5 genes"):
        run(cycling[:, ~cycling.var_names.isin(["H4C5", "CDK1"])], model="peco")


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"model": "pecco"}, FileNotFoundError, "neither an embedded model"),
        ({"model": 3}, TypeError, "model must be"),
        ({"batch_key": "nope"}, KeyError, "not a column"),
    ],
)
def test_bad_arguments_change_nothing(simulated, options, kind, message):
    with pytest.raises(kind, match=message):
        cs.tl.cell_cycle_phase(simulated, **options)
    assert not simulated.uns


def test_key_added_names_every_result(simulated):
    result = cs.tl.cell_cycle_phase(simulated, key_added="cc", copy=True)
    assert set(result.obs) - set(simulated.obs) == {key.replace("cell_cycle", "cc") for key in RESULTS}
    assert ("cc_used" in result.var, list(result.obsm)) == (True, ["X_cc"])
    assert list(result.uns) == ["cc", "cc_stage_colors"]
