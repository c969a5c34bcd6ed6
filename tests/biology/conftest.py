"""Cells with planted markers, and cohorts with a planted hazard."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse


@pytest.fixture(scope="session")
def make_cells():
    def make(n=450, n_genes=150, fold=5.0, seed=0):
        """Groups a, b and c of rising depth; genes 0-9, 10-19 and 20-29 are their markers."""
        rng = np.random.default_rng(seed)
        group = np.arange(n) % 3
        profiles = np.tile(np.random.default_rng(0).lognormal(0, 0.7, n_genes), (3, 1))
        for k in range(3):
            profiles[k, 10 * k : 10 * k + 10] *= fold
        profiles /= profiles.sum(axis=1, keepdims=True)
        means = profiles[group] * 3 * n_genes * (1 + group[:, None]) * rng.gamma(5, 0.2, (n, n_genes))
        obs = pd.DataFrame(
            {"type": pd.Categorical(np.array(list("abc"))[group]), "donor": np.arange(n) * 5 // n},
            index=[f"cell{i}" for i in range(n)],
        )
        var = pd.DataFrame(index=[f"gene{i}x" for i in range(n_genes)])
        return AnnData(sparse.csr_matrix(rng.poisson(means).astype(np.float32)), obs=obs, var=var)

    return make


@pytest.fixture
def cells(make_cells):
    return make_cells()


@pytest.fixture(scope="session")
def make_cohort():
    def make(n=300, ratio=2.5, seed=0):
        """Log2 expression of three signatures; the upper half of the third has ``ratio`` times the hazard."""
        rng = np.random.default_rng(seed)
        levels = np.repeat(rng.normal(size=(n, 3)), 2, axis=1) + rng.normal(8, 0.3, (n, 6))
        cohort = pd.DataFrame(levels, columns=["ESR1", "GATA3", "KRT5", "KRT14", "CDK1", "TOP2A"])
        score = cohort[["CDK1", "TOP2A"]].mean(axis=1)
        death, end = rng.exponential(1000 / ratio ** (score > score.median())), rng.uniform(100, 2000, n)
        cohort["days"], cohort["died"] = np.minimum(death, end), (death < end).astype(int)
        return cohort.rename(index=str)

    return make


@pytest.fixture
def gene_lists():
    return {"1": ["ESR1", "GATA3"], "2": ["KRT5", "KRT14"], "3": ["CDK1", "TOP2A"]}
