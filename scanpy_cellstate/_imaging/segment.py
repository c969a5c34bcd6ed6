"""Label images of nuclei: the default, which finds their scale, and the recipe of the peco paper."""

import numpy as np

from .blobs import find_blobs
from .filters import bin_pixels, blur, disc_median, level_summits

METHODS = ("cellstate", "peco")

WORKING_RADIUS = 7
"""Larger nuclei are binned down to between this radius and twice it."""

# Lengths, in radii of the typical nucleus.
SMOOTHING = 0.2
SURROUND = 0.75
BACKGROUND = 4
NECK = 0.05

CROWDED = 10
"""With fewer blobs than this, every object needs one. In a crowd, nuclei hide each other's blobs."""

MIN_SLOPE = 1.5
"""The least slope of an outline, in typical responses per radius. A typical nucleus has about 5."""

MIN_AREA = 0.15
"""The smallest object kept, as a share of the typical nucleus."""


def check_options(method: str, diameter: float | None) -> None:
    """Refuse options that :func:`segment` cannot honour."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}.")
    if diameter is not None and method == "peco":
        raise ValueError("method='peco' has fixed sizes. Leave out diameter, or use the default method.")
    if diameter is not None and not 4 <= diameter <= 2000:
        raise ValueError(f"diameter is in pixels and must be from 4 to 2000, not {diameter}.")


def segment(image: np.ndarray, method: str = "cellstate", diameter: float | None = None) -> np.ndarray:
    """Number the nuclei of one plane from 1, with 0 for the background."""
    low, high = float(image.min()), float(image.max())
    labels = np.zeros(image.shape, np.int32)
    if low == high:
        return labels
    if method == "peco":
        return _published(image, low, high)
    scaled = np.subtract(image, low, dtype=np.result_type(image, np.float32)) / (high - low)
    # Rounding to whole numbers can hide noise, except for rare steps that would pass for signal.
    blobs = find_blobs(scaled, least_noise=max(1e-3, 0.5 / (high - low) if image.dtype.kind in "iu" else 0))
    if diameter is not None:
        blobs = blobs.near(diameter / 2)
    if not len(blobs.y):
        return labels
    radius, response = blobs.typical()
    radius = radius if diameter is None else diameter / 2
    # Most of a well is empty, and needs no more work.
    margin = (BACKGROUND + 1) * radius
    box = tuple(slice(max(0, int(at.min() - margin)), int(at.max() + margin)) for at in (blobs.y, blobs.x))
    factor = max(1, int(radius / WORKING_RADIUS))
    mask, contrast = _foreground(bin_pixels(scaled[box], factor), radius / factor, response)
    if len((nuclei := blobs.near(radius)).y) < CROWDED:
        y, x = (nuclei.y - box[0].start) / factor, (nuclei.x - box[1].start) / factor
        mask = _pieces_at(mask, y, x, nuclei.radius / factor / 2)
    small = _split(mask, radius / factor)
    large = np.bincount(small.ravel()) >= MIN_AREA * np.pi * (radius / factor) ** 2
    small = _keep(small, large & (_edge_slopes(small, contrast) > MIN_SLOPE * response * factor / radius))
    labels[box] = _enlarge(small, factor)[: labels[box].shape[0], : labels[box].shape[1]]
    return labels


def _foreground(image: np.ndarray, radius: float, response: float) -> tuple[np.ndarray, np.ndarray]:
    """Pixels brighter than their surroundings and not faint beside the nearest nucleus; and that contrast."""
    from scipy import ndimage

    smooth = blur(image, SMOOTHING * radius)
    contrast = smooth - blur(smooth, SURROUND * radius)
    contrast -= blur(contrast, 2 * radius)  # A hill of light has some contrast everywhere.
    signal = ndimage.white_tophat(smooth, int(BACKGROUND * radius) | 1)
    nearby = ndimage.maximum_filter(signal, 2 * round(radius / 2) + 1)
    mask = (contrast > response / 20) & (signal > np.maximum(0.4 * nearby, response / 2))
    # Fill nucleoli, and the flat inside of a nucleus that is much larger than the others.
    holes = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)[0]
    area = np.bincount(holes.ravel())
    bright = np.bincount(holes.ravel(), ((signal > 0.8 * nearby) & (signal > response)).ravel()) > 0.9 * area
    return mask | ((holes > 0) & (bright | (area < np.pi * radius**2 / 2))[holes]), contrast


def _pieces_at(mask: np.ndarray, y: np.ndarray, x: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The connected pieces of the mask that come within reach of one of the points."""
    from scipy import ndimage

    pieces = ndimage.label(mask)[0]
    rows, columns = np.nonzero(mask)
    near = (np.hypot(rows - y[:, None], columns - x[:, None]) <= reach[:, None]).any(axis=0)
    return np.isin(pieces, pieces[rows[near], columns[near]])


def _split(mask: np.ndarray, radius: float) -> np.ndarray:
    """Cut the mask at its necks by a watershed of the distance to the background."""
    from scipy import ndimage
    from skimage.morphology import local_maxima
    from skimage.segmentation import watershed

    depth = np.where(mask, 1 + blur(ndimage.distance_transform_edt(mask), radius / 10) / radius, 0)
    summits = local_maxima(level_summits(depth, NECK)) & mask
    return watershed(-depth, ndimage.label(summits, np.ones((3, 3)))[0], mask=mask)


def _edge_slopes(labels: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """The mean slope along each object's outline, which is slight for a patch of uneven light."""
    from scipy import ndimage

    outline = ndimage.morphological_gradient(labels, 3) > 0
    slopes = np.hypot(*np.gradient(contrast))[outline]
    total, length = (np.bincount(labels[outline], each, labels.max() + 1) for each in (slopes, None))
    return total / np.maximum(length, 1)


def _keep(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The objects whose entry in ``kept`` is true, numbered from 1."""
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32)[labels]


def _enlarge(labels: np.ndarray, factor: int) -> np.ndarray:
    """Undo the binning, with smooth outlines."""
    from scipy import ndimage

    if factor == 1:
        return labels
    grown = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 3))
    inside, grown = (plane.repeat(factor, axis=0).repeat(factor, axis=1) for plane in (labels > 0, grown))
    return grown * (blur(inside, factor / 2) > 0.5)


def _published(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """Hsiao et al.'s steps, with their sizes in pixels."""
    from scipy import ndimage
    from skimage.morphology import disk

    levels = high - low if image.dtype.kind in "iu" and high - low < 2**16 else 2**16 - 1
    smooth = disc_median(np.rint((image - low) * (levels / (high - low))), 10) / levels
    mask = ndimage.binary_fill_holes(smooth > ndimage.uniform_filter(smooth, 21) + 0.01)
    mask = ndimage.binary_fill_holes(ndimage.binary_opening(mask, disk(4)))
    labels = ndimage.label(mask)[0]
    return _keep(labels, np.bincount(labels.ravel()) >= 350)


def renumber(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A user's labels as 1, 2, ..., and the label that each had. A mask is split into its pieces."""
    from scipy import ndimage

    inside = labels > 0
    names, numbers = np.unique(labels[inside], return_inverse=True)
    if len(names) == 1:
        pieces, n = ndimage.label(inside)
        return pieces, names if n == 1 else np.arange(1, n + 1)
    out = np.zeros(labels.shape, np.int32)
    out[inside] = numbers + 1
    return out, names
