"""Writing a tool's results, all at once and in types that h5ad and zarr can store."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

Slot = Mapping[str, Any] | None


def write_results(
    adata: AnnData,
    *,
    copy: bool = False,
    obs: Slot = None,
    obsm: Slot = None,
    var: Slot = None,
    varm: Slot = None,
    layers: Slot = None,
    uns: Slot = None,
) -> AnnData | None:
    """Add results, by position, to ``adata`` or to the copy that is returned. A failure adds none."""
    slots = {"obs": obs, "obsm": obsm, "var": var, "varm": varm, "layers": layers, "uns": storable(uns or {})}
    entries = [(slot, key, value) for slot, values in slots.items() for key, value in (values or {}).items()]
    for _, key, _ in entries:
        if not isinstance(key, str) or not key or "/" in key:
            raise ValueError(
                f"{key!r} cannot be saved as a key. Choose a key_added that is text without '/'."
            )
    if adata.isbacked and (copy or adata.is_view):
        raise ValueError(
            "A backed object cannot be copied, and a subset of one cannot take results. Run on the whole "
            "object with copy=False, or load it with .to_memory() first."
        )
    if copy or adata.is_view:
        with warnings.catch_warnings():  # Neither is news to the user who asked for the results.
            warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
            warnings.simplefilter("ignore", ImplicitModificationWarning)
            adata = adata.copy() if copy else adata
            _write(adata, entries)
    else:
        _write(adata, entries)
    return adata if copy else None


def _write(adata: AnnData, entries: list[tuple[str, str, Any]]) -> None:
    before: list[tuple[str, str, Any]] = []
    try:
        for slot, key, value in entries:
            store = getattr(adata, slot)
            before.append((slot, key, store[key] if key in store else None))  # noqa: SIM401
            store[key] = value.array if isinstance(value, pd.Series) else value
    except BaseException:
        for slot, key, value in before:
            store = getattr(adata, slot)
            if value is not None:
                store[key] = value
            elif key in store:
                del store[key]
        raise


def storable(value: Any) -> Any:
    """``value`` in the types that ``uns`` can save. Entries that are ``None`` are left out."""
    if isinstance(value, Mapping):
        return {str(key).replace("/", "|"): storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.random.Generator):
        return "a Generator"
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | np.ndarray | pd.Index | pd.Series):
        array = np.asarray(value)
        return array.astype(str).astype(object) if array.dtype.kind in "OUT" else array
    return value
