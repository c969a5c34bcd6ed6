"""Reporter scores from microscope images of wells and of whole fields."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import check_adata, write_results
from .._imaging.batch import ALL, LABELS, Batch, Frame
from .._imaging.measure import STATUSES, score_field, score_well, thumbnail
from .._imaging.read import Reader, is_path
from .._messages import inform
from ._image_table import Channels, by_cell, by_field, wanted_channels


def fucci_from_images(
    adata: AnnData,
    images: pd.DataFrame | pd.Series | str | os.PathLike[str],
    *,
    channels: Channels = None,
    labels: pd.Series | Mapping[str, Any] | Sequence[Any] | str | os.PathLike[str] | None = None,
    method: Literal["cellstate", "peco"] = "cellstate",
    diameter: float | None = None,
    axes: str | None = None,
    z: int | Literal["max", "mean"] = "max",
    t: int | None = None,
    saturation: float | None = None,
    thumbnails: bool = True,
    key_added: str = "fucci",
    copy: bool = False,
) -> AnnData | None:
    """Score the FUCCI reporters and the DNA stain in the image of each cell's well.

    A score is log10 of the nucleus's summed signal over the background. Files are TIFF, OME-TIFF, ImageJ
    hyperstacks or PNG, of up to 8,192 × 8,192 pixels. All missing, unreadable and mismatched files are listed
    in one error, and then nothing is written.

    Parameters
    ----------
    adata
        One cell for each well.
    images
        A pattern such as ``"plate1/{obs_name}_{channel}.tif"``, which may also name columns of ``obs``;
        without ``{channel}``, each file holds all channels. Or a DataFrame of paths or arrays, indexed by
        cell, with the columns ``dapi``, ``egfp`` and ``mcherry``, or with one column of multi-channel images.
    channels
        Your names for the channels in the pattern, the table or the files' metadata, or their positions in a
        multi-channel image: ``{"dapi": 0, "egfp": 1, "mcherry": 2}``. Without ``"dapi"``, as in
        ``["egfp", "mcherry"]``, nuclei are found from the two reporters.
    labels
        Your own label images, in place of segmentation: a pattern, or a path or array for each cell. A
        column ``labels`` in ``images`` does the same.
    method
        ``"cellstate"`` segments with the default of :func:`segment_nuclei`, and fits the background around
        the nucleus. ``"peco"`` follows the paper: its segmentation, and a box of 100 × 100 pixels less the
        median outside it.
    diameter
        The diameter of a typical nucleus in pixels, if it should not be found from each image.
    axes
        The axes of stacks, such as ``"ZCYX"``, where the metadata lacks them or is wrong.
    z
        How to flatten a z-stack, or the slice to take.
    t
        The time point to take from a movie.
    saturation
        The value of a saturated pixel. By default, an image's highest value if that is the top of a range of
        8 to 16 bits, or 1.0.
    thumbnails
        Keep a picture of each well (8 kB) for :func:`scanpy_cellstate.pl.fucci_from_images`.
    key_added
        The prefix of the results.
    copy
        Return a copy instead of writing to ``adata``.

    Returns
    -------
    ``None``, or the copy, with:

    ``obs["fucci_egfp"]``, ``obs["fucci_mcherry"]``, ``obs["fucci_dapi"]``
        The scores. NaN for a channel that was not imaged.
    ``obs["fucci_n_nuclei"]``
        The number of nuclei.
    ``obs["fucci_x"]``, ``obs["fucci_y"]``, ``obs["fucci_area"]``
        The column, row and area of the largest nucleus, in pixels.
    ``obs["fucci_status"]``
        ``"ok"``; ``"empty"``, ``"multiple"`` or ``"border"``, without scores; ``"saturated"``, where a score
        is a lower bound; or ``"below_background"``, where it is the detection limit (NaN with ``"peco"``).
    ``obsm["fucci_thumbnail"]``, ``uns["fucci"]["images"]``
        The pictures, and the parameters.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(12)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> bool((wells.obs["fucci_n_nuclei"] == wells.obs["true_n_nuclei"]).all())
    True
    """
    check_adata(adata)
    wanted = wanted_channels(channels)
    sources = by_cell(adata, images, labels, wanted)
    batch = Batch(list(adata.obs_names), sources, wanted, Reader(axes, z, t), method, diameter)

    def score(frame: Frame) -> tuple[dict[str, Any], np.ndarray | None]:
        row = score_well(frame.planes, frame.labels, published=method == "peco", saturation=saturation)
        return row, thumbnail(frame.planes, frame.labels).ravel() if thumbnails else None

    rows, pictures = zip(*(well for (well,) in batch.map(score, desc="Wells", movies=False)), strict=True)
    table = _results(pd.DataFrame(rows), ["n_nuclei"], key_added)
    counts = table[f"{key_added}_status"].value_counts(sort=False)
    inform("Wells: " + ", ".join(f"{n} {status}" for status, n in counts.items() if n))
    record = {
        "pattern": images if is_path(images) else None,
        "channels": wanted,
        "files": "all in one" if ALL in sources[0] else "one per channel",
        "own_labels": LABELS in sources[0],
        "method": method,
        "diameter": diameter,
        "axes": axes,
        "z": z,
        "t": t,
        "saturation": saturation,
        "thumbnails": thumbnails,
    }
    return write_results(
        adata,
        copy=copy,
        obs=dict(table.items()),
        obsm={f"{key_added}_thumbnail": np.array(pictures)} if thumbnails else None,
        uns={key_added: {**adata.uns.get(key_added, {}), "images": record}},
    )


def fucci_from_fields(
    images: pd.DataFrame | pd.Series | Mapping[str, Any] | np.ndarray | str | os.PathLike[str],
    *,
    channels: Channels = None,
    labels: Any = None,
    method: Literal["cellstate", "peco"] = "cellstate",
    diameter: float | None = None,
    axes: str | None = None,
    z: int | Literal["max", "mean"] = "max",
    t: int | None = None,
    saturation: float | None = None,
    key_added: str = "fucci",
) -> pd.DataFrame:
    """Score every nucleus in whole fields of view, and in each frame of a movie.

    A score is log10 of the sum over the nucleus's own pixels, less the background around it.

    Parameters
    ----------
    images
        One field, as a multi-channel file or array or as ``{"egfp": ..., "mcherry": ..., "dapi": ...}``; or
        many, as a DataFrame with a row for each and the columns of :func:`fucci_from_images`.
    labels
        Your own label image of the field, or one for each row.
    method
        The segmentation, as in :func:`segment_nuclei`.
    t
        The one time point to take. By default, all.
    channels, diameter, axes, z, saturation, key_added
        As in :func:`fucci_from_images`.

    Returns
    -------
    A row for each nucleus, with its ``field``, ``frame`` and ``label``, and the scores, position, area and
    status of :func:`fucci_from_images`. ``anndata.AnnData(obs=table)`` passes it on to the other tools.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(3, empty=0, doublets=1)
    >>> cs.pp.fucci_from_fields(images)["label"].tolist()
    [1, 2, 1, 2, 1, 2]
    """
    wanted = wanted_channels(channels)
    names, sources = by_field(images, labels, wanted)
    batch = Batch(names, sources, wanted, Reader(axes, z, t), method, diameter)

    def score(frame: Frame) -> pd.DataFrame:
        return pd.DataFrame(score_field(frame.planes, frame.labels, saturation=saturation), index=frame.names)

    fields = zip(names, batch.map(score, desc="Fields", movies=True), strict=True)
    frames = {(name, i): rows for name, movie in fields for i, rows in enumerate(movie, start=t or 0)}
    nuclei = pd.concat(frames, names=["field", "frame", "label"]).reset_index()
    table = nuclei[["field", "frame", "label"]].join(_results(nuclei, [], key_added))
    table["field"] = pd.Categorical(table["field"], categories=names)
    return table.set_axis(["-".join(map(str, row)) for row in table.iloc[:, :3].itertuples(index=False)])


def _results(table: pd.DataFrame, extra: list[str], prefix: str) -> pd.DataFrame:
    table = table.reindex(columns=["egfp", "mcherry", "dapi", *extra, "x", "y", "area", "status"])
    return table.astype({"status": pd.CategoricalDtype(STATUSES)}).add_prefix(f"{prefix}_")
