"""Choosing the matrix that holds the most expression, on the best-known scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from .._messages import inform, logger
from .annotations import check_adata, in_memory
from .scale import Scale, detect_scale, marked_log_base
from .storage import StoredMatrix, stored_matrix

EXPRESSION_LAYERS = (
    "counts", "count", "raw_counts", "counts_raw", "raw", "umi", "umis", "umi_counts",
    "logcounts", "lognorm", "log1p", "log1p_norm", "normalized", "normalised", "data",
)  # fmt: skip
"""Layers, in any letter case, that are tried unasked. Others, such as ``unspliced``, mean something else."""

PROBLEMS = {
    "scaled": (
        "holds scaled or corrected values (negative, or divided by each gene's deviation), from which "
        "expression cannot be recovered. Next time keep adata.layers['counts'] = adata.X.copy() before "
        "normalising, or adata.raw = adata before sc.pp.scale and sc.pp.regress_out"
    ),
    "non-finite": (
        "holds NaN or infinite values. If they mark genes that some cells did not measure, drop those "
        "genes or run each data set alone"
    ),
    "mixed": (
        "holds counts for some cells and logarithms for others, as after joining objects at different "
        "steps. Join their counts instead"
    ),
}


@dataclass(frozen=True)
class Choice:
    """A matrix, its table of genes and its scale."""

    stored: StoredMatrix
    var: Any
    scale: Scale
    is_rna: np.ndarray | None
    """Which columns are genes, if others are antibodies, guides or peaks."""


def choose_matrix(
    adata: AnnData, *, layer: str | None, use_raw: bool | None, gene_symbols: str | None
) -> Choice:
    """The matrix that the user named, or else the usable one with the most genes, counts before others."""
    check_adata(adata)
    if use_raw and layer is not None:
        raise ValueError("layer= and use_raw=True name two different matrices. Pass only one of them.")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True, but adata.raw is None. Leave use_raw out to have the matrix found.")

    candidates = _candidates(adata, layer, use_raw, gene_symbols)
    most_genes = max(stored.shape[1] for stored, _ in candidates)
    choices = []
    for stored, var in candidates:
        is_rna = _rna_columns(var)
        choices.append(Choice(stored, var, _probe(adata, stored, is_rna), is_rna))
        if choices[-1].scale.kind == "counts" and stored.shape[1] == most_genes:
            break
    usable = [choice for choice in choices if choice.scale.usable]
    if not usable:
        first = choices[0]
        others = [name for name in adata.layers if name not in (None, layer)]
        hint = f" If one of the layers {others} holds counts, pass it as layer=." if others else ""
        raise ValueError(f"adata.{first.stored.name} {PROBLEMS[first.scale.kind]}.{hint}")
    best = max(usable, key=lambda c: (c.stored.shape[1], c.scale.kind == "counts", not c.scale.guessed))
    inform(f"Using adata.{best.stored.name} ({best.scale}, {best.stored.shape[1]} genes)")
    if best.scale.guessed:
        logger.warning(
            "The scale of adata.%s was judged from the spread of its values, as: %s. If that is wrong, pass "
            "linear values, or set adata.uns['log1p'] = {'base': ...}.",
            best.stored.name,
            best.scale,
        )
    return best


def _candidates(
    adata: AnnData, layer: str | None, use_raw: bool | None, gene_symbols: str | None
) -> list[tuple[StoredMatrix, Any]]:
    if layer is not None:
        return [(stored_matrix(adata, layer), adata.var)]
    found = []
    if not use_raw and adata.n_vars:
        layers = [name for known in EXPRESSION_LAYERS for name in adata.layers if str(name).lower() == known]
        has_x = "X" in adata.file if adata.isbacked else adata.X is not None
        found = [(stored_matrix(adata, name), adata.var) for name in ([None] if has_x else []) + layers]
    if use_raw is not False and adata.raw is not None and adata.raw.n_vars:
        same_genes = adata.raw.var_names.equals(adata.var_names)
        var = adata.var if same_genes and gene_symbols in adata.var.columns else adata.raw.var
        if gene_symbols is None or gene_symbols in var.columns or not found:
            found.append((StoredMatrix(adata.raw.X, "raw.X"), var))
        elif not same_genes:
            found.append((StoredMatrix(adata.raw.X, "raw.X"), _with_symbols(var, adata.var, gene_symbols)))
    return found or [(stored_matrix(adata), adata.var)]


def _with_symbols(raw_var: Any, var: Any, gene_symbols: str) -> Any:
    """``raw.var`` with a column that was added to ``var`` later. Other genes go by their index."""
    if gene_symbols not in var.columns or not var.index.is_unique:
        return raw_var
    return var[[gene_symbols]].reindex(raw_var.index)


def _rna_columns(var: Any) -> np.ndarray | None:
    for column in var.columns.intersection(["feature_types", "feature_type"]):
        is_rna = in_memory(var, column).isin(["Gene Expression", "GEX"]).to_numpy()
        if is_rna.any() and not is_rna.all():
            return is_rna
    return None


def _probe(adata: AnnData, stored: StoredMatrix, is_rna: np.ndarray | None) -> Scale:
    """The scale of a few runs of rows, spread over the matrix; runs are quick to read from any storage."""
    n = stored.shape[0]
    rows = np.unique((np.linspace(0, max(n - 32, 0), 6).astype(int)[:, None] + np.arange(32)).clip(max=n - 1))
    cells = stored.take(rows)
    if cells.count_nonzero() < 100 and len(rows) < n and len(filled := stored.filled_rows()):
        cells = stored.take(filled[:: max(1, len(filled) // len(rows))])
    return detect_scale(
        cells if is_rna is None else cells[:, is_rna],
        marked_base=marked_log_base(adata.uns),
        marked_scaled=stored.name == "X" and {"mean", "std"} <= set(adata.var.columns),
    )
