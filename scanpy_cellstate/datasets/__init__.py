"""Example data: embedded, downloaded once, or simulated."""

from ._embedded import neurogenesis
from ._published import breast_tumor, hsiao2020, nki, pancreas
from ._simulate import simulate_cells
from ._wells import simulate_wells

__all__ = ["breast_tumor", "hsiao2020", "neurogenesis", "nki", "pancreas", "simulate_cells", "simulate_wells"]
