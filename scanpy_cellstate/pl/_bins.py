"""Plots of the bins: their cells, markers, signatures and gene sets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._access import obs_numbers
from . import _style as style
from ._tables import are_bins, check_table, group_colors, group_title

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes


def potential_bins(
    adata: AnnData,
    *,
    key: str = "developmental_potential_bin",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """A histogram of the potential, coloured by bin.

    Parameters
    ----------
    adata
        An object on which :func:`~scanpy_cellstate.tl.potential_bins` has run.
    key
        Its ``key_added``.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> cs.tl.developmental_potential(adata)
    >>> cs.tl.potential_bins(adata)
    >>> ax = cs.pl.potential_bins(adata, show=False)
    """
    made_by = "cs.tl.potential_bins(adata)"
    codes, labels, colors = style.groups_of(adata, key, made_by=made_by)
    score = style.stored(adata, key, made_by=made_by)["params"]["key"]
    values = obs_numbers(adata, score)
    edges = np.histogram_bin_edges(values[codes >= 0], 50)
    axes, below = style.panel(ax, width=1.1, height=0.7), np.zeros(len(edges) - 1)
    for code, color in enumerate(colors):
        above = below + np.histogram(values[codes == code], edges)[0]
        axes.stairs(above, edges, baseline=below, fill=True, color=color, linewidth=0)
        below = above
    axes.set(
        xlabel=style.plain(score.replace("developmental_potential", "Developmental potential")),
        ylabel="Cells",
    )
    axes.set_ylim(0, 1.05 * below.max())
    style.legend(axes, labels[::-1], colors[::-1], title="Bin", marker="s")
    return style.finish(axes, ax=ax, show=show)


def marker_shares(shares: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """The share of marker-positive cells across the bins, a colour for each marker.

    Parameters
    ----------
    shares
        The table of :func:`~scanpy_cellstate.tl.marker_shares`.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> shares = cs.tl.marker_shares(cs.datasets.neurogenesis(), ["MKI67", "STMN2"], groupby="cell_type")
    >>> ax = cs.pl.marker_shares(shares, show=False)
    """
    check_table(shares, made_by="cs.tl.marker_shares(adata, markers)")
    axes = style.panel(ax, width=style.room_for(len(shares), at_least=0.9), height=0.75)
    colors = style.palette(shares.shape[1])
    line = "-" if are_bins(shares.index) else ""
    for values, color in zip(100 * shares.to_numpy(dtype=float).T, colors, strict=True):
        axes.plot(values, color=color, marker="o", markersize=4, linestyle=line, clip_on=False)
    style.label_groups(axes, shares.index)
    axes.set(xlabel=style.plain(group_title(shares.index.name)), ylabel="Positive cells (%)", ylim=(0, 100))
    style.legend(axes, shares.columns, colors)
    return style.finish(axes, ax=ax, show=show)


def bin_signatures(
    signatures: pd.DataFrame, *, n_genes: int = 3, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """The size of each signature as a bar, with the names of its strongest genes.

    Parameters
    ----------
    signatures
        The table of :func:`~scanpy_cellstate.tl.bin_signatures`.
    n_genes
        How many genes of each signature to name.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> signatures = pd.DataFrame({"group": ["1", "2", "2"], "gene": ["STMN2", "CDK1", "TOP2A"]})
    >>> ax = cs.pl.bin_signatures(signatures, show=False)
    """
    from matplotlib.ticker import MaxNLocator

    check_table(signatures, "group", "gene", made_by="cs.tl.bin_signatures(adata)")
    names = signatures["gene"].astype(str)
    if "symbol" in signatures:
        names = names.where(~names.str.contains(r"ENS[A-Z]*G\d|^\d+$"), signatures["symbol"])
    groups = dict(iter(names.groupby(signatures["group"], observed=True)))
    labels = pd.Categorical(signatures["group"]).categories
    genes = [list(groups.get(label, ())) for label in labels]

    axes = style.panel(ax, width=0.7, height=style.room_for(len(labels), at_least=0.3))
    bars = axes.barh(range(len(labels)), [len(of) for of in genes], color=group_colors(labels))
    style.label_groups(axes, labels, axis="y")
    texts = [style.plain(", ".join(of[:n_genes])) for of in genes]
    size = 0.85 * float(axes.get_yticklabels()[0].get_fontsize())
    axes.bar_label(bars, texts, padding=4, fontsize=size, fontstyle="italic", annotation_clip=False)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(
        xlabel="Genes in the signature", ylabel=style.plain(group_title(signatures.attrs.get("groupby")))
    )
    axes.set_xlim(0, max(1, *map(len, genes)))
    return style.finish(axes, ax=ax, show=show)


def signature_enrichment(
    enrichment: pd.DataFrame,
    *,
    groups: str | Sequence[str] | None = None,
    n_terms: int = 5,
    max_fdr: float = 0.05,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """The most enriched gene sets of each signature, as bars of their FDR with the overlap beside them.

    Parameters
    ----------
    enrichment
        The table of :func:`~scanpy_cellstate.tl.signature_enrichment`.
    groups
        The signatures to show; by default all.
    n_terms
        The most sets to show for each.
    max_fdr
        Sets with a larger FDR are not shown.
    ax, show
        The axes to draw in, and whether to show the figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> genes = {"top": ["CDK1", "TOP2A"]}
    >>> adata = cs.datasets.neurogenesis()
    >>> table = cs.tl.signature_enrichment(genes, {"mitosis": ["CDK1", "PLK1"]}, background=adata)
    >>> ax = cs.pl.signature_enrichment(table, show=False)
    """
    columns = "group", "term", "description", "fdr", "n_overlap", "n_term"
    check_table(enrichment, *columns, made_by="cs.tl.signature_enrichment(signatures, gene_sets)")
    labels = pd.Categorical(enrichment["group"]).categories.astype(str)
    colors = dict(zip(labels, group_colors(labels), strict=True))
    wanted = list(labels) if groups is None else [str(group) for group in np.atleast_1d(groups)]
    if unknown := [group for group in wanted if group not in colors]:
        raise KeyError(f"{unknown} are not among the groups, which are {list(labels)}.")
    passing = (
        enrichment[enrichment["fdr"] <= max_fdr].astype({"group": str}).sort_values("fdr", kind="stable")
    )
    top = pd.concat([passing[passing["group"] == group].head(n_terms) for group in wanted])

    axes = style.panel(ax, width=0.7, height=style.room_for(len(top), at_least=0.25))
    axes.set_xlabel("−log10 FDR")
    if top.empty:
        axes.text(
            0.5, 0.5, f"No set at FDR ≤ {max_fdr:g}", ha="center", va="center", transform=axes.transAxes
        )
        axes.set(xticks=[], yticks=[])
        return style.finish(axes, ax=ax, show=show)
    heights = -np.log10(top["fdr"].clip(lower=1e-300))
    bars = axes.barh(range(len(top)), heights, color=[colors[group] for group in top["group"]])
    style.label_groups(axes, map(_term_label, top["term"], top["description"]), axis="y")
    overlaps = [f"{hits}/{size}" for hits, size in zip(top["n_overlap"], top["n_term"], strict=True)]
    axes.bar_label(bars, overlaps, padding=3, fontsize=0.75 * float(axes.get_yticklabels()[0].get_fontsize()))
    axes.set_xlim(0, 1.35 * max(heights.max(), 1))
    shown = top["group"].unique()
    style.legend(axes, shown, [colors[group] for group in shown], title="Signature", marker="s")
    return style.finish(axes, ax=ax, show=show)


def _term_label(term: object, description: object) -> str:
    """The description where the name is only an id, such as GO:0007049."""
    is_id = sum(letter.isdigit() for letter in str(term)) > len(str(term)) / 3
    is_text = isinstance(description, str) and len(description) > 2 and "://" not in description
    label = str(description if is_id and is_text else term)
    return label if len(label) <= 60 else label[:59] + "…"
