"""The colours of cells, by a column or a gene, with the key that explains them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize

from .._access import obs_column, obs_numbers
from .._cycle.circle import TURN
from . import _style as style
from ._data import Cycle, gene_expression, read_phase

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Coloring:
    """A number for each cell (NaN is grey), the map from numbers to colours, and how to draw its key."""

    values: np.ndarray
    cmap: Colormap
    norm: Normalize
    add_key: Callable[[Axes], object]
    group_colors: Sequence[str] = ()

    def of(self, rows: np.ndarray) -> Coloring:
        """The colours of some of the cells."""
        return replace(self, values=self.values[rows])

    def draw(self, ax: Axes, x: np.ndarray, y: np.ndarray, size: float | None = None) -> None:
        """Draw the cells that have a position, with the grey ones underneath."""
        placed, grey = np.isfinite(x) & np.isfinite(y), np.isnan(self.values)
        size = style.point_size(ax, int(placed.sum())) if size is None else size
        if (rows := placed & grey).any():
            style.scatter(ax, x[rows], y[rows], size=size, color=style.GREY)
        if (rows := placed & ~grey).any():
            style.scatter(ax, x[rows], y[rows], self.values[rows], size=size, cmap=self.cmap, norm=self.norm)


def by_phase(cycle: Cycle, *, wheel: bool = True) -> Coloring:
    """The cyclic colours, with resting cells in grey."""

    def add_key(ax: Axes) -> None:
        if wheel:
            style.phase_wheel(ax, cycle.starts, resting=bool(cycle.resting.any()))

    return Coloring(cycle.cycling, style.PHASE_CMAP, Normalize(0, TURN), add_key)


def by_number(
    values: np.ndarray, label: str, cmap: Any = None, vmin: float | None = None, vmax: float | None = None
) -> Coloring:
    """A colour bar from the 1st to the 99th percentile, so that a few outliers do not flatten the rest."""
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.percentile(known, [1, 99], method="nearest")
    if low == high:
        low, high = known.min(), known.max()
    if low == high:
        low, high = (0, 1) if low == 0 else (low - abs(low) / 10, high + abs(high) / 10)
    low, high = low if vmin is None else vmin, high if vmax is None else vmax
    if low >= high:
        raise ValueError(f"The colour bar would run from {low:.3g} to {high:.3g}. Set vmin below vmax.")
    norm = Normalize(low, high)
    scale = ScalarMappable(norm, mpl.colormaps.get_cmap(cmap))
    extend = ("neither", "min", "max", "both")[int(known.min() < low) + 2 * int(known.max() > high)]
    return Coloring(values, scale.cmap, norm, lambda ax: style.colorbar(ax, scale, label, extend=extend))


def by_name(adata: AnnData, name: str, *, cmap: Any = None, **source: Any) -> Coloring:
    """Colour by a column of ``obs`` or, failing that, by a gene."""
    if not isinstance(name, str):
        raise TypeError(
            f"color takes one column or gene, not {name!r}. Call the plot once for each, with ax=."
        )
    if name not in adata.obs.columns:
        return by_number(gene_expression(adata, [name], **source)[:, 0], f"{name} (log-normalised)", cmap)
    column = obs_column(adata, name)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        values = obs_numbers(adata, name)
        if name.endswith("_phase") and not ((values < 0) | (values > TURN + 1e-5)).any():
            return by_phase(read_phase(adata, name))
        return by_number(values, name, cmap)

    codes, labels, colors = style.groups_of(adata, name)
    if (codes < 0).any():
        labels, colors = [*labels, "NA"], [*colors, style.GREY]
    return Coloring(
        np.where(codes < 0, np.nan, codes),
        ListedColormap(colors),
        Normalize(-0.5, len(colors) - 0.5),
        lambda ax: style.legend(ax, labels, colors, title=name),
        group_colors=colors,
    )
