"""The reporters and the phase that they give, and the wells that they were measured in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from .._access import obs_column, obs_numbers
from .._imaging.measure import STATUSES, THUMBNAIL
from .._imaging.reporters import as_log
from . import _style as style

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

REPORTER_COLORS = {"mCherry": "#C2388F", "EGFP": "#2E9E57"}
"""Magenta and green, which readers without red-green vision can tell apart."""

MAX_TILES = 400

_STAINS = {"DNA": (0.1, 0.2, 0.55), "EGFP": (0.0, 0.9, 0.1), "mCherry": (1.0, 0.0, 0.6)}


def fucci_phase(
    adata: AnnData,
    *,
    kind: Literal["both", "plane", "reporters"] | None = None,
    color: str | None = None,
    key: str = "fucci",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes]:
    """Plot the plane of the two reporters coloured by phase, and both reporters along the phase.

    Parameters
    ----------
    adata
        After :func:`scanpy_cellstate.tl.fucci_phase`.
    kind
        Which of the two panels to draw. By default both, or the plane if ``ax`` is one axes.
    color
        A column of groups, such as ``"fucci_stage"``, to colour the plane by.
    key
        The tool's ``key_added``.
    ax
        Axes to draw on, one for each panel.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, or a list of the two.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(24)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> cs.tl.fucci_phase(wells)
    >>> plane, reporters = cs.pl.fucci_phase(wells, show=False)
    """
    kind = kind or ("both" if ax is None or np.size(np.asarray(ax, dtype=object)) > 1 else "plane")
    if kind not in ("both", "plane", "reporters"):
        raise ValueError(f"kind must be 'both', 'plane' or 'reporters', not {kind!r}.")
    made_by = "cs.tl.fucci_phase(adata)"
    phase = obs_numbers(adata, f"{key}_phase", made_by=made_by)
    record = style.stored(adata, key, made_by=made_by)
    if "medoids" not in record:
        raise KeyError(f"adata.uns[{key!r}] names no reporters. Run {made_by} first.")
    scores = np.column_stack([obs_numbers(adata, record[reporter]) for reporter in ("mcherry", "egfp")])
    scores[np.isnan(phase)] = np.nan
    if record["log"]:
        scores[~np.isnan(phase)] = as_log(scores[~np.isnan(phase)])
    groups = None if color is None else style.groups_of(adata, color)
    starts = style.stage_starts(adata, key)

    axes = style.panels(ax, 2 if kind == "both" else 1)
    if kind != "reporters":
        plane = axes[0]
        plane.axvline(record["centre"][0], color=style.GREY, linewidth=0.6, zorder=0)
        plane.axhline(record["centre"][1], color=style.GREY, linewidth=0.6, zorder=0)
        plane.set(xlabel="mCherry score", ylabel="EGFP score")
        if groups is None:
            style.scatter_phase(plane, scores[:, 0], scores[:, 1], phase)
            style.phase_wheel(plane, starts)
        else:
            from matplotlib.colors import to_rgba_array

            codes, labels, colors = groups
            style.scatter(plane, scores[:, 0], scores[:, 1], to_rgba_array([*colors, style.GREY])[codes])
            style.legend(plane, labels, colors, title=color)
    if kind != "plane":
        along = axes[-1]
        size = style.point_size(along, 2 * len(phase))
        for values, colour in zip(scores.T, REPORTER_COLORS.values(), strict=True):
            style.scatter(along, phase, values, color=colour, size=size, alpha=0.6)
        style.phase_axis(along, starts, label="FUCCI phase")
        along.set_ylabel("Score")
        style.legend(along, REPORTER_COLORS, REPORTER_COLORS.values())
    return style.finish(axes if kind == "both" else axes[0], ax=ax, show=show)


def fucci_from_images(
    adata: AnnData,
    *,
    wells: Sequence[str] | None = None,
    n_wells: int = 24,
    ncols: int = 6,
    key: str = "fucci",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a contact sheet of wells, with the outlines of their nuclei and their status.

    Each picture is cropped to the nuclei. All share one scale of brightness for each channel.

    Parameters
    ----------
    adata
        After :func:`scanpy_cellstate.pp.fucci_from_images`.
    wells
        The names of the wells to show. By default ``n_wells`` of them, taken from each status in turn.
    n_wells, ncols
        The number of wells, and of columns.
    key
        The tool's ``key_added``.
    ax
        Axes to draw on.
    show
        Whether to show the figure.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(12)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> ax = cs.pl.fucci_from_images(wells, show=False)
    """
    status = obs_column(adata, f"{key}_status", made_by="cs.pp.fucci_from_images(adata, images)")
    if not style.stored(adata, key, made_by="cs.pp.fucci_from_images(adata, images)")["images"]["thumbnails"]:
        raise KeyError(
            "No pictures were kept. Run cs.pp.fucci_from_images(adata, images, thumbnails=True) first."
        )
    if wells is None:
        codes = pd.Series(pd.Categorical(status, categories=STATUSES).codes)
        rows = codes.groupby(codes).cumcount().to_numpy().argsort(kind="stable")[: max(n_wells, 0)]
        rows = rows[codes.to_numpy()[rows].argsort(kind="stable")]
    else:
        names = pd.Index([wells] if isinstance(wells, str) else wells)
        if len(unknown := names.difference(adata.obs_names)):
            raise KeyError(f"{list(unknown[:5])} are not in adata.obs_names.")
        rows = adata.obs_names.get_indexer_for(names)
    if not 1 <= len(rows) <= MAX_TILES or ncols < 1:
        raise ValueError(f"A sheet shows 1 to {MAX_TILES} wells, not {len(rows)}, in at least one column.")
    pictures = np.asarray(adata.obsm[f"{key}_thumbnail"][rows], dtype=float).reshape(
        -1, 4, THUMBNAIL, THUMBNAIL
    )
    signal, labels = pictures[:, :3] ** 2, pictures[:, 3]
    full = np.quantile(signal.max(axis=(2, 3)), 0.9, axis=0)
    signal = (signal / np.where(full > 0, full, 1)[:, None, None]).clip(max=1)
    colors = np.einsum("wcyx,ck->wyxk", signal, list(_STAINS.values())).clip(max=1)

    ncols = min(ncols, len(rows))
    width, height = 1.08 * ncols, 1.42 * -(-len(rows) // ncols)
    axes = style.panel(ax, width=0.3 * width, height=0.3 * height)
    tile = min(style.size_in_points(axes) / (width, height))
    for i, row in enumerate(rows):
        left, top = 1.08 * (i % ncols), 1.42 * (i // ncols)
        axes.imshow(colors[i], extent=(left, left + 1, top + 1, top), interpolation="nearest")
        _draw_outlines(axes, labels[i], corner=(left, top), scale=1 / THUMBNAIL)
        name, state = str(adata.obs_names[row]), str(status.iloc[row]).replace("_", " ")
        for text, drop, weight in (
            (name, 1.04, "normal"),
            (state, 1.2, "normal" if state == "ok" else "bold"),
        ):
            size = tile * min(0.125, 1.55 / max(len(text), 1))
            axes.text(
                left + 0.5, top + drop, style.plain(text), ha="center", va="top", size=size, weight=weight
            )
    style.bare(axes)
    axes.set(xlim=(-0.04, width - 0.04), ylim=(height, 0))
    shown = {stain: colour for (stain, colour), level in zip(_STAINS.items(), full, strict=True) if level > 0}
    style.legend(axes, shown, shown.values(), marker="s")
    return style.finish(axes, ax=ax, show=show)


def segment_nuclei(
    image: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw the outlines of nuclei on their image.

    Parameters
    ----------
    image
        The plane that was segmented, or a colour picture.
    labels
        The result of :func:`scanpy_cellstate.pp.segment_nuclei`, or any label image.
    ax
        Axes to draw on.
    show
        Whether to show the figure.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> image = cs.datasets.simulate_wells(2, empty=0, doublets=1)[1]["dapi"].iloc[0]
    >>> cs.pl.segment_nuclei(image, cs.pp.segment_nuclei(image), show=False).get_title()
    '2 nuclei'
    """
    image, labels = np.asarray(image), np.asarray(labels)
    if labels.ndim != 2 or image.shape[:2] != labels.shape:
        raise ValueError(
            f"image and labels must be arrays of the same rows and columns, not {image.shape} and "
            f"{labels.shape}. Get the labels from cs.pp.segment_nuclei(image)."
        )
    plane = image if image.ndim == 2 else image[..., :3].max(axis=2)
    axes = style.panel(
        ax, width=1.5 * labels.shape[1] / max(labels.shape), height=1.5 * len(labels) / max(labels.shape)
    )
    brightest = np.quantile(plane[labels > 0], 0.99) if labels.any() else plane.max()
    axes.imshow(plane, cmap="gray", vmin=plane.min(), vmax=brightest)
    _draw_outlines(axes, labels, corner=(-0.5, -0.5), scale=1, color=style.STAGE_COLORS["S"])
    style.bare(axes)
    n = len(np.unique(labels[labels > 0]))
    axes.set_title(f"{n:,} {'nucleus' if n == 1 else 'nuclei'}")
    return style.finish(axes, ax=ax, show=show)


def _draw_outlines(
    ax: Axes, labels: np.ndarray, *, corner: tuple[float, float], scale: float, color: str = "white"
) -> None:
    """A line round each label, where the image's top left corner lies at ``corner``."""
    from matplotlib.collections import LineCollection
    from scipy.ndimage import find_objects
    from skimage.measure import find_contours

    numbers = np.unique(np.pad(labels, 1), return_inverse=True)[1][1:-1, 1:-1]
    lines = [
        corner + scale * (line + np.array([box[0].start, box[1].start]) - 0.5)[:, ::-1]
        for number, box in enumerate(find_objects(numbers), start=1)
        for line in find_contours(np.pad(numbers[box] == number, 1), 0.5)
    ]
    ax.add_collection(LineCollection(lines, colors=color, linewidths=0.6), autolim=False)
