import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scanpy_cellstate as cs

GENES = [f"FAKE{i}" for i in range(200)]


def course(seed, times=(0, 1, 5), n=90):
    """The first 20 genes fall with time, and the next 20 rise."""
    rng = np.random.default_rng(seed)
    time = np.resize(times, n)
    progress = pd.Series(time).rank(pct=True).to_numpy()
    slopes = np.repeat([-1.5, 1.5, 0], [20, 20, 160])
    counts = rng.poisson(5 * np.exp(np.outer(progress - 0.5, slopes)) * rng.lognormal(0, 0.3, (n, 1)))
    obs = pd.DataFrame({"day": time}, index=[f"{seed}-{i}" for i in range(n)])
    return ad.AnnData(counts.astype(np.float32), obs=obs, var=pd.DataFrame(index=GENES))


def train(adatas, **options):
    return cs.tl.train_gene_weights(adatas, "day", **options).weights.reindex(GENES)


@pytest.mark.parametrize("times", [(0, 1), (0, 1, 5), np.linspace(0, 1, 150)], ids=["2", "3", "continuous"])
def test_finds_the_genes_and_orders_a_new_course(potential, times):
    weights = train(course(0, times, n=150))
    assert set(weights.nlargest(20).index) == set(GENES[:20])
    assert set(weights.nsmallest(20).index) == set(GENES[20:40])
    new = course(1)
    assert cs.metrics.order_agreement(potential(new, weights=weights), -new.obs["day"]) > 0.9


def test_fitdevo_recipe_against_pandas():
    courses = [course(0), course(1)[:, 5:], course(2)[:, 2:]]
    table = {}
    for i, adata in enumerate(courses):
        logs = np.log1p(1e4 * adata.to_df().div(adata.X.sum(axis=1), axis=0))
        table[i] = logs.corrwith(-adata.obs["day"].rank(method="dense"))
    table = pd.DataFrame(table).dropna(thresh=2)
    expected = table.mean(axis=1) / np.sqrt((table**2).sum(axis=1) / (table.count(axis=1) - 1))
    np.testing.assert_allclose(train(courses, method="fitdevo"), expected.reindex(GENES), atol=1e-4)


def test_time_as_categories_and_with_gaps():
    adata = course(0)
    expected = train(adata[3:])
    names = adata.obs["day"].map({0: "E9.5", 1: "E10.5", 5: "adult"}).mask(np.arange(90) < 3)
    adata.obs["day"] = pd.Categorical(names, categories=["E9.5", "E10.5", "unused", "adult"], ordered=True)
    np.testing.assert_allclose(train(adata), expected)
    adata.obs["day"] = adata.obs["day"].cat.as_unordered()
    with pytest.raises(TypeError, match="has no order"):
        train(adata)


def test_series_and_studies_have_equal_say():
    a, b, other = course(0), course(1, times=(100, 200)), course(2)
    joined = ad.concat({"a": a, "b": b}, label="series")
    other.obs["series"] = "only"
    expected = train([a, b, other], studies=["x", "x", "y"])
    np.testing.assert_allclose(train([joined, other], series_key="series"), expected, atol=1e-9)
    np.testing.assert_allclose(train([a, a, a, other], studies=list("xxxy")), train([a, other]), atol=1e-9)


def test_a_gene_that_one_stage_did_not_measure_gets_no_weight():
    adata = course(0)
    adata.X[adata.obs["day"] == 5, 100] = 0
    assert train(adata)["FAKE100"] > 0.1
    adata.obs["series"] = "all cells"
    adata.varm["measured"] = pd.DataFrame({"all cells": np.arange(200) != 100}, index=GENES)
    weights = train(adata, series_key="series", measured_key="measured")
    assert list(weights.index[weights.isna()]) == ["FAKE100"]


def test_training_needs_an_order():
    with pytest.raises(ValueError, match="two different times") as error:
        train({"good": course(0), "flat": course(1, times=(3,))})
    assert "flat" in error.value.__notes__[0]
    with pytest.raises(ValueError, match="empty"):
        train([])
    with pytest.raises(ValueError, match="one name for each"):
        train([course(0)], studies=["a", "b"])


def test_every_form_of_weights_gives_one_score(tmp_path, potential):
    import rdata
    from rdata.conversion import convert_python_to_r_data

    adata = course(0)
    trained = cs.tl.train_gene_weights({"mine": adata}, "day")
    trained.save(tmp_path / "weights.npz")
    with pytest.raises(FileExistsError):
        trained.save(tmp_path / "weights.npz")
    assert cs.tl.GeneWeights.load(tmp_path / "weights.npz").studies == ("mine",)
    vector = convert_python_to_r_data(trained.weights.to_numpy())
    vector.object.attributes = convert_python_to_r_data(
        pd.DataFrame(columns=trained.weights.index)
    ).object.attributes
    vector.object.info.attributes = True
    rdata.unparser.unparse_file(tmp_path / "weights.RDS", vector)
    expected = potential(adata, weights=trained)
    for weights in (
        tmp_path / "weights.npz",
        str(tmp_path / "weights.RDS"),
        3 * trained.weights.rename(str.lower),
    ):
        np.testing.assert_allclose(potential(adata, weights=weights), expected, atol=1e-6)


def test_files_that_hold_no_weights(tmp_path, potential):
    import rdata

    rdata.write_rds(tmp_path / "unnamed.rds", np.arange(3.0))
    (tmp_path / "text.rds").write_text("gene,weight")
    (tmp_path / "text.npz").write_text("gene,weight")
    for name, message in (
        ("unnamed.rds", "genes as its names"),
        ("text.rds", "damaged"),
        ("text.npz", "damaged"),
    ):
        with pytest.raises(ValueError, match=message):
            potential(course(0), weights=tmp_path / name)
