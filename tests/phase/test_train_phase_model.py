"""Training on angles, on gates and on a gene list, for a species that no table knows."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scanpy_cellstate as cs

STAGES = np.array(["G1", "S", "G2M"])
CYCLIC = [f"gene{i}" for i in range(40)]


def unknown_species(n_cells, seed, n_genes=300):
    """Forty genes follow the phase, and cells double in size over the cycle."""
    design, rng = np.random.default_rng(0), np.random.default_rng(seed)
    peaks, levels = design.uniform(0, 2 * np.pi, n_genes), design.lognormal(1, 0.7, n_genes)
    phase = rng.uniform(0, 2 * np.pi, n_cells)
    sizes = 2 ** (phase / (2 * np.pi)) * rng.lognormal(0, 0.15, n_cells)
    means = levels * np.exp((np.arange(n_genes) < len(CYCLIC)) * np.cos(phase[:, None] - peaks))
    means *= (sizes * levels.sum() / means.sum(axis=1))[:, None]
    obs = pd.DataFrame({"angle": phase, "gate": STAGES[np.digitize(phase, [2.8, 4.6])]})
    var = pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)])
    return ad.AnnData(rng.poisson(means).astype(np.float32), obs=obs.rename(index=str), var=var)


@pytest.fixture
def train():
    return unknown_species(400, 1)


@pytest.fixture(scope="module")
def new():
    return unknown_species(200, 2)


def run(adata, model):
    return cs.tl.cell_cycle_phase(adata, model=model, copy=True).obs


def error(adata, model, key="angle", **options):
    obs = run(adata, model)
    return cs.metrics.circular_error(obs["cell_cycle_phase"], obs[key], **options)


def test_angles_give_the_users_scale_and_an_honest_uncertainty(train, new):
    train.obs["own"] = 1 - train.obs["angle"]  # Backwards, shifted, and partly negative.
    train.obs.loc[train.obs_names[:50], "own"] = np.nan
    model = cs.tl.train_phase_model(train, "own")
    assert {gene.upper() for gene in CYCLIC} == set(model.genes[: len(CYCLIC)])
    assert model.info["n_cells"] == 350
    obs = run(new, model)
    found = cs.metrics.circular_error(obs["cell_cycle_phase"], 1 - obs["angle"])
    assert found < 0.03
    assert 0.5 < obs["cell_cycle_uncertainty"].mean() / (2 * np.pi * found) < 2.5
    assert not (obs["cell_cycle_stage"] == "G0").any()
    assert not train.uns


@pytest.mark.parametrize("spelling", [{}, {"G1": " g0/g1", "S": "S phase", "G2M": "G2/M"}])
def test_gates_give_stages_and_an_order_within_them(train, new, spelling):
    train.obs["gate"] = train.obs["gate"].replace(spelling).where(np.arange(train.n_obs) >= 20)
    model = cs.tl.train_phase_model(train, "gate")
    obs = run(new, model)
    assert (obs["cell_cycle_stage"].astype(str) == obs["gate"]).mean() > 0.88
    assert model.stage_starts["G1"] == 0
    assert error(new, model) < 0.08


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_no_labels_finds_the_cycle_and_its_direction_from_growth(new, seed):
    model = cs.tl.train_phase_model(unknown_species(400, seed), genes=[*CYCLIC, "absent"])
    assert (len(model.genes), model.info["stages_from"]) == (40, "library sizes")
    assert error(new, model) < 0.05


def test_no_labels_in_a_tissue_with_resting_cells():
    adata = cs.datasets.simulate_cells(600, resting=0.5)
    model = cs.tl.train_phase_model(adata, genes=adata.var_names[adata.var["true_peak"].notna()])
    obs = run(adata, model)
    assert ((obs["cell_cycle_stage"] == "G0") == obs["true_resting"]).mean() > 0.95
    assert error(adata[~adata.obs["true_resting"]], model, "true_phase") < 0.09


@pytest.mark.parametrize("method", ["cellstate", "peco"])
@pytest.mark.parametrize("sign", [1, -1])
def test_stages_are_put_on_the_users_scale(method, sign):
    adata = cs.datasets.simulate_cells(300, n_genes=300, depth=3000)
    adata.obs["own"] = sign * adata.obs["true_phase"] + 2
    model = cs.tl.train_phase_model(adata, "own", method=method, n_genes=30)
    assert (run(adata, model)["cell_cycle_stage"] == run(adata, "cellstate")["cell_cycle_stage"]).mean() > 0.7


def test_peco_chooses_five_cyclic_genes(train, new):
    model = cs.tl.train_phase_model(train, "angle", method="peco")
    assert (model.method, len(model.genes)) == ("peco", 5)
    assert set(model.genes) < {gene.upper() for gene in CYCLIC}
    assert error(new, model) < 0.09


@pytest.mark.parametrize("method", ["cellstate", "peco"])
def test_genes_and_n_genes(train, method):
    listed = ["gene1", "Gene2", "gene3", "gene200"]
    assert set(cs.tl.train_phase_model(train, "angle", method=method, genes=listed).genes) == {
        g.upper() for g in listed
    }
    chosen = cs.tl.train_phase_model(train, "angle", method=method, genes=listed, n_genes=3).genes
    assert set(chosen) == {"GENE1", "GENE2", "GENE3"}


def test_a_model_of_a_panel_applies_to_whole_transcriptomes(train):
    model = cs.tl.train_phase_model(train[:, :60], "angle")
    whole = unknown_species(100, 5, n_genes=300)
    others = ad.AnnData(np.full((100, 20), 5000, np.float32), obs=whole.obs[[]])
    wide = ad.concat([whole, others], axis=1, merge="first")
    pd.testing.assert_frame_equal(run(wide, model), run(whole[:, :60], model))


def test_batch_key_keeps_batch_effects_out_of_the_curves(train):
    train.obs["batch"] = (train.obs["angle"] + np.random.default_rng(0).normal(0, 1.5, 400) > np.pi).astype(
        str
    )
    train.X[(train.obs["batch"] == "True").to_numpy(), 250] *= 8
    options = {"phase_key": "angle", "genes": [*CYCLIC, "gene250"]}
    assert cs.tl.train_phase_model(train, **options).curves.loc["GENE250"].std() > 0.3
    assert cs.tl.train_phase_model(train, **options, batch_key="batch").curves.loc["GENE250"].std() < 0.15


def test_two_runs_give_the_same_model(train):
    first, second = (cs.tl.train_phase_model(train, genes=CYCLIC) for _ in range(2))
    pd.testing.assert_frame_equal(first.curves, second.curves, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phase_key": "degrees"}, "not a phase in radians"),
        ({"phase_key": "share"}, "not a phase in radians"),
        ({"phase_key": "nothing"}, "has no values"),
        ({"phase_key": "few"}, "at least 20 labelled cells"),
        ({"phase_key": "odd"}, r"not stages, such as \['early'\]"),
        ({"phase_key": "two"}, "5 cells of each stage"),
        ({"phase_key": "gate", "batch_key": "gate"}, "Each batch holds one stage"),
        ({"phase_key": "angle", "batch_key": "degrees"}, "under 10 training cells each"),
        ({"phase_key": "gate", "method": "peco"}, "peco learns from measured phases"),
        ({"phase_key": "angle", "method": "oscope"}, "method must be"),
        ({"phase_key": "angle", "n_genes": 1}, "n_genes must be"),
        ({"phase_key": "angle", "genes": ["CDK1", "TOP2A"]}, "Only 0 of the 2 genes of your list"),
        ({}, "needs a list of cell-cycle genes"),
    ],
)
def test_bad_input_names_its_cause(train, options, message):
    angle, gate = train.obs["angle"], train.obs["gate"]
    train.obs = train.obs.assign(
        degrees=np.degrees(angle),
        share=angle / (2 * np.pi),
        nothing=np.nan,
        few=angle.where(np.arange(400) < 15),
        odd=gate.replace("G1", "early"),
        two=gate.replace("S", "G1"),
    )
    with pytest.raises(ValueError, match=message):
        cs.tl.train_phase_model(train, **options)
