"""Rebuild the embedded gene weights: ``python training/potential_weights.py``.

It reads every file in the folder ``potency`` of ``CELLSTATE_DATA``, and nothing else.
"""

import os
from collections.abc import Collection
from pathlib import Path

import anndata as ad

import scanpy_cellstate as cs
from scanpy_cellstate.tl._gene_weights import EMBEDDED_PATH


def read_courses() -> dict[str, ad.AnnData]:
    """The training files by name, with a time that rises as cells differentiate."""
    courses = {}
    for path in sorted(Path(os.environ["CELLSTATE_DATA"], "potency").glob("*.h5ad")):
        adata = ad.read_h5ad(path)
        adata.obs["time"] = -adata.obs["potency_rank"]
        if adata.uns["provenance"]["units"].startswith(("log2", "ln(")):
            adata.uns["log1p"] = {"base": 2 if "log2" in adata.uns["provenance"]["units"] else None}
        courses[path.stem] = adata
    return courses


def study_of(adata: ad.AnnData) -> str:
    return adata.uns["provenance"]["study"]


def train(courses: Collection[ad.AnnData]) -> cs.tl.GeneWeights:
    studies = [study_of(adata) for adata in courses]
    measured = "measured" if any("measured" in adata.varm for adata in courses) else None
    return cs.tl.train_gene_weights(
        courses, "time", series_key="series", studies=studies, measured_key=measured
    )


if __name__ == "__main__":
    weights = train(read_courses().values())
    weights.save(EMBEDDED_PATH, overwrite=True)
    print(weights)
