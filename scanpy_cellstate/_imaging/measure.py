"""The position, size, scores and status of nuclei."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import MAD_TO_SD
from .filters import bin_pixels, pixel_noise
from .read import CHANNELS

STATUSES = ("ok", "empty", "multiple", "border", "saturated", "below_background")
"""After "ok", in order of precedence."""

BOX = 100
"""The side of the paper's box, in pixels."""

THUMBNAIL = 32

_CEILINGS = (1.0, *(2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)), 2**16 - 16)
_Box = tuple[slice, ...]


def nuclear_signal(planes: Mapping[str, np.ndarray]) -> np.ndarray:
    """The DNA stain or, without one, the sum of the reporters in units of their noise.

    The root of that sum is taken, because reporters differ between cells far more than DNA does.
    """
    if "dapi" in planes:
        return planes["dapi"]
    green, red = ((plane - np.float32(plane.min())) / _weight(plane) for plane in planes.values())
    return np.sqrt(green + red)


def _weight(plane: np.ndarray) -> float:
    """The noise, but so that neither reporter of a very clean image outshines the other."""
    return max(pixel_noise(plane), (float(plane.max()) - float(plane.min())) / 100)


def describe(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The centroid and area of each nucleus, and whether it touches the edge of the image."""
    y, x = np.divmod(np.flatnonzero(labels > 0), labels.shape[1])
    number = labels[y, x] - 1
    area = np.bincount(number)
    edge = (y == 0) | (x == 0) | (y == labels.shape[0] - 1) | (x == labels.shape[1] - 1)
    return {
        "x": np.bincount(number, x) / area,
        "y": np.bincount(number, y) / area,
        "area": area,
        "border": np.bincount(number, edge) > 0,
    }


def score_well(
    planes: Mapping[str, np.ndarray], labels: np.ndarray, *, published: bool, saturation: float | None
) -> dict[str, Any]:
    """The position and size of a well's largest nucleus, and its scores if it is alone and whole."""
    nuclei = describe(labels)
    row: dict[str, Any] = {"n_nuclei": len(nuclei["area"])}
    if not row["n_nuclei"]:
        return row | {"status": "empty"}
    largest = nuclei["area"].argmax()
    row |= {name: float(nuclei[name][largest]) for name in ("x", "y", "area")}
    if row["n_nuclei"] > 1 or nuclei["border"][0]:
        return row | {"status": "multiple" if row["n_nuclei"] > 1 else "border"}

    inside = np.divmod(np.flatnonzero(labels > 0), labels.shape[1])
    reach = float(np.hypot(inside[0] - row["y"], inside[1] - row["x"]).max())
    box = _square(row["y"], row["x"], BOX if published else max(BOX, 5 * reach), labels.shape)
    saturated = faint = False
    for channel, plane in planes.items():
        if published:
            total, limit = _over_median(plane, box), 0.0
        else:
            total, limit = _over_surface(plane[box], row["y"] - box[0].start, row["x"] - box[1].start, reach)
        row[channel] = np.log10(max(total, limit)) if max(total, limit) > 0 else np.nan
        faint |= total <= limit
        saturated |= _too_many(np.count_nonzero(plane[inside] >= _ceiling(plane, saturation)), row["area"])
    return row | {"status": "saturated" if saturated else "below_background" if faint else "ok"}


def _square(y: float, x: float, side: float, shape: tuple[int, ...]) -> _Box:
    starts = [round(centre - (side - 1) / 2) for centre in (y, x)]
    return tuple(
        slice(max(0, at), min(size, at + round(side))) for at, size in zip(starts, shape, strict=True)
    )


def _over_median(plane: np.ndarray, box: _Box) -> float:
    """The paper's sum: the box, less the median of the pixels outside it."""
    outside = np.ones(plane.shape, bool)
    outside[box] = False
    if not outside.any():
        raise ValueError(f"method='peco' needs images larger than its box of {BOX} pixels; use the default")
    return float((plane[box] - float(np.median(plane[outside]))).sum(dtype=float))


def _over_surface(patch: np.ndarray, y: float, x: float, reach: float) -> tuple[float, float]:
    """The sum of the box, less a quadratic surface through its background, and the noise of that sum.

    The background itself sums to nothing, so only the nucleus and its halo are added up. That also keeps
    specks elsewhere in the box out of the score.
    """
    dy, dx = (np.indices(patch.shape).reshape(2, -1) - [[y], [x]]) / reach
    distance = np.hypot(dy, dx)
    lit = distance <= min(2 + 2 / reach, max(1.0, np.quantile(distance, 0.6)))
    if np.count_nonzero(~lit) < 50:
        raise ValueError("the nucleus leaves too little background to measure; crop the image less tightly")
    values = patch.ravel().astype(float)
    terms = np.array([np.ones_like(dy), dy, dx, dy * dy, dy * dx, dx * dx])
    clear = ~lit
    for _ in range(3):
        used = terms * clear
        inverse = np.linalg.pinv(used @ terms.T, hermitian=True)
        residuals = values - inverse @ (used @ values) @ terms
        noise = residuals[clear].std()
        outliers = clear & (np.abs(residuals) > 4 * noise + 1e-9 * np.abs(values))
        if outliers.sum() < clear.sum() / 5000:  # As many as noise gives.
            break
        clear &= ~outliers
    weights = terms @ lit
    limit = noise * np.sqrt(lit.sum() + weights @ inverse @ weights)
    return float(residuals[lit].sum()), float(max(limit, 1e-6 * np.abs(values).max()))


def _ceiling(plane: np.ndarray, saturation: float | None) -> float:
    """The value of a saturated pixel: the user's, or the image's highest if a camera could end there."""
    if saturation is not None:
        return saturation
    return highest if (highest := float(plane.max())) in _CEILINGS else np.inf


def _too_many(n_saturated: Any, area: Any) -> Any:
    return n_saturated >= np.maximum(3, area / 100)


def score_field(
    planes: Mapping[str, np.ndarray], labels: np.ndarray, *, saturation: float | None
) -> dict[str, np.ndarray]:
    """Each nucleus's results. A box would hold its neighbours, so the sum is over its own pixels."""
    from scipy import ndimage

    nuclei = describe(labels)
    area, border = nuclei["area"], nuclei.pop("border")
    inside = np.flatnonzero(labels > 0)
    number = labels.ravel()[inside] - 1
    radius = np.sqrt(np.median(area) / np.pi) if len(area) else 1.0
    free = ~ndimage.maximum_filter(labels > 0, 2 * round(radius / 3) + 1)
    if free.mean() < 0.02:
        free = labels == 0
    if not free.any():
        raise ValueError("the labels leave no background; it must be 0")
    saturated, faint = np.zeros((2, len(area)), bool)
    around = [_surroundings(free, y, x, 6 * radius) for y, x in zip(nuclei["y"], nuclei["x"], strict=True)]
    for channel, plane in planes.items():
        level, noise = np.reshape([_level(plane[box][free[box]]) for box in around], (-1, 2)).T
        values = plane.ravel()[inside]
        total = np.bincount(number, values) - area * level
        limit = np.maximum(noise, pixel_noise(plane)) * np.sqrt(area)
        nuclei[channel] = np.log10(np.maximum(total, limit))
        faint |= total <= limit
        saturated |= _too_many(np.bincount(number, values >= _ceiling(plane, saturation)), area)
    status = np.select([border, saturated, faint], ["border", "saturated", "below_background"], "ok")
    return (
        nuclei
        | {channel: np.where(border, np.nan, nuclei[channel]) for channel in planes}
        | {"status": status}
    )


def _surroundings(free: np.ndarray, y: float, x: float, side: float) -> _Box:
    """A square that holds enough background, or else the whole image."""
    while np.count_nonzero(free[box := _square(y, x, side, free.shape)]) < 100 and side < 2 * max(free.shape):
        side *= 1.5
    return box


def _level(values: np.ndarray) -> tuple[float, float]:
    """The mean and spread of background pixels, without the outliers."""
    ordered = np.sort(values).astype(float)
    low, middle, high = ordered[np.array([1, 2, 3]) * len(ordered) // 4]
    spread = MAD_TO_SD * (high - low) / 2
    return ordered[np.abs(ordered - middle) <= 3 * spread].mean(), spread


def thumbnail(planes: Mapping[str, np.ndarray], labels: np.ndarray) -> np.ndarray:
    """A small picture around the nuclei, or of all of an empty well: three channels, then the labels.

    Channels hold the square root of the signal over the background, which half precision can store.
    """
    from scipy.ndimage import map_coordinates

    inside = np.divmod(np.flatnonzero(labels > 0), labels.shape[1])
    spans = np.array(
        [(at.min(), at.max()) for at in inside] if len(inside[0]) else [(0, n) for n in labels.shape]
    )
    side = max(np.ptp(spans, axis=1).max() * (1.4 if len(inside[0]) else 1), 1.5 * THUMBNAIL)
    factor = int(side / THUMBNAIL)
    y, x = spans.mean(axis=1)
    box = _square(y, x, side, labels.shape)
    # Where each pixel of the picture lies in the box, which the edge of the image may have cut.
    steps = side / THUMBNAIL * (np.indices((THUMBNAIL, THUMBNAIL)) - (THUMBNAIL - 1) / 2)
    places = steps + np.array([y - box[0].start, x - box[1].start])[:, None, None]
    picture = np.zeros((len(CHANNELS) + 1, THUMBNAIL, THUMBNAIL), np.float16)
    picture[-1] = map_coordinates(np.minimum(labels[box], 2048), places, order=0, mode="grid-constant")
    for i, channel in enumerate(CHANNELS):
        if channel in planes:
            small = bin_pixels(planes[channel][box], factor)
            small -= np.quantile(small, 0.3)
            signal = map_coordinates(small, (places + 0.5) / factor - 0.5, order=0, mode="grid-constant")
            picture[i] = np.sqrt(signal.clip(0, 4e9))
    return picture
