"""The cycle by group: densities of phase, shares of the stages, and the test between groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._access import check_adata, check_fresh, obs_numbers
from .._cycle.circle import TURN
from .._cycle.compare import count_table, phase_bins
from .._messages import call
from . import _style as style
from ._data import read_cycle

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

MAX_OVERLAID = 4
"""More curves than this get a row each."""


def phase_density(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str = "cell_cycle",
    bandwidth: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The density of each group's cycling cells along the phase, with their number.

    Up to four groups share one scale; more get a row each. Every curve has the same area. A group with
    fewer than ten cycling cells gets a tick for each.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cell_cycle_phase`.
    groupby
        The column of ``obs`` with the groups.
    bandwidth
        The deviation of the periodic kernel, in radians. By default it narrows as a group grows.
    key, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.phase_density(adata, "cell_type")
    """
    cycle = read_cycle(adata, key)
    if bandwidth is not None and not bandwidth > 0:
        raise ValueError(f"bandwidth={bandwidth} is not positive. Pass a width in radians, such as 0.2.")
    codes, labels, colors = style.groups_or_all(adata, groupby)
    counts = count_table(codes, phase_bins(cycle.cycling, 120), (len(labels), 120))
    axes = style.panel(ax, height=_height(len(labels)))
    _draw_densities(axes, counts, labels, colors, cycle.starts, bandwidth)
    return style.finish(axes, ax=ax, show=show)


def stage_shares(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str = "cell_cycle",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Each group's share of cells in each stage, as stacked bars.

    Parameters
    ----------
    adata, groupby, key, ax, show
        As in :func:`phase_density`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.stage_shares(adata, "cell_type")
    """
    check_adata(adata)
    stages, names, colors = style.groups_of(adata, f"{key}_stage", made_by=call("cell_cycle_phase", key))
    codes, labels, _ = style.groups_or_all(adata, groupby)
    counts = count_table(codes, stages, (len(labels), len(names)))
    axes = style.panel(ax, width=0.8, height=style.room_for(len(labels) + 2, at_least=0.3))
    _draw_shares(axes, counts / counts.sum(axis=1, keepdims=True).clip(1), labels, names, colors)
    return style.finish(axes, ax=ax, show=show)


def compare_phases(
    adata: AnnData, *, key: str = "compare_phases", ax: Sequence[Axes] | None = None, show: bool | None = None
) -> list[Axes]:
    """The densities and shares that :func:`~scanpy_cellstate.tl.compare_phases` tested, with its p-values.

    Parameters
    ----------
    adata
        Cells after the test.
    key
        The test's ``key_added``.
    ax
        Two axes to draw on.
    show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes of the densities and of the shares.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.compare_phases(adata, "cell_type")
    >>> densities, shares = cs.pl.compare_phases(adata)
    """
    made_by = "cs.tl.compare_phases(adata, groupby, sample_key=...)"
    result = style.stored(adata, key, made_by=made_by)
    check_fresh(result, obs_numbers(adata, f"{result['key']}_phase"), rerun=made_by)
    # read_lazy leaves the tables of uns on disk.
    shares, tests = (
        table if isinstance(table, pd.DataFrame) else table.to_memory()
        for table in (result["shares"], result["tests"])
    )
    shares = shares.loc[:, shares.any()]
    labels, stages = list(shares.index), list(shares.columns)
    colors = _colors_of(adata, result["groupby"], labels, style.palette(len(labels)))
    stage_colors = [style.STAGE_COLORS.get(stage, style.INK) for stage in stages]
    stage_colors = _colors_of(adata, f"{result['key']}_stage", stages, stage_colors)

    axes = style.panels(ax, 2, width=0.85, height=_height(len(labels)))
    starts = style.stage_starts(adata, result["key"])
    _draw_densities(axes[0], np.asarray(result["phase_counts"]), labels, colors, starts, None)
    _draw_shares(axes[1], shares.to_numpy(), labels, stages, stage_colors)
    replicates = f"{result['n_replicates']:,} {result['replicates']}"
    if result["replicates"] == "cells":
        replicates = "cells as replicates"
    for panel, test in zip(axes, ("phase", "stages"), strict=True):
        pvalue = tests.loc[test, "pvalue"]
        text = "too few to test" if np.isnan(pvalue) else style.p_text(pvalue)
        if pvalue * (result["n_draws"] + 1) < 1.5:
            text = text.replace("=", "≤")
        panel.set_title(
            f"{test.capitalize()}: {text}\n({replicates})", fontsize=style.points("legend.fontsize")
        )
    return style.finish(axes, ax=ax, show=show)


def _colors_of(adata: AnnData, column: str, labels: list[str], otherwise: list[str]) -> list[str]:
    """The colours that these labels have in the object's other plots."""
    if column not in adata.obs.columns:
        return otherwise
    known = dict(zip(*style.groups_of(adata, column)[1:], strict=True))
    return [known.get(label, color) for label, color in zip(labels, otherwise, strict=True)]


def _height(n_groups: int) -> float:
    return style.room_for(n_groups + 4, at_least=0.6)


def _draw_densities(
    ax: Axes,
    counts: np.ndarray,
    labels: list[str],
    colors: list[str],
    starts: dict[str, float],
    bandwidth: float | None,
) -> None:
    sizes, n_bins = counts.sum(axis=1), counts.shape[1]
    widths = np.full(len(sizes), bandwidth) if bandwidth else np.maximum(0.7 * sizes.clip(1) ** -0.2, 0.06)
    kernels = np.exp(-0.5 * np.outer(widths, np.arange(n_bins // 2 + 1)) ** 2)
    curves = (
        np.fft.irfft(np.fft.rfft(counts) * kernels, n_bins).clip(0) * n_bins / TURN / sizes.clip(1)[:, None]
    )
    curves[sizes < style.FEW] = 0
    curves = np.pad(curves, ((0, 0), (1, 1)), mode="wrap")
    grid = (np.arange(-1, n_bins + 1) + 0.5) * TURN / n_bins
    names = [f"{label} (n = {size:,})" for label, size in zip(labels, sizes, strict=True)]

    overlaid = len(labels) <= MAX_OVERLAID
    for i in np.flatnonzero(sizes < style.FEW):
        cells = np.repeat(grid[1:-1], counts[i])
        ax.plot(
            cells,
            np.full(len(cells), 0 if overlaid else i),
            "|",
            color=colors[i],
            markeredgewidth=1.5,
            clip_on=False,
            in_layout=False,
        )
    for i in np.flatnonzero(sizes >= style.FEW):
        base, curve = (0, curves[i]) if overlaid else (i + 0.4, i + 0.4 - 0.95 * curves[i] / curves.max())
        ax.fill_between(grid, base, curve, color=colors[i], alpha=0.15 if overlaid else 0.7, linewidth=0)
        ax.plot(grid, curve, color=colors[i], linewidth=1.6 if overlaid else 0.8)
    if overlaid:
        ax.set_ylim(bottom=0)
        ax.set_ylabel("Density")
        style.legend(ax, names, colors, title="Cycling cells", marker="-")
    else:
        style.label_groups(ax, names, axis="y")
    style.phase_axis(ax, starts, label="Phase" if overlaid else "Phase of cycling cells")


def _draw_shares(
    ax: Axes, shares: np.ndarray, labels: list[str], stages: list[str], colors: list[str]
) -> None:
    lefts = shares.cumsum(axis=1) - shares
    for share, left, color in zip(shares.T, lefts.T, colors, strict=True):
        ax.barh(np.arange(len(labels)), 100 * share, left=100 * left, height=0.8, color=color, linewidth=0)
    ax.set(xlim=(0, 100), xlabel="Cells (%)")
    ax.grid(False)
    style.label_groups(ax, labels, axis="y")
    style.legend(ax, stages, colors, marker="s")
