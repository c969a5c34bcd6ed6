import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from anndata import read_h5ad
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate._bulk import differential, pooling

PLANTED = {group: {f"gene{10 * k + i}x" for i in range(10)} for k, group in enumerate("abc")}


def found(table):
    return {group: set(genes) for group, genes in table.groupby("group", observed=True)["gene"]}


@pytest.mark.parametrize("sample_key", [None, "donor"])
def test_planted_signatures_come_back(cells, sample_key):
    table = cs.tl.bin_signatures(cells, groupby="type", sample_key=sample_key)
    assert found(table) == PLANTED
    assert table["log2_fold_change"].mean() == pytest.approx(np.log2(5), abs=0.15)
    assert cs.tl.signature_enrichment(table, PLANTED).groupby("group", observed=True)[
        "term"
    ].first().tolist() == list("abc")


def test_shuffled_groups_have_no_signature(cells):
    cells.obs["type"] = np.random.default_rng(1).permutation(cells.obs["type"])
    assert cs.tl.bin_signatures(cells, groupby="type", min_fold_change=1, n_seeds=1).empty


def test_donors_are_the_replicates(make_cells):
    """Genes vary between donors, and the two groups are different donors: pools of cells are fooled."""
    adata, rng = make_cells(600, fold=1), np.random.default_rng(0)
    adata.obs["donor"] = donor = np.arange(600) // 100
    adata.obs["half"] = donor < 3
    adata.X = rng.poisson(adata.X.toarray() * rng.lognormal(0, 0.5, (6, adata.n_vars))[donor])
    by_pool = cs.tl.bin_signatures(adata, groupby="half", min_fold_change=1.5, n_seeds=1)
    by_donor = cs.tl.bin_signatures(adata, groupby="half", min_fold_change=1.5, sample_key="donor")
    assert len(by_pool) > 20
    assert len(by_donor) <= 3


def test_storage_and_scale_do_not_matter(make_cells, tmp_path):
    adata = make_cells(120, 60)
    adata.X = sparse.csr_matrix(adata.X.multiply(np.arange(120)[:, None] != 5))
    expected = cs.tl.bin_signatures(adata, groupby="type", n_seeds=1)
    assert len(expected) > 20
    totals = np.maximum(adata.X.sum(axis=1).A, 1)
    adata.X = np.log1p(adata.X.toarray() / totals * 1e4)
    adata.write_h5ad(tmp_path / "a.h5ad")
    backed = read_h5ad(tmp_path / "a.h5ad", backed="r")
    pd.testing.assert_frame_equal(cs.tl.bin_signatures(backed, groupby="type", n_seeds=1), expected)
    backed.file.close()


@pytest.mark.parametrize("paired", [False, True])
def test_two_groups_give_pydeseq2s_own_results(paired):
    rng = np.random.default_rng(0)
    groups, donors = np.arange(12) % 2, np.arange(12) // 2
    means = rng.lognormal(5, 1, 40) * rng.lognormal(0, 0.4, (2, 40))[groups]
    counts = rng.poisson(means * rng.gamma(10, 0.1, means.shape))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from pydeseq2.ds import DeseqStats

        metadata = pd.DataFrame({"group": groups, "donor": donors}).astype(str).rename(index=str)
        table = pd.DataFrame(counts).rename(index=str, columns=str)
        data = differential.import_pydeseq2()[0](
            counts=table,
            metadata=metadata,
            design="~donor + group" if paired else "~group",
            n_cpus=1,
            quiet=True,
        )
        data.deseq2()
        stats = DeseqStats(data, contrast=["group", "1", "0"], cooks_filter=False, n_cpus=1, quiet=True)
        stats.summary()
    design = differential.design_matrix(groups, donors if paired else None)
    fit = differential.fit_deseq2(counts, 1e4 * data.obs["size_factors"].to_numpy(), design, lambda: None)
    changes, pvalues = differential.wald_tests(*fit, design, 2)
    np.testing.assert_allclose(changes[1], stats.results_df["log2FoldChange"], atol=0.01)
    np.testing.assert_allclose(np.log(pvalues[1]), np.log(stats.results_df["pvalue"]), rtol=0.15, atol=0.02)


def test_pools_hold_ten_neighbours_of_one_group():
    rng = np.random.default_rng(0)
    points, groups = rng.normal(size=(400, 2)), np.arange(400) % 2
    pools = pooling.neighbour_pools(points, groups, rng)
    assert set(np.bincount(pools)) == {10}
    assert (pd.Series(groups).groupby(pools).nunique() == 1).all()
    assert pd.DataFrame(points).groupby(pools).var().to_numpy().mean() < 0.4


def test_errors_name_the_remedy(cells, monkeypatch):
    cells.obs["one"] = "x"
    with pytest.raises(ValueError, match="no replicates"):
        cs.tl.bin_signatures(cells, groupby="type", sample_key="one")
    with pytest.raises(ValueError, match="1 group"):
        cs.tl.bin_signatures(cells, groupby="one")
    monkeypatch.setitem(sys.modules, "pydeseq2.dds", None)
    with pytest.raises(ImportError, match=r"\[de\]"):
        cs.tl.bin_signatures(cells, groupby="type")
