"""An object with every result that the plots read, made up so that the right picture is known."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

TAU = 2 * np.pi
STARTS = {"G1": 0.0, "S": 2.5, "G2M": 4.4}
GENES = ["Top2a", "Mki67", "Pcna", "Hist1h4c", "Actb", "Gapdh", "Sox2", "Neurod1"]


def made_up(n=300, n_groups=3, name="type {}"):
    rng = np.random.default_rng(0)
    group = np.arange(n) % n_groups
    phase = rng.vonmises(group * 1.5 + 1, 1.0) % TAU
    stage = np.searchsorted(list(STARTS.values()), phase, side="right")
    stage[rng.random(n) < 0.7 * group / n_groups] = 0
    potential = rng.normal(0.3 + 0.4 * group / n_groups, 0.08)
    peaks = np.array([4.8, 5.2, 2.6, 3.4, 1.0, 0.3, 1.8, 6.0])
    counts = rng.poisson(8 * np.exp(np.cos(phase[:, None] - peaks))).astype(np.float32)

    adata = AnnData(sparse.csr_matrix(counts))
    adata.var_names = GENES
    adata.obs["type"] = pd.Categorical.from_codes(group, [name.format(i) for i in range(n_groups)])
    adata.obs["cell_cycle_phase"] = phase
    adata.obs["cell_cycle_stage"] = pd.Categorical.from_codes(stage, ["G0", *STARTS], ordered=True)
    adata.obs["fucci_phase"] = (phase + 1) % TAU
    adata.obs["developmental_potential"] = potential
    adata.obsm["X_umap"] = np.column_stack([10 * potential, np.sin(phase) + group])
    adata.obsm["spatial"] = 100.0 * np.column_stack(np.divmod(np.arange(n), int(n**0.5) + 1))
    adata.var["developmental_potential_weight"] = [0.9, 0.5, 0.2, np.nan, 0.0, -0.1, 1.2, -0.8]
    grid = np.arange(100) * TAU / 100
    adata.var["cyclic_peak"] = peaks
    adata.var["cyclic_pve"] = [0.5, 0.4, 0.3, 0.6, 0.01, 0.02, 0.1, 0.05]
    adata.var["cyclic_fdr"] = [0.001, 0.001, 0.001, 0.001, 0.9, 0.8, 0.01, 0.2]
    adata.var["cycle_regressed_pve_before"] = adata.var["cyclic_pve"]
    adata.var["cycle_regressed_pve_after"] = adata.var["cyclic_pve"] / 10
    adata.uns["cycle_regressed"] = {"pve_before": 0.25, "pve_after": 0.02}
    adata.varm["cyclic_trend"] = 7 + np.cos(grid - peaks[:, None])
    adata.uns["cell_cycle"] = {"stage_starts": dict(STARTS)}
    adata.uns["cyclic"] = {"grid": grid, "cells_per_bin": np.ones(100), "phase_key": "cell_cycle_phase"}
    adata.uns["potential_field"] = {
        "basis": "umap",
        "potential_key": "developmental_potential",
        "positions": np.array([[4.0, 0.0], [5.0, 1.0]]),
        "arrows": np.array([[-0.5, 0.0], [-0.3, -0.2]]),
    }
    return adata
