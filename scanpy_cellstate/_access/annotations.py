"""Reading embeddings, and columns of ``obs`` and ``var``, in memory or lazy."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData


def check_adata(adata: object) -> None:
    """Refuse what is not an AnnData with at least one cell."""
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"Expected an AnnData, not {type(adata).__name__}. Wrap a table of cells by genes in "
            "anndata.AnnData(table); from a MuData, pass its RNA modality."
        )
    if adata.n_obs == 0:
        raise ValueError("The object is empty: it has no cells. Check the filter that made it.")


def in_memory(frame: Any, key: str) -> pd.Series:
    """One column of a DataFrame, or of the table that ``read_lazy`` gives in its place."""
    return frame[key] if isinstance(frame, pd.DataFrame) else frame[[key]].to_memory()[key]


def obs_column(adata: AnnData, key: str, *, made_by: str | None = None) -> pd.Series:
    """A column of ``obs``. The error for a missing one names ``made_by``, the call that writes it."""
    if key not in adata.obs.columns:
        remedy = f"Run {made_by} first." if made_by else f"Its columns are {list(adata.obs.columns)[:30]}."
        raise KeyError(f"{key!r} is not a column of adata.obs. {remedy}")
    return in_memory(adata.obs, key)


def obs_numbers(adata: AnnData, key: str, *, made_by: str | None = None) -> np.ndarray:
    """A numeric column of ``obs`` as a new float array, with NaN where a value is missing."""
    column = obs_column(adata, key, made_by=made_by)
    if not pd.api.types.is_numeric_dtype(column):
        raise TypeError(
            f"adata.obs[{key!r}] holds {column.dtype}, not numbers. Name a numeric column, or convert "
            "this one with pandas.to_numeric."
        )
    values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if np.isinf(values).any():
        raise ValueError(f"adata.obs[{key!r}] has infinite values. Set them to NaN, or drop those cells.")
    return values


def group_codes(adata: AnnData, key: str | None) -> tuple[np.ndarray, list[str]]:
    """Each cell's group as a number, and the labels of the groups in use. ``None`` is one group."""
    if key is None:
        return np.zeros(adata.n_obs, dtype=np.int32), ["all"]
    groups = pd.Categorical(obs_column(adata, key)).remove_unused_categories()
    if n_missing := int((groups.codes < 0).sum()):
        raise ValueError(
            f"adata.obs[{key!r}] has no value for {n_missing} cells. Give them a group, or drop them."
        )
    return groups.codes.astype(np.int32), [str(label) for label in groups.categories]


def coordinates(adata: AnnData, basis: str) -> np.ndarray:
    """The x and y of each cell on an embedding, as scanpy would draw them."""
    names = [name for name in (f"X_{basis}", basis) if name in adata.obsm]
    if not names:
        calls = {"umap": "sc.tl.umap", "tsne": "sc.tl.tsne", "pca": "sc.pp.pca", "diffmap": "sc.tl.diffmap"}
        tool = calls.get(basis.removeprefix("X_"))
        remedy = f"Run {tool}(adata) first" if tool else f"Put each cell's x and y in adata.obsm[{basis!r}]"
        raise KeyError(f"{basis!r} is not in adata.obsm, which has {list(adata.obsm)}. {remedy}.")
    stored = adata.obsm[names[0]]
    first = 1 if names[0] == "X_diffmap" else 0  # Its first component is constant.
    if stored.ndim != 2 or stored.shape[1] < first + 2:
        raise ValueError(f"adata.obsm[{names[0]!r}] has fewer than two dimensions. Name another basis.")
    return np.asarray(getattr(stored, "iloc", stored)[:, first : first + 2], dtype=float)
