"""The tools that read cells give one answer whatever the storage, scale and naming."""

import numpy as np
import pytest

import scanpy_cellstate as cs


def results(adata, bulk):
    fractions = cs.tl.deconvolve(adata, bulk, groupby="cell_type")
    return np.vstack([fractions, cs.tl.marker_shares(adata, ["TOP2A", "STMN2"], groupby="cell_type").T])


@pytest.fixture(scope="module")
def bulk(plain_cells):
    return plain_cells.to_df().groupby(plain_cells.obs["batch"], observed=True).sum()


@pytest.fixture(scope="module")
def expected(plain_cells, bulk):
    return results(plain_cells, bulk)


@pytest.mark.parametrize(
    "any_form",
    ["dense", "backed csr", "lazy zarr", "dask csr", "log2 cpm", "scaled, with raw", "mouse ensembl"],
    indirect=True,
)
def test_forms_agree(any_form, bulk, expected):
    np.testing.assert_allclose(results(any_form, bulk), expected, atol=0.02)
