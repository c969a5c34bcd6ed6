"""Reading a stored phase, with what its tool stored beside it."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ._access import check_adata, obs_column, obs_numbers
from ._cycle.circle import STAGES, TURN, wrap

STAGE_DTYPE = pd.CategoricalDtype(["G0", *STAGES], ordered=True)
STAGE_COLORS = {"G0": "#C8C8C8", "G1": "#3D7DBF", "S": "#E3B23C", "G2M": "#A03A3C"}


def phase_and_rest(adata: AnnData, phase_key: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's angle in [0, 2π) or NaN, and whether the stage that goes with it is G0."""
    check_adata(adata)
    made_by = "cs.tl.cell_cycle_phase(adata)" if phase_key == "cell_cycle_phase" else None
    phase = obs_numbers(adata, phase_key, made_by=made_by)
    if np.isnan(phase).all():
        raise ValueError(f"adata.obs[{phase_key!r}] is NaN for every cell. Name a column of angles.")
    if (largest := np.nanmax(np.abs(phase))) > 2 * TURN:
        raise ValueError(
            f"adata.obs[{phase_key!r}] reaches {largest:.4g}, so it is not in radians. Convert it, as with "
            "numpy.deg2rad."
        )
    stage_key = sibling(phase_key, "stage")
    if stage_key not in adata.obs.columns:
        if 0 <= np.nanmin(phase) < 0.1 and 0.9 < largest <= 1 and len(phase) >= 20:
            raise ValueError(
                f"adata.obs[{phase_key!r}] runs from 0 to 1, so it is not in radians. Multiply it by 2π."
            )
        return wrap(phase), np.zeros(adata.n_obs, dtype=bool)
    return wrap(phase), obs_column(adata, stage_key).isin(["G0"]).to_numpy()


def sibling(phase_key: str, result: str) -> str:
    """The key of another result of the tool that wrote ``phase_key``."""
    return f"{phase_key.removesuffix('_phase')}_{result}"


def stage_colors(adata: AnnData, key: str, stages: pd.Categorical) -> dict[str, list[str]]:
    """The entry of ``uns`` by which scanpy colours the stages as we do, unless the user has chosen others."""
    name = f"{key}_stage_colors"
    if len(adata.uns.get(name, ())) == len(stages.categories):
        return {}
    return {name: [STAGE_COLORS[stage] for stage in stages.categories]}
