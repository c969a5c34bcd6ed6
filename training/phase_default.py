"""Learn the default phase model: ``python training/phase_default.py``, with ``CELLSTATE_DATA`` set."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from scanpy_cellstate._access import Expression
from scanpy_cellstate._cycle import ring_labels
from scanpy_cellstate._cycle.circle import STAGES, TURN, best_starts, bumps, grid, stage_densities, wrap
from scanpy_cellstate._cycle.library_size import coverage
from scanpy_cellstate._cycle.ring import (
    N_STATES,
    RESTING_LEVEL,
    Cells,
    Ring,
    marker_level,
    size_precision,
    state_posterior,
    summarise,
)
from scanpy_cellstate._cycle.ring_adapt import adapt
from scanpy_cellstate._cycle.ring_fit import N_ARCS, Study, assemble, fit_curves
from scanpy_cellstate._resources import RESOURCES
from scanpy_cellstate.metrics import align_phases
from scanpy_cellstate.tl._phase_model import PhaseModel

VERSION = "1"
N_FIRST_GENES, N_GENES = 80, 200
ROUNDS = 5
MOST_CELLS = 1200

GAINS = (0.4, 0.7, 1.0, 1.4)
"""The amplitudes that a cell may have: from pluripotent cells to progenitors in a tissue."""

TEMPERATURE = 0.25

CYCLING_LEVEL = 0.15
"""Cells with a lower marker level are left out of the curves."""

READOUT_WIDTH = 0.3


@dataclass(frozen=True)
class Source:
    """A file, and what is known about its design."""

    folder: str
    batch_key: str | None = None
    growing: bool = False
    """An unsorted line in which nearly all cells cycle."""
    curves: bool = True
    """Whether it has enough well-measured cycling cells to shape the curves."""


SOURCES = {
    "u2os_fucci": Source("cycle", growing=True),
    "hsiao_ipsc": Source("cycle", "individual", growing=True),
    "leng_h1_fucci": Source("cycle"),
    "buettner_mesc_counts": Source("cycle"),
    "hek293t_10x": Source("cycle", growing=True),
    "mixology_dropseq": Source("cycle", "cell_line", growing=True),
    "intestine_10x": Source("cycle"),
    "neurogenesis_10x": Source("cycle"),
    "fibroblast_panel": Source("cycle"),
    "bastidas_pancreas": Source("potency"),
    "neurosphere_10x": Source("cycle", curves=False),
    "chu_hesc_endothelial": Source("potency", curves=False),
    "gong_ipsc_cardiomyocyte": Source("potency", curves=False),
    "wang2022_hsc_ontogeny": Source("potency", curves=False),
    "tabula_muris_lineages": Source("potency", curves=False),
    "pollen_cortex": Source("potency", curves=False),
    "grun_marrow": Source("potency", curves=False),
}


@dataclass(frozen=True)
class Data:
    """One study's counts under canonical gene names, and its labels."""

    source: Source
    counts: sparse.csc_matrix
    genes: pd.Index
    totals: np.ndarray
    batch: np.ndarray
    stage: np.ndarray | None
    labels: np.ndarray | None
    coverage: float
    angles: np.ndarray | None

    def cells(self, genes: pd.Index, own_share: float) -> tuple[Cells, np.ndarray]:
        """The cells over those of ``genes`` that were measured, and which those are."""
        at = self.genes.get_indexer(genes)
        counts = np.ascontiguousarray(self.counts[:, at[at >= 0]].toarray())
        return Cells(counts, self.totals / self.coverage, size_precision(self.coverage - own_share)), at >= 0


Placed = tuple[Data, np.ndarray, np.ndarray]
"""A study, some of its rows, and those cells' distribution over the states."""


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(Path(os.environ["CELLSTATE_DATA"], SOURCES[name].folder, f"{name}.h5ad"))


def library_size_key(adata: ad.AnnData) -> str | None:
    return "total_counts" if "total_counts" in adata.obs else None


def gates(adata: ad.AnnData) -> np.ndarray:
    """Each cell's sorted stage as a number, or -1."""
    return pd.Index(STAGES).get_indexer(adata.obs["phase_label"].astype(object))


@cache
def load(name: str) -> Data:
    adata, source = read(name), SOURCES[name]
    expr = Expression(adata, library_size_key=library_size_key(adata))
    genes = expr.select()
    block = expr.take(np.arange(adata.n_obs), genes)
    stage = gates(adata) if "phase_label" in adata.obs else None
    labels = None if stage is None else ring_labels.from_stages(stage)
    batch = np.zeros(adata.n_obs, dtype=int) if stage is None else (stage < 0).astype(int)
    if source.batch_key:
        batch = pd.factorize(adata.obs[source.batch_key])[0]
    if "fucci_phase" in adata.obs:
        labels = ring_labels.from_angles(adata.obs["fucci_phase"].to_numpy())
    names = pd.Index(genes.genes, dtype=object)
    known = 1.0 if library_size_key(adata) else np.nan
    return Data(
        source,
        block.counts.tocsc(),
        names,
        block.totals,
        batch,
        stage,
        labels,
        known,
        adata.obs["fucci_phase"].to_numpy() if "fucci_phase" in adata.obs else None,
    )


def usual_shares(studies: list[Data]) -> pd.Series:
    """The mean share of each gene, from the studies of whole transcriptomes."""
    whole = [data for data in studies if len(data.genes) > 15_000]
    table = pd.concat(
        [pd.Series(data.counts.T @ (1 / data.totals) / len(data.totals), data.genes) for data in whole],
        axis=1,
    )
    shares = table[table.notna().mean(axis=1) > 0.5].mean(axis=1).sort_index()
    shares = shares[shares > 0]
    return shares / shares.sum()


def with_coverage(data: Data, background: pd.Series) -> Data:
    if np.isfinite(data.coverage):
        return data
    known = background.reindex(data.genes)
    return replace(data, coverage=coverage(known.dropna().to_numpy(), known.isna().sum()))


def choose_genes(placed: list[Placed], n: int) -> pd.Index:
    """The genes whose rise and fall agrees best between studies. A study never votes with itself."""
    table = pd.concat(
        [
            pd.Series(
                ring_labels.cyclic_correlations(
                    data.counts.tocsr()[rows], data.totals[rows], data.batch[rows], posterior
                ),
                data.genes,
            )
            for data, rows, posterior in placed
        ],
        axis=1,
    ).sort_index()
    weights = np.array([1 / (1 / len(rows) + 1 / 100) for _, rows, _ in placed])
    seen, values = table.notna().to_numpy(), np.nan_to_num(table.to_numpy())
    agreement = np.abs(values @ weights) ** 2 - np.abs(values) ** 2 @ weights**2
    pairs = (seen @ weights) ** 2 - seen @ weights**2
    score = pd.Series(agreement / (pairs + 0.1 * pairs.max()), table.index)
    return score[seen.mean(axis=1) >= 0.5].nlargest(n).index


def as_study(
    data: Data, rows: np.ndarray, start: np.ndarray, genes: pd.Index, background: pd.Series
) -> Study:
    cells, measured = data.cells(genes, background.reindex(genes.intersection(data.genes)).sum())
    labels = None if data.labels is None else data.labels[rows]
    return Study(cells.take(rows), measured, data.batch[rows], labels, start, data.source.growing)


def view(data: Data, ring: Ring, genes: pd.Index) -> tuple[Ring, Cells]:
    """The ring and the cells over the genes that they share."""
    ring = ring.subset(genes.isin(data.genes))
    return ring, data.cells(genes, np.exp(ring.baseline).sum())[0]


def predict(ring: Ring, cells: Cells, batch: np.ndarray) -> np.ndarray:
    """Cells by states, as a user would get them."""
    return state_posterior(ring, adapt(ring, cells, batch, batch.max() + 1), cells, batch)


def place(data: Data, ring: Ring, genes: pd.Index) -> Placed:
    """A study's cycling cells, and their states: from labels where there are any, else from the ring."""
    ring, cells = view(data, ring, genes)
    rows = np.flatnonzero(marker_level(ring, cells) > CYCLING_LEVEL)
    rows = rows[:: -(-len(rows) // MOST_CELLS)]
    posterior = predict(ring, cells.take(rows), data.batch[rows])
    if data.labels is not None:
        labelled = np.ptp(data.labels[rows], axis=1) > 0
        posterior[labelled] = data.labels[rows][labelled]
    return data, rows, posterior


def resting_levels(studies: list[Data], ring: Ring, genes: pd.Index) -> np.ndarray:
    """Each gene's level in resting cells: its mean over the studies that have many of them."""
    levels = []
    for data in studies:
        own, cells = view(data, ring, genes)
        resting = marker_level(own, cells) < RESTING_LEVEL
        if resting.sum() >= 50:
            shares = (cells.counts[resting] / cells.sizes[resting, None]).mean(axis=0)
            levels.append(pd.Series(shares / np.exp(own.baseline), genes[genes.isin(data.genes)]))
    level = pd.concat(levels, axis=1).clip(upper=1).mean(axis=1)
    return level.reindex(genes, fill_value=1).to_numpy(np.float32)


def as_time(angles: np.ndarray) -> np.ndarray:
    """A growing line's phases, spread evenly: a reporter gives the order of cells, but not their pace."""
    return (rankdata(angles) - 0.5) * TURN / len(angles)


def calibrate(studies: list[Data], ring: Ring, genes: pd.Index) -> tuple[Ring, np.ndarray]:
    """Give the ring its scale, and put its zero and its stages where the gates do.

    The curves were fitted with growing lines spread evenly over the states, so a state's own angle is a time.
    That is half of the readout. The other half is learned from measured phases, which also know how well each
    state fixes a cell's phase.
    """
    known = [
        (data, predict(*view(data, ring, genes), np.zeros(len(data.totals), dtype=int)))
        for data in studies
        if data.angles is not None or data.stage is not None
    ]
    timed = bumps(grid(N_STATES), N_ARCS, READOUT_WIDTH).astype(np.float32)
    measured = [
        ring_labels.learned_readout(
            posterior, align_phases(as_time(data.angles), summarise(posterior @ timed)[0])
        )
        for data, posterior in known
        if data.angles is not None
    ]
    readout = (timed + np.mean(measured, axis=0)) / 2
    starts, _ = best_starts(
        sum(
            stage_densities(summarise(posterior @ readout)[0], data.stage)
            for data, posterior in known
            if data.stage is not None
        )
    )
    return replace(ring, readout=ring_labels.turned(readout, starts[0])), wrap(starts - starts[0])


def fit(placed: list[Placed], n_genes: int, rounds: int, studies: list[Data], background: pd.Series):
    """The genes and the ring of these cells."""
    genes = choose_genes(placed, n_genes)
    fitted = [as_study(*cells, genes, background) for cells in placed]
    ring = assemble(fitted, fit_curves(fitted, rounds=rounds), GAINS, TEMPERATURE)
    return genes, replace(ring, resting=resting_levels(studies, ring, genes))


def train(leave_out: Collection[str] = ()) -> PhaseModel:
    """The whole recipe, which never reads the studies in ``leave_out``."""
    names = [name for name in SOURCES if name not in leave_out]
    background = usual_shares([load(name) for name in names])
    studies = [with_coverage(load(name), background) for name in names]

    # A first ring comes from the labelled cells alone.
    placed = []
    for data in studies:
        if data.labels is not None:
            rows = np.flatnonzero(np.ptp(data.labels, axis=1) > 0)
            placed.append((data, rows, data.labels[rows]))
    genes, ring = fit(placed, N_FIRST_GENES, 2, studies, background)

    # It places the cells of every study, which then choose and shape a wider one.
    for _ in range(2):
        placed = [place(data, ring, genes) for data in studies if data.source.curves]
        genes, ring = fit(placed, N_GENES, ROUNDS, studies, background)
    ring, starts = calibrate(studies, ring, genes)
    info = {"name": "cellstate", "version": VERSION, "studies": names}
    return PhaseModel(
        genes.to_numpy(), dict(zip(STAGES, starts.tolist(), strict=True)), ring, background, info
    )


if __name__ == "__main__":
    model = train()
    model.save(RESOURCES / "phase_cellstate.npz", overwrite=True)
    print(model)
