"""Nuclei in one image."""

import os
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._imaging.read import Reader, is_path
from .._imaging.segment import check_options, segment


def segment_nuclei(
    image: ArrayLike | str | os.PathLike[str],
    *,
    method: Literal["cellstate", "peco"] = "cellstate",
    diameter: float | None = None,
    axes: str | None = None,
    z: int | Literal["max", "mean"] = "max",
    t: int | None = None,
) -> np.ndarray:
    """Find the nuclei in a fluorescence image of a DNA stain or a nuclear reporter.

    Parameters
    ----------
    image
        One channel, with bright nuclei on a dark background: an array, or a TIFF or PNG file. A colour
        picture counts as its brightest colour.
    method
        ``"cellstate"`` finds the size of the nuclei, ignores uneven light and splits nuclei that touch.
        ``"peco"`` is the recipe of Hsiao et al. (2020), whose sizes in pixels suit their microscope.
    diameter
        The diameter of a typical nucleus in pixels, if it should not be found from the image.
    axes, z, t
        For stacks, as in :func:`fucci_from_images`.

    Returns
    -------
    A label image: 0 for the background, and 1, 2, ... for the nuclei.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(4, empty=0, doublets=1)
    >>> int(cs.pp.segment_nuclei(images["dapi"].iloc[0]).max())
    2
    """
    check_options(method, diameter)
    reader = Reader(axes, z, t)
    if not is_path(image) and axes is None and np.asarray(image).shape[2:] in ((3,), (4,)):
        reader = Reader("YXS")
    try:
        frames = reader.one_channel(image)
        if len(frames) > 1:
            raise ValueError(f"has {len(frames)} time points; choose one, as in t=0")
    except ValueError as error:
        raise ValueError(f"{image if is_path(image) else 'The image'} {error}.") from None
    return segment(frames[0], method, diameter)
