"""Each group's fraction of bulk samples, and how the fractions change over time."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._access import Expression, GeneMap
from .._access.bulk import BulkScale, read_bulk, sample_times, warn_guessed
from .._bulk import deconvolution
from .._bulk.bins import rank_correlation
from .._parallel import serial_blas
from ._grouped import BIN_KEY, GroupedCells, read_groups


def deconvolve(
    adata: AnnData,
    bulk: AnnData | pd.DataFrame,
    *,
    groupby: str = BIN_KEY,
    method: Literal["robust", "correlation"] = "robust",
    fraction_of: Literal["rna", "cells"] = "rna",
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
    bulk_layer: str | None = None,
    bulk_scale: BulkScale | None = None,
) -> pd.DataFrame:
    """Estimate each group's fraction of each bulk sample.

    Parameters
    ----------
    adata
        The reference: cells, spots or pure samples. Those with no group or no counts are left out.
    bulk
        Samples by genes, as counts, TPM or log intensities. NaN marks a value that was not measured.
    groupby
        The column of ``adata.obs`` with the bins, or any other groups.
    method
        ``"robust"`` is a non-negative Huber regression on relative errors, which favours marker genes and
        corrects for the reference's sampling noise. ``"correlation"`` is the FitDevo paper's plain method:
        the correlations of log expression with each group, divided by their sum. They show how a group
        changes between samples, but lie close together and are not amounts.
    fraction_of
        ``"rna"`` gives each group's share of the sample's RNA. ``"cells"`` divides that by the group's mean
        library size, which is right where library sizes reflect RNA content: UMI counts of one experiment.
    layer, use_raw, gene_symbols, library_size_key
        The matrix, gene names and totals of ``adata``, as in :func:`developmental_potential`.
    gene_map
        Your gene names to human symbols, for both objects.
    bulk_layer
        The layer of ``bulk`` to read, instead of ``X``.
    bulk_scale
        ``"linear"``, ``"log2"``, ``"log"`` or ``"log10"``; by default it is found from the values.

    Returns
    -------
    Samples by groups. Each row is non-negative and sums to one; a sample with too few detected genes gets
    NaN and a warning. ``pd.DataFrame(result.attrs["quality"])`` has each ``sample``'s fit: the
    ``correlation`` and ``rmse`` between measured and fitted log2 expression, and ``n_genes``. ``attrs`` also
    holds ``method``, ``fraction_of`` and ``bulk_scale``.

    Examples
    --------
    >>> import scanpy as sc
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> bulk = sc.get.aggregate(adata, "batch", "sum")
    >>> fractions = cs.tl.deconvolve(adata, bulk, groupby="cell_type", bulk_layer="sum")
    >>> fractions.shape, fractions.sum(axis=1).round(6).tolist()
    ((3, 3), [1.0, 1.0, 1.0])
    """
    groups = read_groups(adata, groupby)
    if method not in ("robust", "correlation"):
        raise ValueError(f"method must be 'robust' or 'correlation', not {method!r}.")
    if fraction_of not in (allowed := ("rna", "cells") if method == "robust" else ("rna",)):
        raise ValueError(
            f"With method={method!r}, fraction_of must be one of {allowed}, not {fraction_of!r}."
        )
    mixed = read_bulk(bulk, layer=bulk_layer, gene_map=gene_map, scale=bulk_scale)
    expr = Expression(
        adata,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    cells = GroupedCells(expr, groups)
    if fraction_of == "cells" and not cells.counted:
        raise ValueError(
            f"adata.{expr.stored.name} holds no counts, so the RNA content of its cells is unknown. Pass the "
            "counts as layer=, or use fraction_of='rna'."
        )

    moments = cells.moments(cells.genes)
    detected = moments[0, :, :-1].any(axis=0)
    needed = max(10, 2 * len(groups.labels))
    mixed.check_overlap(expr.genes[detected], at_least=needed, what="the reference")
    shared = detected & pd.Index(expr.genes).isin(mixed.genes)
    reference = deconvolution.make_reference(moments[:, :, np.append(shared, True)], cells.sizes)
    if len(silent := groups.labels[~reference.profiles.any(axis=1)]):
        raise ValueError(
            f"The groups {list(silent)} express none of the bulk data's genes. Drop their cells."
        )
    samples = mixed.linear(expr.genes[shared])
    warn_guessed(mixed)
    usable = (samples > 0).sum(axis=1) >= needed / 2
    if not usable.all():
        problem = (
            f"{(~usable).sum()} of {len(usable)} bulk samples express almost none of the reference's genes"
        )
        if not usable.any():
            raise ValueError(f"{problem}. Check the bulk data, or pass bulk_layer=.")
        warnings.warn(f"{problem}, and get NaN.", stacklevel=2)

    fractions = np.full((len(samples), len(groups.labels)), np.nan)
    estimate = deconvolution.regress if method == "robust" else deconvolution.correlate
    with serial_blas():
        fractions[usable] = estimate(reference, samples[usable])
        quality = deconvolution.fit_quality(reference, samples, fractions)
    if fraction_of == "cells":
        fractions *= cells.sizes / moments[0, :, -1]
        fractions /= fractions.sum(axis=1, keepdims=True)
    table = pd.DataFrame(fractions, mixed.samples.copy(), groups.labels)
    table.attrs = {
        "method": method,
        "fraction_of": fraction_of,
        "bulk_scale": str(mixed.scale),
        "quality": {"sample": table.index.tolist()} | {name: x.tolist() for name, x in quality.items()},
    }
    return table


def fraction_trends(fractions: pd.DataFrame, time: "pd.Series | ArrayLike") -> pd.DataFrame:
    """The FitDevo paper's time-course figure: do the higher bins fade as time goes on?

    Parameters
    ----------
    fractions
        The table of :func:`deconvolve`, with its groups in rising order.
    time
        Each sample's time, as numbers or an ordered categorical. A Series is matched by sample name.
        Samples with no time are left out.

    Returns
    -------
    A row for each group, with ``correlation``: Spearman's, of its fraction with reverse time, so that it is
    positive for a group that fades. It is NaN for a group whose fraction never changes. ``attrs["trend"]``
    is the figure: Spearman's correlation of that column with the bin's number, 1 at best.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> fractions = pd.DataFrame({"1": [0.1, 0.2, 0.7], "2": [0.2, 0.5, 0.2], "3": [0.7, 0.3, 0.1]})
    >>> cs.tl.fraction_trends(fractions, time=[0, 3, 7]).attrs["trend"]
    1.0
    """
    times, _ = sample_times(fractions, time)
    known = ~np.isnan(times) & fractions.notna().all(axis=1).to_numpy()
    if known.sum() < 3 or np.ptp(times[known]) == 0:
        raise ValueError(
            "A trend needs at least three samples with fractions, at two or more different times."
        )
    found = np.array([rank_correlation(column, -times) for column in fractions.to_numpy(dtype=float).T])
    table = pd.DataFrame({"correlation": found}, fractions.columns.copy())
    table.attrs = {"trend": rank_correlation(np.arange(len(found)), found)}
    return table
