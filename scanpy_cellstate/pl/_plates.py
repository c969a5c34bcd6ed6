"""Plate effects and the quality of wells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._access import obs_column, obs_numbers
from . import _style as style

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


def correct_plate_effects(
    adata: AnnData,
    keys: str | Sequence[str] | None = None,
    *,
    key: str = "plate_effects",
    ax: Sequence[Axes] | None = None,
    show: bool | None = None,
) -> list[Axes]:
    """Plot scores by plate, before and after correction, on scales of the same span.

    Boxes show the median and the quartiles, and whiskers the 5th and 95th percentiles.

    Parameters
    ----------
    adata
        After :func:`scanpy_cellstate.pp.correct_plate_effects`.
    keys
        The scores to show, a row for each. By default, all that were corrected.
    key
        The tool's ``key_added``.
    ax
        Axes to draw on, two for each score.
    show
        Whether to show the figure.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(24)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> cs.pp.correct_plate_effects(wells, "fucci_dapi", plate_key="plate")
    >>> before, after = cs.pl.correct_plate_effects(wells, show=False)
    """
    made_by = "cs.pp.correct_plate_effects(adata, keys, plate_key=...)"
    records = {record["key"]: record for record in style.stored(adata, key, made_by=made_by).values()}
    keys = list(records) if keys is None else [keys] if isinstance(keys, str) else list(keys)
    if not keys or not set(keys) <= set(records):
        raise KeyError(f"Only {list(records)} were corrected, not {keys}. Run {made_by} first.")
    plates = [style.groups_of(adata, records[name]["plate_key"]) for name in keys]
    width = style.room_for(max(len(labels) for _, labels, _ in plates), at_least=0.8)
    axes = style.panels(ax, 2 * len(keys), ncols=2, width=width, height=0.6)
    for name, (codes, labels, colors), before, after in zip(keys, plates, axes[::2], axes[1::2], strict=True):
        for panel, column in ((before, name), (after, f"{name}_corrected")):
            _boxes(panel, obs_numbers(adata, column, made_by=made_by), codes, colors)
            style.label_groups(panel, labels)
            if name != keys[-1] and labels == plates[-1][1]:
                panel.tick_params(labelbottom=False)
            else:
                panel.set_xlabel(style.plain(records[name]["plate_key"]))
        span = max(np.ptp(panel.get_ylim()) for panel in (before, after))
        for panel in (before, after):
            middle = np.mean(panel.get_ylim())
            panel.set_ylim(middle - span / 2, middle + span / 2)
        test = records[name]["anova"].iloc[0]
        result = f": F = {test['F']:.1f}, {style.p_text(test['pvalue'])}" if test["df"] else ""
        before.set_title(f"Before{result}", fontsize=style.points("legend.fontsize"))
        after.set_title("After", fontsize=style.points("legend.fontsize"))
        before.set_ylabel(style.plain(name, wrap=20))
    return style.finish(axes, ax=ax, show=show)


def _boxes(ax: Axes, values: np.ndarray, codes: np.ndarray, colors: list[str]) -> None:
    known = (codes >= 0) & ~np.isnan(values)
    table = (
        pd.Series(values[known])
        .groupby(codes[known])
        .quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95]))
        .unstack()
    )
    low, first, median, third, high = table.to_numpy().T
    at = table.index.to_numpy()
    ax.vlines(at, low, high, color=style.INK, linewidth=0.8, zorder=1)
    ax.bar(at, third - first, 0.65, first, color=[colors[i] for i in at], edgecolor=style.INK, linewidth=0.6)
    ax.plot(at, median, "o", color="white", markeredgecolor=style.INK, markeredgewidth=0.6, markersize=3.5)
    ax.use_sticky_edges = False


def well_qc(
    adata: AnnData, *, key: str = "well_qc", ax: Axes | Sequence[Axes] | None = None, show: bool | None = None
) -> list[Axes]:
    """Plot each measure by the number of cells seen, with its cut-off, and the wells that fail each rule.

    Parameters
    ----------
    adata
        After :func:`scanpy_cellstate.pp.well_qc`.
    key
        The tool's ``key_added``.
    ax
        Axes to draw on: one for each cut-off, and one more.
    show
        Whether to show the figure.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, _ = cs.datasets.simulate_wells(48)
    >>> cs.pp.well_qc(wells, n_cells_key="true_n_nuclei", above="n_genes")
    >>> genes, reasons = cs.pl.well_qc(wells, show=False)
    """
    from matplotlib.colors import to_rgba_array

    made_by = "cs.pp.well_qc(adata)"
    record = style.stored(adata, key, made_by=made_by)
    passed = obs_numbers(adata, f"{key}_pass", made_by=made_by).astype(int)
    seen = np.minimum(obs_numbers(adata, record["n_cells_key"]), 2)
    cutoffs = list(record["cutoffs"].itertuples()) if "cutoffs" in record else []
    colors = [style.PALETTE[1], style.PALETTE[0]]
    axes = style.panels(ax, len(cutoffs) + 1, ncols=5, width=0.65, height=0.85)
    x = seen + np.random.default_rng(style.JITTER_SEED).uniform(-0.3, 0.3, len(seen))
    for panel, rule in zip(axes, cutoffs, strict=False):
        style.scatter(panel, x, obs_numbers(adata, rule.column), to_rgba_array(colors)[passed])
        panel.axhline(rule.cutoff, color=style.INK, linestyle="--", linewidth=0.8)
        style.label_groups(panel, ["0", "1", "2+"])
        panel.set(xlabel="Cells seen", ylabel=style.plain(rule.column, wrap=24))
        cutoff = f"{rule.cutoff:,.0f}" if abs(rule.cutoff) >= 100 else f"{rule.cutoff:.3g}"
        panel.set_title(f"Pass {rule.side} {cutoff}", fontsize=style.points("legend.fontsize"))

    # Counted again, so that a subset of the wells shows its own numbers.
    combinations = obs_column(adata, f"{key}_reasons", made_by=made_by).value_counts()
    counts = {"pass": passed.sum()}
    for reason in record["reasons"]:
        if n := sum(n for reasons, n in combinations.items() if f"; {reason}; " in f"; {reasons}; "):
            counts[reason] = n
    tally = axes[-1]
    bars = tally.barh(
        range(len(counts)), list(counts.values()), color=colors[1:] + colors[:1] * (len(counts) - 1)
    )
    style.label_groups(tally, counts, axis="y")
    tally.bar_label(bars, padding=2, fontsize=0.8 * style.points("legend.fontsize"))
    tally.tick_params(axis="y", labelleft=False, labelright=True, left=False)
    tally.set(xlabel="Wells", xlim=(0, 1.3 * max(counts.values())))
    return style.finish(axes, ax=ax, show=show)
