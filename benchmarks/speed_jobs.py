"""One call of every public function and plot, each on what the calls before it have made."""

import io
from collections.abc import Callable, Iterator

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import scanpy_cellstate as cs

Job = tuple[str, Callable[[], object]]
TRAINING_CELLS = 20_000
"""Training takes labelled cells, of which no study has more."""


def pdf_bytes(plot: Callable[..., object], *args: object, **options: object) -> int:
    """Draw a plot and save it."""
    figure = np.ravel(plot(*args, show=False, **options))[0].figure
    figure.savefig(file := io.BytesIO(), format="pdf")
    plt.close(figure)
    return file.tell()


def tool(name: str, *args: object, label: str = "", into: dict | None = None, **options: object) -> Job:
    module, function = name.split(".")

    def run() -> None:
        result = getattr(getattr(cs, module), function)(*args, **options)
        if into is not None:
            into[function] = result

    return name + label, run


def plot(name: str, *args: object, **options: object) -> Job:
    return f"pl.{name}", lambda: pdf_bytes(getattr(cs.pl, name), *args, **options)


def add_layout(adata: ad.AnnData) -> None:
    """Made-up coordinates, with an island for each source."""
    rng = np.random.default_rng(1)
    centres = 6.0 * np.column_stack(divmod(adata.obs["source"].cat.codes.to_numpy(), 3))
    adata.obsm["X_umap"] = adata.obsm["spatial"] = centres + rng.normal(size=(adata.n_obs, 2))
    adata.obs["measured"] = rng.uniform(0, 2 * np.pi, adata.n_obs)


def cell_plots(adata: ad.AnnData) -> Iterator[Job]:
    """The plots whose cost can grow with the cells, and the tools that they need."""
    yield tool("tl.cyclic_trends", adata)
    yield tool("tl.potential_field", adata)
    yield tool("tl.potential_bins", adata)
    yield tool("tl.compare_phases", adata, "source")
    for name in (
        "cell_cycle_phase", "phase_potential", "overview", "phase_density", "stage_shares",
        "developmental_potential",
    ):  # fmt: skip
        yield plot(name, adata, "source")
    yield plot("phase_agreement", adata, "measured")
    for name in (
        "cyclic_trends", "cyclic_heatmap", "compare_phases", "phase_embedding", "potential_embedding",
        "potential_field", "phase_spatial", "potential_spatial", "potential_genes", "potential_bins",
    ):  # fmt: skip
        yield plot(name, adata)


def cell_jobs(adata: ad.AnnData) -> Iterator[Job]:
    add_layout(adata)
    made: dict = {}
    for name, options in {
        "cell_cycle_phase": [{"model": "peco"}, {"adapt": False}, {"batch_key": "source"}],
        "developmental_potential": [
            *({"method": method} for method in ("fitdevo", "ccat", "cytotrace", "gene_counts")),
            {"adapt": False},
            {"batch_key": "source"},
            {"cycle_free": True},
        ],
    }.items():
        for option in options:
            ((key, value),) = option.items()
            yield tool(f"tl.{name}", adata, label=f"({key}={value!r})", **option)
        yield tool(f"tl.{name}", adata)
    yield from cell_plots(adata)

    variable = adata[:, np.argsort(-adata.X.getnnz(axis=0))[:2000]].copy()
    variable.X = variable.X.log1p()
    yield tool("pp.regress_out_cycle", variable, label=" (2,000 genes)")
    yield plot("regress_out_cycle", variable)
    del variable

    labelled = adata[:TRAINING_CELLS].copy()
    labelled.obs["time"] = -labelled.obs["developmental_potential"].rank() // (labelled.n_obs / 4)
    yield tool("tl.train_phase_model", labelled, "cell_cycle_phase", label="(method='peco')", method="peco")
    yield tool("tl.train_phase_model", labelled, "cell_cycle_phase", into=made)
    yield plot("train_phase_model", made["train_phase_model"])
    yield tool("tl.train_gene_weights", [labelled], "time", into=made)
    yield plot("train_gene_weights", made["train_gene_weights"])
    del labelled
    yield from biology_jobs(adata)


def biology_jobs(adata: ad.AnnData) -> Iterator[Job]:
    made: dict = {}
    rng = np.random.default_rng(0)
    n_samples = min(adata.n_obs // 100, 500)
    pools = rng.choice(adata.n_obs, (n_samples, 100))
    bulk = ad.AnnData(np.vstack([np.asarray(adata.X[pool].sum(axis=0)) for pool in pools]), var=adata.var[[]])
    bulk.obs = bulk.obs.assign(days=rng.exponential(900, n_samples), died=rng.random(n_samples) < 0.6)
    gene_sets = {f"set {i}": list(rng.choice(adata.var_names, 100)) for i in range(5000)}

    yield tool("tl.marker_shares", adata, ["SOX2", "MKI67"], into=made)
    yield tool("tl.bin_signatures", adata, into=made)
    signatures = made["bin_signatures"]
    yield tool("tl.signature_enrichment", signatures, gene_sets, into=made)
    yield tool("tl.signature_scores", signatures, bulk)
    yield tool("tl.signature_survival", signatures, bulk, time_key="days", event_key="died", into=made)
    yield tool("tl.deconvolve", adata, bulk, into=made)
    yield tool("tl.fraction_trends", made["deconvolve"], bulk.obs["days"], into=made)
    for name in made.keys() - {"signature_enrichment"}:
        yield plot(name, made[name])
    yield plot("signature_enrichment", made["signature_enrichment"], max_fdr=1)
    yield plot("kaplan_meier", made["signature_survival"])


def imaging_jobs(n_wells: int) -> Iterator[Job]:
    made: dict = {}
    yield tool("datasets.simulate_wells", n_wells, size=256, into=made)
    wells, images = made["simulate_wells"]
    side = int(np.sqrt(n_wells / 24))
    tiles = images.iloc[: side**2]
    field = {
        name: np.block([list(row) for row in tiles[name].to_numpy().reshape(side, side)]) for name in tiles
    }
    yield tool("pp.fucci_from_images", wells, images)
    yield tool("pp.segment_nuclei", field["dapi"], into=made)
    yield tool("pp.fucci_from_fields", pd.DataFrame({name: [plane] for name, plane in field.items()}))
    yield tool("pp.correct_plate_effects", wells, ["fucci_egfp", "fucci_mcherry"], plate_key="plate")
    yield tool("pp.well_qc", wells, above=["n_genes"], doublet_models=[["concentration", "total_counts"]])
    yield tool("tl.fucci_phase", wells)
    yield plot("segment_nuclei", field["dapi"], made["segment_nuclei"])
    for name in ("fucci_from_images", "correct_plate_effects", "well_qc", "fucci_phase"):
        yield plot(name, wells)


def data_jobs(n_cells: int) -> Iterator[Job]:
    for name in ("neurogenesis", "hsiao2020", "pancreas", "breast_tumor", "nki"):
        yield tool(f"datasets.{name}")
    yield tool("datasets.simulate_cells", n_cells // 10)
    first, second = np.random.default_rng(0).uniform(0, 6, (2, n_cells))
    for name in ("circular_error", "align_phases", "order_agreement", "stage_auc"):
        yield tool(f"metrics.{name}", first, second.round())
