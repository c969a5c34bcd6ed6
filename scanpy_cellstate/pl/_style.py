"""The visual language that every plot shares: panels, colours, points, keys and labels."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, is_color_like

from .._access import obs_column
from .._cycle.circle import TURN
from .._phase_columns import STAGE_COLORS

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.collections import PathCollection
    from matplotlib.colorbar import Colorbar
    from matplotlib.legend import Legend

T = TypeVar("T")

GREY = STAGE_COLORS["G0"]
"""Resting cells, missing values and whatever is background."""
SLATE = "#8A94A0"
"""Data that has no colour of its own."""
INK = "#333333"
"""Fitted lines, arrows and guides."""
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#F0E442",
    "#4B3C0F", "#78005A", "#96E178", "#9687FF", "#5A783C", "#1EF0A5", "#783C4B", "#B4964B",
    "#785A87", "#964B0F", "#FF4B78", "#F0C3F0", "#1E4B96", "#FF78E1", "#4B960F", "#E1B44B",
    "#96C378", "#780F2D", "#5A5AD2", "#D22D3C", "#78B496", "#A587C3", "#B40078", "#960F1E",
    "#A569D2", "#780078", "#B44B5A", "#3C785A", "#A55A78", "#C3E169", "#6978A5", "#78D2A5",
)  # fmt: skip
"""Okabe and Ito's colours and an indigo; then each the farthest from those before, also for dichromats."""
PHASE_CMAP = LinearSegmentedColormap.from_list(
    "cellstate_phase",
    ["#4A2A5E", "#41509E", "#3D87C4", "#6FC0CE", "#D5E3A0", "#E3B23C", "#C56E2B", "#93333C", "#4A2A5E"],
).with_extremes(bad=GREY)
"""Cyclic, and never grey. Lightness and blue-yellow each turn once, so it needs no red-green vision."""
DIVERGING_CMAP = "RdBu_r"
JITTER_SEED = 70_418_653
"""Not a seed that anyone simulates data with: jitter from the same one would draw patterns."""

PAD = 0.07
"""Inches round each panel and its labels."""
FEW = 10
"""A group with fewer cells is drawn as marks, since it has no density to speak of."""
MAX_GROUPS = 200
"""More groups than this cannot be told apart in any figure, and mostly mean a column of cell names."""


# Panels


def panels(
    ax: Axes | Sequence[Axes] | np.ndarray | None,
    n: int = 1,
    *,
    ncols: int = 4,
    width: float | Sequence[float] = 1.0,
    height: float = 1.0,
) -> list[Axes]:
    """The user's ``n`` axes, or those of a new figure. Sizes are of one data area, in :func:`unit`."""
    if ax is not None:
        given = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(given) != n:
            raise ValueError(f"This plot has {n} panel(s), but ax= holds {len(given)}. Pass {n}, or none.")
        return given

    import matplotlib.pyplot as plt

    from ._figure import PaperFigure

    check_count(ncols, "ncols", at_most=MAX_GROUPS)
    ncols = min(n, ncols)
    nrows = -(-n // ncols)
    widths = np.broadcast_to(width, ncols).tolist()
    figure = plt.figure(
        FigureClass=PaperFigure,
        figsize=(sum(widths) * unit(), nrows * height * unit()),
        layout="constrained",
    )
    figure.subplotpars.update(0, 0, 1, 1, 0, 0)  # Until finish(), the panels have their final sizes.
    grid = figure.subplots(nrows, ncols, squeeze=False, width_ratios=widths)
    axes = list(grid.flat)
    for spare in axes[n:]:
        spare.remove()
    for new in axes[:n]:
        new.spines[["top", "right"]].set_visible(False)
        new.grid(False)
    return axes[:n]


def panel(ax: Axes | None, *, width: float = 1.0, height: float = 1.0) -> Axes:
    """The one axes of :func:`panels`."""
    return panels(ax, width=width, height=height)[0]


def unit() -> float:
    """The side of a standard panel in inches, which follows ``sc.set_figure_params(figsize=...)``."""
    return 0.75 * min(mpl.rcParams["figure.figsize"])


def room_for(n_labels: float, *, at_least: float = 0.5) -> float:
    """The ``width`` or ``height`` of a panel that has this many tick labels side by side."""
    lines = min(n_labels, 6 + 0.75 * n_labels)  # Many labels are set closer, and smaller.
    return max(at_least, lines * 1.5 * points("xtick.labelsize") / 72 / unit())


def finish(axes: T, *, ax: object, show: bool | None) -> T:
    """Return ``axes``. A figure of ours (``ax`` is None) first grows to hold its labels, and is shown."""
    import matplotlib.pyplot as plt
    from matplotlib.backends import BackendFilter, backend_registry

    if ax is None:
        _grow(list(np.ravel(np.asarray(axes, dtype=object))))
    if show is None:
        scanpy = sys.modules.get("scanpy")
        to_file = plt.get_backend().lower() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)
        show = ax is None and not to_file and getattr(getattr(scanpy, "settings", None), "autoshow", True)
    if show:
        plt.show()
    return axes


def _grow(axes: list[Axes]) -> None:
    """Add the room that labels and keys need, so that they never squeeze the data.

    The panels are also put in their places: from any other start, constrained layout cuts off the keys of
    axes with a fixed aspect.
    """
    figure: Any = axes[0].figure
    specs: list[Any] = [ax.get_subplotspec() for ax in axes]
    nrows, ncols = specs[0].get_gridspec().get_geometry()
    # Inches before, of and after each column (from the left) and each row (from the bottom).
    columns, rows = np.zeros((ncols, 3)), np.zeros((nrows, 3))
    places = [(spec.colspan.start, nrows - 1 - spec.rowspan.start) for spec in specs]
    for ax, (column, row) in zip(axes, places, strict=True):
        outer: Any = ax.get_tightbbox(for_layout_only=True)
        inner = ax.get_position(original=True).transformed(figure.transFigure)
        parts = np.array([inner.min - outer.min, inner.size, outer.max - inner.max]) / figure.dpi
        columns[column], rows[row] = np.maximum([columns[column], rows[row]], parts.T)
    edges = [np.cumsum(parts + np.array([PAD, 0, PAD])).reshape(-1, 3) for parts in (columns, rows)]
    width, height = edges[0][-1, -1], edges[1][-1, -1]
    figure.set_size_inches(width, height)
    figure.get_layout_engine().set(w_pad=PAD, h_pad=PAD, wspace=0, hspace=0)
    for ax, (column, row) in zip(axes, places, strict=True):
        (left, right, _), (bottom, top, _) = edges[0][column] / width, edges[1][row] / height
        ax.set_position((left, bottom, right - left, top - bottom))
        ax.set_in_layout(True)


def check_count(value: int, name: str, *, at_most: int) -> None:
    """Refuse a number of genes or panels that cannot be drawn."""
    if not 1 <= value <= at_most:
        raise ValueError(f"{name} is {value}, and this plot takes 1 to {at_most}.")


def size_in_points(ax: Axes) -> np.ndarray:
    """The width and height of the place that the axes has in its figure."""
    return np.array(ax.get_position(original=True).size) * ax.figure.bbox.size * 72 / ax.figure.dpi


def bare(ax: Axes) -> None:
    """No ticks, grid or frame, and equal scales: for embeddings, images and circles."""
    ax.set(xticks=[], yticks=[], aspect="equal")
    ax.grid(False)
    ax.spines[:].set_visible(False)


# Text


def plain(text: object, *, wrap: int | None = None) -> str:
    """A user's text, so that matplotlib shows it as typed. ``wrap`` breaks it into lines of that length."""
    text = str(text)
    return (textwrap.fill(text, wrap) if wrap else text).replace("$", r"\$")


def points(setting: Any = "font.size") -> float:
    """A font size of ``rcParams`` as a number, also where it is set as a word."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def set_title(ax: Axes, text: object) -> None:
    """A user's text as the title, wrapped to the width of the axes."""
    ax.set_title(plain(text, wrap=max(12, int(size_in_points(ax)[0] / (0.58 * points("axes.titlesize"))))))


def p_text(pvalue: float) -> str:
    """A p-value as a figure states it."""
    return "p < 1e-300" if pvalue < 1e-300 else f"p = {pvalue:.2g}"


def label_groups(ax: Axes, labels: Iterable[object], *, axis: str = "x") -> None:
    """Name the positions 0, 1, ... of an axis (from the top, for y), turned or shrunk until they fit."""
    texts = [plain(label) for label in labels]
    n = max(len(texts), 1)
    slot = size_in_points(ax)["xy".index(axis)] / n
    size = min(points(f"{axis}tick.labelsize"), slot / 1.25)
    if axis == "y":
        ax.set_yticks(range(len(texts)), texts, fontsize=size)
        ax.set_ylim(n - 0.4, -0.6)
        return
    ax.set_xticks(range(len(texts)), texts, fontsize=size)
    ax.set_xlim(-0.6, n - 0.4)
    widths = [label.get_window_extent().width * 72 / ax.figure.dpi for label in ax.get_xticklabels()]
    if max(widths, default=0) > 0.85 * slot:
        ax.tick_params(axis="x", labelrotation=90)


def stored(adata: AnnData, key: str, *, made_by: str) -> Any:
    """``adata.uns[key]``, or an error that names the call that writes it."""
    if key not in adata.uns:
        raise KeyError(f"{key!r} is not in adata.uns. Run {made_by} first.")
    return adata.uns[key]


# Colours


def palette(n: int) -> list[str]:
    """``n`` colours for unordered groups."""
    return [PALETTE[i % len(PALETTE)] for i in range(n)]


def ordered_palette(n: int) -> list[str]:
    """``n`` colours for groups in rising order, such as bins of potential."""
    return [mpl.colors.to_hex(color) for color in mpl.colormaps["viridis"](np.linspace(0, 0.93, n))]


def groups_of(
    adata: AnnData, key: str, *, made_by: str | None = None
) -> tuple[np.ndarray, list[str], list[str]]:
    """Each cell's group as a number (-1 for none), and the labels and colours of the groups in use.

    Colours are scanpy's ``uns["{key}_colors"]`` where it has them.
    """
    groups = pd.Categorical(obs_column(adata, key, made_by=made_by))
    used = np.flatnonzero(np.bincount(groups.codes.astype(int) + 1, minlength=1)[1:])
    if len(used) > MAX_GROUPS:
        raise ValueError(
            f"adata.obs[{key!r}] has {len(used)} different values, and a plot can show {MAX_GROUPS} groups. "
            "Name a coarser column, or bin this one with pandas.cut."
        )
    labels = [str(label) for label in groups.categories]
    colors = list(adata.uns.get(f"{key}_colors", ()))
    if len(colors) < len(labels) or not all(map(is_color_like, colors)):
        if set(labels) <= set(STAGE_COLORS):
            colors = [STAGE_COLORS[label] for label in labels]
        else:
            colors = (ordered_palette if groups.ordered and key.endswith("_bin") else palette)(len(labels))
    codes = np.full(len(labels) + 1, -1)
    codes[used] = np.arange(len(used))
    return codes[groups.codes], [labels[i] for i in used], [colors[i] for i in used]


def groups_or_all(adata: AnnData, key: str | None) -> tuple[np.ndarray, list[str], list[str]]:
    """:func:`groups_of`, where ``None`` is one group of all cells."""
    if key is None:
        return np.zeros(adata.n_obs, dtype=int), ["All"], palette(1)
    codes, labels, colors = groups_of(adata, key)
    if not labels:
        raise ValueError(f"adata.obs[{key!r}] has no value for any cell. Name another column.")
    return codes, labels, colors


# Points


def point_size(ax: Axes, n: int) -> float:
    """The marker area at which ``n`` points fill the axes without hiding each other."""
    return float(np.clip(0.25 * size_in_points(ax).min() ** 2 / max(n, 1), 1.2, 22))


def scatter(
    ax: Axes, x: Any, y: Any, c: Any = None, *, size: float | None = None, **kwargs: Any
) -> PathCollection:
    """Rasterised points. ``c`` has a number or an RGBA row for each; for one colour, pass ``color=``.

    Points with no position are left out. Past 1,000 they are drawn in a fixed random order, so that no
    group covers another, and past 50,000 those that others would hide are skipped.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    size = point_size(ax, len(rows)) if size is None else size
    if len(rows) > 1_000:
        rows = np.random.default_rng(0).permutation(rows)
    if len(rows) > 50_000:
        rows = rows[~pd.Series(_pixel(x[rows]) * 1000 + _pixel(y[rows])).duplicated(keep="last").to_numpy()]
    colors = None if c is None else np.asarray(c)[rows]
    return ax.scatter(x[rows], y[rows], s=size, c=colors, **{"linewidths": 0, "rasterized": True, **kwargs})


def _pixel(values: np.ndarray) -> np.ndarray:
    """Places on a grid finer than the smallest marker."""
    return ((values - values.min()) * (400 / (np.ptp(values) or 1))).astype(int)


def scatter_phase(ax: Axes, x: Any, y: Any, phase: Any, **kwargs: Any) -> PathCollection:
    """:func:`scatter` in the cyclic colours, grey where ``phase`` is NaN."""
    return scatter(
        ax, x, y, np.mod(phase, TURN), cmap=PHASE_CMAP, vmin=0, vmax=TURN, plotnonfinite=True, **kwargs
    )


# Keys, all to the right of the axes


def legend(
    ax: Axes, labels: Iterable[object], colors: Iterable[Any], *, title: object = None, marker: str = "o"
) -> Legend:
    """A legend in as many columns as the height of the axes needs. ``marker="-"`` is for lines."""
    from matplotlib.lines import Line2D

    texts = [plain(label) for label in labels]
    style: dict[str, Any] = {"linewidth": 2} if marker == "-" else {"marker": marker, "linestyle": ""}
    handles = [Line2D([], [], color=color, markeredgewidth=0, **style) for color in colors]
    size = points("legend.fontsize") * (1 if len(texts) <= 12 else 0.75)
    per_column = max(int(size_in_points(ax)[1] / (1.4 * size)) - (title is not None), 5)
    return ax.legend(
        handles,
        texts,
        title=None if title is None else plain(title, wrap=24),
        loc="center left",
        bbox_to_anchor=(1.02, 0.5),
        ncols=max(-(-len(texts) // per_column), 1),
        fontsize=size,
        title_fontsize=size,
        alignment="left",
        frameon=False,
        borderaxespad=0,
        handlelength=1,
        handletextpad=0.4,
        labelspacing=0.3,
        columnspacing=1,
    )


def colorbar(ax: Axes, mappable: ScalarMappable, label: object, **kwargs: Any) -> Colorbar:
    """A slim colour bar that takes no room from the axes."""
    length = min(0.6, 170 / size_in_points(ax)[1])
    bar = ax.figure.colorbar(mappable, cax=ax.inset_axes((1.04, (1 - length) / 2, 0.04, length)), **kwargs)
    size = points("legend.fontsize")
    bar.set_label(plain(label, wrap=max(14, int(size_in_points(ax)[1] / (0.58 * size)))), fontsize=size)
    bar.ax.tick_params(labelsize=0.9 * size, length=2)
    bar.ax.spines[:].set_visible(False)
    return bar


def phase_wheel(ax: Axes, starts: Mapping[str, float] | None = None, *, resting: bool = False) -> Axes:
    """The key to :data:`PHASE_CMAP`: a ring with the stages (or the angles), and G0 in grey at its centre."""
    wheel = ax.inset_axes((1.05, 0.27, 0.46, 0.46))
    edges = np.linspace(0, TURN, 121)
    x, y = on_circle(edges, np.array([[0.6], [1.0]]))
    bare(wheel)
    wheel.pcolormesh(
        x, y, [(edges[1:] + edges[:-1]) / 2], cmap=PHASE_CMAP, vmin=0, vmax=TURN, rasterized=True
    )
    size = min(points("legend.fontsize"), size_in_points(ax).min() / 20)
    for stage, start, end in stage_spans(starts):
        wheel.plot(*on_circle(start, np.array([0.6, 1.0])), color="white", linewidth=1.2)
        label_rim(wheel, stage, (start + end) / 2, 1, size)
    if not starts:
        for angle, label in zip(_QUARTERS[:4], _QUARTER_LABELS, strict=False):
            label_rim(wheel, label, angle, 1, size)
    if resting:
        wheel.fill(*on_circle(edges, 0.47), color=GREY, linewidth=0)
        wheel.text(0, 0, "G0", ha="center", va="center", fontsize=size)
    wheel.set(xlim=(-1.9, 1.9), ylim=(-1.9, 1.9), facecolor="none")
    return wheel


# The phase as an angle and as an axis

_QUARTERS = np.linspace(0, TURN, 5)
_QUARTER_LABELS = ("0", "π/2", "π", "3π/2", "2π")


def on_circle(phase: Any, radius: Any = 1.0) -> tuple[Any, Any]:
    """Where a phase lies on every circle that we draw: 0 at the top, rising clockwise."""
    return radius * np.sin(phase), radius * np.cos(phase)


def label_rim(ax: Axes, text: str, phase: float, radius: float, size: float) -> None:
    """A label just outside a circle, which stays clear of it at any size of the axes."""
    x, y = on_circle(phase)
    offset = (x * size * (0.35 * len(text) + 0.55), y * size * 0.95)
    place = on_circle(phase, radius)
    ax.annotate(text, place, offset, textcoords="offset points", ha="center", va="center", fontsize=size)


def stage_starts(adata: AnnData, key: str = "cell_cycle") -> dict[str, float]:
    """The phase at which each stage begins; empty if the tool under ``key`` stored none."""
    record = adata.uns.get(key)
    starts = record.get("stage_starts", {}) if isinstance(record, Mapping) else {}
    return {str(stage): float(start) for stage, start in starts.items()}


def stage_spans(starts: Mapping[str, float] | None) -> list[tuple[str, float, float]]:
    """Each stage with its start and end, in rising order. The last one ends at or past 2π."""
    ordered = sorted((start % TURN, stage) for stage, start in (starts or {}).items())
    ends = [start for start, _ in ordered[1:]] + [start + TURN for start, _ in ordered[:1]]
    return [(stage, start, end) for (start, stage), end in zip(ordered, ends, strict=True) if end > start]


def phase_axis(
    ax: Axes, starts: Mapping[str, float] | None = None, *, axis: str = "x", label: object = "Phase"
) -> None:
    """Make an axis run once round the cycle, with a labelled strip of the stages on the opposite side."""
    from matplotlib.patches import Rectangle

    ax.set(**{f"{axis}lim": (0, TURN), f"{axis}label": plain(label)})
    getattr(ax, f"set_{axis}ticks")(_QUARTERS, _QUARTER_LABELS)
    if not starts:
        return
    along, across = size_in_points(ax)[:: 1 if axis == "x" else -1]
    size = 0.8 * points("legend.fontsize")
    depth = 1.35 * size / across
    box = (0, 1.01, 1, depth) if axis == "x" else (1.01, 0, depth, 1)
    strip = ax.inset_axes(box)
    strip.set(**{f"{axis}lim": (0, TURN)})
    strip.set_axis_off()
    for stage, start, end in stage_spans(starts):
        pieces = [(start, min(end, TURN))] + ([(0, end - TURN)] if end > TURN else [])
        for low, high in pieces:
            shape = ((low, 0), high - low, 1) if axis == "x" else ((0, low), 1, high - low)
            strip.add_patch(Rectangle(*shape, facecolor=STAGE_COLORS.get(stage, GREY), linewidth=0))
            if (high - low) / TURN * along > 0.8 * size * len(stage):
                x, y = ((low + high) / 2, 0.47)[:: 1 if axis == "x" else -1]
                color, turn = "black" if stage == "S" else "white", 0 if axis == "x" else 270
                strip.text(x, y, stage, ha="center", va="center", fontsize=size, color=color, rotation=turn)
