"""Accuracy, calibration and speed of the cyclic trends, and what the regression leaves.

Run as ``CELLSTATE_DATA=... python benchmarks/trend_accuracy.py``.
"""

import os
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import scanpy_cellstate as cs

DATA = Path(os.environ["CELLSTATE_DATA"]) / "cycle"
LEVELS = (0.05, 0.01, 0.001)


def published() -> None:
    adata = ad.read_h5ad(DATA / "hsiao_ipsc.h5ad")
    cs.tl.cyclic_trends(adata, phase_key="fucci_phase", library_size_key="total_counts")
    var = adata.var
    print(f"Correlation with the published PVE: {var['cyclic_pve'].corr(var['published_pve']):.3f}")
    print("Top genes:", *var.nlargest(5, "cyclic_pve")["symbol"])
    print(f"FDR under 5%: {(var['cyclic_fdr'] < 0.05).sum()} of {adata.n_vars}")
    print(f"Least p-value: {var['cyclic_pvalue'].min():.0e}")


def false_positives(adata: ad.AnnData, phases: list[np.ndarray]) -> dict[str, float]:
    """Shares of small p-values in the detected genes, and in those with 30 cells or fewer."""
    detected = np.asarray((adata.X > 0).sum(axis=0)).ravel()
    runs = []
    for phase in phases:
        adata.obs["angle"] = phase
        cs.tl.cyclic_trends(adata, phase_key="angle")
        runs.append(adata.var["cyclic_pvalue"].to_numpy())
    p = np.array(runs)
    rates = {f"p < {level}": (p[:, detected > 0] < level).mean() for level in LEVELS}
    return {**rates, "sparse, p < 0.05": (p[:, (detected > 0) & (detected <= 30)] < 0.05).mean()}


def flat_genes(phase: np.ndarray, n_genes: int, rng: np.random.Generator) -> ad.AnnData:
    """Overdispersed genes with no trend, in cells whose depth doubles through the cycle."""
    means = np.outer(
        2 ** (phase / (2 * np.pi)) * rng.lognormal(0, 0.3, len(phase)), np.geomspace(2e-3, 5, n_genes)
    )
    return ad.AnnData(sparse.csr_matrix(rng.negative_binomial(4, 4 / (4 + means)), dtype=np.float32))


def calibration(rng: np.random.Generator) -> None:
    rows = {}
    for name in ("neurogenesis_10x", "leng_h1_fucci"):
        adata = ad.read_h5ad(DATA / f"{name}.h5ad")
        rows[f"{name}, even"] = false_positives(adata, list(rng.uniform(0, 2 * np.pi, (5, adata.n_obs))))
        rows[f"{name}, crowded"] = false_positives(adata, list(rng.vonmises(1, 4, (5, adata.n_obs))))
    phase = rng.uniform(0, 2 * np.pi, 2000)
    rows["depth doubles with phase"] = false_positives(flat_genes(phase, 10_000, rng), [phase])
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2%}".format))


def speed(rng: np.random.Generator) -> None:
    adata = cs.datasets.simulate_cells(888, n_genes=11_040, depth=130_000, rng=rng)[:, :11_040].copy()
    start = time.process_time()
    cs.tl.cyclic_trends(adata, phase_key="true_phase")
    print(
        f"{adata.n_vars} genes by {adata.n_obs} cells: {time.process_time() - start:.1f} s of processor time"
    )


def regression() -> None:
    """The phase is inferred, and the check uses the measured one."""
    for name, size_key in (("u2os_fucci", None), ("hsiao_ipsc", "total_counts")):
        adata = ad.read_h5ad(DATA / f"{name}.h5ad")
        cs.tl.cell_cycle_phase(adata, library_size_key=size_key)
        totals = np.asarray(adata.obs[size_key] if size_key else adata.X.sum(axis=1)).reshape(-1, 1)
        adata.X = np.log1p(1e4 * sparse.csr_matrix(adata.X).toarray() / totals)
        cs.pp.regress_out_cycle(adata)
        shares = []
        for layer in (None, "cycle_regressed"):
            cs.pp.regress_out_cycle(adata, phase_key="fucci_phase", layer=layer, key_added="check")
            shares.append(adata.uns["check"]["pve_before"])
        print(f"{name}: the FUCCI phase explains {shares[0]:.1%} before and {shares[1]:.1%} after")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    published()
    calibration(generator)
    speed(generator)
    regression()
