"""What users pass as ``images``, as the files or arrays of each cell or field."""

import os
from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import obs_column
from .._imaging.batch import ALL, LABELS
from .._imaging.read import CHANNELS, channel_of, is_path

Channels = Mapping[str, int | str] | Sequence[str] | None
Wanted = dict[str, int | str | None] | None


def wanted_channels(channels: Channels) -> Wanted:
    """``channels`` as a mapping from our names to the user's, or to None where the two agree."""
    if channels is None:
        return None
    pairs = channels.items() if isinstance(channels, Mapping) else [(name, None) for name in channels]
    wanted = {str(name).lower(): where for name, where in pairs}
    if not {"egfp", "mcherry"} <= set(wanted) <= set(CHANNELS):
        raise ValueError(
            f"channels must name 'egfp', 'mcherry' and, if there is a DNA stain, 'dapi', not {channels!r}. "
            "Map them to your own names or positions, as in {'egfp': 'FITC', 'mcherry': 'Cy3'}."
        )
    given = [where for where in wanted.values() if where is not None]
    if len(set(given)) < len(given):
        raise ValueError(f"channels gives one image for two channels: {channels!r}.")
    return wanted


def by_cell(adata: AnnData, images: Any, labels: Any, wanted: Wanted) -> list[dict[str, Any]]:
    """Each cell's images by role, from a pattern or a table."""
    if is_path(images):
        pattern = os.fspath(images)
        if "channel" in _fields(pattern):
            words = (wanted or dict.fromkeys(CHANNELS)).items()
            columns = {role: _fill(adata, pattern, role if word is None else word) for role, word in words}
        else:
            columns = {ALL: _fill(adata, pattern)}
    elif isinstance(images, pd.DataFrame | pd.Series):
        columns = _roles(_in_order(pd.DataFrame(images), adata.obs_names, "images"), wanted)
    else:
        raise TypeError(
            "images must be a DataFrame with a row per cell and a column per channel, or a pattern such as "
            f"'plate1/{{obs_name}}_{{channel}}.tif', not {type(images).__name__}."
        )
    if is_path(labels):
        columns[LABELS] = _fill(adata, os.fspath(labels))
    elif labels is not None:
        columns[LABELS] = list(_in_order(_series(labels), adata.obs_names, "labels"))
    return _rows(columns)


def by_field(images: Any, labels: Any, wanted: Wanted) -> tuple[list[str], list[dict[str, Any]]]:
    """The names of the fields, and the images of each by role."""
    if not isinstance(images, pd.DataFrame | pd.Series):
        one = images if isinstance(images, Mapping) else {ALL: images}
        images = pd.DataFrame({name: _series([source]) for name, source in one.items()})
        labels = None if labels is None else [labels]
    names = images.index.astype(str)
    if not len(names) or names.has_duplicates:
        raise ValueError("images needs one row for each field, and an index that gives each its own name.")
    columns = _roles(pd.DataFrame(images), wanted)
    if labels is not None:
        columns[LABELS] = list(_in_order(_series(labels), names, "labels"))
    return list(names), _rows(columns)


def _fields(pattern: str) -> set[str]:
    return {field for _, field, _, _ in Formatter().parse(pattern) if field is not None}


def _fill(adata: AnnData, pattern: str, channel: int | str = "") -> list[str]:
    """The pattern's path for each cell. Its fields are ``obs_name``, ``channel`` and columns of ``obs``."""
    columns = {name: obs_column(adata, name).tolist() for name in _fields(pattern) - {"obs_name", "channel"}}
    columns["obs_name"] = list(adata.obs_names)
    paths = [
        pattern.format(channel=channel, **dict(zip(columns, values, strict=True)))
        for values in zip(*columns.values(), strict=True)
    ]
    if (repeated := pd.Index(paths).duplicated()).any():
        raise ValueError(
            f"The pattern gives several cells the file {paths[repeated.argmax()]!r}. Put {{obs_name}} in it, "
            "or columns of adata.obs that tell the cells apart, as in '{plate}/{well}_{channel}.tif'."
        )
    return paths


def _series(sources: Any) -> pd.Series:
    """Paths or arrays, one to an element, which pandas would otherwise try to stack."""
    if isinstance(sources, pd.Series):
        return sources
    if isinstance(sources, Mapping):
        return _series(list(sources.values())).set_axis(list(sources))
    return pd.Series(np.fromiter(sources, dtype=object))


def _in_order(table: Any, names: pd.Index, what: str) -> Any:
    """The rows of ``table`` for ``names``: by name, or by position if it has only row numbers."""
    index = table.index.astype(str)
    if list(index) == list(names):
        return table
    if index.is_unique and names.is_unique and names.isin(index).any():
        return table.set_axis(index).reindex(names)
    if table.index.equals(pd.RangeIndex(len(names))):
        return table
    raise ValueError(
        f"The rows of {what} ({list(index[:3])}, ...) cannot be matched to {list(names[:3])}, ... Index it "
        "by those names, each once."
    )


def _roles(table: pd.DataFrame, wanted: Wanted) -> dict[str, list[Any]]:
    """The columns by role. A table whose only column of images names no channel has all of them in it."""
    plain = {column: str(column).strip().lower() for column in table.columns}
    roles = {name: column for column, name in plain.items() if name == LABELS}
    columns = [column for column, name in plain.items() if name != LABELS]
    if len(columns) == 1 and channel_of(columns[0]) is None:
        roles[ALL] = columns[0]
    else:
        for channel, word in (wanted or dict.fromkeys(CHANNELS)).items():
            found = [
                column
                for column in columns
                if plain[column] == str(channel if word is None else word).lower()
            ]
            if not found and word is None:
                found = [column for column in columns if channel_of(column) == channel]
            if len(found) == 1:
                roles[channel] = found[0]
            elif wanted or channel != "dapi" or found:
                raise ValueError(
                    f"images needs one column for {channel!r}, and has {list(table.columns)}. Name them, "
                    "as in channels={'dapi': 'Hoechst', 'egfp': 'FITC', 'mcherry': 'Cy3'}."
                )
    return {role: list(table[column]) for role, column in roles.items()}


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Columns as rows, with None for an empty entry."""
    return [
        {
            role: None if pd.api.types.is_scalar(source) and (pd.isna(source) or source == "") else source
            for role, source in zip(columns, row, strict=True)
        }
        for row in zip(*columns.values(), strict=True)
    ]
