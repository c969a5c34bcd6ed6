"""Arrows from high to low potential."""

from numbers import Integral

import numpy as np
from anndata import AnnData

from .._access import check_adata, coordinates, fingerprint, obs_numbers, write_results
from .._messages import call
from .._potential.field import downhill_arrows

MAX_ARROWS_ACROSS = 100


def potential_field(
    adata: AnnData,
    *,
    basis: str = "umap",
    potential_key: str = "developmental_potential",
    n_grid: int = 20,
    key_added: str = "potential_field",
    copy: bool = False,
) -> AnnData | None:
    """Find arrows that point from high to low potential on an embedding.

    Each arrow is the slope of a plane through the cells around it. Only cells that can be reached without
    crossing a gap count, so separate islands never point at each other. Steeper slopes give longer arrows.
    They show where the score falls on this picture, which is no measurement of how cells move.

    Parameters
    ----------
    adata
        Cells after :func:`developmental_potential`. Those without a score or a position are left out.
    basis
        A key of ``obsm``, with or without its ``X_``, such as ``"umap"`` or ``"spatial"``.
    potential_key
        The column of ``obs`` that holds the score.
    n_grid
        The number of arrows along the longer side of the embedding, from 2 to 100.
    key_added
        The key in ``uns``.
    copy
        Return a changed copy, and leave ``adata`` alone.

    Returns
    -------
    ``None``, or the copy. It writes:

    ``uns[key_added]``
        ``positions`` and ``arrows``, each with a row of x and y per arrow, in the embedding's units; and
        ``basis``, ``potential_key`` and ``n_grid``.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.developmental_potential(adata)
    >>> cs.tl.potential_field(adata, basis="cell_cycle")
    >>> adata.uns["potential_field"]["arrows"].shape[1]
    2
    """
    check_adata(adata)
    if not isinstance(n_grid, Integral) or not 2 <= n_grid <= MAX_ARROWS_ACROSS:
        raise ValueError(f"n_grid must be a whole number from 2 to {MAX_ARROWS_ACROSS}, not {n_grid!r}.")
    values = obs_numbers(adata, potential_key, made_by=call("developmental_potential", potential_key))
    points = coordinates(adata, basis)
    known = np.isfinite(values) & np.isfinite(points).all(axis=1)
    if not known.any():
        raise ValueError(f"No cell has both a value in obs[{potential_key!r}] and a position in {basis!r}.")
    positions, arrows = downhill_arrows(points[known], values[known], int(n_grid))
    field = {"basis": basis, "potential_key": potential_key, "n_grid": n_grid}
    field["fingerprint"] = fingerprint(values, points)
    return write_results(
        adata, copy=copy, uns={key_added: field | {"positions": positions, "arrows": arrows}}
    )
