"""A trained model of cell-cycle phase, and its file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._cycle.ring import Ring
from .._files import load_model, save_model
from .._resources import RESOURCES

_KIND = "a phase model"
_FORMAT_VERSION = 1
EMBEDDED = ("cellstate", "peco")


@dataclass(frozen=True, eq=False, repr=False)
class PhaseModel:
    genes: np.ndarray
    stage_starts: Mapping[str, float]
    parameters: Ring
    background: pd.Series
    info: Mapping[str, Any] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        arrays = {item.name: getattr(self.parameters, item.name) for item in fields(self.parameters)}
        arrays |= {
            "genes": self.genes.astype(str),
            "background_genes": self.background.index.to_numpy().astype(str),
            "background_shares": self.background.to_numpy(np.float32),
        }
        meta = {"stage_starts": dict(self.stage_starts), "info": dict(self.info)}
        save_model(path, kind=_KIND, version=_FORMAT_VERSION, meta=meta, arrays=arrays, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PhaseModel":
        meta, arrays = load_model(path, kind=_KIND, version=_FORMAT_VERSION)
        ring = Ring(**{item.name: arrays[item.name] for item in fields(Ring)})
        background = pd.Series(
            arrays["background_shares"], pd.Index(arrays["background_genes"], dtype=object)
        )
        return cls(arrays["genes"].astype(object), meta["stage_starts"], ring, background, meta["info"])


@cache
def embedded_model(name: str) -> PhaseModel:
    """One of the models that come with the package."""
    return PhaseModel.load(RESOURCES / f"phase_{name}.npz")
