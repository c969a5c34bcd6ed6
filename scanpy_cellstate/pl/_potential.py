"""The potential by group, and the genes behind it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from .._access import Expression, obs_column
from .._messages import call
from . import _style as style
from ._data import gene_labels, potential_label, read_potential, var_numbers

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

    from .._access import GeneMap
    from ..tl._gene_weights import GeneWeights


def developmental_potential(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str = "developmental_potential",
    sort: bool | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The potential of each group, as a violin with its median and quartiles; without groups, a histogram.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.developmental_potential`.
    groupby
        The column of ``obs`` with the groups. One with fewer than ten cells is drawn as points.
    sort
        Whether groups run from the highest median to the lowest. By default they do, unless the column has
        an order of its own (numbers, or an ordered categorical).
    key, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.developmental_potential(adata)
    >>> ax = cs.pl.developmental_potential(adata, "cell_type")
    """
    potential = read_potential(adata, key)
    groups = None if groupby is None else ranked_groups(adata, potential, groupby, sort)
    height = 0.7 if groups is None else style.room_for(len(groups) + 4, at_least=0.5)
    axes = style.panel(ax, height=height)
    draw_potential(axes, potential, groups, potential_label(key))
    return style.finish(axes, ax=ax, show=show)


def potential_genes(
    adata: AnnData,
    n_genes: int = 10,
    *,
    by: Literal["contribution", "weight"] = "contribution",
    key: str = "developmental_potential",
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: GeneMap | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The genes that drive the score: those of high potential to the right, and of low to the left.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.developmental_potential`.
    n_genes
        How many to show at each end.
    by
        ``"contribution"`` is a gene's weight times its covariance with the score (in up to 2,000 of the
        cells), so a gene that does not vary here counts for nothing. ``"weight"`` is the stored weight.
    key, layer, use_raw, gene_symbols, gene_map, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.developmental_potential(adata)
    >>> ax = cs.pl.potential_genes(adata)
    """
    weights = var_numbers(adata, f"{key}_weight", made_by=call("developmental_potential", key))
    if by not in ("contribution", "weight"):
        raise ValueError(f"by={by!r} is neither 'contribution' nor 'weight'.")
    rows, label = _extremes(weights, n_genes), "Weight"
    if by == "contribution":
        source = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols, "gene_map": gene_map}
        weights = _contributions(adata, weights, read_potential(adata, key), source)
        rows, label = _extremes(weights, n_genes), "Relative contribution"
    axes = _gene_bars(weights[rows], gene_labels(adata, rows, gene_symbols), label, ax)
    return style.finish(axes, ax=ax, show=show)


def train_gene_weights(
    weights: GeneWeights, n_genes: int = 10, *, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """The highest and lowest of trained weights. Genes with a positive one fall with time.

    Parameters
    ----------
    weights
        What :func:`~scanpy_cellstate.tl.train_gene_weights` returned.
    n_genes, ax, show
        As in :func:`potential_genes`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> ax = cs.pl.train_gene_weights(cs.tl.GeneWeights.load())
    """
    table = getattr(weights, "weights", None)
    if not isinstance(table, pd.Series):
        raise TypeError(f"Pass what cs.tl.train_gene_weights returns, not {type(weights).__name__}.")
    top = table.iloc[_extremes(table.to_numpy(), n_genes)]
    return style.finish(_gene_bars(top.to_numpy(), list(top.index), "Weight", ax), ax=ax, show=show)


def ranked_groups(
    adata: AnnData, potential: np.ndarray, groupby: str, sort: bool | None = None
) -> list[tuple[str, str, np.ndarray]]:
    """The label, colour and known potentials of each group, in the order to draw."""
    codes, labels, colors = style.groups_or_all(adata, groupby)
    codes = np.where(np.isnan(potential), -1, codes)
    groups = [(label, colors[code], potential[codes == code]) for code, label in enumerate(labels)]
    if sort is None:
        dtype = obs_column(adata, groupby).dtype
        sort = not (pd.api.types.is_numeric_dtype(dtype) or getattr(dtype, "ordered", False))
    if sort:
        groups.sort(key=lambda group: -np.median(group[2]) if len(group[2]) else np.inf)
    return groups


def draw_potential(
    ax: Axes, potential: np.ndarray, groups: list[tuple[str, str, np.ndarray]] | None, label: str
) -> None:
    """Violins, or without groups a histogram."""
    ax.set_xlabel(style.plain(label))
    if groups is None:
        ax.hist(potential[np.isfinite(potential)], bins=40, color=style.PALETTE[0])
        ax.set_ylabel("Cells")
        return
    style.label_groups(ax, [name for name, _, _ in groups], axis="y")
    slot = style.size_in_points(ax)[1] / len(groups)
    dot, half = min(4.5, 0.3 * slot), min(0.43, 24 / slot)
    for row, (_, color, values) in enumerate(groups):
        if len(values) < style.FEW or np.ptp(values) == 0:
            values = values[: style.FEW]
            ax.plot(values, np.full(len(values), row), "o", color=color, markersize=dot, markeredgewidth=0)
            continue
        low, median, high = np.percentile(values, [25, 50, 75])
        grid, density = _density(values, high - low)
        ax.fill_between(grid, row - half * density, row + half * density, color=color, linewidth=0)
        ax.plot([low, high], [row, row], color="black", linewidth=dot / 2.5, solid_capstyle="butt")
        ax.plot(median, row, "o", color="white", markeredgecolor="black", markeredgewidth=0.7, markersize=dot)


def _density(values: np.ndarray, iqr: float) -> tuple[np.ndarray, np.ndarray]:
    """A kernel density over the range of the values, with a peak of 1. Binning keeps it quick."""
    from scipy.ndimage import gaussian_filter1d

    counts, edges = np.histogram(values, 200)
    width = min(values.std(), iqr / 1.34 or np.inf) * len(values) ** -0.2
    density = gaussian_filter1d(counts.astype(float), max(width / (edges[1] - edges[0]), 1))
    return np.linspace(edges[0], edges[-1], 200), density / density.max()


def _contributions(adata: AnnData, weights: np.ndarray, potential: np.ndarray, source: Any) -> np.ndarray:
    """Each gene's part in the spread of the score, as a share of the greatest, signed as its weight."""
    expr = Expression(adata, **source)
    genes, scored = expr.select(), np.flatnonzero(np.isfinite(potential))
    cells = expr.take(np.random.default_rng(0).permutation(scored)[:2000], genes)
    score = potential[cells.rows] - potential[cells.rows].mean()
    covariance = expr.to_var(genes, cells.lognorm().T @ score, np.nan)
    if np.nanmax(weights) > np.nanmin(weights):  # A score contrasts high weights with low ones.
        weights = weights - np.nanmean(weights)
    parts = np.nan_to_num(weights * covariance).clip(0)
    if not parts.any():
        raise ValueError("The score does not vary with any gene in these cells. Pass by='weight'.")
    return np.sign(weights) * parts / parts.max()


def _extremes(weights: np.ndarray, n_genes: int) -> np.ndarray:
    """The places of the greatest positive and negative weights, from the highest to the lowest."""
    style.check_count(n_genes, "n_genes", at_most=100)
    order = np.argsort(-weights, kind="stable")
    rows = np.concatenate([order[weights[order] > 0][:n_genes], order[weights[order] < 0][-n_genes:]])
    if not len(rows):
        raise ValueError("No gene has a weight: this method scores cells without them. Use the default one.")
    return rows


def _gene_bars(weights: np.ndarray, genes: list[str], label: str, ax: Any) -> Axes:
    axes = style.panel(ax, width=0.7, height=style.room_for(len(genes)))
    axes.barh(np.arange(len(genes)), weights, color=np.where(weights > 0, style.PALETTE[5], style.PALETTE[0]))
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.set_xlabel(label)
    style.label_groups(axes, genes, axis="y")
    return axes
