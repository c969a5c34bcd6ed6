"""Whether groups of cells differ in the cell cycle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import Rng, check_adata, fingerprint, group_codes, obs_column, obs_numbers, write_results
from .._cycle.compare import (
    compare_cells,
    compare_samples,
    count_table,
    harmonic_scores,
    is_paired,
    phase_bins,
)
from .._messages import call

N_BINS = 120
"""The bins of phase that are stored for plots. The test joins them in fives."""
MAX_GROUPS = 200


def compare_phases(
    adata: AnnData,
    groupby: str,
    *,
    sample_key: str | None = None,
    groups: Sequence[object] | None = None,
    key: str = "cell_cycle",
    n_draws: int = 9999,
    key_added: str = "compare_phases",
    copy: bool = False,
    rng: Rng = 0,
) -> AnnData | None:
    """Test whether groups differ in the phases of their cycling cells, and in their shares of the stages.

    Name ``sample_key`` whenever there are several animals, donors or cultures. Without it cells are the
    replicates, and the answer holds for these very samples, not for the conditions that they stand for.

    Parameters
    ----------
    adata
        Cells with a phase and a stage.
    groupby
        The column of ``obs`` with the groups. Cells with no group or no phase are left out.
    sample_key
        The column of ``obs`` with the samples. Where most samples have cells in several groups (cell types
        of one donor, or a donor before and after treatment), groups are compared within samples.
    groups
        Compare only these groups.
    key
        The ``key_added`` of the tool that gave the phase; ``"fucci"`` for :func:`fucci_phase`.
    n_draws
        Draws from the null. The smallest possible p-value is ``1 / (n_draws + 1)``.
    key_added
        The key of the result in ``uns``.
    copy
        Return a copy with the result, and leave ``adata`` as it is.
    rng
        The seed of the draws.

    Returns
    -------
    ``None``, or the copy. ``uns[key_added]`` holds the parameters and:

    ``"tests"``
        A table of ``pvalue`` and ``fdr``. Row ``phase`` tests the distribution of cells outside G0, row
        ``stages`` all shares at once, and a row for each stage its own share. ``fdr`` is over the last
        kind. A test that has too few cycling cells or samples is NaN.
    ``"shares"``
        Each stage's share of each group's cells.
    ``"n_cells"``, ``"phase_counts"``
        Each group's cells, and its cycling cells in 120 bins of phase.
    ``"replicates"``, ``"n_replicates"``
        ``"cells"``, ``"samples"`` or ``"paired samples"``, and their number.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.compare_phases(adata, "cell_type")
    >>> bool(adata.uns["compare_phases"]["tests"].loc["stages", "pvalue"] < 0.001)
    True
    """
    from scipy.stats import false_discovery_control

    check_adata(adata)
    if n_draws < 19:
        raise ValueError(f"n_draws={n_draws} can give no p-value of 0.05 or less. Use 999 or more.")
    made_by = call("cell_cycle_phase", key)
    phase = obs_numbers(adata, f"{key}_phase", made_by=made_by)
    stage = pd.Categorical(obs_column(adata, f"{key}_stage", made_by=made_by))
    stages = [str(name) for name in stage.categories]
    codes, labels = _groups(adata, groupby, groups, np.isfinite(phase) & (stage.codes >= 0))
    kept = codes >= 0

    # One row of counts for each sample within each group.
    sample_codes, sample_labels = group_codes(adata, sample_key)
    rows, pairs = pd.factorize(codes[kept] * len(sample_labels) + sample_codes[kept], sort=True)
    row_groups, row_samples = np.divmod(pairs, len(sample_labels))
    if sample_key is not None:
        _check_replicates(row_samples, len(labels), int(kept.sum()), sample_key)
    bins = phase_bins(np.where(stage == "G0", np.nan, phase)[kept], N_BINS)
    by_phase = count_table(rows, bins, (len(pairs), N_BINS))
    by_stage = count_table(rows, stage.codes[kept], (len(pairs), len(stages)))
    generator = np.random.default_rng(rng)

    def test(counts: np.ndarray, scores: np.ndarray) -> float:
        if sample_key is None:
            return compare_cells(counts, scores, n_draws, generator)
        return compare_samples(counts, scores, row_groups, row_samples, n_draws, generator)

    totals = by_stage.sum(axis=0)
    pvalues = {
        "phase": test(by_phase.reshape(len(pairs), -1, 5).sum(axis=2), harmonic_scores(N_BINS // 5)),
        "stages": test(by_stage, np.diag(np.maximum(totals / totals.sum(), 0.01) ** -0.5)),
    }
    for name, inside in zip(stages, by_stage.T, strict=True):
        counts = np.column_stack([by_stage.sum(axis=1) - inside, inside])
        pvalues[name] = test(counts, np.array([[0.0], [1.0]])) if inside.any() else np.nan
    tests = pd.DataFrame({"pvalue": pvalues})
    single = tests["pvalue"].iloc[2:].dropna()
    tests["fdr"] = pd.Series(false_discovery_control(single), single.index, dtype=float)

    firsts = np.searchsorted(row_groups, np.arange(len(labels)))
    stage_counts = np.add.reduceat(by_stage, firsts)
    n_cells = stage_counts.sum(axis=1)
    paired = "paired samples" if is_paired(row_samples) else "samples"
    result = {
        "groupby": groupby,
        "sample_key": sample_key,
        "key": key,
        "n_draws": n_draws,
        "rng": rng,
        "replicates": "cells" if sample_key is None else paired,
        "n_replicates": int(kept.sum()) if sample_key is None else len(np.unique(row_samples)),
        "tests": _storable(tests),
        "shares": _storable(pd.DataFrame(stage_counts / n_cells[:, None], labels, stages)),
        "n_cells": n_cells,
        "fingerprint": fingerprint(phase),
        "phase_counts": np.add.reduceat(by_phase, firsts),
    }
    return write_results(adata, copy=copy, uns={key_added: result})


def _groups(
    adata: AnnData, groupby: str, chosen: Sequence[object] | None, usable: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Each cell's group as a number, -1 for one that is left out, and the groups' labels."""
    column = pd.Categorical(obs_column(adata, groupby))
    names = pd.Index([str(name) for name in column.categories])
    usable = usable & (column.codes >= 0)
    if chosen is not None:
        wanted = [chosen] if isinstance(chosen, str) else [str(name) for name in chosen]
        if unknown := [name for name in wanted if name not in names]:
            raise ValueError(f"{unknown} are not in adata.obs[{groupby!r}], which has {list(names[:30])}.")
        usable &= np.isin(column.codes, names.get_indexer(wanted))
    codes = np.full(adata.n_obs, -1)
    codes[usable], used = pd.factorize(column.codes[usable], sort=True)
    if not 2 <= len(used) <= MAX_GROUPS:
        raise ValueError(
            f"adata.obs[{groupby!r}] gives {len(used)} group(s) of cells with a phase, and a comparison "
            f"takes 2 to {MAX_GROUPS}. Name a column of conditions or cell types, or change groups=."
        )
    return codes, list(names[used])


def _check_replicates(row_samples: np.ndarray, n_groups: int, n_cells: int, sample_key: str) -> None:
    n_samples = len(np.unique(row_samples))
    if len(row_samples) - n_groups - (n_samples - 1 if is_paired(row_samples) else 0) < 1:
        raise ValueError(
            f"adata.obs[{sample_key!r}] has {n_samples} sample(s) for {n_groups} groups, which leaves no "
            "replicates. Leave sample_key out to compare the cells of these very samples."
        )
    if n_samples > max(1000, n_cells // 2):
        raise ValueError(
            f"adata.obs[{sample_key!r}] has {n_samples} values for {n_cells} cells. Name a column of "
            "samples, or leave sample_key out to use cells as the replicates."
        )


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Labels as plain objects, and no "/" in a column's name (as in "G2/M"), so that files can hold it."""
    columns = pd.Index([name.replace("/", "") for name in table.columns], dtype=object)
    return table.set_axis(table.index.astype(object)).set_axis(columns, axis=1)
