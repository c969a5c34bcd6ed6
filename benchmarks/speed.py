"""Time every public function, plot and command, with peak memory, beside the peers.

    CELLSTATE_DATA=... python benchmarks/speed.py [peers] [processes] [million] [everything] [--folder DIR]

The inputs are written into the folder once. A million cells take 15 GB there.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import anndata as ad
import matplotlib as mpl
import numpy as np
import scanpy as sc
import speed_jobs
from large_inputs import large_file
from measure import Cost, call, command

import scanpy_cellstate as cs

SMALL, LARGE, HUGE = 3_000, 100_000, 1_000_000
S_GENES = "MCM5 PCNA TYMS FEN1 MCM2 MCM4 RRM1 UNG GINS2 MCM6 CDCA7 DTL UHRF1 HELLS GMNN SLBP CCNE2 RRM2 CDC6"
G2M_GENES = "HMGB2 CDK1 NUSAP1 UBE2C BIRC5 TPX2 TOP2A NDC80 CKS2 MKI67 CENPF CCNB2 AURKB BUB1 CDC20 AURKA"

IN_A_NEW_PROCESS = """
import json, sys, time
import anndata as ad
start = time.perf_counter()
import scanpy_cellstate as cs
times = [time.perf_counter() - start]
path, how, *tools = sys.argv[1:]
if how == "lazy":
    adata = ad.experimental.read_lazy(path)
else:
    adata = ad.read_h5ad(path, backed="r" if how == "backed" else None)
for tool in tools:
    start = time.perf_counter()
    getattr(cs.tl, tool)(adata)
    times.append(time.perf_counter() - start)
print(json.dumps(times))
"""
MAIN_TOOLS = ("cell_cycle_phase", "developmental_potential")


def table(*header: str) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value < 10 else f"{value:.0f} s"


def scanpy_phase(adata: ad.AnnData) -> None:
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.tl.score_genes_cell_cycle(adata, s_genes=S_GENES.split(), g2m_genes=G2M_GENES.split())


def scanpy_components(adata: ad.AnnData) -> None:
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    adata = adata[:, adata.var["highly_variable"]].copy()
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, n_comps=50)


def on_copies(peer: Callable[[ad.AnnData], None], adata: ad.AnnData, repeats: int) -> Cost:
    """The peers change their input. Copying it is not counted."""
    peer(adata[:500].copy())
    costs = [call(lambda cells=adata.copy(): peer(cells)) for _ in range(repeats)]  # noqa: B008
    return sorted(costs)[repeats // 2]


def cvxpy_trend(values: np.ndarray) -> None:
    """One gene's periodic trend filter: 12 penalties in each of five folds, and the final fit."""
    import cvxpy as cp
    from scipy import sparse

    n = len(values)
    shift = sparse.eye(n, k=1) + sparse.eye(n, k=1 - n) - sparse.eye(n)
    trend, penalty = cp.Variable(n), cp.Parameter(nonneg=True)
    for fold in range(6):
        kept = np.flatnonzero(np.arange(n) % 5 != fold)
        loss = cp.sum_squares(trend[kept] - values[kept]) / 2
        problem = cp.Problem(cp.Minimize(loss + penalty * cp.norm1(shift @ shift @ shift @ trend)))
        for penalty.value in np.geomspace(1e1, 1e4, 12) if fold < 5 else [1e3]:
            problem.solve(solver=cp.CLARABEL)


def peers(folder: Path) -> None:
    sc.settings.n_jobs = os.cpu_count()
    table("Job", "Cells", "Ours", "Peer", "Ratio", "Our extra memory", "Peer's", "Matrix")
    for n_cells in (SMALL, 20_000, LARGE):
        adata = ad.read_h5ad(large_file(n_cells, folder))
        size = (adata.X.data.nbytes + adata.X.indices.nbytes) / 2**20
        components = on_copies(scanpy_components, adata, 1)
        for name, tool, options, peer in [
            ("Phase", cs.tl.cell_cycle_phase, {}, on_copies(scanpy_phase, adata, 3)),
            ("Potential", cs.tl.developmental_potential, {}, components),
            ("FitDevo", cs.tl.developmental_potential, {"method": "fitdevo"}, components),
        ]:
            tool(adata[:500].copy(), **options)
            ours = call(lambda: tool(adata, **options), 3)  # noqa: B023
            memory = (f"{mib:,.0f} MiB" for mib in (ours.mib, peer.mib, size))
            ratio = f"{peer.seconds / ours.seconds:.1f}×"
            row(name, f"{n_cells:,}", seconds(ours.seconds), seconds(peer.seconds), ratio, *memory)

    cells = adata[:888]
    cells = cells[:, np.argsort(-cells.X.getnnz(axis=0))[:11_040]].copy()
    cs.tl.cell_cycle_phase(cells)
    cs.tl.cyclic_trends(cells[:, :50].copy(), include_resting=True)
    ours = call(lambda: cs.tl.cyclic_trends(cells, include_resting=True), 3)
    gene = cells[np.argsort(cells.obs["cell_cycle_phase"].to_numpy()), "TOP2A"].X.log1p().toarray().ravel()
    peer = call(lambda: cvxpy_trend(gene))
    ratio = f"{peer.seconds * cells.n_vars / ours.seconds:,.0f}×"
    costs = seconds(ours.seconds), f"{seconds(peer.seconds)} a gene", ratio, f"{ours.mib:.0f} MiB"
    row("Trends of 11,040 genes", 888, *costs, "", "")


def new_process(path: Path, how: str, *tools: str) -> tuple[list[float], Cost]:
    cost = command(sys.executable, "-c", IN_A_NEW_PROCESS, path, how, *tools)
    return json.loads(str(cost.output)), cost


def cellstate(*words: object, folder: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        return command(shutil.which("cellstate"), *words, cwd=scratch)


def processes(folder: Path) -> None:
    table("In a new process", "Time", "Peak memory")
    new_process(large_file(SMALL, folder), "memory", *MAIN_TOOLS)  # Fills numba's cache.
    for tool in MAIN_TOOLS:
        (importing, first), cost = new_process(large_file(SMALL, folder), "memory", tool)
        row(f"First `{tool}`, {SMALL:,} cells", seconds(first), f"{cost.mib:.0f} MiB")
    row("`import scanpy_cellstate`, after anndata", seconds(importing), "")
    costs = {"`cellstate demo`": cellstate("demo", folder=folder)}
    for n_cells in SMALL, LARGE:
        words = "annotate", large_file(n_cells, folder), "-o", "out.h5ad"
        costs[f"`cellstate annotate`, {n_cells:,} cells"] = cellstate(*words, folder=folder)
    for name, cost in costs.items():
        row(name, seconds(cost.seconds), f"{cost.mib:.0f} MiB")


def million(folder: Path) -> None:
    table("From a file", "Cells", "Phase", "Potential", "Peak memory of the process")
    for how, name in ("backed", '`backed="r"`'), ("lazy", "`read_lazy`"):
        for n_cells in LARGE, HUGE:
            times, cost = new_process(large_file(n_cells, folder), how, *MAIN_TOOLS)
            row(name, f"{n_cells:,}", *map(seconds, times[1:]), f"{cost.mib:,.0f} MiB")
    cost = cellstate("annotate", large_file(HUGE, folder), "-o", "out.h5ad", folder=folder)
    row("`cellstate annotate`", f"{HUGE:,}", f"{seconds(cost.seconds)} in all", "", f"{cost.mib:,.0f} MiB")

    adata = ad.read_h5ad(large_file(HUGE, folder), backed="r")
    for tool in MAIN_TOOLS:
        getattr(cs.tl, tool)(adata)
    speed_jobs.add_layout(adata)
    table(f"{HUGE:,} cells in a backed file", "Time", "PDF")
    for name, work in speed_jobs.cell_plots(adata):
        cost = call(work)
        row(f"`{name}`", seconds(cost.seconds), f"{cost.output / 1e6:.2f} MB" if cost.output else "")


def everything(folder: Path) -> None:
    def costs(n_cells: int, n_wells: int) -> dict[str, Cost]:
        jobs: Iterable[speed_jobs.Job] = chain(
            speed_jobs.cell_jobs(ad.read_h5ad(large_file(n_cells, folder))),
            speed_jobs.imaging_jobs(n_wells),
            speed_jobs.data_jobs(n_cells),
        )
        found = {}
        for name, work in jobs:
            found[name] = call(work)
            print(f"{n_cells:,} cells: {name} {seconds(found[name].seconds)}", file=sys.stderr)
        return found

    small, large = costs(SMALL, 96), costs(LARGE, 1536)
    table("Call", "Small, first call", "Large", "Extra memory, large")
    for name in sorted(small):
        row(
            f"`{name}`",
            seconds(small[name].seconds),
            seconds(large[name].seconds),
            f"{large[name].mib:,.0f} MiB",
        )
    modules = ("pp", "tl", "pl", "datasets", "metrics")
    public = {
        f"{module}.{name}" for module in modules for name in getattr(cs, module).__all__ if name.islower()
    }
    if untimed := public - {name.split("(")[0].strip() for name in small}:
        raise SystemExit(f"Add these to speed_jobs.py: {sorted(untimed)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, processes, million, everything)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "cellstate-benchmark"))
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    mpl.use("agg")
    warnings.simplefilter("ignore")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for part in args.parts:
        parts[part](args.folder.resolve())
