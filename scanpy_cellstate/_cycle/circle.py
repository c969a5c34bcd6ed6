"""Grids, distances and stages on the circle."""

import numpy as np

TURN = 2 * np.pi
STAGES = ("G1", "S", "G2M")


def grid(n: int) -> np.ndarray:
    """The middles of ``n`` equal arcs."""
    return (np.arange(n) + 0.5) * TURN / n


def wrap(angles: np.ndarray) -> np.ndarray:
    """Angles in [0, 2π). One remainder is not enough: that of a tiny negative angle rounds to 2π."""
    return angles % TURN % TURN


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The shorter way round between two angles."""
    return np.abs((a - b + np.pi) % TURN - np.pi)


def harmonics(angles: np.ndarray, n: int) -> np.ndarray:
    """Angles by cosines and sines of the first ``n`` multiples."""
    return np.stack([wave(h * angles) for h in range(1, n + 1) for wave in (np.cos, np.sin)], axis=1)


def bumps(centres: np.ndarray, n: int, width: float) -> np.ndarray:
    """For each centre, a von Mises distribution over ``grid(n)`` that is about ``width`` radians wide."""
    density = np.exp((np.cos(centres[:, None] - grid(n)) - 1) / width**2)
    return density / density.sum(axis=1, keepdims=True)


def stage_of(phase: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The number of the stage that began last before each phase."""
    order = np.argsort(starts)
    return order[np.searchsorted(starts[order], phase, side="right") - 1]


def stage_densities(phase: np.ndarray, stage: np.ndarray, n: int = 64) -> np.ndarray:
    """Stages by ``grid(n)``: where the cells of each stage lie. Cells of stage -1 are left out."""
    cells = bumps(phase, n, 0.2)
    return np.array([cells[stage == s].sum(axis=0) / max(1, (stage == s).sum()) for s in range(len(STAGES))])


def best_starts(densities: np.ndarray) -> tuple[np.ndarray, float]:
    """The starts of three stages, in their order, that give the best balanced accuracy, and that accuracy."""
    n = densities.shape[1]
    first, second, third = np.pad(np.tile(densities, 2).cumsum(axis=1), ((0, 0), (1, 0)))
    a, b, c = np.ogrid[:n, : 2 * n, : 2 * n]
    right = first[b] - first[a] + second[c] - second[b] + third[a + n] - third[c]
    right = np.where((a < b) & (b < c) & (c < a + n), right, -1)
    best = np.array(np.unravel_index(right.argmax(), right.shape))
    return best % n * TURN / n, float(right.max() / densities.sum())
