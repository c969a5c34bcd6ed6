"""Phase on the real studies. ``benchmarks/phase_accuracy.py`` has the full table."""

from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import scanpy_cellstate as cs


def read(data_dir, name):
    return ad.read_h5ad(data_dir / "cycle" / f"{name}.h5ad")


@pytest.fixture
def recipe(data_dir, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")
    return __import__("phase_default")


def test_the_recipe_rebuilds_the_embedded_model(recipe):
    rebuilt, embedded = recipe.train(), cs.tl.PhaseModel.load("cellstate")
    assert len(set(rebuilt.genes) & set(embedded.genes)) >= 195
    assert (rebuilt.curves - embedded.curves).abs().mean().mean() < 0.02


def test_the_recipe_beats_tricycle_on_a_study_left_out(recipe, data_dir):
    adata, model = read(data_dir, "hsiao_ipsc"), recipe.train(leave_out=["hsiao_ipsc"])
    cs.tl.cell_cycle_phase(adata, model=model, library_size_key="total_counts")
    assert (
        cs.metrics.circular_error(adata.obs["cell_cycle_phase"], adata.obs["fucci_phase"], align="rotate")
        < 0.148
    )


@pytest.mark.parametrize(
    ("options", "limit"),
    [({}, 0.125), ({"method": "peco", "genes": ["CDK1", "UBE2C", "TOP2A", "H4C5", "H4C3"]}, 0.145)],
)
def test_one_person_left_out(data_dir, options, limit):
    adata, size = read(data_dir, "hsiao_ipsc"), {"library_size_key": "total_counts"}
    phase = np.empty(adata.n_obs)
    for rows in adata.obs.groupby("individual", observed=True).indices.values():
        others = np.setdiff1d(np.arange(adata.n_obs), rows)
        model = cs.tl.train_phase_model(adata[others], "fucci_phase", **options, **size)
        phase[rows] = cs.tl.cell_cycle_phase(adata[rows], model=model, copy=True, **size).obs[
            "cell_cycle_phase"
        ]
    assert cs.metrics.circular_error(phase, adata.obs["fucci_phase"]) < limit


def test_embedded_peco_agrees_with_r(data_dir):
    adata = read(data_dir, "hsiao_ipsc")
    cs.tl.cell_cycle_phase(adata, model="peco", library_size_key="total_counts")
    assert cs.metrics.circular_error(adata.obs["cell_cycle_phase"], adata.obs["peer_peco"]) < 0.035


def test_no_labels(data_dir):
    adata = read(data_dir, "u2os_fucci")
    cs.tl.cell_cycle_phase(adata, model=cs.tl.train_phase_model(adata, genes=adata.var_names))
    assert (
        cs.metrics.circular_error(adata.obs["cell_cycle_phase"], adata.obs["fucci_phase"], align="flip")
        < 0.12
    )
