"""The cycle as a circle, alone and with the potential as its radius. All on ordinary axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._cycle.circle import TURN
from .._cycle.compare import phase_bins
from . import _style as style
from ._coloring import Coloring, by_name, by_phase
from ._data import Cycle, potential_label, read_cycle, read_potential
from ._style import on_circle

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

    from .._access import GeneMap

CENTRE, ROSE, RING, ARCS = 0.25, (0.42, 0.7), (0.74, 0.99), (1.02, 1.09)
"""The radii of the resting cells, the histogram, the cycling cells and the stages."""
VIEW = (1.38, 1.3)
"""Half the width and height of a circle with its labels."""
ASPECT = VIEW[0] / VIEW[1]
HUB = 0.12
"""The radius of the lowest potential."""
STRIP = (-1.85, -1.4)
"""Where resting cells lie, left of the joint view."""


def cell_cycle_phase(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str = "cell_cycle",
    bins: int = 36,
    size: float | None = None,
    cmap: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: GeneMap | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The phase circle: cycling cells on a ring, their histogram inside it, and resting cells at the centre.

    Phase 0 is at the top and rises clockwise. A cell's depth in the ring is random, to keep points apart.
    The area of a bar is in proportion to its cells.

    Parameters
    ----------
    adata
        Cells after :func:`~scanpy_cellstate.tl.cell_cycle_phase`.
    color
        A column of ``obs`` or a gene. By default, the phase.
    key
        The tool's ``key_added``.
    bins
        The bars of the histogram; 0 for none.
    size
        The area of a point, in square points.
    cmap
        The colour map for numbers.
    layer, use_raw, gene_symbols, gene_map
        Where a gene is read from, as in the tools.
    ax
        Ordinary (not polar) axes to draw on.
    show
        Whether to call ``plt.show()``. By default, a figure that the plot made is shown.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.cell_cycle_phase(adata)
    >>> ax = cs.pl.cell_cycle_phase(adata, color="cell_type")
    """
    cycle = read_cycle(adata, key)
    if bins < 0:
        raise ValueError(f"bins={bins} is negative. Pass the number of bars, or 0 for no histogram.")
    source = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols, "gene_map": gene_map}
    coloring = by_phase(cycle, wheel=False) if color is None else by_name(adata, color, cmap=cmap, **source)
    axes = _cartesian(ax, ASPECT)
    draw_circle(axes, cycle, coloring, bins=bins, size=size)
    coloring.add_key(axes)
    return style.finish(axes, ax=ax, show=show)


def phase_potential(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str = "cell_cycle",
    potential_key: str = "developmental_potential",
    size: float | None = None,
    cmap: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: GeneMap | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The joint view: phase as the angle, and potential as the radius, rising outwards.

    Resting cells have no place in the cycle, so they lie in a strip at the side, on the same scale.

    Parameters
    ----------
    adata
        Cells after both main tools.
    key, potential_key
        The ``key_added`` of the phase and of the potential.
    color, size, cmap, layer, use_raw, gene_symbols, gene_map, ax, show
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
    >>> ax = cs.pl.phase_potential(adata, color="cell_type")
    """
    cycle, potential = read_cycle(adata, key), read_potential(adata, potential_key)
    source = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols, "gene_map": gene_map}
    coloring = by_phase(cycle, wheel=False) if color is None else by_name(adata, color, cmap=cmap, **source)
    axes = _cartesian(ax, joint_aspect(cycle))
    draw_joint(axes, cycle, potential, coloring, potential_label(potential_key), size=size)
    coloring.add_key(axes)
    return style.finish(axes, ax=ax, show=show)


def draw_circle(
    ax: Axes, cycle: Cycle, coloring: Coloring, *, bins: int = 36, size: float | None = None
) -> None:
    """The phase circle without its key."""
    rng = np.random.default_rng(style.JITTER_SEED)
    angle, radius = cycle.cycling, rng.uniform(*RING, len(cycle.phase))
    if bins:
        _rose(ax, angle, bins, inner=ROSE[0] if cycle.resting.any() else 0)
    if n_resting := int(cycle.resting.sum()):
        # Evenly spread and sorted by colour, the resting cells read as a pie chart.
        rows = np.flatnonzero(cycle.resting)
        rows = rows[np.argsort(coloring.values[rows], kind="stable")]
        angle[rows] = np.arange(n_resting) * TURN / n_resting
        radius[rows] = CENTRE * np.sqrt(np.arange(n_resting) * (np.sqrt(5) - 1) / 2 % 1)
        share = n_resting / np.isfinite(angle).sum()
        text = f"G0 {'<1%' if share < 0.005 else '>99%' if 0.995 <= share < 1 else f'{share:.0%}'}"
        font = min(style.points("legend.fontsize"), style.size_in_points(ax).min() / 27)
        ax.text(0, -CENTRE - 0.08, text, ha="center", va="center", fontsize=font)
    x, y = on_circle(angle, radius)
    coloring.draw(ax, x, y, 0.6 * style.point_size(ax, len(x)) + 0.5 if size is None else size)
    _stage_arcs(ax, cycle.starts, coloring)


def draw_joint(
    ax: Axes,
    cycle: Cycle,
    potential: np.ndarray,
    coloring: Coloring,
    label: str,
    *,
    size: float | None = None,
) -> None:
    """The joint view without its key."""
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10])
    low, high = locator.nonsingular(np.nanmin(potential), np.nanmax(potential))
    ticks = np.array([tick for tick in locator.tick_values(low, high) if low <= tick <= high])

    def to_radius(values: np.ndarray) -> np.ndarray:
        return HUB + (RING[1] - HUB) * (values - low) / (high - low)

    x, y = on_circle(cycle.phase, to_radius(potential))
    x[cycle.resting] = np.random.default_rng(style.JITTER_SEED).uniform(*STRIP, int(cycle.resting.sum()))
    y[cycle.resting] = to_radius(potential[cycle.resting])
    coloring.draw(ax, x, y, 0.6 * style.point_size(ax, len(x)) + 0.5 if size is None else size)
    _stage_arcs(ax, cycle.starts, coloring)

    left = VIEW[0] - 2 * VIEW[1] * joint_aspect(cycle)
    guide: dict[str, Any] = {"color": style.GREY, "linewidth": 0.6, "zorder": 0}
    for radius in to_radius(ticks):
        ax.plot(*on_circle(np.linspace(0, TURN, 121), radius), **guide)
        ax.plot([left, 0], [radius, radius], linestyle=":", **guide)
    font = min(style.points("ytick.labelsize"), style.size_in_points(ax).min() / 20)
    if cycle.resting.any():
        ax.text(sum(STRIP) / 2, HUB - 0.08, "G0", ha="center", va="top", fontsize=_stage_font(ax))
    ax.set_xlim(left=left)
    digits = max(len(np.format_float_positional(tick).partition(".")[2]) for tick in ticks.round(10))
    ax.set_yticks(
        to_radius(ticks), [f"{tick:z.{digits}f}".replace("-", "−") for tick in ticks], fontsize=font
    )
    ax.spines["left"].set(visible=True, bounds=(HUB, RING[1]))
    ax.set_ylabel(
        style.plain(label, wrap=16), y=0.5 + (HUB + RING[1]) / 2 / np.ptp(ax.get_ylim()), fontsize=font
    )


def joint_aspect(cycle: Cycle) -> float:
    """The width of the joint view over its height."""
    return (VIEW[0] - STRIP[0] + 0.06) / (2 * VIEW[1]) if cycle.resting.any() else ASPECT


def _cartesian(ax: Axes | None, width: float) -> Axes:
    if ax is not None and getattr(ax, "name", None) == "polar":
        raise TypeError(
            "This plot draws its own circle. Pass ordinary axes, made without projection='polar'."
        )
    return style.panel(ax, width=1.15 * width, height=1.15)


def _rose(ax: Axes, phase: np.ndarray, n_bins: int, *, inner: float) -> None:
    from matplotlib.collections import PatchCollection

    counts = np.bincount(phase_bins(phase, n_bins) + 1, minlength=n_bins + 1)[1:]
    outer = np.sqrt(inner**2 + (ROSE[1] ** 2 - inner**2) * counts / counts.max(initial=1))
    edges = np.linspace(0, TURN, n_bins + 1)
    bars = [_sector(edges[i], edges[i + 1], inner, outer[i]) for i in np.flatnonzero(counts)]
    ax.add_collection(
        PatchCollection(bars, facecolor=style.SLATE, edgecolor="white", linewidth=0.4, gid="rose")
    )


def _stage_arcs(ax: Axes, starts: dict[str, float], coloring: Coloring) -> None:
    """The rim: a labelled arc for each stage, or the angles where there are no stages."""
    # Beside the colours of groups, coloured arcs would read as a key to them.
    neutral = not set(map(str, coloring.group_colors)) <= set(style.STAGE_COLORS.values())
    labels = {}
    for stage, start, end in style.stage_spans(starts):
        color = "#555D68" if neutral else style.STAGE_COLORS.get(stage, style.GREY)
        ax.add_patch(_sector(start, end, *ARCS, facecolor=color, edgecolor="white", linewidth=1.8))
        labels[stage] = (start + end) / 2
    if not labels:
        ax.add_patch(_sector(0, TURN, ARCS[0], ARCS[0] + 0.01, facecolor=style.INK, linewidth=0))
        labels = {"0": 0, "π/2": TURN / 4, "π": TURN / 2, "3π/2": 3 * TURN / 4}
    for text, angle in labels.items():
        style.label_rim(ax, text, angle, ARCS[1], _stage_font(ax))
    style.bare(ax)
    ax.set(xlim=(-VIEW[0], VIEW[0]), ylim=(-VIEW[1], VIEW[1]))


def _stage_font(ax: Axes) -> float:
    return min(style.points(), style.size_in_points(ax).min() / 20)


def _sector(start: float, end: float, inner: float, outer: float, **kwargs: Any) -> Any:
    from matplotlib.patches import Wedge

    return Wedge((0, 0), outer, 90 - np.degrees(end), 90 - np.degrees(start), width=outer - inner, **kwargs)
