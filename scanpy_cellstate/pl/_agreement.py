"""Predicted against measured phase."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import pandas as pd

from .._access import obs_column
from .._cycle.circle import TURN
from ..metrics import align_phases, circular_error
from . import _style as style
from ._coloring import by_name
from ._data import read_cycle, read_phase

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


def phase_agreement(
    adata: AnnData,
    measured: str = "fucci_phase",
    *,
    key: str = "cell_cycle",
    align: Literal["rotate", "flip"] | None = None,
    color: str | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Predicted against measured phase, with the mean circular error in the title.

    Both axes wrap round, so points in the far corners agree too.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cell_cycle_phase`.
    measured
        The column of ``obs`` with the measured angles, in radians. For sorted gates such as G1, S and G2M,
        use :func:`phase_density` or :func:`stage_shares`.
    align
        For a measurement with another origin: ``"rotate"`` turns the prediction by the angle that fits
        best, and ``"flip"`` may also reverse it. The axis then says so.
    color, key, size, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(300)
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.phase_agreement(adata, "true_phase")
    """
    cycle = read_cycle(adata, key)
    if align not in (None, "rotate", "flip"):
        raise ValueError(f"align={align!r} is not one of None, 'rotate' and 'flip'.")
    made_by = "cs.tl.fucci_phase(adata)" if measured == "fucci_phase" else None
    if not pd.api.types.is_numeric_dtype(obs_column(adata, measured, made_by=made_by)):
        raise TypeError(
            f"adata.obs[{measured!r}] holds labels, not angles. For gates, use "
            f"cs.pl.phase_density(adata, {measured!r}) or cs.pl.stage_shares(adata, {measured!r})."
        )
    truth = read_phase(adata, measured)
    predicted = align_phases(cycle.phase, truth.phase, flip=align == "flip") if align else cycle.phase
    error = circular_error(predicted, truth.phase)
    coloring = None if color is None else by_name(adata, color)

    axes = style.panel(ax, width=0.9, height=0.9)
    axes.plot([0, TURN], [0, TURN], color=style.INK, linewidth=0.8, linestyle="--")
    style.phase_axis(axes, label="Measured phase")
    style.phase_axis(axes, axis="y", label="Predicted phase" + (", aligned" if align else ""))
    if coloring is None:
        style.scatter(axes, truth.phase, predicted, size=size, color=style.PALETTE[0], alpha=0.6)
    else:
        coloring.draw(axes, truth.phase, predicted, size)
        coloring.add_key(axes)
    axes.set_title(f"Mean error {error:.1%} of the cycle", fontsize=style.points("legend.fontsize"))
    return style.finish(axes, ax=ax, show=show)
