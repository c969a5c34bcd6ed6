"""Every tool that reads expression gives one answer, whatever the storage, scale and gene names."""

import numpy as np
import pandas as pd
import pytest
from forms import BEYOND_MEMORY, IN_MEMORY, make
from tools import phase, potential

import scanpy_cellstate as cs
from scanpy_cellstate._access import canonical_genes


def pve(adata):
    cs.tl.cyclic_trends(adata, phase_key="angle")
    values = pd.Series(np.asarray(adata.var["cyclic_pve"]), index=canonical_genes(adata.var))
    return values[~values.index.duplicated()]


def run_all(adata, angle):
    adata.obs["angle"] = angle
    return {
        "phase": phase(adata),
        "peco": phase(adata, model="peco"),
        "potential": potential(adata),
        "cycle-free potential": potential(adata, cycle_free=True),
        "pve": pve(adata),
    }


@pytest.fixture(scope="module")
def angle(plain_cells):
    return cs.tl.cell_cycle_phase(plain_cells, copy=True).obs["cell_cycle_phase"].to_numpy()


@pytest.fixture(scope="module")
def expected(plain_cells, angle):
    return run_all(plain_cells.copy(), angle)


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")  # From this test's own column.
def test_results_agree(any_form, angle, expected):
    results = run_all(any_form, angle)
    pve_found = results.pop("pve")
    np.testing.assert_allclose(pve_found, expected["pve"][pve_found.index], atol=5e-3)
    for name, values in results.items():
        np.testing.assert_allclose(values, expected[name], atol=0.01 * np.ptp(expected[name]), err_msg=name)


@pytest.mark.parametrize("form", [*IN_MEMORY, *BEYOND_MEMORY])
def test_regression_agrees(form, plain_cells, tmp_path):
    plain = cs.tl.cell_cycle_phase(plain_cells, copy=True)[:, :1000].copy()
    plain.X = plain.X.log1p().ceil()  # Whole numbers, for the forms that store integers.
    adata = make(form, plain, tmp_path)
    for cells in adata, plain:
        cs.pp.regress_out_cycle(cells)
    result = adata.layers["cycle_regressed"]
    assert hasattr(result, "compute") == form.startswith(("dask", "lazy"))
    order = adata.var_names.get_indexer(plain.var_names)
    np.testing.assert_allclose(np.asarray(result)[:, order], plain.layers["cycle_regressed"], atol=1e-3)
    adata.file.close()
