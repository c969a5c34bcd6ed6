"""Deconvolution, the time-course figure and the cancer analysis, on real data.

Run as ``python benchmarks/biology_accuracy.py [mixtures] [time] [cancer]``, with CELLSTATE_DATA set.
"""

import itertools
import os
import sys
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import optimize, sparse

import scanpy_cellstate as cs

DATA = Path(os.environ["CELLSTATE_DATA"])
BIN = "developmental_potential_bin"
DROPLETS = ["cycle/intestine_10x", "cycle/neurogenesis_10x", "potency/bastidas_pancreas"]
TIME_COURSES = [
    ("cycle/neurogenesis_10x", "potency/barry2017_neural"),
    ("cycle/neurogenesis_10x", "potency/jaffe2015_cortex"),
    ("potency/gong_ipsc_cardiomyocyte", "potency/omeara2015_heart"),
    ("potency/grun_marrow", "potency/ludwig2019_erythroid"),
]
BLOOD = {  # Sorted populations, and the droplet clusters that match them by name.
    "HSC": "hematopoietic.stem.cell",
    "NK": "natural.killer.cell",
    "CD4": "CD4+.naive.T.cell",
    "B": "naive.B.cell",
    "pDC": "plasmacytoid.dendritic.cell",
    "Mono": "CD14+.monocyte.type.1",
    "Ery": "erythroid.cell.type.2",
}
COHORTS = {
    "breast_gse3143_survival": ("os_months", "os_event"),
    "breast_nki_survival": ("t_os", "e_os"),
    "breast_tcga_survival": ("os_days", "os_event"),
}


def read(name: str) -> ad.AnnData:
    adata = ad.read_h5ad(DATA / f"{name}.h5ad")
    adata.X = sparse.csr_matrix(adata.X)
    return adata


def binned(name: str, n_bins: int, method: str = "cellstate") -> ad.AnnData:
    adata = read(name)
    cs.tl.developmental_potential(adata, method=method)
    cs.tl.potential_bins(adata, n_bins=n_bins)
    return adata


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)


def pearson(found: np.ndarray, truth: np.ndarray) -> float:
    return np.corrcoef(np.ravel(found), np.ravel(truth))[0, 1]


def weighted_nnls(reference: ad.AnnData, bulk: pd.DataFrame, groupby: str) -> np.ndarray:
    """The simple peer: NNLS on profiles that sum to one, squared errors weighted by one over the mean."""
    profiles = reference.to_df().groupby(reference.obs[groupby], observed=True).sum()
    profiles = profiles.div(profiles.sum(axis=1), axis=0)
    profiles = profiles.loc[:, profiles.any() & profiles.columns.isin(bulk.columns)]
    weights = profiles.mean() ** -0.5
    found = np.array(
        [optimize.nnls((profiles * weights).T, y)[0] for y in (bulk[profiles.columns] * weights).to_numpy()]
    )
    return found / found.sum(axis=1, keepdims=True)


def compare(reference: ad.AnnData, bulk: pd.DataFrame, groupby: str, truth: np.ndarray) -> dict[str, float]:
    robust = cs.tl.deconvolve(reference, bulk, groupby=groupby).to_numpy()
    return {
        "robust": pearson(robust, truth),
        "robust RMSE": np.sqrt(np.mean((robust - truth) ** 2)),
        "weighted NNLS": pearson(weighted_nnls(reference, bulk, groupby), truth),
        "correlation": pearson(
            cs.tl.deconvolve(reference, bulk, groupby=groupby, method="correlation"), truth
        ),
    }


def pure(adata: ad.AnnData, names: list[str]) -> ad.AnnData:
    reference = adata[names].copy()
    reference.obs["type"] = pd.Categorical(names, names)
    return reference


def held_out_bins(adata: ad.AnnData, seed: int) -> dict[str, float]:
    """Half of the cells are the reference; 20 mixtures each sum 500 draws from the other half."""
    rng = np.random.default_rng(seed)
    codes, depths = adata.obs[BIN].cat.codes.to_numpy(), np.ravel(adata.X.sum(axis=1))
    held_out = rng.permutation(adata.n_obs) < adata.n_obs // 2
    member = np.eye(4)[codes] * held_out[:, None]
    chances = rng.dirichlet(np.ones(4), 20) @ (member / member.sum(axis=0)).T
    draws = rng.multinomial(500, chances)
    bulk = pd.DataFrame(draws @ adata.X, columns=adata.var_names)
    rna = (draws * depths) @ member / (draws @ depths)[:, None]
    reference = adata[~held_out].copy()
    cells = cs.tl.deconvolve(reference, bulk, fraction_of="cells")
    return {**compare(reference, bulk, BIN, rna), "robust, cells": pearson(cells, draws @ member)}


def mixtures() -> None:
    tissues = read("bulk/mixture_five_tissues")
    mixed = tissues[tissues.obs["kind"] == "mixture"]
    truth = mixed.obs.filter(like="frac_")
    reference = pure(tissues, [name.removeprefix("frac_") for name in truth])
    rows = {"five tissues (target 0.95)": compare(reference, mixed.to_df(), "type", truth.to_numpy())}

    sorted_cells = read("potency/corces2016_blood").to_df().loc[list(BLOOD)]
    truth = np.random.default_rng(0).dirichlet(np.ones(len(BLOOD)), 20)
    bulk = 1e7 * pd.DataFrame(truth, columns=list(BLOOD)) @ sorted_cells.div(sorted_cells.sum(axis=1), axis=0)
    reference = pure(read("potency/hca_census_b_lineage"), list(BLOOD.values()))
    rows["blood, across platforms"] = compare(reference, bulk, "type", truth)

    for name, method in itertools.product(DROPLETS, ["cellstate", "fitdevo"]):
        adata = binned(name, 4, method)
        splits = pd.DataFrame([held_out_bins(adata, seed) for seed in range(5)])
        rows[f"four {method} bins, {name} (target 0.85)"] = {
            **splits.mean(),
            "worst split": splits["robust"].min(),
        }
    show("Pearson's r with the true fractions", pd.DataFrame(rows).T)


def time_courses() -> None:
    rows = {}
    for cells, series in TIME_COURSES:
        adata, bulk = binned(cells, 10), read(series)
        row = rows[cells, series] = {}
        for method in "robust", "correlation":
            fractions = cs.tl.deconvolve(adata, bulk, method=method)
            trends = cs.tl.fraction_trends(fractions, -bulk.obs["potency_rank"])
            row |= {method: trends.attrs["trend"], f"{method}: bins": trends["correlation"].count()}
    show("Bin number against each bin's correlation with reverse time", pd.DataFrame(rows).T)


def cancer() -> None:
    tumour = binned("spatial/her2_breast_H1_st", 10)
    show("Spots by the pathologist's label", pd.crosstab(tumour.obs["pathologist_label"], tumour.obs[BIN]))
    show("Marker shares", cs.tl.marker_shares(tumour, ["ERBB2", "MKI67", "CD44", "ACTB"]).T)
    signatures = cs.tl.bin_signatures(tumour)
    genes = signatures.groupby("group", observed=False)["gene"]
    show("Signatures", genes.agg(n="size", first=lambda names: ", ".join(names[:6])))

    for name, (time_key, event_key) in COHORTS.items():
        for continuous in False, True:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*patients are left out")  # The table counts them.
                table = cs.tl.signature_survival(
                    signatures,
                    read(f"bulk/{name}"),
                    time_key=time_key,
                    event_key=event_key,
                    continuous=continuous,
                )
            trend = f"trend {table.attrs['trend']:.2f}, p {table.attrs['trend_pvalue']:.2g}"
            show(f"{name}, {'per SD' if continuous else 'median split'}: {trend}", table.query("n_genes > 0"))

    terms = cs.tl.signature_enrichment(signatures, DATA / "genes/go_bp_human.gmt.gz")
    best = terms.groupby("group", observed=True).head(3)
    show("GO terms", best[["group", "description", "n_overlap", "n_term", "fdr"]])


if __name__ == "__main__":
    parts = {"mixtures": mixtures, "time": time_courses, "cancer": cancer}
    for part in sys.argv[1:] or parts:
        parts[part]()
