"""Learning gene weights from time courses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import add
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import Block, Expression, GeneMap, Selection, check_adata, obs_column
from .._arrays import membership
from .._parallel import progress
from .._potential import training
from .._potential.moments import ratio
from ._gene_weights import GeneWeights


def train_gene_weights(
    adatas: AnnData | Iterable[AnnData] | Mapping[str, AnnData],
    time_key: str,
    *,
    method: Literal["cellstate", "fitdevo"] = "cellstate",
    series_key: str | None = None,
    studies: Sequence[str] | None = None,
    measured_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    library_size_key: str | None = None,
) -> GeneWeights:
    """Learn gene weights for :func:`developmental_potential` from your own time courses.

    A gene's weight is its correlation with the reverse order of time, averaged over the courses. Single
    cells, pseudo-bulk and bulk samples, and different species, can be mixed. The objects are not changed.

    Parameters
    ----------
    adatas
        One object or several, each a time course. The keys of a dict name them.
    time_key
        A column of ``obs`` that rises as cells differentiate: numbers, or an ordered categorical with the
        earliest stage first. Only the order counts. Cells without a time are left out.
    method
        ``"cellstate"`` correlates the means of the stages, and shrinks the weights of noisy genes and of
        those in few studies. It keeps the genes that vary in a third of the studies. ``"fitdevo"`` gives
        FitDevo's GW: correlations over cells, divided by each gene's root mean square, for the genes that
        vary in more than half. To follow its authors in full, pass protein-coding genes only.
    series_key
        A column of ``obs`` that splits each object into courses, where times compare only within one.
    studies
        The study of each object. Every study has the same say, however many objects and series it has.
        By default each object is a study.
    measured_key
        For objects joined from tables with different genes: a DataFrame in ``varm``, with a column for
        each series, that is false where a gene was not measured. Objects without it are taken as complete.
    layer, use_raw, gene_symbols, gene_map, library_size_key
        As in :func:`developmental_potential`, for every object.

    Returns
    -------
    Weights to pass as ``weights=``, or to ``save``. Their ``weights`` attribute is a Series by gene.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> adata = cs.datasets.neurogenesis()
    >>> adata.obs["time"] = adata.obs["cell_type"] == "neurons"
    >>> trained = cs.tl.train_gene_weights(adata, "time")
    >>> bool(trained.weights["DCX"] < 0 < trained.weights["VIM"])
    True
    >>> cs.tl.developmental_potential(adata, weights=trained)
    """
    if method not in ("cellstate", "fitdevo"):
        raise ValueError(f"method must be 'cellstate' or 'fitdevo', not {method!r}.")
    objects = _named(adatas)
    labels = list(objects) if studies is None else [str(study) for study in studies]
    if isinstance(studies, str) or len(labels) != len(objects):
        raise ValueError(f"studies must be a list with one name for each of the {len(objects)} objects.")
    if measured_key is not None and not any(measured_key in adata.varm for adata in objects.values()):
        raise KeyError(f"measured_key={measured_key!r} is not in the varm of any object.")
    read = partial(
        Expression,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        gene_map=gene_map,
        library_size_key=library_size_key,
    )
    by_study: dict[str, list[pd.Series]] = {label: [] for label in labels}
    for label, (name, adata) in zip(labels, progress(objects.items(), desc="Training"), strict=True):
        try:
            found = _correlations(adata, read(adata), time_key, series_key, measured_key, method)
        except (KeyError, TypeError, ValueError) as error:
            error.add_note(f"This is about {name} of adatas.")
            raise
        by_study[label].append(found)
    table = pd.DataFrame({label: pd.concat(parts, axis=1).mean(axis=1) for label, parts in by_study.items()})
    weights = training.fitdevo_weights(table) if method == "fitdevo" else training.shrunken_weights(table)
    if weights.nunique() < 2:
        raise ValueError(
            "Too few genes vary in enough of the time courses. Check that the objects name their genes "
            "alike, or pass gene_symbols= or gene_map=."
        )
    return GeneWeights(weights.sort_index().rename("weight"), method, tuple(by_study))


def _named(adatas: AnnData | Iterable[AnnData] | Mapping[str, AnnData]) -> dict[str, AnnData]:
    if isinstance(adatas, Mapping):
        objects = {str(name): adata for name, adata in adatas.items()}
    else:
        several = isinstance(adatas, Iterable) and not isinstance(adatas, AnnData | pd.DataFrame | str)
        objects = {f"object {i}": adata for i, adata in enumerate(adatas if several else [adatas])}
    if not objects:
        raise ValueError("adatas is empty. Pass at least one time course.")
    for adata in objects.values():
        check_adata(adata)
    return objects


def _correlations(
    adata: AnnData,
    expr: Expression,
    time_key: str,
    series_key: str | None,
    measured_key: str | None,
    method: str,
) -> pd.Series:
    """Each gene's correlation with the reverse order of time, averaged over the object's series."""
    genes = expr.select()
    correlate = training.cell_correlations if method == "fitdevo" else training.stage_correlations
    found = []
    for series, rows, stages in _courses(adata, expr, time_key, series_key):
        summed = partial(_stage_sums, rows, stages, method == "cellstate")
        sums = expr.fold(summed, add, genes, rows=rows)
        values = correlate(training.Course(np.bincount(stages), sums[:-1], sums[-1]))
        if measured_key is not None and measured_key in adata.varm:
            values[~_measured(adata, measured_key, series, expr, genes)] = np.nan
        found.append(values)
    if not found:
        raise ValueError(
            f"adata.obs[{time_key!r}] needs two different times or more, within a series, in cells with "
            "counts. If each object is one time point, join them first with anndata.concat."
        )
    return pd.DataFrame(np.transpose(found), index=genes.genes).mean(axis=1).dropna()


def _courses(
    adata: AnnData, expr: Expression, time_key: str, series_key: str | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name, rows and stages of each series that has an order."""
    time = _times(obs_column(adata, time_key), time_key)
    series = np.full(adata.n_obs, "all") if series_key is None else obs_column(adata, series_key).to_numpy()
    rows = expr.sample_rows(adata.n_obs, rng=0)
    rows = rows[~np.isnan(time[rows])]
    for name, members in pd.Series(rows).groupby(series[rows]):
        stages = training.stage_numbers(time[members])
        if stages.any():
            yield str(name), members.to_numpy(), stages


def _times(column: pd.Series, key: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return np.where(column.isna(), np.nan, column.cat.codes)
        if pd.api.types.is_numeric_dtype(column.cat.categories):
            column = column.astype(float)
    if not pd.api.types.is_numeric_dtype(column):
        raise TypeError(
            f"adata.obs[{key!r}] has no order. Give numbers, or an ordered categorical: "
            f"pandas.Categorical(adata.obs[{key!r}], categories=[earliest, ..., latest], ordered=True)."
        )
    return column.to_numpy(dtype=float, na_value=np.nan)


def _measured(adata: AnnData, key: str, series: str, expr: Expression, genes: Selection) -> np.ndarray:
    table = adata.varm[key]
    if not isinstance(table, pd.DataFrame) or series not in table.columns.astype(str):
        raise KeyError(f"adata.varm[{key!r}] must be a DataFrame with a column for the series {series!r}.")
    places = expr.to_var(genes, np.arange(len(genes.genes)), -1)
    return np.isin(np.arange(len(genes.genes)), places[table.rename(columns=str)[series].to_numpy(bool)])


def _stage_sums(rows: np.ndarray, stages: np.ndarray, as_shares: bool, block: Block) -> np.ndarray:
    """Each stage's summed expression, and below them the sum of squares."""
    cells = block.lognorm().astype(float)
    if as_shares:  # As the score sees a cell. The sum of its logarithms would rise with its depth.
        cells.data *= np.repeat(ratio(np.ones(1), cells @ np.ones(cells.shape[1])), np.diff(cells.indptr))
    members = membership(stages[np.searchsorted(rows, block.rows)], stages.max() + 1)
    squares = np.bincount(cells.indices, cells.data**2, minlength=cells.shape[1])
    return np.vstack([(members @ cells).toarray(), squares])
