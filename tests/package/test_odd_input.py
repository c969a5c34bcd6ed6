import anndata as ad
import numpy as np
import pandas as pd
import pytest
from forms import make, round_trip, tutorial, with_matrix
from scipy import sparse
from tools import MAIN_TOOLS

import scanpy_cellstate as cs

each_tool = pytest.mark.parametrize("tool", MAIN_TOOLS)


@each_tool
@pytest.mark.parametrize("n_cells", [1, 3])
def test_a_few_cells(tool, n_cells, plain_cells):
    assert np.isfinite(tool(plain_cells[:n_cells].copy())).all()
    alone, among = (tool(cells.copy(), adapt=False) for cells in (plain_cells[:n_cells], plain_cells))
    np.testing.assert_allclose(alone, among[:n_cells], atol=1e-3)


@each_tool
def test_constant_genes_and_identical_cells(tool, plain_cells):
    counts = plain_cells.X.toarray()
    counts[:, ::3], counts[:, 1::7] = 0, 2
    assert np.isfinite(tool(with_matrix(plain_cells, counts))).all()
    results = tool(with_matrix(plain_cells, counts[[0] * len(counts)]))
    np.testing.assert_allclose(results, results[[0] * len(counts)], atol=1e-4, equal_nan=False)


@each_tool
def test_an_empty_cell_changes_no_other(tool, plain_cells):
    counts = np.insert(plain_cells.X.toarray(), [0, 70], 0, axis=0)
    with pytest.warns(UserWarning, match="2 of 202 cells have no counts") as caught:
        results = tool(ad.AnnData(sparse.csr_matrix(counts), var=plain_cells.var.copy()))
    assert len(caught) == 1
    assert np.isnan(results[[0, 71]]).all()
    np.testing.assert_allclose(np.delete(results, [0, 71], axis=0), tool(plain_cells.copy()), atol=1e-4)


@each_tool
def test_runs_are_identical_and_leave_the_matrix_alone(tool, plain_cells, tmp_path):
    adata = make("genes in another order", plain_cells, tmp_path)
    arrays = adata.X.data, adata.X.indices, adata.X.indptr
    before = [array.copy() for array in arrays]
    np.testing.assert_array_equal(tool(adata), tool(adata))
    for array, original in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, original)


@each_tool
def test_a_view_takes_results_without_touching_its_parent(tool, plain_cells):
    parent = plain_cells.copy()
    np.testing.assert_array_equal(tool(parent[:100]), tool(parent[:100].copy()))
    assert list(parent.obs) == list(plain_cells.obs)


def spoilt(adata, value):
    adata = adata.copy()
    adata.X.data[adata.X.indptr[150]] = value
    return adata


@each_tool
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: spoilt(a, np.nan), "NaN or infinite"),
        (lambda a: spoilt(a, np.inf), "NaN or infinite"),
        (lambda a: tutorial(a, keep=None), "scaled"),
        (lambda a: a[:0].copy(), "no cells"),
        (lambda a: a[:, :0].copy(), "no genes"),
        (lambda a: with_matrix(a, a.X * 0), "no cell has any counts"),
        (lambda a: ad.AnnData(a.X), r"Only 0 of the \d+ genes"),
    ],
)
def test_a_failed_call_leaves_the_object_as_it_was(tool, spoil, message, plain_cells):
    adata = spoil(plain_cells)
    before = repr(adata)
    with pytest.raises(ValueError, match=message):
        tool(adata)
    assert repr(adata) == before


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_results_survive_a_round_trip_and_plot(name, plain_cells, tmp_path):
    adata = cs.tl.cell_cycle_phase(plain_cells, batch_key="batch", rng=np.random.default_rng(0), copy=True)
    cs.tl.developmental_potential(adata, cycle_free=True)
    cs.tl.cyclic_trends(adata)
    back = round_trip(adata, tmp_path / name)
    for slot in ("obs", "var"):
        for column, values in getattr(adata, slot).items():
            pd.testing.assert_series_equal(
                getattr(back, slot)[column], values, check_index=False, check_categorical=False
            )
    assert back.obs["cell_cycle_stage"].cat.ordered
    assert list(back.uns["cell_cycle"]["genes_missing"]) == list(adata.uns["cell_cycle"]["genes_missing"])
    drawn = [
        [
            np.asarray(points.get_offsets())
            for axes in cs.pl.overview(cells, show=False)
            for points in axes.collections
        ]
        for cells in (adata, back)
    ]
    np.testing.assert_array_equal(np.concatenate(drawn[0]), np.concatenate(drawn[1]))
