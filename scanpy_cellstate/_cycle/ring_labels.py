"""Between labels and a ring's states: what a label allows, which genes follow it, and the final scale."""

import numpy as np
from scipy import sparse

from .circle import STAGES, TURN, bumps, grid, harmonics, stage_of
from .ring import N_STATES
from .ring_fit import N_ARCS

EVEN_STARTS = np.arange(len(STAGES)) * TURN / len(STAGES)


def from_angles(angles: np.ndarray, width: float = 0.45) -> np.ndarray:
    """Cells by states, for measured phases. Some labels are simply wrong, so no state is ruled out."""
    return 0.95 * bumps(angles, N_STATES, width) + 0.05 / N_STATES


def from_stages(stage: np.ndarray) -> np.ndarray:
    """Cells by states, for gates numbered as in ``STAGES``. Stage -1 allows every state alike."""
    states = grid(N_STATES)
    arcs = bumps(states, N_STATES, 0.4) @ np.eye(len(STAGES))[stage_of(states, EVEN_STARTS)] + 0.02
    allowed = np.concatenate([arcs.T, np.ones((1, N_STATES))])
    return (allowed / allowed.sum(axis=1, keepdims=True))[stage]


def log_normalised(counts: sparse.csr_matrix, sizes: np.ndarray) -> sparse.csr_matrix:
    """Log expression at the typical depth, or at one where a single read no longer stands out."""
    return sparse.csr_matrix(sparse.diags(min(np.median(sizes), 3e4) / sizes) @ counts).log1p()


def cyclic_correlations(
    counts: sparse.csr_matrix, sizes: np.ndarray, batch: np.ndarray, posterior: np.ndarray
) -> np.ndarray:
    """Each gene's correlation with the cosine and sine of phase, within batches, as a complex number."""
    values = log_normalised(counts, sizes)
    waves = posterior @ harmonics(grid(N_STATES), 1)
    known = np.column_stack([batch[:, None] == np.unique(batch), np.log(sizes)])
    waves -= known @ np.linalg.lstsq(known, waves)[0]
    waves /= waves.std(axis=0) + 1e-9
    variance = np.asarray(values.power(2).mean(axis=0) - np.square(values.mean(axis=0))).ravel()
    return (values.T @ waves) @ np.array([1, 1j]) / len(sizes) / np.sqrt(variance + 1e-3)


def timed_readout(occupancy: np.ndarray, width: float) -> np.ndarray:
    """The readout under which cells that fill the states in these shares fill the circle evenly."""
    shares = occupancy / occupancy.sum()
    return bumps((np.cumsum(shares) - shares / 2) * TURN, N_ARCS, width).astype(np.float32)


def learned_readout(posterior: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The readout that gives, for each state, the measured phases of the cells found in it.

    A few rounds of EM take out the blur that comes from doubt about each cell's state.
    """
    labels = bumps(angles, N_ARCS, 0.12)
    readout = np.ones((N_STATES, N_ARCS))
    for _ in range(5):
        explained = posterior * (labels @ readout.T)
        readout = (explained / explained.sum(axis=1, keepdims=True)).T @ labels
        readout += 0.5 * bumps(grid(N_STATES), N_ARCS, 0.5)
        readout /= readout.sum(axis=1, keepdims=True)
    return readout.astype(np.float32)


def turned(readout: np.ndarray, origin: float) -> np.ndarray:
    """The readout whose zero is at ``origin`` of this one, to the nearest arc."""
    return np.roll(readout, -round(origin / TURN * N_ARCS), axis=1)
