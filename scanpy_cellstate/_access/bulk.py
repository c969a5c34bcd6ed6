"""Bulk samples and cohorts, from AnnData or a table: named genes, on a known scale, with gaps allowed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from .._messages import inform, logger
from .gene_table import UNKNOWN, look_up
from .genes import GeneMap, name_genes
from .scale import LARGEST_LOG, Scale, detect_scale, marked_log_base, undo_log
from .storage import stored_matrix

BulkScale: TypeAlias = Literal["linear", "log2", "log", "log10"]
_BASES = {"linear": None, "log2": 2.0, "log": np.e, "log10": 10.0}
_TYPICAL_LARGEST = 2e4
"""The largest value in a table of TPM, normalised counts or array intensities."""


@dataclass(frozen=True)
class Bulk:
    """Samples by genes as stored, with NaN for what was not measured."""

    values: np.ndarray
    samples: pd.Index
    genes: np.ndarray
    """The canonical name of each column. Probes of one gene repeat it."""
    given: list[str]
    scale: Scale
    """Of kind "scaled" for log ratios and z-scores, which compare samples but not genes."""

    def linear(self, genes: Iterable[str]) -> np.ndarray:
        """Expression of these genes in any linear unit, with a gene's columns summed."""
        if not self.scale.usable:
            raise ValueError(
                "The bulk data holds log ratios or values centred on each gene, from which amounts cannot be "
                "recovered. Pass counts, TPM or log intensities; if these are such, name their bulk_scale=."
            )
        if self.scale.base is None:
            values = self.values.clip(0)
        else:  # Only the logarithm of x + 1 is never negative.
            values = undo_log(self.values, self.scale.base) + (np.nanmin(self.values) < 0)
        return self._by_gene(values).sum(min_count=1).reindex(list(genes)).to_numpy().T

    def logs(self, genes: Iterable[str]) -> np.ndarray:
        """Log expression of these genes, with a gene's columns averaged. Linear data is normalised first."""
        values = self.values
        if self.scale.kind in ("counts", "linear"):
            values = np.log2(1 + values.clip(0) / _size_factors(values)[:, None])
        return self._by_gene(values).mean().reindex(list(genes)).to_numpy().T

    def _by_gene(self, values: np.ndarray) -> "pd.api.typing.DataFrameGroupBy":
        return pd.DataFrame(values.T, copy=False).groupby(self.genes, sort=False)

    def check_overlap(self, genes: Iterable[str], *, at_least: int, what: str) -> None:
        """Refuse data that has too few of these canonical genes."""
        wanted = pd.Index(list(genes)).unique()
        n_found = wanted.isin(self.genes).sum()
        if n_found < at_least:
            raise ValueError(
                f"Only {n_found} of the {len(wanted)} genes of {what} (such as {', '.join(wanted[:3])}) "
                f"are in the bulk data, and it needs {at_least}. Its genes are named like: "
                f"{', '.join(self.given[:5])}. It must be samples by genes (transpose a table of genes by "
                "samples with .T), named by symbols or Ensembl ids; gene_map= translates other names."
            )


def read_bulk(
    bulk: AnnData | pd.DataFrame,
    *,
    layer: str | None = None,
    gene_symbols: str | None = None,
    gene_map: "GeneMap | None" = None,
    scale: BulkScale | None = None,
    not_genes: Iterable[str] = (),
) -> Bulk:
    """Read samples by genes. Of a table, columns of text and those in ``not_genes`` are left out."""
    if scale is not None and scale not in _BASES:
        raise ValueError(f"The scale must be one of {list(_BASES)}, or None to have it found, not {scale!r}.")
    marked_base = None
    if isinstance(bulk, AnnData):
        values = stored_matrix(bulk, layer).take(np.arange(bulk.n_obs)).toarray().astype(float)
        samples, var, marked_base = bulk.obs_names, bulk.var, marked_log_base(bulk.uns)
    elif isinstance(bulk, pd.DataFrame):
        if layer is not None:
            raise ValueError(f"A DataFrame has no layers. Leave out the layer {layer!r}.")
        table = _numbers(bulk.loc[:, ~bulk.columns.isin(list(not_genes))])
        values = table.to_numpy(dtype=float, na_value=np.nan)
        samples, var = bulk.index, pd.DataFrame(index=table.columns.astype(str))
    else:
        raise TypeError(f"Expected an AnnData or a DataFrame of samples by genes, not {type(bulk).__name__}.")
    if np.isinf(values).any():
        raise ValueError("The bulk data has infinite values. Take logarithms of x + 1, or set them to NaN.")
    if np.isnan(values).all():
        raise ValueError("The bulk data is empty: it has no samples, no genes or only missing values.")

    names = name_genes(var, gene_symbols=gene_symbols, gene_map=gene_map)
    if scale is not None:
        found = Scale("linear" if scale == "linear" else "log", _BASES[scale])
        if found.base is not None and np.nanmedian(np.nanmax(values, axis=1)) > 1e3:
            raise ValueError(
                f"Values up to {np.nanmax(values):.0f} are not on the scale {scale!r}. Leave it out."
            )
    else:
        # A table may also hold ages or days, which say nothing of the scale.
        known = look_up(list(names.canonical), "human").tier < UNKNOWN
        only_genes = isinstance(bulk, pd.DataFrame) and known.mean() >= 0.5
        found = _bulk_scale(values[:, known] if only_genes else values, marked_base)
    inform(f"Reading the bulk data as: {found}")
    return Bulk(values, samples, names.canonical, names.given, found)


def warn_guessed(bulk: Bulk) -> None:
    """Say so if the base of the logarithm, on which amounts depend, had to be guessed."""
    if bulk.scale.guessed:
        logger.warning(
            "The bulk data was judged from its range to be: %s. If that is wrong, pass bulk_scale=.",
            bulk.scale,
        )


def sample_times(
    fractions: pd.DataFrame, time: "pd.Series | ArrayLike"
) -> tuple[np.ndarray, list[str] | None]:
    """A number or NaN for each row of a table; for an ordered categorical, also the name of each number."""
    if not isinstance(fractions, pd.DataFrame):
        raise TypeError(
            f"Expected the table of cs.tl.deconvolve(adata, bulk), not {type(fractions).__name__}."
        )
    if isinstance(time, pd.Series) and not time.index.equals(fractions.index):
        if not (time.index.is_unique and fractions.index.isin(time.index).all()):
            raise ValueError(
                f"time must name each sample once, as the fractions do ({list(fractions.index[:3])}). To "
                "match them by position, pass time.to_numpy()."
            )
        time = time.loc[fractions.index]
    times = pd.Series(time)
    if len(times) != len(fractions):
        raise ValueError(
            f"time must hold a value for each of the {len(fractions)} samples, like bulk.obs['day']."
        )
    if isinstance(times.dtype, pd.CategoricalDtype) and times.cat.ordered:
        times = times.cat.remove_unused_categories()
        return times.cat.codes.where(times.notna()).to_numpy(dtype=float), list(
            times.cat.categories.astype(str)
        )
    try:
        return pd.to_numeric(times.astype(object)).to_numpy(dtype=float, na_value=np.nan), None
    except (ValueError, TypeError) as error:
        raise TypeError(
            f"time holds labels with no order, such as {times.iloc[0]!r}. Pass numbers, or "
            "pandas.Categorical(time, categories=[...], ordered=True)."
        ) from error


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The numeric columns. Numbers that were read as text are an error, not a column to drop."""
    numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes], dtype=bool)
    for name, column in table.loc[:, ~numeric].items():
        is_text = pd.api.types.is_string_dtype(column.dtype)
        as_numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
        if is_text and as_numbers.notna().mean() > 0.5:
            raise TypeError(
                f"The column {name!r} of the bulk data holds numbers as text. Convert it with "
                "pandas.to_numeric, or read the file again with the right decimal= and na_values=; drop it "
                "if it is not a gene."
            )
    return table.loc[:, numeric]


def _bulk_scale(values: np.ndarray, marked_base: float | None) -> Scale:
    """As for cells, but logarithms may be negative, rounded, or of intensities that have no unit."""
    filled = np.nan_to_num(values)
    largest = filled.max()
    if filled.min() < 0:
        means = filled.mean(axis=0)
        if (filled < 0).mean() > 0.2 and means.std() < max(1, np.median(filled.std(axis=0))):
            return Scale("scaled")
    if largest > LARGEST_LOG:
        return Scale("linear")
    if filled.min() >= 0:
        for base in 2.0, np.e, 10.0:
            counts = np.unique(undo_log(filled[:20], base))
            counts = counts[counts < 1e4]
            if len(counts) > 20 and np.abs(counts - np.rint(counts)).max() < 0.02:
                return Scale("log", base)
        found = detect_scale(sparse.csr_matrix(filled[:200], dtype=np.float32), marked_base=marked_base)
        if found.kind == "counts" or (found.kind == "log" and not found.guessed):
            return found
        # Rounded logarithms are multiples of a unit too, but lack the long tail of linear values.
        if largest > 30 * filled[filled > 0].mean():
            return Scale("linear")
    if marked_base is not None:
        return Scale("log", marked_base)
    base = min((2.0, np.e, 10.0), key=lambda base: abs(largest * np.log(base) - np.log(_TYPICAL_LARGEST)))
    return Scale("log", base, guessed=True)


def _size_factors(values: np.ndarray) -> np.ndarray:
    """Each sample's median ratio to the mean sample. A panel of few genes is taken to be normalised."""
    means = np.nan_to_num(values).mean(axis=0)
    common = np.flatnonzero((means > 0) & (means >= np.median(means)))
    if len(common) < 25:
        return np.ones(len(values))
    factors = pd.DataFrame(values[:, common] / means[common]).where(lambda x: x > 0).median(axis=1)
    return factors.to_numpy()
