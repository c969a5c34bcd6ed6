"""Plots of signatures against survival."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._bulk import survival as numerics
from . import _style as style
from ._tables import are_bins, check_table, group_colors, mark_missing, trend_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MADE_BY = "cs.tl.signature_survival(signatures, cohort, time_key=..., event_key=...)"
HALF_COLORS = {"High": "#D55E00", "Low": "#0072B2"}


def signature_survival(survival: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Each signature's hazard ratio with its 95% interval, and for bins the trend across them.

    Parameters
    ----------
    survival
        The table of :func:`~scanpy_cellstate.tl.signature_survival`.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> cohort = pd.DataFrame({"CDK1": [9.1, 6.2, 8.3, 7.4], "years": [1, 2, 3, 4], "died": [1, 1, 1, 0]})
    >>> table = cs.tl.signature_survival({"top": ["CDK1"]}, cohort, time_key="years", event_key="died")
    >>> ax = cs.pl.signature_survival(table, show=False)
    """
    from matplotlib import ticker

    check_table(survival, "hazard_ratio", "ci_low", "ci_high", made_by=MADE_BY)
    axes = style.panel(ax, width=style.room_for(len(survival), at_least=0.9), height=0.75)
    positions, bins = np.arange(len(survival)), are_bins(survival.index)
    axes.axhline(1, color=style.GREY, linewidth=1, zorder=0)
    axes.vlines(positions, survival["ci_low"], survival["ci_high"], color=style.INK, linewidth=1)
    colors = group_colors(survival.index)
    axes.scatter(
        positions, survival["hazard_ratio"], c=colors, edgecolors=style.INK, linewidths=0.6, zorder=3
    )
    mark_missing(axes, survival["hazard_ratio"], 1)

    reach = 1.1 * np.exp(np.nanmax([np.log(2), *np.abs(np.log(survival[["ci_low", "ci_high"]])).max()]))
    axes.set_yscale("log", base=2)
    axes.set_ylim(1 / reach, reach)
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    style.label_groups(axes, survival.index)
    name = "Adjusted hazard ratio" if survival.attrs.get("covariates") else "Hazard ratio"
    unit = {True: "\nper SD of score", False: "\nhigh vs low score", None: ""}[
        survival.attrs.get("continuous")
    ]
    axes.set(xlabel="Signature of bin" if bins else "Signature", ylabel=name + unit)
    if bins and np.isfinite(survival.attrs.get("trend", np.nan)):
        text = f"{trend_text(survival.attrs['trend'])}; trend {style.p_text(survival.attrs['trend_pvalue'])}"
        axes.set_title(text, fontsize=style.points("legend.fontsize"))
    return style.finish(axes, ax=ax, show=show)


def kaplan_meier(
    survival: pd.DataFrame,
    group: str | int | None = None,
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Survival of the patients above a signature's median score and of the others, with the numbers at risk.

    Parameters
    ----------
    survival
        The table of :func:`~scanpy_cellstate.tl.signature_survival`.
    group
        The signature; by default the last one with an estimate, which is the highest bin.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes. Ticks on the curves mark censored patients.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> cohort = pd.DataFrame({"CDK1": [9.1, 6.2, 8.3, 7.4], "years": [1, 2, 3, 4], "died": [1, 1, 1, 0]})
    >>> table = cs.tl.signature_survival({"top": ["CDK1"]}, cohort, time_key="years", event_key="died")
    >>> ax = cs.pl.kaplan_meier(table, "top", show=False)
    """
    from matplotlib.ticker import MaxNLocator

    check_table(survival, "logrank_pvalue", made_by=MADE_BY)
    if "scores" not in survival.attrs:
        raise ValueError(
            f"The table has lost its patients, as a saved or joined one does. Run {MADE_BY} again."
        )
    usable = list(survival.index[survival["logrank_pvalue"].notna()])
    group = usable[-1] if group is None and usable else str(group)
    if group not in usable:
        raise KeyError(f"The signature {group!r} has no survival curves. Those that have are {usable}.")
    columns = np.array([survival.attrs["time"], survival.attrs["event"], survival.attrs["scores"][group]])
    time, event, score = columns[:, ~np.isnan(columns[2])]
    high = numerics.upper_half(score)

    axes = style.panel(ax, width=1.1, height=0.8)
    ticks = [
        tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, time.max()) if tick <= time.max()
    ]
    axes.set(xticks=ticks, xlim=(-0.05 * time.max(), 1.03 * time.max()), ylim=(0, 1.03), ylabel="Survival")
    axes.set_xlabel(style.plain(f"Time ({survival.attrs['time_key']})"))
    size = 0.85 * style.points("legend.fontsize")
    below = 2 * style.points("xtick.labelsize") + 1.6 * style.points("axes.labelsize") + size
    for line, ((name, color), half) in enumerate(zip(HALF_COLORS.items(), (high, ~high), strict=True)):
        times, shares = numerics.kaplan_meier(time[half], event[half])
        axes.step(times, shares, where="post", color=color, label=name)
        censored = np.isin(times, time[half & (event == 0)])
        axes.plot(times[censored], shares[censored], "|", color=color, markersize=4, markeredgewidth=0.6)
        text: dict[str, Any] = {
            "xytext": (0, -below - 1.3 * size * line),
            "textcoords": "offset points",
            "fontsize": size,
        }
        for tick in ticks:
            at_risk = str((time[half] >= tick).sum())
            axes.annotate(at_risk, (tick, 0), ha="center", va="top", color=color, **text)
    corner: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "fontsize": size}
    axes.annotate("At risk", (0, 0), (-size, -below), ha="right", va="top", **corner)
    axes.annotate(f"Log-rank {style.p_text(survival.loc[group, 'logrank_pvalue'])}", (0, 0), (6, 6), **corner)
    title = f"Bin {group} score" if are_bins(survival.index) else f"{group} score"
    style.legend(axes, HALF_COLORS, HALF_COLORS.values(), title=title, marker="-")
    return style.finish(axes, ax=ax, show=show)
