"""Removing the cell cycle from expression."""

import operator
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._access import StoredMatrix, group_codes, obs_column, obs_numbers, stored_matrix, write_results
from .._access.layers import check_room, minus_product
from .._cycle import regression
from .._messages import inform, logger
from .._phase_columns import phase_and_rest

MAX_HARMONICS = 20
MAX_GROUPS = 2000
MAX_INTEGER_LABELS = 50


def regress_out_cycle(
    adata: AnnData,
    *,
    keep: str | Sequence[str] | None = None,
    keep_resting: bool = True,
    phase_key: str = "cell_cycle_phase",
    n_harmonics: int = 4,
    layer: str | None = None,
    key_added: str = "cycle_regressed",
    copy: bool = False,
) -> AnnData | None:
    """Subtract a periodic function of the phase from every gene, and keep the gene's mean.

    It works on the values as they are stored, like ``sc.pp.regress_out``, so log-normalise first. It needs
    only ``obs``: infer the phase from all genes, then subset to the variable ones, as the result is dense.

    Parameters
    ----------
    adata
        Cells with a phase. If the matrix is a Dask array, it is read once for the fit and the result is lazy.
    keep
        Columns of ``obs`` whose effects must stay, such as a condition or a cell type. They are fitted along
        with the cycle, so what groups differ by *at the same phase* is kept. Floats, and integers with more
        than 50 values, are linear covariates; other columns are groups.
    keep_resting
        Keep the difference between resting (G0) and cycling cells: resting cells stay as they are, and
        cycling cells lose only their differences from each other. ``False`` removes it too.
    phase_key
        Column of ``obs`` with angles in radians. Cells with NaN stay as they are. The stage is read from the
        column named like it with ``_stage`` for ``_phase``; without one, all cells count as cycling.
    n_harmonics
        The function is a sum of waves with up to this many peaks a cycle, and at most one for every ten
        cycling cells.
    layer
        The layer to correct, in place of ``X``.
    key_added
        Name of the new layer, prefix of the columns, and key in ``uns``.
    copy
        Return a copy with the results.

    Returns
    -------
    ``None``, or the copy, with:

    ``layers["cycle_regressed"]``
        The corrected values: float32, or float64 if the input is.
    ``var["cycle_regressed_pve_before"]``, ``var["cycle_regressed_pve_after"]``
        Proportion of the gene's variance that such a function explains. Afterwards it is 0, but for what the
        kept columns share with the phase.
    ``uns["cycle_regressed"]``
        ``pve_before`` and ``pve_after`` of all genes together, and the parameters.

    Raises
    ------
    MemoryError
        Before any work, if the result would not fit in memory.

    Examples
    --------
    >>> import scanpy as sc
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.simulate_cells(500)
    >>> sc.pp.normalize_total(adata)
    >>> sc.pp.log1p(adata)
    >>> cs.pp.regress_out_cycle(adata, phase_key="true_phase")
    >>> adata.layers["cycle_regressed"].shape == adata.shape
    True
    """
    if not isinstance(n_harmonics, int | np.integer) or not 1 <= n_harmonics <= MAX_HARMONICS:
        raise ValueError(
            f"n_harmonics must be a whole number from 1 to {MAX_HARMONICS}, not {n_harmonics!r}."
        )
    stored = stored_matrix(adata, layer)
    phase, resting = phase_and_rest(adata, phase_key)
    keys = [] if keep is None else [keep] if isinstance(keep, str) else list(keep)
    kept = [_covariates(adata, key) for key in keys]
    check_room(stored)

    design = regression.make_design(phase, resting, kept, n_harmonics=n_harmonics, keep_resting=keep_resting)
    sums = stored.fold(partial(regression.add_up, design), operator.add, desc="Fitting the cycle")
    if not np.isfinite(sums).all():
        raise ValueError(f"adata.{stored.name} holds NaN or infinite values. Drop those genes or cells.")
    _comment(stored, design)
    fit = regression.solve(sums, adata.n_obs)
    stages = {"pve_before": fit.before, "pve_after": fit.after}
    overall = {name: float(_share(part.sum(), whole.sum())) for name, (part, whole) in stages.items()}
    inform("The cycle explained {pve_before:.1%} of the variance, and now {pve_after:.1%}".format(**overall))
    return write_results(
        adata,
        copy=copy,
        layers={key_added: minus_product(stored, design.terms, fit.coefficients)},
        var={f"{key_added}_{name}": _share(*squares) for name, squares in stages.items()},
        uns={
            key_added: {
                **overall,
                "matrix": stored.name,
                "phase_key": phase_key,
                "keep": keys or None,
                "keep_resting": keep_resting,
                "n_harmonics": n_harmonics,
            }
        },
    )


def _covariates(adata: AnnData, key: str) -> sparse.csr_array:
    """Cells × 1 of a standardised number, or cells × groups of memberships."""
    column = obs_column(adata, key)
    if pd.api.types.is_float_dtype(column) or (
        pd.api.types.is_integer_dtype(column) and column.nunique() > MAX_INTEGER_LABELS
    ):
        values = obs_numbers(adata, key)
        if n_missing := int(np.isnan(values).sum()):
            raise ValueError(f"adata.obs[{key!r}] has no value for {n_missing} cells. Fill it, or drop them.")
        return sparse.csr_array((values - values.mean())[:, None] / (values.std() or 1))
    codes, labels = group_codes(adata, key)
    if len(labels) > MAX_GROUPS:
        raise ValueError(
            f"keep={key!r} has {len(labels):,} groups; the limit is {MAX_GROUPS:,}. Name a coarser column."
        )
    return sparse.eye_array(len(labels), format="csr")[codes]


def _comment(stored: StoredMatrix, design: regression.Design) -> None:
    """Say so where the result is not what the user is likely to expect."""
    if not design.estimators.any():
        logger.warning("Nothing was removed: too few cells cycle, or keep= accounts for their phases.")
    values = stored.take(np.arange(min(stored.shape[0], 32))).data
    if values.max(initial=0) > 20 and (values == np.rint(values)).all():
        logger.warning(
            "adata.%s holds counts, and the result is on their scale. For clustering, run "
            "sc.pp.normalize_total and sc.pp.log1p first.",
            stored.name,
        )


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.clip(part / np.where(whole > 0, whole, np.inf), 0, 1)
