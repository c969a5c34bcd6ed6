"""Clusters, threads, forks, interrupts and installations."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anndata as ad
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from forms import with_matrix
from scipy import sparse
from threadpoolctl import threadpool_info
from tools import MAIN_TOOLS, phase, potential

import scanpy_cellstate as cs
from scanpy_cellstate import _parallel
from scanpy_cellstate._access import Expression, blocks, storage


def pve(adata):
    adata.obs["angle"] = np.linspace(0, 6, adata.n_obs)
    cs.tl.cyclic_trends(adata, phase_key="angle")
    return adata.var["cyclic_pve"].to_numpy()


def in_dask(adata, to_block=sparse.csr_matrix):
    chunks = da.from_array(adata.X.toarray(), chunks=(25, -1))
    return with_matrix(adata, chunks.map_blocks(to_block, meta=sparse.csr_matrix((0, 0), dtype=np.float32)))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers:
        yield workers


@pytest.mark.parametrize("tool", [*MAIN_TOOLS, pve])
def test_a_cluster_gives_the_answer_in_memory(tool, cluster, plain_cells):
    with Client(cluster):
        found = tool(in_dask(plain_cells))
    np.testing.assert_allclose(found, tool(plain_cells.copy()), atol=2e-3)


def test_blocks_are_read_on_the_workers(cluster, plain_cells):
    with Client(cluster):
        expr = Expression(in_dask(plain_cells))
        places = expr.map(lambda block: get_worker().address, expr.select())
    assert len(places) == 8
    assert all("127.0.0.1" in place for place in places)


def test_a_worker_is_lost_mid_run(cluster, plain_cells, tmp_path):
    def to_block(values, folder=tmp_path):
        """The worker that reads the twelfth chunk dies, with the results that it holds."""
        for number in range(100):
            try:
                (folder / str(number)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if number == 11:
                os._exit(1)
            return sparse.csr_matrix(values)

    with Client(cluster):
        found = phase(in_dask(plain_cells, to_block))
    assert (tmp_path / "12").exists()
    np.testing.assert_allclose(found, phase(plain_cells.copy()), atol=2e-3)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(storage, "BLOCK_VALUES", 2**16)
    monkeypatch.setenv("CELLSTATE_THREADS", "2")


@pytest.mark.usefixtures("small_blocks")
def test_two_threads_at_once(plain_cells):
    expected = [tool(plain_cells.copy()) for tool in MAIN_TOOLS] * 2
    blas_before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        found = [pool.submit(tool, plain_cells.copy()) for tool in MAIN_TOOLS * 2]
    for future, values in zip(found, expected, strict=True):
        np.testing.assert_allclose(future.result(), values, atol=1e-4)
    assert threadpool_info() == blas_before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
@pytest.mark.usefixtures("small_blocks")
def test_after_a_fork(plain_cells):
    expected = [tool(plain_cells.copy()) for tool in MAIN_TOOLS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for tool, values in zip(MAIN_TOOLS, expected, strict=True):
            np.testing.assert_allclose(pool.apply_async(tool, [plain_cells]).get(120), values, atol=1e-4)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("tool", MAIN_TOOLS)
def test_an_interrupt_leaves_the_object_untouched(tool, plain_cells, monkeypatch):
    def interrupted(apply, reader, func, rows, values):
        if rows[0] > 100:
            raise KeyboardInterrupt
        return apply(reader, func, rows, values)

    read = partial(interrupted, blocks.BlockReader.apply)
    monkeypatch.setattr(blocks.BlockReader, "apply", lambda *args: read(*args))
    adata = plain_cells.copy()
    with pytest.raises(KeyboardInterrupt):
        tool(adata, adapt=False)
    assert repr(adata) == repr(plain_cells)


@pytest.mark.usefixtures("small_blocks")
def test_only_long_work_shows_progress(plain_cells, monkeypatch, capsys):
    monkeypatch.setattr(_parallel, "PROGRESS_DELAY", 600)
    phase(plain_cells.copy())
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_parallel, "PROGRESS_DELAY", 0)
    for adata in plain_cells.copy(), in_dask(plain_cells):
        phase(adata)
        assert "Cell-cycle phase" in capsys.readouterr().err


@pytest.mark.parametrize("tool", [phase, potential])
def test_the_matrix_is_not_copied_whole(tool, plain_cells, monkeypatch):
    monkeypatch.setenv("CELLSTATE_THREADS", "1")
    tool(plain_cells.copy())
    adata = ad.AnnData(sparse.vstack([plain_cells.X] * 100), var=plain_cells.var.copy())
    tracemalloc.start()
    tool(adata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (adata.X.data.nbytes + adata.X.indices.nbytes) / 2


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=True
    )


def test_the_import_brings_no_heavy_library():
    added = run_python("""
        import sys, anndata
        before = set(sys.modules)
        import scanpy_cellstate
        print(*set(sys.modules) - before)
    """).stdout.split()
    heavy = {"cvxpy", "skimage", "dask", "distributed", "statsmodels", "sklearn", "scanpy", "pydeseq2"}
    assert "scanpy_cellstate.tl" in added
    assert not heavy & {name.split(".")[0] for name in added}


def test_nowhere_to_cache_compiled_code():
    """As in a read-only installation with a read-only home."""
    found = run_python("""
        from numba.core import caching
        def refuse(self):
            raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
        import scanpy_cellstate as cs
        adata = cs.datasets.neurogenesis()
        cs.tl.cell_cycle_phase(adata, adapt=False)
        print(adata.obs["cell_cycle_phase"].notna().sum())
    """)
    assert found.stdout.split() == ["400"]
