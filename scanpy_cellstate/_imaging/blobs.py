"""Whether an image holds nuclei, where, and how large they are."""

from typing import NamedTuple

import numpy as np

from .._arrays import MAD_TO_SD
from .._jit import kernel
from .filters import blur

SIGNIFICANCE = 7.0
"""Standard deviations of noise that a blob must reach. The highest of a million noise pixels reaches 5."""

SOFT_RADIUS = 24.0
"""Optics blur an edge by a few pixels. A blob past this radius without an edge is uneven light."""

_STEP = np.sqrt(2)
_TILE = 64
_BLUR_GAIN, _BAND_GAIN = 0.282, 0.115  # The share of white noise in the first blur, and in the finest band.


class Blobs(NamedTuple):
    """Bright round spots, in pixels of the image."""

    y: np.ndarray
    x: np.ndarray
    radius: np.ndarray
    response: np.ndarray

    def near(self, radius: float) -> "Blobs":
        """The blobs within a factor of two of ``radius``."""
        return Blobs(*np.array(self)[:, np.abs(np.log2(self.radius / radius)) <= 1])

    def typical(self) -> tuple[float, float]:
        """The radius and the response of a nucleus: medians in which specks and speckles count little."""
        size = self.radius**1.5
        response = _median(self.response, size * self.response)
        # Capped, so that bright debris cannot outvote the nuclei.
        return _median(self.radius, size * np.minimum(self.response, response) ** 2), response


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def find_blobs(image: np.ndarray, least_noise: float) -> Blobs:
    """Maxima over position and scale of a pyramid of differences of Gaussians, that look like nuclei.

    A pixel's noise is taken to be at least ``least_noise``, which must be positive.
    """
    found = [np.empty((4, 0))]
    octaves = [blur(image, 1.0)]
    while min(octaves[-1].shape) >= 6:
        step = 2 ** (len(octaves) - 1)
        levels = [octaves[-1]]
        for level in range(4):
            levels.append(blur(levels[-1], _STEP**level))
        bands = np.empty((4, *levels[0].shape), np.float32)
        for level, band in enumerate(bands):
            np.subtract(levels[level], levels[level + 1], out=band)
        if step == 1:
            noise = _noise_by_tile(bands[0], floor=_BAND_GAIN * least_noise)
            usual = float(np.median(noise))
        for level in (1, 2):
            # White noise falls with the scale. Noise that neighbours share falls more slowly, and shows in
            # the band's own spread. So do crowded nuclei, hence the cap.
            white = usual / (step * _STEP**level)
            spread = MAD_TO_SD * np.median(np.abs(bands[level, :: max(1, len(levels[0]) // 32), ::2]))
            limit = SIGNIFICANCE * np.clip(spread, white, 2.5 * white)
            y, x = np.divmod(np.flatnonzero(_peaks(bands, level, limit)), bands.shape[2])
            if not len(y):
                continue
            below, peak, above = bands[level - 1 : level + 2, y, x].astype(float)
            offset = 0.5 * (below - above) / np.minimum(below - 2 * peak + above, -1e-30)
            blobs = np.array([y * step, x * step, step * _STEP ** (level + offset + 1.5), peak])
            blobs = blobs[:, peak > limit * noise[y * step // _TILE, x * step // _TILE] / usual]
            blobs = blobs[:, _enclosed(blobs, bands[level], step)]
            finer = max(0, len(octaves) - 3)
            sharpness = _sharpness(
                blobs, octaves[finer], 2**finer, usual * _BLUR_GAIN / _BAND_GAIN / 2**finer
            )
            found.append(blobs[:, _no_hill(blobs, sharpness, image.shape)])
        octaves.append(levels[2][::2, ::2].copy())
    return Blobs(*np.concatenate(found, axis=1))


def _noise_by_tile(band: np.ndarray, floor: float) -> np.ndarray:
    """The spread of the finest band in each tile, since shot noise follows the light."""
    padded = np.pad(band[::2, ::2], [(0, -size % _TILE // 2) for size in band.shape], mode="symmetric")
    tiles = padded.reshape(-1, _TILE // 2, padded.shape[1] // (_TILE // 2), _TILE // 2)
    noise = MAD_TO_SD * np.median(np.abs(tiles), axis=(1, 3))
    return np.maximum(noise, max(np.median(noise), floor))


@kernel
def _peaks(bands: np.ndarray, level: int, limit: float) -> np.ndarray:
    """Where ``bands[level]`` passes ``limit`` and none of its 26 neighbours is higher."""
    peaks = np.zeros(bands.shape[1:], np.bool_)
    for y in range(bands.shape[1]):
        for x in range(bands.shape[2]):
            if bands[level, y, x] > limit:
                around = bands[level - 1 : level + 2, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
                peaks[y, x] = bands[level, y, x] >= around.max()
    return peaks


def _rays(blobs: np.ndarray, image: np.ndarray, step: int) -> np.ndarray:
    """The image along 16 rays from each blob's centre, at every quarter of its radius up to three radii."""
    from scipy.ndimage import map_coordinates

    y, x, radius = blobs[:3, :, None, None]
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)[:, None]
    reach = radius * np.linspace(0, 3, 13)
    places = np.array([y + reach * np.sin(angles), x + reach * np.cos(angles)]) / step
    return map_coordinates(image, places, order=1, mode="reflect")


def _enclosed(blobs: np.ndarray, band: np.ndarray, step: int) -> np.ndarray:
    """Whether the response fades in every direction, which it does not along a wall or a fibre."""
    lowest = _rays(blobs, band, step).min(axis=2)
    return ((lowest[:, :8] + lowest[:, 8:]) / 2).max(axis=1) < 0.25 * blobs[3]


def _sharpness(blobs: np.ndarray, image: np.ndarray, step: int, noise: float) -> np.ndarray:
    """The share of its height that a typical ray loses in its steepest step: 0.2 for a Gaussian hill."""
    rays = _rays(blobs, image, step)
    steepest = -np.diff(rays, axis=2).min(axis=2) - 2 * noise
    return np.median(steepest / np.maximum(np.ptp(rays, axis=2), noise), axis=1)


def _no_hill(blobs: np.ndarray, sharpness: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Whether a blob is small or has an edge. The border asks more: mirrored there, slopes make hills."""
    radius = blobs[2]
    inside = np.minimum(blobs[:2], np.array(shape)[:, None] - blobs[:2]).min(axis=0) > radius / 2
    small = np.where(inside, np.clip(min(shape) / 8, SOFT_RADIUS / 1.5, SOFT_RADIUS), SOFT_RADIUS / 3)
    return (radius <= small) | (sharpness > np.where(inside, 0.26, 0.4))
