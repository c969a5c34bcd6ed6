import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad

import scanpy_cellstate as cs

BIN = "developmental_potential_bin"


def scored(values, **columns):
    return AnnData(obs=pd.DataFrame({"developmental_potential": values, **columns}).rename(index=str))


def test_bins_are_equal_and_ordered(tmp_path):
    values = np.random.default_rng(0).normal(size=103)
    adata = scored(values)
    cs.tl.potential_bins(adata)
    adata.write_h5ad(tmp_path / "a.h5ad")
    bins = read_h5ad(tmp_path / "a.h5ad").obs[BIN]
    assert bins.cat.ordered
    assert list(bins.cat.categories) == [str(i) for i in range(1, 11)]
    assert set(bins.value_counts()) == {10, 11}
    assert bins.cat.codes.iloc[np.argsort(values)].is_monotonic_increasing


def test_ties_share_a_bin_and_nan_has_none():
    adata = scored([1, 2, 2, 2, np.nan, 3, 4])
    assert cs.tl.potential_bins(adata, n_bins=2, copy=True).obs[BIN].cat.codes.tolist() == [
        0,
        0,
        0,
        0,
        -1,
        1,
        1,
    ]
    assert BIN not in adata.obs
    with pytest.warns(UserWarning, match="9 of 10 bins are empty"):
        cs.tl.potential_bins(scored([1.0] * 20))


def test_bins_within_groups():
    adata = scored([1, 2, 30, 40], patient=list("aabb"))
    cs.tl.potential_bins(adata, n_bins=2, groupby="patient")
    assert adata.obs[BIN].tolist() == ["1", "2", "1", "2"]


def test_errors_name_the_remedy(cells):
    with pytest.raises(KeyError, match="developmental_potential\\(adata"):
        cs.tl.potential_bins(cells)
    with pytest.raises(KeyError, match="potential_bins"):
        cs.tl.marker_shares(cells, "gene1x")
    with pytest.raises(ValueError, match="whole number"):
        cs.tl.potential_bins(scored([1, 2]), n_bins=2.5)
    with pytest.raises(KeyError, match="NOPE"):
        cs.tl.marker_shares(cells, ["gene1x", "NOPE"], groupby="type")


def test_marker_shares_count_cells(cells):
    cells.obs.loc["cell0", "type"] = np.nan
    detected = cells.to_df() > 0
    expected = pd.DataFrame({"one": detected["gene3x"], "both": detected["gene3x"] & detected["gene12x"]})
    shares = cs.tl.marker_shares(cells, {"one": "GENE3X", "both": ["gene3x", "gene12x"]}, groupby="type")
    np.testing.assert_allclose(shares, expected.groupby(cells.obs["type"], observed=True).mean())
    assert list(shares.index) == list("abc")
