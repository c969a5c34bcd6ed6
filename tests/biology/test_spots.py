"""Both main tools on spatial spots."""

import warnings

import numpy as np
import scanpy as sc
from anndata import read_h5ad

import scanpy_cellstate as cs


def annotate(adata, **options):
    cs.tl.cell_cycle_phase(adata, **options)
    cs.tl.developmental_potential(adata, **options)
    return adata.obs[["cell_cycle_phase", "developmental_potential"]]


def test_sections_of_the_heart(data_dir):
    heart = read_h5ad(data_dir / "spatial/human_embryonic_heart_st.h5ad")
    results = annotate(heart, batch_key="section")
    assert np.isfinite(results).all(axis=None)
    assert results["cell_cycle_phase"].between(0, 2 * np.pi).all()
    assert (results.groupby(heart.obs["section"], observed=True).nunique() > 10).all(axis=None)
    cs.tl.potential_bins(heart, n_bins=2, groupby="section")
    upper = (heart.obs["developmental_potential_bin"] == "2").groupby(heart.obs["section"], observed=True)
    np.testing.assert_allclose(upper.mean(), 0.5, atol=0.03)


def test_cancer_has_more_potential_than_stroma(data_dir):
    tumour = read_h5ad(data_dir / "spatial/her2_breast_H1_st.h5ad")
    means = (
        annotate(tumour)["developmental_potential"]
        .groupby(tumour.obs["pathologist_label"], observed=True)
        .mean()
    )
    assert (
        means[["invasive cancer", "cancer in situ"]].min()
        > means[["connective tissue", "adipose tissue"]].max()
    )


def test_very_shallow_visium_spots(data_dir):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names are not unique")
        spots = getattr(sc, "io", sc).read_10x_h5(
            data_dir / "spatial/visium_mouse_embryo_outs/filtered_feature_bc_matrix.h5"
        )
        spots = spots[spots.X.getnnz(axis=1) > 0].copy()
    assert np.isfinite(annotate(spots)).all(axis=None)
