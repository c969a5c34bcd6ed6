"""The two main tools, each as a function from an object to one row of numbers for each cell."""

import numpy as np

import scanpy_cellstate as cs
from scanpy_cellstate._access import obs_numbers


def phase(adata, **options):
    cs.tl.cell_cycle_phase(adata, **options)
    angle, activity, uncertainty = (
        obs_numbers(adata, f"cell_cycle_{name}") for name in ("phase", "activity", "uncertainty")
    )
    return np.column_stack([np.cos(angle), np.sin(angle), activity, uncertainty])


def potential(adata, **options):
    cs.tl.developmental_potential(adata, **options)
    return obs_numbers(adata, "developmental_potential")[:, None]


MAIN_TOOLS = [phase, potential]
