"""What happens between the calls: joining, subsetting, and running a tool again."""

import anndata as ad
import numpy as np
import pytest
from forms import quiet
from tools import MAIN_TOOLS

import scanpy_cellstate as cs
from scanpy_cellstate._access import Expression, group_codes, refuse_padded_genes


def join(*studies):
    with quiet():
        return ad.concat(studies, join="outer", label="study", index_unique="-")


@pytest.fixture
def scored(plain_cells):
    adata = cs.tl.cell_cycle_phase(plain_cells, copy=True)
    cs.tl.developmental_potential(adata)
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    return adata


@pytest.mark.parametrize("tool", MAIN_TOOLS)
def test_a_panel_padded_with_zeros_is_refused(tool, plain_cells):
    joined = join(plain_cells, plain_cells[:, ::8])
    with pytest.raises(ValueError, match="outer join"):
        tool(joined)
    with pytest.raises(ValueError, match="outer join"):
        tool(joined[np.random.default_rng(0).permutation(joined.n_obs)].copy(), batch_key="study")


def test_unlike_tissues_species_and_depths_are_not_taken_for_padding(data_dir):
    names = ["cycle/neurogenesis_10x", "cycle/intestine_10x", "cycle/leng_h1_fucci", "potency/grun_marrow"]
    names += ["potency/deng2014_embryo", "potency/tabula_muris_lineages", "spatial/her2_breast_H1_st"]
    joined = join(*(ad.read_h5ad(data_dir / f"{name}.h5ad")[:64] for name in names))
    assert refuse_padded_genes(Expression(joined), group_codes(joined, "study")[0]) is None


def test_results_of_an_earlier_run_are_refused(scored):
    cs.tl.potential_bins(scored)
    cs.tl.potential_field(scored)
    cs.tl.cyclic_trends(scored)
    cs.tl.compare_phases(scored, "batch", n_draws=99)
    uses = {
        "potential_bins": lambda adata: cs.tl.marker_shares(adata, ["SOX2"]),
        "cyclic_trends": lambda adata: cs.pl.cyclic_trends(adata, ["TOP2A"], show=False),
        "potential_field": lambda adata: cs.pl.potential_field(adata, show=False),
        "compare_phases": lambda adata: cs.pl.compare_phases(adata, show=False),
    }
    reordered, subset = scored[::-1].copy(), scored[:150].copy()
    cs.tl.cell_cycle_phase(scored, model="peco")
    cs.tl.developmental_potential(scored, cycle_free=True)
    for tool, use in uses.items():
        use(reordered)
        with pytest.raises(ValueError, match=f"out of date.*{tool}"):
            use(scored)
        if tool in ("potential_bins", "cyclic_trends"):
            use(subset)
        else:
            with pytest.raises(ValueError, match="out of date"):
                use(subset)


def test_circular_genes_are_marked_after_a_join(scored):
    joined = join(scored[:100], scored[100:])
    cs.tl.cyclic_trends(joined)
    assert set(joined.var_names[joined.var["cyclic_circular"]]) == set(
        scored.var.query("cell_cycle_used").index
    )


def test_scanpy_is_given_the_stage_colours(scored):
    assert scored.uns["cell_cycle_stage_colors"][0] == "#C8C8C8"
    scored.uns["cell_cycle_stage_colors"] = ["k", "r", "g", "b"]
    cs.tl.cell_cycle_phase(scored)
    assert scored.uns["cell_cycle_stage_colors"] == ["k", "r", "g", "b"]


def test_shares_of_the_cycle_are_not_taken_for_radians(scored):
    scored.obs["share"] = scored.obs["cell_cycle_phase"] / (2 * np.pi)
    with pytest.raises(ValueError, match="from 0 to 1"):
        cs.tl.cyclic_trends(scored, phase_key="share")


def test_a_model_from_a_panel_of_cycling_cells_still_finds_rest():
    panel = cs.datasets.simulate_cells(300, n_genes=20)
    adata = cs.datasets.neurogenesis()
    cs.tl.cell_cycle_phase(adata, model=cs.tl.train_phase_model(panel, "true_phase"))
    resting = (adata.obs["cell_cycle_stage"] == "G0").groupby(adata.obs["cell_type"], observed=True).mean()
    assert resting["neurons"] > 0.8
    assert resting["cycling_progenitors"] < 0.4
