"""Removing the differences between plates from scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import check_adata, obs_column, obs_numbers, write_results
from .._imaging.plates import fit_plates


def correct_plate_effects(
    adata: AnnData,
    keys: str | Sequence[str],
    *,
    plate_key: str,
    keep: str | Sequence[str] | None = None,
    key_added: str = "plate_effects",
    copy: bool = False,
) -> AnnData | None:
    """Test for plate effects in scores, and remove them while keeping the differences that matter.

    Fits ``score ~ plate + keep``, tests each term with type III sums of squares, and subtracts the plate's
    marginal mean, as in Hsiao et al. (2020). Corrected scores are therefore centred near zero.

    Parameters
    ----------
    adata
        Cells with scores. Those without a score take no part, and get NaN.
    keys
        Columns of ``obs`` to correct. Effects are additive, so intensities should be logarithms, as the
        scores of :func:`fucci_from_images` are.
    plate_key
        The column that names each cell's plate.
    keep
        Columns whose effects stay, such as the donor. One with fractional numbers is a covariate; any other
        names groups. It is an error if the plates are confounded with them.
    key_added
        The key in ``uns``.
    copy
        Return a copy instead of writing to ``adata``.

    Returns
    -------
    ``None``, or the copy, with, for each key:

    ``obs[f"{key}_corrected"]``
        The corrected score.
    ``uns["plate_effects"][key]``
        ``"anova"``, a table of ``sum_sq``, ``df``, ``F`` and ``pvalue`` by term, and the parameters.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(24)
    >>> cs.pp.fucci_from_images(wells, images)
    >>> cs.pp.correct_plate_effects(wells, "fucci_dapi", plate_key="plate", keep="individual")
    >>> list(wells.uns["plate_effects"]["fucci_dapi"]["anova"].index)
    ['plate', 'individual', 'Residual']
    """
    check_adata(adata)
    keys = [keys] if isinstance(keys, str) else list(keys)
    keep = [] if keep is None else [keep] if isinstance(keep, str) else list(keep)
    if not keys:
        raise ValueError("keys is empty. Name the columns of adata.obs to correct.")
    if plate_key in keep:
        raise ValueError(f"{plate_key!r} is confounded with itself: it cannot be both removed and kept.")
    obs, records = {}, dict(adata.uns.get(key_added, {}))
    for key in keys:
        made_by = "cs.pp.fucci_from_images(adata, images)" if key.startswith("fucci_") else None
        scores = obs_numbers(adata, key, made_by=made_by)
        scored = ~np.isnan(scores)
        if not scored.any():
            raise ValueError(f"adata.obs[{key!r}] has no values. Leave it out of keys.")
        plates = _term(adata, plate_key, scored, covariate=False)
        kept = {name: _term(adata, name, scored, covariate=True) for name in keep}
        means, anova = fit_plates(scores[scored], plates, kept, plate_key)
        scores[scored] -= means
        obs[f"{key}_corrected"] = scores
        anova.index = anova.index.astype(object)
        records[key] = {"anova": anova, "key": key, "plate_key": plate_key, "keep": keep or None}
    return write_results(adata, copy=copy, obs=obs, uns={key_added: records})


def _term(adata: AnnData, key: str, scored: np.ndarray, *, covariate: bool) -> np.ndarray:
    """A column for the cells with a score: floats for a covariate, else the codes of its groups."""
    column = obs_column(adata, key)[scored]
    if n_missing := int(column.isna().sum()):
        raise ValueError(
            f"adata.obs[{key!r}] has no value for {n_missing} cells with a score. Fill it, or drop them."
        )
    if covariate and pd.api.types.is_float_dtype(column) and (column % 1).any():
        return obs_numbers(adata, key)[scored]
    return pd.factorize(column)[0]
