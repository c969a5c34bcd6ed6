"""Accuracy of developmental potential on unseen studies: ``python benchmarks/potential_accuracy.py``.

The weights are trained again without each study in turn. It reads ``CELLSTATE_DATA``, and takes minutes.
"""

import os
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import scanpy_cellstate as cs

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from potential_weights import read_courses, study_of, train

DATA = Path(os.environ["CELLSTATE_DATA"])
PEERS = {"FitDevo": "peer_fitdevo", "CCAT": "peer_ccat", "CytoTRACE": "peer_cytotrace"}
VARIANTS = {
    "default": {},
    "maternal=False": {"maternal": False},
    "adapt=False": {"adapt": False},
    "cycle_free": {"cycle_free": True},
    "batch=stage": {"batch_key": "stage"},
}
N_FOLDS = 4
"""Studies of bulk and pseudo-bulk samples are left out in this many groups."""


def potential(adata: ad.AnnData, **options) -> pd.Series:
    cs.tl.developmental_potential(adata, **options)
    return adata.obs["developmental_potential"].copy()


def thinned(adata: ad.AnnData) -> ad.AnnData:
    """A random half of the cells keep a quarter of their counts. TPM and the like are rounded first."""
    rng = np.random.default_rng(0)
    counts = sparse.csr_matrix(adata.X, dtype=float, copy=True)
    chosen = np.repeat(rng.random(adata.n_obs) < 0.5, np.diff(counts.indptr))
    counts.data[chosen] = rng.binomial(np.rint(counts.data[chosen]).astype(int), 0.25)
    counts.eliminate_zeros()
    return ad.AnnData(counts, obs=adata.obs.copy(), var=adata.var.copy())


def measure(adata: ad.AnnData, scores: dict[str, pd.Series]) -> list[dict]:
    order, series = adata.obs["potency_rank"], adata.obs["series"]
    return [
        {
            "study": study_of(adata),
            "score": name,
            "Spearman": cs.metrics.order_agreement(score, order, series=series),
            "AUC": cs.metrics.stage_auc(score, order, series=series),
        }
        for name, score in scores.items()
    ]


def show(title: str, rows: list[dict], value: str, columns: list[str]) -> None:
    table = pd.DataFrame(rows).pivot_table(index="study", columns="score", values=value)[columns]
    backwards = (table < (0.5 if value == "AUC" else 0)).sum()
    table.loc["mean"] = table.mean()
    print(f"\n{title}\n{table.round(2).to_string()}\nbackwards: {backwards.to_dict()}")


def single_cells(courses: dict[str, ad.AnnData], studies: list[str]) -> None:
    rows = []
    for study in studies:
        weights = train([adata for adata in courses.values() if study_of(adata) != study])
        for adata in courses.values():
            if study_of(adata) == study and is_single_cell(adata):
                scores = {name: potential(adata, weights=weights, **kw) for name, kw in VARIANTS.items()}
                scores["thinned"] = potential(thinned(adata), weights=weights)
                rows += measure(adata, scores | {name: adata.obs[key] for name, key in PEERS.items()})
    show("Spearman correlation with the true order", rows, "Spearman", ["default", *PEERS])
    show("AUC between the first and the last stage", rows, "AUC", ["default", *PEERS])
    show("Spearman correlation under other settings", rows, "Spearman", [*VARIANTS, "thinned"])


def bulk(courses: dict[str, ad.AnnData], studies: list[str]) -> None:
    rows, names = [], ["default", "maternal=False", "adapt=False"]
    for left_out in (studies[fold::N_FOLDS] for fold in range(N_FOLDS)):
        weights = train([adata for adata in courses.values() if study_of(adata) not in left_out])
        for adata in courses.values():
            if study_of(adata) in left_out:
                scores = {name: potential(adata, weights=weights, **VARIANTS[name]) for name in names}
                rows += measure(adata, scores | {"FitDevo": potential(adata, method="fitdevo")})
    show("Bulk and pseudo-bulk studies, Spearman correlation", rows, "Spearman", [*names, "FitDevo"])


def cell_lines() -> None:
    """The share of the score's variance that two harmonics of phase explain, within each line."""
    adata = ad.read_h5ad(DATA / "cycle" / "mixology_dropseq.h5ad")
    cs.tl.cell_cycle_phase(adata)
    angles = np.outer(adata.obs["cell_cycle_phase"], [1, 2])
    design = np.column_stack([np.ones(adata.n_obs), np.cos(angles), np.sin(angles)])
    table = {}
    for name in ("default", "cycle_free"):
        score = potential(adata, **VARIANTS[name]).to_numpy()
        for line, cells in adata.obs.groupby("cell_line", observed=True).indices.items():
            fitted = design[cells] @ np.linalg.lstsq(design[cells], score[cells])[0]
            table.setdefault(name, {})[line] = fitted.var() / score[cells].var()
            table.setdefault("chance", {})[line] = (design.shape[1] - 1) / (len(cells) - 1)
    table = pd.DataFrame(table)[["default", "cycle_free", "chance"]]
    table.loc["mean"] = table.mean()
    print(f"\nVariance explained by phase in growing cell lines\n{table.round(3).to_string()}")


def is_single_cell(adata: ad.AnnData) -> bool:
    return adata.uns["provenance"]["kind"] == "single-cell"


if __name__ == "__main__":
    courses = read_courses()
    of_cells = sorted({study_of(adata) for adata in courses.values() if is_single_cell(adata)})
    single_cells(courses, of_cells)
    bulk(courses, sorted({study_of(adata) for adata in courses.values()} - set(of_cells)))
    cell_lines()
