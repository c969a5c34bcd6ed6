"""Signature scores in a cohort, and their association with survival."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import GeneMap, in_memory
from .._access.bulk import Bulk, BulkScale, read_bulk
from .._bulk import survival
from .._bulk.bins import rank_correlation
from .._parallel import progress
from ._signatures import Signatures, all_genes, read_signatures


def signature_scores(
    signatures: Signatures,
    cohort: AnnData | pd.DataFrame,
    *,
    layer: str | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    scale: BulkScale | None = None,
) -> pd.DataFrame:
    """Score bulk samples for each signature: the mean log expression of its measured genes.

    Parameters
    ----------
    signatures
        The table of :func:`bin_signatures`, or a dict from a name to its genes.
    cohort
        Samples by genes. Log intensities, log ratios and z-scores are used as they are; counts and TPM are
        normalised for depth and logged. A missing value takes its gene's mean.
    layer, gene_symbols
        The layer and the column of ``var`` to read, if ``cohort`` is an AnnData.
    gene_map
        Your gene names to human symbols, for a species that is not built in.
    scale
        ``"linear"``, ``"log2"``, ``"log"`` or ``"log10"``; by default it is found from the values.

    Returns
    -------
    Samples by groups, NaN for a signature with no measured gene. ``attrs["n_genes"]`` has the number of
    genes behind each score.

    Examples
    --------
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> cohort = pd.DataFrame({"CDK1": [6.5, 9.5], "TOP2A": [7.5, 10.5], "ESR1": [12.1, 5.2]})
    >>> cs.tl.signature_scores({"mitosis": ["Cdk1", "Top2a"]}, cohort)["mitosis"].tolist()
    [7.0, 10.0]
    """
    bulk = read_bulk(cohort, layer=layer, gene_symbols=gene_symbols, gene_map=gene_map, scale=scale)
    return _scores(read_signatures(signatures, gene_map), bulk)


def signature_survival(
    signatures: Signatures,
    cohort: AnnData | pd.DataFrame,
    *,
    time_key: str,
    event_key: str,
    covariates: str | Sequence[str] = (),
    continuous: bool = False,
    layer: str | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    scale: BulkScale | None = None,
) -> pd.DataFrame:
    """Relate each signature's score in a cohort to survival, with a Cox model and the log-rank test.

    Patients with a missing time, event, covariate or expression, or with a time of zero or less, are left
    out, with one warning that counts them.

    Parameters
    ----------
    signatures
        The table of :func:`bin_signatures`, or a dict from a name to its genes, in rising order.
    cohort
        Patients by genes, scored as in :func:`signature_scores`. The clinical columns are in its ``obs``,
        or for a DataFrame among its own columns.
    time_key
        The column with the time to the event or to the last follow-up.
    event_key
        The column that is 1 or ``True`` for an event, and 0 or ``False`` for a censored patient.
    covariates
        Columns to adjust the hazard ratios for. Text and categorical ones are taken as factors.
    continuous
        Give the hazard ratio for one standard deviation of the score, and not for the patients above its
        median against the others.
    layer, gene_symbols, gene_map, scale
        As in :func:`signature_scores`.

    Returns
    -------
    A row for each group: ``hazard_ratio``, its 95% interval ``ci_low`` and ``ci_high``, ``pvalue`` (Wald),
    ``fdr`` (over the groups), ``logrank_pvalue`` (of the median split, unadjusted), ``n_genes``,
    ``n_patients``, ``n_events`` and ``n_excluded``. A signature with no measured gene, or with no finite
    estimate, has NaN. In ``attrs``: ``trend``, Spearman's correlation of the hazard ratio with the bin's
    number; ``trend_pvalue``, from one Cox model of the contrast of the higher bins' scores with the lower
    bins', which holds although the bins share patients; ``excluded``, the count for each reason; and the
    patients' data for :func:`~scanpy_cellstate.pl.kaplan_meier`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import scanpy_cellstate as cs
    >>> rng = np.random.default_rng(0)
    >>> cohort = pd.DataFrame(rng.normal(size=(500, 2)), columns=["CDK1", "ESR1"])
    >>> cohort["years"], cohort["died"] = rng.exponential(2.0 ** -cohort["CDK1"]), True
    >>> table = cs.tl.signature_survival(
    ...     {"top": ["CDK1"]}, cohort, time_key="years", event_key="died", continuous=True
    ... )
    >>> round(table.loc["top", "hazard_ratio"])
    2
    """
    from scipy.stats import false_discovery_control

    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    keys = [time_key, event_key, *covariates]
    if len(set(keys)) < len(keys):
        raise ValueError(f"time_key, event_key and covariates must be different columns, not {keys}.")
    bulk = read_bulk(
        cohort, layer=layer, gene_symbols=gene_symbols, gene_map=gene_map, scale=scale, not_genes=keys
    )
    clinical = _clinical(cohort, keys)
    time, event = _times(clinical[time_key]), _events(clinical[event_key])
    scored = _scores(read_signatures(signatures, gene_map), bulk)

    reasons = {
        "no time": np.isnan(time),
        "a time of zero or less": time <= 0,
        "no event status": np.isnan(event),
        "a missing covariate": clinical[covariates].isna().any(axis=1).to_numpy(dtype=bool),
        "no expression": scored.isna().all(axis=1).to_numpy(),
    }
    kept, excluded = np.ones(len(time), dtype=bool), {}
    for reason, out in reasons.items():
        excluded[reason] = int((kept & out).sum())
        kept &= ~out
    report = f"{(~kept).sum()} of {len(kept)} patients are left out"
    report += "".join(f"; {n} with {reason}" for reason, n in excluded.items() if n)
    if kept.sum() < 3 or not event[kept].any():
        raise ValueError(f"Survival needs three patients and an event in {event_key!r}. {report}.")
    time, event, scores = time[kept], event[kept], scored.to_numpy()[kept]
    adjust = _covariates(clinical.loc[kept, covariates])
    if not kept.all():
        warnings.warn(f"{report}.", stacklevel=2)

    rows = [
        _associate(time, event, score, adjust, continuous) for score in progress(scores.T, desc="Fitting")
    ]
    table = pd.DataFrame(rows, scored.columns)
    fitted = table["pvalue"].notna().to_numpy()
    table.insert(4, "fdr", np.nan)
    table.loc[fitted, "fdr"] = false_discovery_control(table["pvalue"][fitted])
    table.insert(6, "n_genes", list(scored.attrs["n_genes"].values()))
    table["n_excluded"] = len(kept) - table["n_patients"]
    table.attrs = {
        "trend": rank_correlation(np.arange(len(table)), table["hazard_ratio"].to_numpy()),
        "trend_pvalue": survival.trend_pvalue(time, event, scores[:, fitted], np.flatnonzero(fitted), adjust),
        "excluded": excluded,
        "continuous": bool(continuous),
        "covariates": covariates,
        "time_key": time_key,
        # Lists, since pandas.concat cannot compare arrays in attrs.
        "time": time.tolist(),
        "event": event.tolist(),
        "scores": dict(zip(table.index, scores.T.tolist(), strict=True)),
    }
    return table


def _scores(signatures: dict[str, list[str]], bulk: Bulk) -> pd.DataFrame:
    genes = pd.Index(all_genes(signatures))
    bulk.check_overlap(genes, at_least=1, what="the signatures")
    logs = bulk.logs(genes)
    measured = ~np.isnan(logs).all(axis=0)
    columns = {group: genes.isin(members) & measured for group, members in signatures.items()}
    scores = {group: survival.mean_scores(logs[:, used]) for group, used in columns.items()}
    table = pd.DataFrame(scores, bulk.samples.copy()).rename_axis(columns="group")
    table.attrs = {"n_genes": {group: int(used.sum()) for group, used in columns.items()}}
    return table


def _associate(
    time: np.ndarray, event: np.ndarray, score: np.ndarray, covariates: np.ndarray, continuous: bool
) -> dict[str, float]:
    known = ~np.isnan(score) | np.isnan(score).all()
    time, event, score = time[known], event[known], score[known]
    counts = {"n_patients": len(score), "n_events": int(event.sum())}
    if not event.any() or not np.ptp(score) > 0:
        return {**survival.NO_FIT, "logrank_pvalue": np.nan, **counts}
    high = survival.upper_half(score)
    fit = survival.cox(
        time, event, survival.standardised(score) if continuous else 1.0 * high, covariates[known]
    )
    return {**fit, "logrank_pvalue": survival.log_rank(time, event, high), **counts}


def _clinical(cohort: AnnData | pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    frame = cohort.obs if isinstance(cohort, AnnData) else cohort
    if missing := [key for key in keys if key not in frame.columns]:
        if isinstance(cohort, AnnData):
            raise KeyError(f"{missing} are not columns of cohort.obs, which has {list(frame.columns)[:30]}.")
        raise KeyError(f"{missing} are not columns of the cohort. Add them with expression.join(clinical).")
    return pd.DataFrame({key: in_memory(frame, key).array for key in keys})


def _as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A column as floats, and where it holds something that is neither a finite number nor missing."""
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return values, column.notna().to_numpy() & ~np.isfinite(values)


def _times(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    values, bad = _as_numbers(column)
    if bad.any():
        raise ValueError(
            f"The time column {column.name!r} holds {str(column[bad].iloc[0])!r}, which is no duration. Give "
            "each patient's follow-up as a number, or NaN."
        )
    return values


def _events(column: pd.Series) -> np.ndarray:
    values, bad = _as_numbers(column)
    if bad.any() or not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise ValueError(
            f"The event column {column.name!r} is not clearly binary: it holds "
            f"{column.dropna().drop_duplicates().tolist()[:5]}. Recode it as 1 for an event and 0 for a "
            "censored patient, such as with .map({'dead': 1, 'alive': 0})."
        )
    return values


def _covariates(table: pd.DataFrame) -> np.ndarray:
    """Numbers and factors as independent columns. Those that add nothing are dropped, as R does."""
    design = np.ones((len(table), 1))
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column) and column.nunique() > min(50, len(column) / 2):
            raise ValueError(
                f"The covariate {name!r} is text with {column.nunique()} different values, too many for a "
                "factor. If they are numbers, convert them with pandas.to_numeric."
            )
        for values in pd.get_dummies(column.to_frame()).to_numpy(dtype=float).T:
            if np.isinf(values).any():
                raise ValueError(f"The covariate {name!r} has infinite values. Set them to NaN.")
            wider = np.column_stack([design, survival.standardised(values)])
            design = wider if np.linalg.matrix_rank(wider, rtol=1e-9) == wider.shape[1] else design
    return design[:, 1:]
