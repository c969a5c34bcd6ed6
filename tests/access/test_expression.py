import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from forms import normalised, quiet, tutorial, with_matrix
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from scanpy_cellstate._access import Expression, write_results


def everything(adata, genes=None, **options):
    expr = Expression(adata, **options)
    return expr.take(np.arange(adata.n_obs), expr.select(genes))


def test_every_form_gives_the_counts_back(any_form, plain_cells):
    block, counts = everything(any_form, plain_cells.var_names), plain_cells.X.toarray()
    np.testing.assert_allclose(block.dense(), counts, rtol=1e-5)
    np.testing.assert_allclose(block.totals, counts.sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(
        block.lognorm().toarray(), np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)), atol=1e-4
    )
    expr = Expression(any_form)
    sample = expr.sample(30, expr.select(plain_cells.var_names[:50]), rng=1)
    np.testing.assert_array_equal(sample.rows, Expression(plain_cells).sample_rows(30, rng=1))
    np.testing.assert_allclose(sample.dense(), counts[sample.rows, :50], rtol=1e-5)


@given(
    seed=st.integers(0, 99),
    n_cells=st.sampled_from([1, 3, 40]),
    mean=st.sampled_from([0.3, 3, 100]),
    total=st.sampled_from([1e3, 1e4, 1e6]),
    base=st.sampled_from([None, 1.8, 2, np.e, 5, 10]),
)
def test_counts_are_recovered_from_any_scale(seed, n_cells, mean, total, base):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean * rng.lognormal(-1, 1.6, (n_cells, 1500)))
    adata = normalised(ad.AnnData(sparse.csr_matrix(counts)), total, base)
    np.testing.assert_allclose(everything(adata).dense(), counts, rtol=2e-3)


@pytest.mark.parametrize("base", [2, np.e, 10, 4])
def test_the_base_of_log_tpm_is_found_from_the_totals(base):
    tpm = normalised(ad.AnnData(sparse.csr_matrix(np.random.default_rng(0).lognormal(0, 2, (20, 900)))), 1e6)
    scale = Expression(normalised(tpm, 1e6, base)).scale
    assert (scale.kind, scale.guessed) == ("log", False)
    assert scale.base == pytest.approx(base, rel=1e-3)


def test_tiny_values_do_not_overflow():
    values = np.random.default_rng(0).lognormal(2, 2, (4, 200)).astype(np.float32)
    values[:, 0] = 1e-40
    block = everything(ad.AnnData(values))
    assert not block.counted.any()
    np.testing.assert_allclose(
        block.dense() / block.totals[:, None], values / values.sum(1)[:, None], atol=1e-6
    )


@pytest.mark.parametrize(("keep", "name"), [("counts", "layers['counts']"), ("raw", "raw.X")])
def test_the_choice_is_logged_and_recorded(plain_cells, keep, name, caplog):
    with caplog.at_level(logging.INFO, "scanpy_cellstate"):
        expr = Expression(tutorial(plain_cells, keep=keep))
    assert name in caplog.text
    record = expr.record(expr.select(["TOP2A", "NOT-A-GENE"]))
    assert (record["matrix"], list(record["genes_missing"])) == (name, ["NOT-A-GENE"])


def test_raw_with_all_genes_beats_counts_of_some(plain_cells):
    adata = tutorial(plain_cells, keep="raw")
    adata.layers["counts"] = plain_cells.X[:, ::3]
    expr = Expression(adata)
    assert expr.stored.name == "raw.X"
    assert Expression(adata, use_raw=False).stored.name == "layers['counts']"
    genes = expr.select(plain_cells.var_names[[3, 1, 0]])
    np.testing.assert_array_equal(expr.to_var(genes, np.array([7.0, 8, 9]), np.nan)[:3], [9, 7, np.nan])


def test_a_stale_log_mark_is_not_believed(plain_cells):
    adata = normalised(plain_cells, 100)
    adata.uns["log1p"] = {"base": 2}
    assert Expression(adata).scale.kind == "linear"


def test_scaled_values_say_what_to_keep(plain_cells):
    uncentred = normalised(plain_cells, 1e4, np.e).X.toarray()
    for adata in (
        tutorial(plain_cells, keep=None),
        with_matrix(plain_cells, uncentred / uncentred.std(axis=0)),
    ):
        with pytest.raises(ValueError, match=r"scaled.*layers\['counts'\].*adata.raw"):
            Expression(adata)


def test_counts_joined_with_logarithms_are_refused(plain_cells):
    with quiet():
        joined = ad.concat([plain_cells, normalised(plain_cells, 1e4, np.e)])
    with pytest.raises(ValueError, match="counts for some cells and logarithms for others"):
        Expression(joined)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN or inf"), (np.inf, "NaN or inf"), (-1, "negative")]
)
def test_a_bad_value_is_found_in_any_row(value, message):
    counts = np.ones((2000, 4))
    counts[100, 2] = value
    with pytest.raises(ValueError, match=message):
        everything(ad.AnnData(counts), ["0"])


@pytest.mark.parametrize("scale", [None, np.e])
def test_library_sizes_of_a_panel(plain_cells, scale):
    adata = plain_cells.copy() if scale is None else normalised(plain_cells, 1e4, scale)
    totals = np.ravel(plain_cells.X.sum(axis=1))
    panel = adata[:, :300].copy()
    panel.obs["total"], panel.obs["factor"] = totals, totals / totals.mean() / 100
    np.testing.assert_allclose(everything(panel, library_size_key="total").totals, totals)
    with pytest.raises(ValueError, match="whole transcriptome"):
        everything(panel, library_size_key="factor")


def test_samples_skip_empty_cells_and_share_among_groups():
    counts = np.ones((300, 4))
    padded = np.insert(counts, [0, 50, 50], 0, axis=0)
    kept = np.flatnonzero(padded.any(axis=1))
    rows = Expression(ad.AnnData(counts)).sample_rows(40, rng=0)
    np.testing.assert_array_equal(Expression(ad.AnnData(padded)).sample_rows(40, rng=0), kept[rows])
    groups = np.repeat([0, 1, 2], [200, 96, 4])
    rows = Expression(ad.AnnData(counts)).sample_rows(40, rng=0, groups=groups)
    assert list(np.bincount(groups[rows])) == [18, 18, 4]


def test_a_failed_write_adds_nothing():
    adata = ad.AnnData(np.ones((3, 2)), obs=pd.DataFrame({"old": [1, 2, 3]}, index=list("abc")))
    before = adata.obs.copy()
    with pytest.raises(ValueError, match="shape"):
        write_results(adata, obs={"old": np.zeros(3), "new": np.zeros(3)}, obsm={"bad": np.zeros((5, 2))})
    with pytest.raises(ValueError, match="without '/'"):
        write_results(adata, obs={"new": np.zeros(3), "a/b": np.zeros(3)})
    pd.testing.assert_frame_equal(adata.obs, before)


@pytest.mark.parametrize("base", [2, np.e, 10])
def test_the_base_of_rounded_logarithms(plain_cells, base):
    adata = normalised(plain_cells[:, :700], 1e3, base)
    adata.X.data = adata.X.data.round(3)
    scale = Expression(adata[:, :500]).scale
    assert (scale.base, scale.guessed) == (base, False)


def test_antibodies_are_not_genes():
    var = pd.DataFrame({"feature_types": ["Gene Expression"] * 2 + ["Antibody Capture"] * 2})
    var.index = ["CD4", "CDK1", "CD4-1", "CD14"]
    adata = ad.AnnData(sparse.csr_matrix([[1, 2, 900, 500.5]], dtype=np.float32), var=var)
    block = everything(adata)
    assert (block.dense().tolist(), block.totals.tolist()) == ([[1, 2]], [3])
    assert adata.X.sum() == 1403.5
