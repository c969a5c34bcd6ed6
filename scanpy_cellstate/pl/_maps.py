"""Phase and potential on an embedding or on tissue sections, and the field of potential."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._access import check_fresh, coordinates, obs_column
from . import _style as style
from ._coloring import Coloring, by_name, by_number, by_phase
from ._data import potential_label, read_cycle, read_potential

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

    from .._access import GeneMap

SECTION_COLUMNS = ("library_id", "section", "slide", "slice")
MAX_SPOTS = 100_000
"""An object with more is drawn as tiles."""


def phase_embedding(
    adata: AnnData,
    basis: str = "umap",
    *,
    key: str = "cell_cycle",
    size: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The phase on an embedding, in cyclic colours with a wheel for a key. Resting cells are grey.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cell_cycle_phase`.
    basis
        A key of ``obsm``, with or without its ``X_``.
    key, size, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.phase_embedding(adata, basis="cell_cycle")
    """
    coloring = by_phase(read_cycle(adata, key))
    return style.finish(_embedding(adata, basis, coloring, size, ax), ax=ax, show=show)


def potential_embedding(
    adata: AnnData,
    basis: str = "umap",
    *,
    key: str = "developmental_potential",
    size: float | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The potential on an embedding.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.developmental_potential`.
    basis
        A key of ``obsm``, with or without its ``X_``.
    vmin, vmax
        The ends of the colour bar; by default, the 1st and 99th percentiles.
    key, size, cmap, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.developmental_potential(adata)
    >>> ax = cs.pl.potential_embedding(adata, basis="cell_cycle")
    """
    coloring = by_number(read_potential(adata, key), potential_label(key), cmap, vmin, vmax)
    return style.finish(_embedding(adata, basis, coloring, size, ax), ax=ax, show=show)


def potential_field(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str = "potential_field",
    arrow_color: Any = "black",
    size: float | None = None,
    cmap: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: GeneMap | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Arrows from high to low potential, over the cells of their embedding.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.potential_field`.
    color
        A column of ``obs`` or a gene. By default, the potential.
    arrow_color
        The colour of the arrows, which have a white edge.
    key, size, cmap, layer, use_raw, gene_symbols, gene_map, ax, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> cs.tl.developmental_potential(adata)
    >>> cs.tl.potential_field(adata, basis="cell_cycle")
    >>> ax = cs.pl.potential_field(adata, color="cell_type")
    """
    from matplotlib.patheffects import withStroke

    field = style.stored(adata, key, made_by="cs.tl.potential_field(adata)")
    potential = read_potential(adata, field["potential_key"])
    check_fresh(field, potential, coordinates(adata, field["basis"]), rerun="cs.tl.potential_field(adata)")
    if color is None:
        coloring = by_number(potential, potential_label(field["potential_key"]), cmap)
    else:
        source = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols, "gene_map": gene_map}
        coloring = by_name(adata, color, cmap=cmap, **source)
    axes = _embedding(adata, field["basis"], coloring, size, ax)
    if len(positions := np.asarray(field["positions"])):
        axes.quiver(
            *positions.T,
            *np.asarray(field["arrows"]).T,
            angles="xy",
            scale_units="xy",
            scale=1,
            pivot="middle",
            width=0.006,
            headwidth=4,
            headlength=4,
            headaxislength=3.6,
            minlength=0,
            color=arrow_color,
            path_effects=[withStroke(linewidth=1.1, foreground="white")],
        )
    return style.finish(axes, ax=ax, show=show)


def phase_spatial(
    adata: AnnData,
    *,
    key: str = "cell_cycle",
    batch_key: str | None = None,
    image: bool = True,
    size: float | None = None,
    ncols: int = 3,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes]:
    """The phase at ``obsm["spatial"]``, over the tissue image, with one panel for each section.

    Parameters
    ----------
    adata
        Spots or cells after :func:`~scanpy_cellstate.tl.cell_cycle_phase`.
    batch_key
        The column of ``obs`` with the sections. By default it is the one that holds the keys of
        ``uns["spatial"]``, or is named ``library_id``, ``section``, ``slide`` or ``slice``, or was the
        tool's ``batch_key``.
    image
        Whether to draw the image that scanpy and squidpy keep in ``uns["spatial"]``, if there is one.
    size
        The diameter of a spot, in the units of ``obsm["spatial"]``. By default spots nearly touch.
    ncols
        Panels in a row.
    ax
        Axes to draw on, one for each section.
    key, show
        As in :func:`cell_cycle_phase`.

    Returns
    -------
    The axes, or a list of them for several sections.

    Examples
    --------
    >>> import numpy as np
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(100)
    >>> adata.obsm["spatial"] = np.indices((10, 10)).reshape(2, -1).T
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.phase_spatial(adata)
    """
    coloring = by_phase(read_cycle(adata, key))
    axes = _sections(adata, coloring, batch_key or _section_key(adata, key), image, size, ncols, ax)
    return style.finish(axes, ax=ax, show=show)


def potential_spatial(
    adata: AnnData,
    *,
    key: str = "developmental_potential",
    batch_key: str | None = None,
    image: bool = True,
    size: float | None = None,
    ncols: int = 3,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes]:
    """The potential at ``obsm["spatial"]``, over the tissue image, with all sections on one colour scale.

    Parameters
    ----------
    adata
        Spots or cells after :func:`~scanpy_cellstate.tl.developmental_potential`.
    batch_key, image, size, ncols, ax
        As in :func:`phase_spatial`.
    key, cmap, vmin, vmax, show
        As in :func:`potential_embedding`.

    Returns
    -------
    The axes, or a list of them for several sections.

    Examples
    --------
    >>> import numpy as np
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(100)
    >>> adata.obsm["spatial"] = np.indices((10, 10)).reshape(2, -1).T
    >>> cs.tl.developmental_potential(adata)
    >>> ax = cs.pl.potential_spatial(adata)
    """
    coloring = by_number(read_potential(adata, key), potential_label(key), cmap, vmin, vmax)
    axes = _sections(adata, coloring, batch_key or _section_key(adata, key), image, size, ncols, ax)
    return style.finish(axes, ax=ax, show=show)


def _embedding(adata: AnnData, basis: str, coloring: Coloring, size: float | None, ax: Axes | None) -> Axes:
    x, y = coordinates(adata, basis).T
    axes = style.panel(ax)
    coloring.draw(axes, x, y, size)
    axes.set(xticks=[], yticks=[])
    name = basis.removeprefix("X_")
    name = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PC", "diffmap": "DC"}.get(name, style.plain(name))
    axes.set(xlabel=f"{name} 1", ylabel=f"{name} 2")
    if name == "spatial":
        style.bare(axes)
        axes.set(xlabel="", ylabel="")
        axes.yaxis.set_inverted(True)
    coloring.add_key(axes)
    return axes


def _libraries(adata: AnnData) -> dict[str, Mapping[str, Any]]:
    stored = adata.uns.get("spatial")
    entries = stored.items() if isinstance(stored, Mapping) else ()
    return {str(name): entry for name, entry in entries if isinstance(entry, Mapping)}


def _section_key(adata: AnnData, key: str) -> str | None:
    """The column that tells the sections apart, if any does."""
    libraries = _libraries(adata)
    for column in adata.obs.columns if len(libraries) > 1 else ():
        values = obs_column(adata, column)
        if not pd.api.types.is_float_dtype(values) and set(map(str, values.unique())) <= set(libraries):
            return column
    named = [column for column in adata.obs.columns if str(column).lower() in SECTION_COLUMNS]
    recorded = adata.uns.get(key, {}).get("batch_key")
    if named or recorded in adata.obs.columns:
        return named[0] if named else recorded
    if len(libraries) > 1:
        raise ValueError(
            f"adata.uns['spatial'] has {len(libraries)} sections, but no column of obs holds their names. "
            "Pass batch_key=, the column that tells them apart."
        )
    return None


def _sections(
    adata: AnnData,
    coloring: Coloring,
    batch_key: str | None,
    image: bool,
    size: float | None,
    ncols: int,
    ax: Any,
) -> Axes | list[Axes]:
    positions = coordinates(adata, "spatial")
    codes, labels, _ = style.groups_or_all(adata, batch_key)
    libraries = _libraries(adata) if image else {}
    if len(libraries) == len(labels) == 1:
        libraries = dict(zip(labels, libraries.values(), strict=True))
    side = 1.0 if len(labels) == 1 else 0.65
    axes = style.panels(ax, len(labels), ncols=ncols, width=side, height=side)
    for code, (panel, label) in enumerate(zip(axes, labels, strict=True)):
        rows = np.flatnonzero((codes == code) & np.isfinite(positions).all(axis=1))
        style.bare(panel)
        if len(rows):
            _tissue(panel, libraries.get(label, {}))
            _spots(panel, positions[rows], coloring.of(rows), size, adata.n_obs)
        if batch_key is not None:
            style.set_title(panel, label)
    coloring.add_key(axes[min(ncols, len(axes)) - 1 if ax is None else -1])
    return axes[0] if len(axes) == 1 else axes


def _tissue(ax: Axes, library: Mapping[str, Any]) -> None:
    """The sharpest image with a scale factor, in the spots' coordinates, and faded behind them."""
    for name in ("hires", "lowres", *library.get("images", {})):
        picture = library.get("images", {}).get(name)
        scale = library.get("scalefactors", {}).get(f"tissue_{name}_scalef")
        if picture is not None and scale:
            height, width = np.array(picture.shape[:2]) / scale
            ax.imshow(np.asarray(picture), extent=(0, width, height, 0), cmap="gray", alpha=0.45)
            return


def _spots(ax: Axes, positions: np.ndarray, coloring: Coloring, diameter: float | None, total: int) -> None:
    """A section in a square view with y downwards, as in an image. The figure has ``total`` spots."""
    from matplotlib.collections import EllipseCollection

    span = np.ptp(positions, axis=0).max() or 1.0
    look: dict[str, Any] = {"norm": coloring.norm, "cmap": coloring.cmap.with_extremes(bad=style.GREY)}
    if total > MAX_SPOTS:
        finest = span / min(500, np.sqrt(1e6 * len(positions) / total))
        diameter = max(diameter or span / np.sqrt(len(positions)) * 1.2, finest)
        _mosaic(ax, positions, coloring.values, diameter, look)
    else:
        diameter = diameter or 0.92 * _spacing(positions, span)
        order = np.argsort(np.isfinite(coloring.values), kind="stable")
        spots = EllipseCollection(
            diameter, diameter, 0, units="xy", offsets=positions[order], offset_transform=ax.transData
        )
        spots.set(array=coloring.values[order], linewidth=0, rasterized=True, **look)
        ax.add_collection(spots)
    half = 0.53 * span + diameter
    x, y = (positions.min(axis=0) + positions.max(axis=0)) / 2
    ax.set(xlim=(x - half, x + half), ylim=(y + half, y - half))


def _mosaic(ax: Axes, positions: np.ndarray, values: np.ndarray, side: float, look: dict[str, Any]) -> None:
    """Too many cells for a mark each: square tiles, each coloured by a random one of its cells."""
    corner = positions.min(axis=0)
    order = np.random.default_rng(0).permutation(len(values))
    column, row = ((positions[order] - corner) // side).astype(int).T
    tiles = np.zeros((row.max() + 1, column.max() + 1, 4), dtype=np.uint8)
    tiles[row, column] = look["cmap"](look["norm"](values[order]), bytes=True)
    right, bottom = corner + side * np.array(tiles.shape[1::-1])
    ax.imshow(tiles, extent=(corner[0], right, bottom, corner[1]), interpolation="none")


def _spacing(positions: np.ndarray, span: float) -> float:
    """The usual distance from a spot to the next, but no less than can be seen."""
    from scipy.spatial import KDTree

    distinct = np.unique(positions, axis=0)
    nearest = np.median(KDTree(distinct).query(distinct, k=[2])[0])
    return float(np.clip(nearest, span / 150, span / 8))
