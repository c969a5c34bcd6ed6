"""Reading the labels that a phase model is trained on."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import obs_column, obs_numbers
from .._cycle.circle import STAGES, TURN, wrap

MIN_PER_STAGE = 5

_GATES = {"G1": 0, "G0G1": 0, "G1G0": 0, "S": 1, "G2M": 2, "G2": 2, "M": 2, "G0": -1, "": -1}


class Labels(NamedTuple):
    """One of the two, for every cell, with NaN or -1 for a cell without a label."""

    angles: np.ndarray | None = None
    stage: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(*(None if values is None else values[rows] for values in self))

    def rows(self, n_obs: int) -> np.ndarray:
        """The cells to train on."""
        if self.angles is not None:
            return np.flatnonzero(np.isfinite(self.angles))
        return np.arange(n_obs) if self.stage is None else np.flatnonzero(self.stage >= 0)


def read_labels(adata: AnnData, key: str | None) -> Labels:
    """Angles from a numeric column, gates from any other."""
    if key is None:
        return Labels()
    column = obs_column(adata, key)
    if pd.api.types.is_numeric_dtype(column):
        return Labels(angles=_angles(obs_numbers(adata, key), key))
    return Labels(stage=_stages(pd.Categorical(column).remove_unused_categories(), key))


def _angles(values: np.ndarray, key: str) -> np.ndarray:
    known = values[np.isfinite(values)]
    if len(known) == 0:
        raise ValueError(f"adata.obs[{key!r}] has no values. Leave phase_key out to train without labels.")
    around = np.sort(wrap(known))
    if np.ptp(known) > 1.5 * TURN or np.diff(around, append=around[0] + TURN).max() > np.pi:
        raise ValueError(
            f"adata.obs[{key!r}] runs from {known.min():.3g} to {known.max():.3g}, which is not a phase in "
            "radians around the whole cycle. Multiply hours, degrees or a pseudotime by 2π over the length "
            f"of the cycle; name sorted stages {', '.join(STAGES)}."
        )
    return wrap(values)


def _stages(gates: pd.Categorical, key: str) -> np.ndarray:
    names = [re.sub(r"PHASE|[\W_]", "", str(name).upper()) for name in gates.categories]
    if unknown := [label for label, name in zip(gates.categories, names, strict=True) if name not in _GATES]:
        raise ValueError(
            f"adata.obs[{key!r}] has labels that are not stages, such as {unknown[:5]}. Rename them to "
            f"{', '.join(STAGES)}, or set them to NaN to leave those cells out. Phases must be numbers."
        )
    stage = np.array([*(_GATES[name] for name in names), -1])[gates.codes]
    sizes = np.bincount(stage + 1, minlength=len(STAGES) + 1)[1:]
    if sizes.min() < MIN_PER_STAGE:
        raise ValueError(
            f"Training on gates needs at least {MIN_PER_STAGE} cells of each stage, and adata.obs[{key!r}] "
            f"has {dict(zip(STAGES, sizes.tolist(), strict=True))}. Leave phase_key out to use no labels."
        )
    return stage
