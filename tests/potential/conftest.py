import pytest

import scanpy_cellstate as cs


@pytest.fixture(scope="session")
def simulated():
    return cs.datasets.simulate_cells(400, resting=0.4, n_genes=2200)


@pytest.fixture
def cells(simulated):
    return simulated.copy()


@pytest.fixture(scope="session")
def potential():
    """The score as a Series, leaving the object alone."""

    def run(adata, **options):
        return cs.tl.developmental_potential(adata, copy=True, **options).obs["developmental_potential"]

    return run
