"""Quality control of wells, from the empty ones and the doublets that the microscope saw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import check_adata, obs_column, obs_numbers, write_results
from .._messages import inform

MIN_EMPTY = 3

_Quantiles = Mapping[str, float] | Sequence[str] | str


def well_qc(
    adata: AnnData,
    *,
    n_cells_key: str = "fucci_n_nuclei",
    above: _Quantiles = (),
    below: _Quantiles = (),
    doublet_models: Sequence[Sequence[str]] = (),
    require: Sequence[str] | str = (),
    key_added: str = "well_qc",
    copy: bool = False,
) -> AnnData | None:
    """Flag the wells that do not hold exactly one good cell, as in Hsiao et al. (2020). None is removed.

    Parameters
    ----------
    adata
        All wells, the empty ones and the doublets included: they set the cut-offs and train the models.
    n_cells_key
        The column with the number of cells seen in each well. A well passes only with one.
    above, below
        Columns in which a good well is above, or below, a quantile of the empty wells, as in
        ``{"mapped": 0.82}``. Names alone get 0.8 for ``above`` and 0.2 for ``below``.
    doublet_models
        Lists of columns. From each list, linear discriminant analysis learns to tell wells of 0, 1 and more
        cells, and a well passes only if it looks like one.
    require
        Columns of True and False, in which a good well is True.
    key_added
        The prefix of the results.
    copy
        Return a copy instead of writing to ``adata``.

    Returns
    -------
    ``None``, or the copy, with:

    ``obs["well_qc_pass"]``
        Whether the well meets every rule. A missing value fails the rules that need it.
    ``obs["well_qc_reasons"]``
        The rules that it fails, separated by ``"; "``.
    ``uns["well_qc"]``
        ``"cutoffs"``, a table of ``column``, ``side``, ``quantile`` and ``cutoff``; ``"reasons"``, all that
        a well could have; and the parameters.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, _ = cs.datasets.simulate_wells(60)
    >>> cs.pp.well_qc(
    ...     wells,
    ...     n_cells_key="true_n_nuclei",
    ...     above=["n_genes"],
    ...     doublet_models=[["concentration", "total_counts"]],
    ... )
    >>> wells.obs.loc[wells.obs["well_qc_pass"], "true_n_nuclei"].unique().tolist()
    [1]
    """
    check_adata(adata)
    made_by = "cs.pp.fucci_from_images(adata, images), or pass n_cells_key,"
    seen = obs_numbers(adata, n_cells_key, made_by=made_by if n_cells_key == "fucci_n_nuclei" else None)
    if (seen < 0).any() or (seen % 1 > 0).any():
        raise ValueError(f"adata.obs[{n_cells_key!r}] must count the cells seen in each well: 0, 1, 2, ...")
    failures = {"empty": seen == 0, "several cells": seen > 1, f"{n_cells_key} missing": np.isnan(seen)}

    def numbers(column: str) -> np.ndarray:
        values = obs_numbers(adata, column)
        failures[f"{column} missing"] = np.isnan(values)
        return values

    cutoffs = []
    for side, rules in (("above", _quantiles(above, 0.8)), ("below", _quantiles(below, 0.2))):
        for column, quantile in rules.items():
            values = numbers(column)
            cutoff = _cutoff(values[seen == 0], column, quantile)
            cutoffs.append((column, side, quantile, cutoff))
            failures[f"{'low' if side == 'above' else 'high'} {column}"] = (
                values <= cutoff if side == "above" else values >= cutoff
            )
    if any(isinstance(model, str) for model in doublet_models):
        raise TypeError("doublet_models holds one list of columns for each model, as in [['a', 'b']].")
    models = {" + ".join(model): list(model) for model in doublet_models}
    for name, columns in models.items():
        predicted = _predict_cells(np.column_stack([numbers(column) for column in columns]), seen, name)
        failures[f"looks empty by {name}"] = predicted == 0
        failures[f"looks like several by {name}"] = predicted == 2
    required = [require] if isinstance(require, str) else list(require)
    for column in required:
        flags = obs_column(adata, column)
        if not flags.dropna().isin([True, False]).all():
            raise TypeError(f"adata.obs[{column!r}] must hold True and False to be required.")
        failures[f"not {column}"] = ~flags.isin([True]).to_numpy()

    failed, names = np.column_stack(list(failures.values())), np.array(list(failures))
    patterns, codes = np.unique(failed, axis=0, return_inverse=True)
    reasons = pd.Categorical.from_codes(codes.ravel(), pd.Index(["; ".join(names[row]) for row in patterns]))
    passed = ~failed.any(axis=1)
    inform(f"{passed.sum()} of {adata.n_obs} wells pass.")
    record: dict[str, Any] = {
        "n_cells_key": n_cells_key,
        "cutoffs": pd.DataFrame(cutoffs, columns=["column", "side", "quantile", "cutoff"])
        if cutoffs
        else None,
        "reasons": names,
        "doublet_models": list(models) or None,
        "require": required or None,
    }
    obs = {f"{key_added}_pass": passed, f"{key_added}_reasons": reasons}
    return write_results(adata, copy=copy, obs=obs, uns={key_added: record})


def _quantiles(rules: _Quantiles, default: float) -> Mapping[str, float]:
    if isinstance(rules, Mapping):
        return rules
    return dict.fromkeys([rules] if isinstance(rules, str) else rules, default)


def _cutoff(empty: np.ndarray, column: str, quantile: float) -> float:
    if not 0 <= quantile <= 1:
        raise ValueError(f"{column!r} needs a quantile of the empty wells, from 0 to 1, not {quantile}.")
    empty = empty[~np.isnan(empty)]
    if len(empty) < MIN_EMPTY:
        raise ValueError(
            f"A cut-off for {column!r} needs at least {MIN_EMPTY} empty wells with a value, and there are "
            f"{len(empty)}. Run before removing any wells, or pass a cut-off of your own through require."
        )
    return float(np.quantile(empty, quantile))


def _predict_cells(features: np.ndarray, seen: np.ndarray, name: str) -> np.ndarray:
    """0, 1 or 2 (for more) cells in each well, or NaN where a feature is missing."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    complete = ~np.isnan(features).any(axis=1)
    known = complete & ~np.isnan(seen)
    classes = np.minimum(seen[known], 2)
    if 1 not in classes or len(set(classes)) < 2:
        raise ValueError(
            f"The model on {name} needs wells with one cell, and empty wells or doublets, to learn from. "
            "Run before removing any wells."
        )
    if not any(np.ptp(features[known][classes == n], axis=0).any() for n in set(classes)):
        raise ValueError(
            f"{name} does not vary among wells with the same number of cells. Name other columns."
        )
    predicted = np.full(len(seen), np.nan)
    predicted[complete] = (
        LinearDiscriminantAnalysis().fit(features[known], classes).predict(features[complete])
    )
    return predicted
