"""Fast filters for single-precision planes."""

import numpy as np

from .._jit import kernel


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter with the edges reflected: SciPy's result to three sigmas, several times faster."""
    reach = max(1, int(3 * sigma + 0.5))
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    padded = np.pad(np.ascontiguousarray(image, dtype=np.float32), reach, mode="symmetric")
    return _convolve(padded, (weights / weights.sum()).astype(np.float32))


@kernel
def _convolve(padded: np.ndarray, weights: np.ndarray) -> np.ndarray:
    margin = len(weights) - 1
    out = np.zeros((padded.shape[0] - margin, padded.shape[1] - margin), np.float32)
    line = np.empty(padded.shape[1], np.float32)
    for y in range(out.shape[0]):
        line[:] = 0
        for k in range(len(weights)):
            _add_scaled(line, padded[y + k], weights[k])
        for k in range(len(weights)):
            _add_scaled(out[y], line[k:], weights[k])
    return out


@kernel
def _add_scaled(total: np.ndarray, values: np.ndarray, weight: float) -> None:
    for x in range(len(total)):
        total[x] += weight * values[x]


def bin_pixels(image: np.ndarray, factor: int) -> np.ndarray:
    """Means of squares of ``factor`` pixels, with the last row and column of pixels repeated to fill them."""
    padded = np.pad(image, [(0, -size % factor) for size in image.shape], mode="edge")
    rows = padded.reshape(-1, factor, padded.shape[1]).mean(axis=1, dtype=np.float32)
    return rows.reshape(len(rows), -1, factor).mean(axis=2)


def pixel_noise(image: np.ndarray) -> float:
    """The standard deviation of a pixel's noise, from the differences between neighbours. Never zero."""
    rows = image[:: max(1, len(image) // 64)].astype(np.float32)
    steps = np.abs(np.diff(rows, axis=1))
    # A trimmed mean, because the median of whole numbers is coarse. 0.93 is its value for normal noise.
    noise = steps[steps <= np.quantile(steps, 0.9)].mean() / 0.93
    return float(max(noise, 1e-4 * (float(image.max()) - float(image.min())), np.finfo(np.float32).tiny))


def disc_median(image: np.ndarray, radius: int) -> np.ndarray:
    """The median filter over a disc, for 16-bit whole numbers, with the edge pixels repeated."""
    half_widths = np.sqrt(radius**2 - np.arange(-radius, radius + 1) ** 2).astype(np.int64)
    return _sliding_median(np.pad(image.astype(np.uint16), radius, mode="edge"), half_widths)


@kernel
def _sliding_median(padded: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """Huang's method: update a histogram as the disc moves along a row, and walk to its middle."""
    radius = len(half_widths) // 2
    out = np.empty((padded.shape[0] - 2 * radius, padded.shape[1] - 2 * radius), np.uint16)
    middle = (2 * half_widths + 1).sum() // 2
    counts = np.zeros(2**16, np.int32)
    for y in range(out.shape[0]):
        counts[:] = 0
        median = below = 0
        for dy, half in enumerate(half_widths):
            for value in padded[y + dy, radius - half : radius + half + 1]:
                counts[value] += 1
        for x in range(out.shape[1]):
            if x:
                for dy, half in enumerate(half_widths):
                    old, new = padded[y + dy, x + radius - half - 1], padded[y + dy, x + radius + half]
                    counts[old] -= 1
                    counts[new] += 1
                    below += int(new < median) - int(old < median)
            while below > middle:
                median -= 1
                below -= counts[median]
            while below + counts[median] <= middle:
                below += counts[median]
                median += 1
            out[y, x] = median
    return out


def level_summits(heights: np.ndarray, depth: float) -> np.ndarray:
    """Cut ``depth`` off every summit, which joins those with no deeper pass between them.

    This is reconstruction by dilation, without the sort that makes scikit-image's slow on large images.
    """
    limit = np.pad(heights.astype(np.float32), 1, constant_values=-np.inf)
    return _reconstruct(limit - np.float32(depth), limit)[1:-1, 1:-1]


@kernel
def _reconstruct(level: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Raise each pixel to its neighbours, but not past its limit, in sweeps to and fro until none moves."""
    rows, columns = level.shape[0] - 1, level.shape[1] - 1
    moved = True
    while moved:
        moved = False
        for step in (1, -1):
            for y in range(1, rows) if step == 1 else range(rows - 1, 0, -1):
                before = level[y - step]
                for x in range(1, columns) if step == 1 else range(columns - 1, 0, -1):
                    raised = min(
                        limit[y, x], max(level[y, x - step], before[x - 1], before[x], before[x + 1])
                    )
                    if raised > level[y, x]:
                        level[y, x] = raised
                        moved = True
    return level
