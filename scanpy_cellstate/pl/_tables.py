"""What the plots of result tables share."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from . import _style as style

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


def check_table(table: object, *columns: str, made_by: str) -> None:
    """Refuse what is not the table of a tool, naming the call that returns it."""
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise TypeError(f"This plot takes the table that {made_by} returns. Run that, and pass its result.")


def are_bins(labels: Collection[object]) -> bool:
    """Whether groups are numbered from 1, as bins are and clusters are not."""
    return all(str(label).isdecimal() and int(str(label)) > 0 for label in labels)


def group_colors(
    labels: Collection[object], adata: AnnData | None = None, groupby: object = None
) -> list[str]:
    """The groups' colours in ``adata``; without it, rising colours for bins and distinct ones for others."""
    if adata is None:
        return (style.ordered_palette if are_bins(labels) else style.palette)(len(labels))
    known = dict(zip(*style.groups_of(adata, str(groupby))[1:], strict=True))
    return [known.get(str(label), style.GREY) for label in labels]


def group_title(groupby: object) -> str:
    """The name of a column of groups, as a figure states it."""
    return "Potential bin" if groupby == "developmental_potential_bin" else str(groupby or "Group")


def trend_text(trend: float) -> str:
    """The correlation of a result with the bin's number."""
    return f"Spearman {trend:.2f}".replace("-", "−")


def mark_missing(ax: Axes, values: pd.Series, height: float) -> None:
    """Say which groups have no estimate, so that a gap is not read as no effect."""
    for position in np.flatnonzero(values.isna()).tolist():
        size = 0.7 * style.points("legend.fontsize")
        ax.text(position, height, " n/a", rotation=90, ha="center", va="bottom", color="grey", fontsize=size)
