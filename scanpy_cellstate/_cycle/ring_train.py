"""Learning a ring from one data set: from measured phases, from gates, or from a gene list alone."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from . import ring_labels
from .circle import TURN, best_starts, bumps, distance, grid, stage_densities, wrap
from .ring import N_STATES, Cells, Ring, state_posterior, summarise
from .ring_adapt import adapt
from .ring_fit import N_ARCS, Study, assemble, fit_curves

GAINS = (0.7, 1.0, 1.4)
"""The amplitudes that a cell may have, relative to the training cells."""

TEMPERATURE = 0.5
"""Higher than the default model's, since the curves are those of the user's own cells."""

ROUNDS = 3

N_GENES = (10, 200)
"""The fewest and the most genes that are chosen without being told how many."""


def cyclic_genes(
    counts: sparse.csr_matrix, sizes: np.ndarray, batch: np.ndarray, posterior: np.ndarray, n: int | None
) -> np.ndarray:
    """The columns that follow the cycle best: ``n`` of them, or as many as do so beyond chance."""
    strength = np.abs(ring_labels.cyclic_correlations(counts, sizes, batch, posterior)) ** 2 * len(sizes)
    # By chance it is chi-squared with two degrees of freedom, and one gene in all gets this far.
    n = n or int(np.clip((strength > 2 * np.log(len(strength))).sum(), *N_GENES))
    return np.argsort(-strength, kind="stable")[:n]


def from_angles(cells: Cells, batch: np.ndarray, angles: np.ndarray) -> Ring:
    """The ring that predicts on the scale of these measured phases."""
    ring = _fit(cells, batch, labels=ring_labels.from_angles(angles))
    return replace(ring, readout=ring_labels.learned_readout(_posterior(ring, cells, batch), angles))


def from_gates(cells: Cells, batch: np.ndarray, stage: np.ndarray) -> tuple[Ring, np.ndarray]:
    """The ring of sorted cells, whose zero is the start of G1, and the starts of the stages."""
    ring = _fit(cells, batch, labels=ring_labels.from_stages(stage))
    phase, _ = summarise(_posterior(ring, cells, batch) @ ring.readout)
    starts, _ = best_starts(stage_densities(phase, stage))
    return replace(ring, readout=ring_labels.turned(ring.readout, starts[0])), wrap(starts - starts[0])


def cycling_cells(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Without labels: the cells that express a list of cycle genes nearly as well as the best do."""
    shares = counts / sizes[:, None]
    level = np.sqrt(shares / shares.mean(axis=0)).mean(axis=1) ** 2
    return np.flatnonzero(level > 0.15 * np.quantile(level, 0.95))


def first_guess(counts: sparse.csr_matrix, sizes: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Cells by states, from each cell's angle in the plane of the first two principal components."""
    values = ring_labels.log_normalised(counts, sizes).toarray()
    members = (batch[:, None] == np.unique(batch)).astype(float)
    values -= members @ (members.T @ values / members.sum(axis=0)[:, None])
    variances, axes = np.linalg.eigh(values.T @ values)
    plane = values @ axes[:, -2:] / np.sqrt(variances[-2:] + 1e-9)
    ranks = np.argsort(np.argsort(np.arctan2(*plane.T), kind="stable"))
    return bumps((ranks + 0.5) * TURN / len(ranks), N_STATES, 0.45)


def from_gene_list(cells: Cells, batch: np.ndarray, start: np.ndarray, reference: np.ndarray | None) -> Ring:
    """The ring that the cells fill evenly. Reference phases give it only its zero and its direction."""
    ring = _fit(cells, batch, start=start)
    posterior = _posterior(ring, cells, batch)
    ring = replace(ring, readout=ring_labels.timed_readout(posterior.mean(axis=0), 0.4))
    return _orient(ring, summarise(posterior @ ring.readout)[0], reference, cells.sizes)


def _orient(ring: Ring, phase: np.ndarray, reference: np.ndarray | None, sizes: np.ndarray) -> Ring:
    """Turn and flip a ring to agree with reference phases or, failing those, with the growth of cells.

    A cell's RNA doubles from one division to the next, so library sizes rise with phase and then fall.
    """
    origins = grid(N_ARCS) - np.pi / N_ARCS
    candidates = wrap(np.stack([phase, -phase])[:, None] - origins[:, None])
    if reference is None:
        growth = np.log(sizes) - np.log(sizes).mean()
        agreement = (candidates @ growth) / (candidates.std(axis=2) + 1e-9)
    else:
        agreement = -distance(candidates, reference).mean(axis=2)
    flip, origin = np.unravel_index(agreement.argmax(), agreement.shape)
    return replace(ring, readout=ring_labels.turned(ring.readout[:, :: -1 if flip else 1], origins[origin]))


def starts_on_scale(phase: np.ndarray, stage: np.ndarray) -> np.ndarray:
    """Where the stages begin on a scale that may run backwards."""
    densities = stage_densities(phase, stage)
    (forwards, right), (backwards, right_backwards) = best_starts(densities), best_starts(densities[::-1])
    return forwards if right >= right_backwards else backwards[::-1]


def _posterior(ring: Ring, cells: Cells, batch: np.ndarray) -> np.ndarray:
    return state_posterior(ring, adapt(ring, cells, batch, batch.max() + 1), cells, batch)


def _fit(
    cells: Cells, batch: np.ndarray, *, labels: np.ndarray | None = None, start: np.ndarray | None = None
) -> Ring:
    study = Study(
        cells, np.ones(cells.counts.shape[1], dtype=bool), batch, labels, start, even=labels is None
    )
    return assemble([study], fit_curves([study], rounds=ROUNDS), GAINS, TEMPERATURE)
