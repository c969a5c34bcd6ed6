"""Plots of the fractions in bulk samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._access.bulk import sample_times
from . import _style as style
from ._tables import check_table, group_colors, group_title, mark_missing, trend_text

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

MAX_NAMED = 60
"""Past this many samples, their names are not shown."""


def deconvolve(
    fractions: pd.DataFrame,
    *,
    time: pd.Series | ArrayLike | None = None,
    adata: AnnData | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The fractions as stacked bars for each sample, or as stacked areas over time.

    Parameters
    ----------
    fractions
        The table of :func:`~scanpy_cellstate.tl.deconvolve`.
    time
        Each sample's time, as in :func:`~scanpy_cellstate.tl.fraction_trends`. Samples of one time are
        averaged.
    adata
        The reference, to give the groups the colours that they have in its other plots.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> fractions = pd.DataFrame({"1": [0.1, 0.2, 0.7], "2": [0.2, 0.5, 0.2], "3": [0.7, 0.3, 0.1]})
    >>> ax = cs.pl.deconvolve(fractions, time=[0, 3, 7], show=False)
    """
    check_table(fractions, made_by="cs.tl.deconvolve(adata, bulk)")
    colors = group_colors(fractions.columns, adata, fractions.columns.name)
    if time is None:
        axes = style.panel(
            ax, width=style.room_for(len(fractions)) if len(fractions) <= MAX_NAMED else 2, height=0.75
        )
        _by_sample(axes, fractions, colors)
    else:
        times, names = sample_times(fractions, time)
        means = fractions.groupby(times).mean().dropna()
        if len(means) < 2:
            raise ValueError("time has fewer than two different values. Leave it out to plot each sample.")
        axes = style.panel(ax, width=style.room_for(len(names or ()), at_least=1.1), height=0.75)
        axes.stackplot(means.index, means.to_numpy().T, colors=colors, linewidth=0)
        if names is not None:
            style.label_groups(axes, names)
        else:
            axes.set_xticks(means.index, minor=True)
        axes.set(xlim=means.index[[0, -1]], xlabel=style.plain(getattr(time, "name", None) or "Time"))
    what = {"rna": "Fraction of RNA", "cells": "Fraction of cells"}.get(
        fractions.attrs.get("fraction_of", ""), "Fraction"
    )
    axes.set(
        ylim=(0, 1), ylabel="Share of correlation" if fractions.attrs.get("method") == "correlation" else what
    )
    style.legend(
        axes, fractions.columns[::-1], colors[::-1], title=group_title(fractions.columns.name), marker="s"
    )
    return style.finish(axes, ax=ax, show=show)


def _by_sample(ax: Axes, fractions: pd.DataFrame, colors: list[str]) -> None:
    n = len(fractions)
    below = np.zeros(n)
    for values, color in zip(fractions.fillna(0).to_numpy(dtype=float).T, colors, strict=True):
        if n <= MAX_NAMED:
            ax.bar(range(n), values, bottom=below, color=color, width=0.85, linewidth=0)
        else:
            ax.stairs(below + values, np.arange(n + 1), baseline=below, fill=True, color=color, linewidth=0)
        below = below + values
    if n <= MAX_NAMED:
        style.label_groups(ax, fractions.index)
    else:
        ax.set(xlim=(0, n), xlabel="Sample")


def fraction_trends(trends: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """The time-course figure: each bin's correlation with reverse time, against its number.

    Parameters
    ----------
    trends
        The table of :func:`~scanpy_cellstate.tl.fraction_trends`.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> fractions = pd.DataFrame({"1": [0.1, 0.2, 0.7], "2": [0.2, 0.5, 0.2], "3": [0.7, 0.3, 0.1]})
    >>> ax = cs.pl.fraction_trends(cs.tl.fraction_trends(fractions, time=[0, 3, 7]), show=False)
    """
    check_table(trends, "correlation", made_by="cs.tl.fraction_trends(fractions, time)")
    axes = style.panel(ax, width=style.room_for(len(trends), at_least=0.9), height=0.75)
    axes.axhline(0, color=style.INK, linewidth=0.8)
    axes.bar(range(len(trends)), trends["correlation"], color=group_colors(trends.index))
    mark_missing(axes, trends["correlation"], 0)
    style.label_groups(axes, trends.index)
    axes.set(
        xlabel=style.plain(group_title(trends.index.name)),
        ylabel="Correlation with\nreverse time",
        ylim=(-1.05, 1.05),
    )
    if np.isfinite(trends.attrs.get("trend", np.nan)):
        axes.set_title(trend_text(trends.attrs["trend"]), fontsize=style.points("legend.fontsize"))
    return style.finish(axes, ax=ax, show=show)
