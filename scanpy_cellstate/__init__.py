"""Cell-cycle phase and developmental potential for every cell, as a scanpy plugin."""

from . import datasets, metrics, pl, pp, tl
from .tl import GeneWeights, PhaseModel

__version__ = "0.1.0"
__all__ = ["GeneWeights", "PhaseModel", "datasets", "metrics", "pl", "pp", "tl"]
