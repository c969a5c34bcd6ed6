"""Draw the README's figure and the gallery in plots.md: ``python docs/make_figures.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from PIL import Image

import scanpy_cellstate as cs

FIGURES = Path(__file__).parent / "figures"


def save(axes, name, dpi=80):
    """Save with a palette of 256 colours, which makes the file a third of the size."""
    path = FIGURES / f"{name}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.ravel(axes)[0].figure.savefig(path, dpi=dpi)
    plt.close("all")
    Image.open(path).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        path, optimize=True
    )


def scored(adata):
    cs.tl.cell_cycle_phase(adata)
    cs.tl.developmental_potential(adata)
    return adata


def demo_cells():
    adata = scored(cs.datasets.neurogenesis())
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(lambda name: name.replace("_", " "))
    save(cs.pl.overview(adata, "cell_type"), "overview", dpi=130)
    save(cs.pl.cell_cycle_phase(adata, "cell_type"), "plots/circle")
    save(cs.pl.phase_potential(adata, "cell_type"), "plots/joint")


def stem_cells():
    adata = cs.datasets.hsiao2020()
    cs.tl.cell_cycle_phase(adata)
    save(cs.pl.cell_cycle_phase(adata, "UBE2C"), "plots/circle_gene")
    save(cs.pl.phase_agreement(adata, align="rotate"), "plots/agreement")
    cs.tl.compare_phases(adata, "individual", sample_key="plate")
    save(cs.pl.compare_phases(adata), "plots/compare")
    cs.tl.cyclic_trends(adata)
    save(cs.pl.cyclic_trends(adata), "plots/trends")
    save(cs.pl.cyclic_heatmap(adata, n_genes=25), "plots/heatmap")
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    cs.pp.regress_out_cycle(adata)
    save(cs.pl.regress_out_cycle(adata), "plots/regression")


def pancreas():
    adata = scored(cs.datasets.pancreas())
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata, 30)
    sc.pp.neighbors(adata)
    sc.tl.umap(adata)
    cs.tl.potential_field(adata)
    save(cs.pl.phase_embedding(adata), "plots/phase_umap")
    save(cs.pl.potential_field(adata), "plots/field")
    save(cs.pl.developmental_potential(adata, "stage"), "plots/potential")
    save(cs.pl.potential_genes(adata, 6), "plots/genes")


def tumour():
    save(cs.pl.potential_spatial(scored(cs.datasets.breast_tumor())), "plots/spatial")


if __name__ == "__main__":
    plt.switch_backend("agg")
    demo_cells()
    stem_cells()
    pancreas()
    tumour()
