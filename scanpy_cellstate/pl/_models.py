"""What a phase model has learned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tl._phase_model import PhaseModel
from . import _style as style
from ._cyclic import MAX_ROWS, draw_heatmap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def train_phase_model(
    model: PhaseModel,
    n_genes: int = 40,
    *,
    cmap: Any = style.DIVERGING_CMAP,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """A model's standardised gene curves in the order of their peaks, on the model's own scale of phase.

    Parameters
    ----------
    model
        What :func:`~scanpy_cellstate.tl.train_phase_model` returned.
    n_genes
        How many to show, of the genes that swing most.
    cmap, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(300, n_genes=200)
    >>> ax = cs.pl.train_phase_model(cs.tl.train_phase_model(adata, "true_phase"))
    """
    if not isinstance(model, PhaseModel):
        raise TypeError(f"Pass what cs.tl.train_phase_model returns, not {type(model).__name__}.")
    style.check_count(n_genes, "n_genes", at_most=MAX_ROWS)
    curves = model.curves
    curves = curves.iloc[np.argsort(-curves.std(axis=1).to_numpy(), kind="stable")[:n_genes]]
    grid = curves.columns.to_numpy(dtype=float)
    axes = draw_heatmap(ax, grid, curves.to_numpy(), list(curves.index), model.stage_starts, cmap)
    return style.finish(axes, ax=ax, show=show)
