import pytest
from forms import FORMS, ensembl, make

import scanpy_cellstate as cs
from scanpy_cellstate._access import canonical_genes, storage


@pytest.fixture(scope="session")
def plain_cells():
    """Half of the demo cells, as CSR counts under current symbols. Do not change them."""
    adata = cs.datasets.neurogenesis()[::2]
    adata = adata[:, adata.X.getnnz(axis=0) >= 25].copy()
    adata.var_names = list(canonical_genes(adata.var))
    adata = adata[:, ~adata.var_names.duplicated()]
    return adata[:, [name.startswith("ENSMUSG") for name in ensembl(adata, "mouse")]].copy()


@pytest.fixture(params=FORMS)
def any_form(request, plain_cells, tmp_path, monkeypatch):
    """``plain_cells`` in each storage type, scale and naming, cut into several blocks."""
    monkeypatch.setattr(storage, "BLOCK_VALUES", 2**17)
    monkeypatch.setattr(storage, "PANEL_VALUES", 2**18)
    adata = make(request.param, plain_cells, tmp_path)
    yield adata
    adata.file.close()
