"""The cell-cycle phase from the two FUCCI reporters."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import Rng, check_adata, obs_numbers, write_results
from .._cycle.circle import STAGES
from .._imaging import reporters
from .._messages import inform
from .._phase_columns import STAGE_DTYPE, stage_colors


def fucci_phase(
    adata: AnnData,
    *,
    egfp: str = "fucci_egfp",
    mcherry: str = "fucci_mcherry",
    log: bool | None = None,
    key_added: str = "fucci",
    copy: bool = False,
    rng: Rng = 0,
) -> AnnData | None:
    """Place each cell in the cycle by the angle of its two standardised reporter scores.

    The phase is 0 where EGFP falls at division, with mCherry still low, and rises through G1, S and G2M. It
    is the angle of Hsiao et al. (2020) turned by π/2. The scores are standardised over the cells, which
    should therefore cover the cycle.

    Parameters
    ----------
    adata
        Cells with scores. Those that lack one get no phase and no stage, and change no other cell.
    egfp, mcherry
        The columns of the geminin (S, G2, M) and the CDT1 (G1) reporter, whatever their colours. After
        :func:`~scanpy_cellstate.pp.correct_plate_effects`, name the corrected ones.
    log
        Whether to take log10 first. By default, if the values are plainly intensities (past 64).
    key_added
        The prefix of the results.
    copy
        Return a copy instead of writing to ``adata``.
    rng
        Seed for the sample of 2,000 cells on which PAM finds its medoids, where there are more.

    Returns
    -------
    ``None``, or the copy, with:

    ``obs["fucci_phase"]``
        Radians in [0, 2π).
    ``obs["fucci_stage"]``
        PAM's three groups in the order of the cycle: G1, S and G2M, the last being the one with the most EGFP
        for its mCherry. The reporters cannot tell G0 from G1, so that category is empty.
    ``uns["fucci"]``
        The parameters, the ``"centre"`` and ``"medoids"`` (mCherry, then EGFP), and ``"stage_starts"``.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(48, n_plates=1)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> cs.tl.fucci_phase(wells)
    >>> cs.metrics.circular_error(wells.obs["fucci_phase"], wells.obs["true_phase"]) < 0.05
    True
    """
    check_adata(adata)
    if egfp == mcherry:
        raise ValueError(f"egfp and mcherry are both {egfp!r}. Name a column for each reporter.")
    made_by = "cs.pp.fucci_from_images(adata, images), or name your columns with egfp= and mcherry=,"
    scores = np.column_stack([obs_numbers(adata, key, made_by=made_by) for key in (mcherry, egfp)])
    scored = ~np.isnan(scores).any(axis=1)
    points = scores[scored]
    if len(points) < 3 or not np.ptp(points, axis=0).all() or len(np.unique(points @ [1, 1j])) < 3:
        raise ValueError(
            f"A phase needs at least three different cells, and {egfp!r} and {mcherry!r} must both vary; "
            f"{len(points)} cells have both scores. Run on all the cells of an experiment together."
        )
    if f"{egfp}_corrected" in adata.obs.columns:
        inform(f"Using {egfp!r} and {mcherry!r}. Pass the '_corrected' columns to leave out plate effects.")
    if log is None:
        log = reporters.are_intensities(points)
        if log:
            inform(f"{egfp!r} and {mcherry!r} look like intensities, so their log10 is used.")
    points = reporters.as_log(points) if log else points

    centre, spread = points.mean(axis=0), points.std(axis=0)
    sample = points
    if len(points) > reporters.MAX_PAM:
        sample = np.random.default_rng(rng).choice(points, reporters.MAX_PAM, replace=False)
    medoids = sample[reporters.pam(sample, 3)]
    medoids = medoids[reporters.in_cycle_order((medoids - centre) / spread)]
    phase, codes = np.full(adata.n_obs, np.nan), np.full(adata.n_obs, -1)
    phase[scored] = reporters.angle((points - centre) / spread)
    codes[scored] = 1 + reporters.nearest_medoid(points, medoids)
    starts = reporters.group_starts(phase[scored], codes[scored] - 1)
    record = {
        "egfp": egfp,
        "mcherry": mcherry,
        "log": log,
        "rng": rng,
        "centre": centre,
        "medoids": medoids,
        "stage_starts": dict(zip(STAGES, starts, strict=True)),
    }
    stages = pd.Categorical.from_codes(codes, dtype=STAGE_DTYPE)
    return write_results(
        adata,
        copy=copy,
        obs={f"{key_added}_phase": phase, f"{key_added}_stage": stages},
        uns={key_added: {**adata.uns.get(key_added, {}), **record}, **stage_colors(adata, key_added, stages)},
    )
