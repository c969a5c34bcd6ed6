"""From the scores of the two reporters to a phase and three groups."""

import numpy as np

from .._jit import kernel

MAX_PAM = 2000
"""PAM's time and memory are quadratic, so past this many cells it sees a sample."""

MAX_LOG = 64
"""No logarithm of an intensity reaches this."""


def are_intensities(scores: np.ndarray) -> bool:
    """Whether scores are too large for logarithms, and have not been centred."""
    return bool(scores.max() > MAX_LOG and (scores.mean(axis=0) > 0.1 * scores.std(axis=0)).all())


def as_log(scores: np.ndarray) -> np.ndarray:
    """log10 of intensities by channel, where those at or below zero take the first percentile of the rest."""
    floors = [np.quantile(column[column > 0], 0.01) if (column > 0).any() else 1.0 for column in scores.T]
    return np.log10(np.where(scores > 0, scores, floors))


def angle(standardised: np.ndarray) -> np.ndarray:
    """The phase of (mCherry, EGFP) rows. At 0, mCherry is low and EGFP falls through its mean: division."""
    return (np.arctan2(standardised[:, 1], standardised[:, 0]) + np.pi) % (2 * np.pi)


def in_cycle_order(medoids: np.ndarray) -> np.ndarray:
    """The order of standardised medoids round the cycle, ending with the one most in favour of EGFP."""
    order = np.argsort(angle(medoids), kind="stable")
    return np.roll(order, -1 - int((medoids[order] @ [-1, 1]).argmax()))


def pam(points: np.ndarray, k: int) -> np.ndarray:
    """The rows that are the ``k`` medoids, by Kaufman and Rousseeuw's greedy start and best swaps."""
    from scipy.spatial.distance import cdist

    distances = cdist(points, points)
    medoids: list[int] = []
    for _ in range(k):
        medoids.append(int(_costs(distances, distances[medoids].min(axis=0, initial=np.inf)).argmin()))
    while True:
        others = [medoids[:i] + medoids[i + 1 :] for i in range(k)]
        costs = np.array([_costs(distances, distances[rest].min(axis=0, initial=np.inf)) for rest in others])
        leaving, joining = np.unravel_index(costs.argmin(), costs.shape)
        if costs[leaving, joining] >= costs[0, medoids[0]] * (1 - 1e-12):
            return np.array(medoids)
        medoids[leaving] = int(joining)


@kernel
def _costs(distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """The summed distance to the nearest medoid if each point in turn became one more."""
    costs = np.zeros(len(distances))
    for i in range(len(distances)):
        total = 0.0
        for j in range(len(nearest)):
            total += min(distances[i, j], nearest[j])
        costs[i] = total
    return costs


def nearest_medoid(points: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    """The group of each point."""
    return np.array([np.hypot(*(points - medoid).T) for medoid in medoids]).argmin(axis=0)


def group_starts(phase: np.ndarray, groups: np.ndarray) -> list[float]:
    """Where the three groups begin: at 0, and at the phases that best part each from those before it."""
    order = np.argsort(phase)
    cuts = [np.cumsum(np.r_[0, np.where(groups[order] < group, 1, -1)[:-1]]).argmax() for group in (1, 2)]
    return [0.0, *phase[order][cuts].tolist()]
