"""Genes along the phase: their trends, their heatmap, and what is left after removing the cycle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from scipy import sparse

from .._access import check_fresh, obs_numbers, stored_matrix
from .._cycle.circle import TURN
from .._messages import call
from . import _style as style
from ._data import gene_expression, gene_labels, gene_rows, read_phase, var_numbers

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

MAX_ROWS = 100_000
MAX_NAMES = 50
"""A heatmap with more genes names only some."""

MAX_POINTS = 10_000
"""Cells drawn behind a trend. More would only hide each other, and take long to read from a file."""


def cyclic_trends(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    n_genes: int = 6,
    key: str = "cyclic",
    ncols: int = 3,
    size: float | None = None,
    gene_symbols: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes]:
    """Each gene's expression along the phase, with its trend and the share of variance that this explains.

    The points are the cells that the trend was fitted to, read from the same matrix.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cyclic_trends`.
    genes
        The genes to show, each in a panel.
    n_genes
        Without ``genes``, how many of the most cyclic to show.
    ncols
        Panels in a row.
    ax
        Axes to draw on, one for each gene.
    key, size, gene_symbols, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes, or a list of them for several genes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(300, n_genes=200)
    >>> cs.tl.cyclic_trends(adata, phase_key="true_phase")
    >>> axes = cs.pl.cyclic_trends(adata, ["CDK1", "PCNA"])
    """
    record, trends, pve = _read_trends(adata, key)
    if genes is None and ax is not None:
        n_genes = np.size(np.asarray(ax, dtype=object))
    rows = _chosen(adata, genes, pve, n_genes, gene_symbols, at_most=60)
    cycle = read_phase(adata, record["phase_key"])
    gene_symbols = gene_symbols or record.get("gene_symbols")
    phase = cycle.phase if record.get("include_resting") else cycle.cycling
    unit = "Corrected expression" if record.get("scale") == "as stored" else "Log expression"
    grid = np.asarray(record["grid"])
    around = np.concatenate([grid[-1:] - TURN, grid, grid[:1] + TURN])

    axes = style.panels(ax, len(rows), ncols=ncols, width=0.7, height=0.5)
    shown = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(phase)))[:MAX_POINTS])
    values = _expression(adata, rows, shown, record) if len(shown) else np.zeros((0, len(rows)))
    size = size or 1.5 * style.point_size(axes[0], len(shown))
    labels = gene_labels(adata, rows, gene_symbols)
    for i, (panel, row) in enumerate(zip(axes, rows, strict=True)):
        style.scatter(panel, phase[shown], values[:, i], size=size, color=style.SLATE, alpha=0.7)
        panel.plot(around, np.pad(trends[row], 1, mode="wrap"), color="black", linewidth=1.8)
        style.phase_axis(
            panel, cycle.starts, label="Phase" if ax is not None or i + ncols >= len(rows) else ""
        )
        style.set_title(panel, f"{labels[i]} (PVE {pve[row]:.0%})")
        if ax is not None or i % ncols == 0:
            panel.set_ylabel(unit)
    return style.finish(axes[0] if len(axes) == 1 else axes, ax=ax, show=show)


def cyclic_heatmap(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    *,
    n_genes: int = 40,
    max_fdr: float = 0.05,
    key: str = "cyclic",
    cmap: Any = style.DIVERGING_CMAP,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The standardised trends of cyclic genes, one in each row, in the order of their peaks.

    Stretches of phase without cells are grey.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cyclic_trends`.
    genes
        The genes to show.
    n_genes, max_fdr
        Without ``genes``: at most this many of the most cyclic, among those with at most this FDR. Of more
        than 50 rows, the most cyclic of each stretch are named.
    key, cmap, gene_symbols, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(300, n_genes=200)
    >>> cs.tl.cyclic_trends(adata, phase_key="true_phase")
    >>> ax = cs.pl.cyclic_heatmap(adata)
    """
    record, trends, pve = _read_trends(adata, key)
    if genes is None:
        pve = np.where(
            var_numbers(adata, f"{key}_fdr", made_by=call("cyclic_trends", key)) <= max_fdr, pve, np.nan
        )
        if np.isnan(pve).all():
            raise ValueError(f"No gene is cyclic at an FDR of {max_fdr}. Raise max_fdr, or name the genes.")
    rows = _chosen(adata, genes, pve, n_genes, gene_symbols, at_most=MAX_ROWS)
    starts = style.stage_starts(adata, record["phase_key"].removesuffix("_phase"))
    labels = gene_labels(adata, rows, gene_symbols)
    axes = draw_heatmap(ax, np.asarray(record["grid"]), trends[rows], labels, starts, cmap)
    return style.finish(axes, ax=ax, show=show)


def regress_out_cycle(
    adata: AnnData,
    n_genes: int = 15,
    *,
    key: str = "cycle_regressed",
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The variance that the cycle explains before and after its removal, in all genes and the most cyclic.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.pp.regress_out_cycle`.
    n_genes
        How many genes to show.
    key, gene_symbols, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy as sc
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(300, n_genes=200)
    >>> sc.pp.log1p(adata)
    >>> cs.pp.regress_out_cycle(adata, phase_key="true_phase")
    >>> ax = cs.pl.regress_out_cycle(adata)
    """
    made_by = "cs.pp.regress_out_cycle(adata)"
    record = style.stored(adata, key, made_by=made_by)
    genes = {when: var_numbers(adata, f"{key}_pve_{when}", made_by=made_by) for when in ("before", "after")}
    rows = _chosen(adata, None, genes["before"], n_genes, None, at_most=100)
    before, after = (100 * np.r_[record[f"pve_{when}"], pve[rows]] for when, pve in genes.items())
    labels = ["All genes", *gene_labels(adata, rows, gene_symbols)]

    axes = style.panel(ax, width=0.75, height=style.room_for(len(labels)))
    places, colors = np.arange(len(labels)), (style.PALETTE[5], style.PALETTE[0])
    axes.hlines(places, before, after, color=style.GREY, zorder=1)
    for values, color in zip((before, after), colors, strict=True):
        axes.plot(values, places, "o", color=color, markeredgewidth=0)
    style.label_groups(axes, labels, axis="y")
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set_xlabel("Variance explained\nby the cycle (%)")
    style.legend(axes, ["Before", "After"], colors)
    return style.finish(axes, ax=ax, show=show)


def draw_heatmap(
    ax: Axes | None,
    grid: np.ndarray,
    curves: np.ndarray,
    genes: list[str],
    starts: Mapping[str, float],
    cmap: Any,
) -> Axes:
    """Curves on an even grid of phases, by their peaks. The first genes have the first claim to a label."""
    order = np.argsort(grid[np.nanargmax(curves, axis=1)], kind="stable")
    spread = np.nanstd(curves, axis=1, keepdims=True)
    scaled = (curves - np.nanmean(curves, axis=1, keepdims=True)) / np.where(spread > 1e-6, spread, np.inf)
    axes = style.panel(ax, height=style.room_for(0.85 * min(len(genes), MAX_NAMES), at_least=0.3))
    step = TURN / len(grid)
    image = axes.imshow(
        np.pad(scaled[order], ((0, 0), (1, 1)), mode="wrap"),
        extent=(grid[0] - 1.5 * step, grid[-1] + 1.5 * step, len(genes) - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest" if len(genes) <= 300 else "auto",
        cmap=mpl.colormaps.get_cmap(cmap).with_extremes(bad=style.GREY),
        vmin=-2,
        vmax=2,
    )
    height = style.size_in_points(axes)[1]
    font = min(style.points("ytick.labelsize"), max(height / len(genes) / 1.25, height / MAX_NAMES / 1.25, 5))
    gap = 1.24 * font * len(genes) / height
    named: list[int] = []
    for place in np.argsort(order).tolist():
        if all(abs(place - other) >= gap for other in named):
            named.append(place)
    named.sort()
    axes.set_yticks(named, [style.plain(genes[order[place]]) for place in named], fontsize=font)
    axes.grid(False)
    style.phase_axis(axes, starts)
    style.colorbar(axes, image, "Trend (z-score)", ticks=[-2, 0, 2])
    return axes


def _read_trends(adata: AnnData, key: str) -> tuple[Mapping[str, Any], np.ndarray, np.ndarray]:
    made_by = call("cyclic_trends", key)
    record = style.stored(adata, key, made_by=made_by)
    pve = var_numbers(adata, f"{key}_pve", made_by=made_by)
    if f"{key}_trend" not in adata.varm:
        raise KeyError(f"'{key}_trend' is not in adata.varm. Run {made_by} first.")
    if record["phase_key"] in adata.obs.columns:
        check_fresh(record, obs_numbers(adata, record["phase_key"]), rerun=made_by, subsets=True)
    filled = np.asarray(record["cells_per_bin"]) > 0
    near_cells = np.any([np.roll(filled, shift) for shift in range(-2, 3)], axis=0)
    return record, np.where(near_cells, np.asarray(adata.varm[f"{key}_trend"]), np.nan), pve


def _expression(adata: AnnData, rows: np.ndarray, cells: np.ndarray, record: Mapping[str, Any]) -> np.ndarray:
    """These cells by these rows of ``var``, as the tool read them."""
    if record.get("scale") == "as stored":
        return np.concatenate(stored_matrix(adata, record["layer"]).map(partial(_columns, rows), rows=cells))
    source = {name: record.get(name) for name in ("layer", "use_raw", "gene_symbols", "library_size_key")}
    return gene_expression(adata, list(adata.var_names[rows]), cells, **source)


def _columns(columns: np.ndarray, rows: np.ndarray, values: Any) -> np.ndarray:
    return sparse.csr_array(values[:, columns]).toarray()


def _chosen(
    adata: AnnData,
    genes: str | Sequence[str] | None,
    pve: np.ndarray,
    n_genes: int,
    gene_symbols: str | None,
    *,
    at_most: int,
) -> np.ndarray:
    """The rows of ``var`` of the named genes, or of the most cyclic."""
    if genes is None:
        style.check_count(n_genes, "n_genes", at_most=at_most)
        rows = np.argsort(-pve, kind="stable")[: min(n_genes, np.isfinite(pve).sum())]
        if not len(rows):
            raise ValueError("No gene of this object has a trend. Run cs.tl.cyclic_trends(adata) again.")
        return rows
    names = [genes] if isinstance(genes, str) else list(genes)
    style.check_count(len(names), "The number of genes", at_most=at_most)
    rows = gene_rows(adata, names, gene_symbols)
    if missing := [name for name, row in zip(names, rows, strict=True) if row < 0 or np.isnan(pve[row])]:
        raise KeyError(
            f"{missing} have no trend: they are not in adata.var, or are not expressed. Leave them out."
        )
    return rows
