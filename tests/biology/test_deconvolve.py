import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import optimize, sparse

import scanpy_cellstate as cs
from scanpy_cellstate._bulk import deconvolution


@pytest.fixture
def mixed(make_cells):
    """Sums of other cells than the reference's, with their true fractions of RNA and of cells."""
    others, rng = make_cells(900, seed=1), np.random.default_rng(0)
    member = pd.get_dummies(others.obs["type"]).to_numpy(dtype=float)
    draws = rng.multinomial(3000, rng.dirichlet(np.ones(3), 8) @ member.T / 300)
    rna = (draws * others.X.sum(axis=1).A1) @ member
    bulk = pd.DataFrame(draws @ others.X, [f"s{i}" for i in range(8)], others.var_names)
    return bulk, rna / rna.sum(axis=1, keepdims=True), draws @ member / 3000


def test_fractions_of_rna_and_of_cells(cells, mixed):
    bulk, rna, by_cell = mixed
    assert np.abs(rna - by_cell).max() > 0.1
    table = cs.tl.deconvolve(cells, bulk, groupby="type")
    np.testing.assert_allclose(table, rna, atol=0.03)
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert (list(table.index), list(table.columns)) == (list(bulk.index), list("abc"))
    np.testing.assert_allclose(
        cs.tl.deconvolve(cells, bulk, groupby="type", fraction_of="cells"), by_cell, atol=0.03
    )
    np.testing.assert_allclose(cs.tl.deconvolve(cells, bulk[2:3], groupby="type"), table[2:3], atol=1e-4)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: 1e6 * x.div(x.sum(axis=1), axis=0),
        lambda x: np.log2(x + 1).round(2),
        lambda x: np.log1p(x),
        lambda x: AnnData(sparse.csr_matrix(x), var=pd.DataFrame(index=x.columns)),
        lambda x: x.rename(columns=str.upper).iloc[:, ::-1].assign(tissue="gut"),
    ],
)
def test_forms_of_bulk_data_agree(cells, mixed, form):
    expected = cs.tl.deconvolve(cells, mixed[0], groupby="type")
    np.testing.assert_allclose(cs.tl.deconvolve(cells, form(mixed[0]), groupby="type"), expected, atol=0.01)


def test_outliers_and_gaps_do_little_harm(cells, mixed):
    bulk, rna, _ = mixed
    bulk.iloc[:, [0, 50, 51]] *= 1000
    bulk.iloc[::2, 12:15] = np.nan
    np.testing.assert_allclose(cs.tl.deconvolve(cells, bulk, groupby="type"), rna, atol=0.1)


def test_quality_exposes_a_foreign_sample_and_an_empty_one_gets_nan(cells, mixed):
    bulk = mixed[0]
    bulk.iloc[0], bulk.iloc[1] = bulk.iloc[0].to_numpy()[::-1].copy(), 0
    with pytest.warns(UserWarning, match="1 of 8 bulk samples"):
        table = cs.tl.deconvolve(cells, bulk, groupby="type")
    fit = pd.DataFrame(table.attrs["quality"]).set_index("sample")["correlation"]
    assert fit["s0"] < 0.5
    assert fit[2:].min() > 0.98
    assert table.isna().any(axis=1).tolist() == [False, True] + 6 * [False]


def test_noise_of_the_reference_does_not_flatten_fractions(make_cells):
    reference, others = make_cells(60, 2000, fold=1), make_cells(600, 2000, fold=1, seed=1)
    effects = np.random.default_rng(0).lognormal(0, 0.15, (3, 2000))
    for adata in reference, others:
        adata.X = np.random.default_rng(1).poisson(adata.X.toarray() * effects[adata.obs["type"].cat.codes])
    pure = others.to_df().groupby(others.obs["type"], observed=True).sum()
    assert np.diag(cs.tl.deconvolve(reference, pure, groupby="type")).min() > 0.88


def test_solver_and_variances_match_independent_answers():
    rng = np.random.default_rng(0)
    a, y = rng.random((3, 30, 5)), rng.random((3, 30)) - 0.2
    found = deconvolution.solve_nonnegative(a.mT @ a, np.einsum("sgk,sg->sk", a, y))
    np.testing.assert_allclose(found, [optimize.nnls(*pair)[0] for pair in zip(a, y, strict=True)], atol=1e-6)

    counts = rng.poisson(rng.gamma(2, 2, (200, 4)))
    moments = deconvolution.group_moments(
        sparse.csr_matrix(counts), counts.sum(axis=1), np.zeros(200, int), 1
    )
    resampled = counts[rng.integers(200, size=(3000, 200))].sum(axis=1)
    expected = (resampled / resampled.sum(axis=1, keepdims=True)).var(axis=0)
    np.testing.assert_allclose(
        deconvolution.make_reference(moments, np.array([200])).variances[0], expected, rtol=0.1
    )


def test_correlation_method_follows_each_group(cells, mixed):
    table = cs.tl.deconvolve(cells, mixed[0], groupby="type", method="correlation")
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert table.corrwith(pd.DataFrame(mixed[1], table.index, table.columns)).min() > 0.85


def test_bad_bulk_data_is_refused(cells, mixed):
    bulk = mixed[0]
    logs = np.log2(bulk + 1)
    for bad, error, text in [
        (bulk.T, ValueError, "transpose"),
        (logs - logs.mean(), ValueError, "log ratios"),
        (bulk.assign(gene0x=np.inf), ValueError, "infinite"),
        (bulk.astype({"gene4x": str}), TypeError, "gene4x"),
        (bulk.to_numpy(), TypeError, "DataFrame"),
    ]:
        with pytest.raises(error, match=text):
            cs.tl.deconvolve(cells, bad, groupby="type")


def test_time_course_figure():
    fractions = pd.DataFrame(
        {"1": [0.1, 0.2, 0.7], "2": [0.2, 0.5, 0.2], "3": 0.0, "4": [0.7, 0.3, 0.1]}, list("xyz")
    )
    stages = pd.Categorical(["adult", "E9", "E12"], ["E9", "E12", "adult"], ordered=True)
    for time in [0, 3, 7], pd.Series(stages, list("zxy")):
        trends = cs.tl.fraction_trends(fractions, time)
        np.testing.assert_allclose(trends["correlation"], [-1, 0, np.nan, 1])
        assert trends.attrs["trend"] == 1
    with pytest.raises(TypeError, match="no order"):
        cs.tl.fraction_trends(fractions, ["d2", "d10", "d20"])


@pytest.mark.parametrize("logged", [False, True])
def test_five_tissues(data_dir, logged):
    adata = read_h5ad(data_dir / "bulk/mixture_five_tissues.h5ad")
    adata.obs["tissue"] = adata.obs_names.where(adata.obs["kind"] == "pure")
    bulk = adata[adata.obs["kind"] == "mixture"]
    table = cs.tl.deconvolve(adata, np.log2(bulk.to_df() + 1) if logged else bulk, groupby="tissue")
    assert (
        np.corrcoef(table.to_numpy().ravel(), bulk.obs["frac_" + table.columns].to_numpy().ravel())[0, 1]
        > 0.95
    )
