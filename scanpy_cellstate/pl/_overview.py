"""One figure of both main results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _style as style
from ._circle import ASPECT, draw_circle, draw_joint, joint_aspect
from ._coloring import by_name, by_phase
from ._data import potential_label, read_cycle, read_potential
from ._potential import draw_potential, ranked_groups

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


def overview(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str = "cell_cycle",
    potential_key: str = "developmental_potential",
    ax: Sequence[Axes] | None = None,
    show: bool | None = None,
) -> list[Axes]:
    """The phase circle, the potential by group and the joint view, side by side. It needs no embedding.

    Parameters
    ----------
    adata
        Cells after both main tools.
    color
        A column of ``obs`` or a gene. Unless it is a column of groups, the potential is shown by stage.
    ax
        Three axes to draw on.
    key, potential_key, show
        As in :func:`phase_potential`.

    Returns
    -------
    The three axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.developmental_potential(adata)
    >>> circle, by_group, joint = cs.pl.overview(adata, color="cell_type")
    """
    cycle, potential = read_cycle(adata, key), read_potential(adata, potential_key)
    coloring = by_phase(cycle, wheel=False) if color is None else by_name(adata, color)
    grouped = bool(coloring.group_colors)
    groups = ranked_groups(adata, potential, str(color) if grouped else f"{key}_stage")
    label = potential_label(potential_key)

    widths = (ASPECT, 0.8, joint_aspect(cycle))
    axes = style.panels(ax, 3, width=widths, height=max(1, style.room_for(0.8 * len(groups))))
    draw_circle(axes[0], cycle, coloring)
    draw_potential(axes[1], potential, groups, label)
    draw_joint(axes[2], cycle, potential, coloring, label)
    if not grouped:  # The violins are the key to groups.
        coloring.add_key(axes[2])
    for panel, title in zip(axes, ("Cell-cycle phase", "Potential", "Phase and potential"), strict=True):
        panel.set_title(title)
        panel.set_anchor("N")
    return style.finish(axes, ax=ax, show=show)
