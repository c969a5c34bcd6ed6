"""Gene weights for developmental potential, and the forms in which users give them."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from .._access import GeneMap, canonical_genes
from .._files import load_model, save_model
from .._resources import RESOURCES

EMBEDDED_PATH = RESOURCES / "potential_weights.npz"
_KIND, _FORMAT_VERSION = "gene weights", 1


@dataclass(frozen=True, eq=False, repr=False)
class GeneWeights:
    """What :func:`train_gene_weights` learns, and ``weights=`` of :func:`developmental_potential` takes.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> embedded = cs.tl.GeneWeights.load()
    >>> bool(embedded.weights["LIN28B"] > 0)
    True
    """

    weights: pd.Series
    """One number per gene, named by human symbol where it has one. Positive genes fall with time."""
    method: str = "cellstate"
    """The recipe that trained them."""
    studies: tuple[str, ...] = ()
    """What they were trained on."""

    def __repr__(self) -> str:
        return f"GeneWeights({len(self.weights)} genes, {len(self.studies)} studies, method={self.method!r})"

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the weights to a file, by convention ``.npz``. It holds data only, and no code."""
        arrays = {"genes": np.array(list(self.weights.index), dtype=str), "weights": self.weights.to_numpy()}
        meta = {"method": self.method, "studies": list(self.studies)}
        save_model(path, kind=_KIND, version=_FORMAT_VERSION, meta=meta, arrays=arrays, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read a file that :meth:`save` wrote or, without a path, the embedded weights."""
        meta, arrays = load_model(
            EMBEDDED_PATH if path is None else path, kind=_KIND, version=_FORMAT_VERSION
        )
        try:
            weights = pd.Series(arrays["weights"], index=arrays["genes"], name="weight", dtype=float)
            return cls(weights, str(meta["method"]), tuple(meta["studies"]))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged ({error!r}). Train and save the weights again.") from error


Weights: TypeAlias = "GeneWeights | pd.Series | Mapping[str, float] | str | os.PathLike[str]"


def read_weights(weights: Weights, gene_map: "GeneMap | None" = None) -> pd.Series:
    """Finite weights by canonical gene name. Names of one gene are averaged, and NaN is no weight."""
    if isinstance(weights, str | os.PathLike):
        path = Path(weights).expanduser()
        weights = _read_rds(path) if path.suffix.lower() == ".rds" else GeneWeights.load(path)
    if not isinstance(weights, GeneWeights | pd.Series | Mapping):
        raise TypeError(
            "weights must be a result of cs.tl.train_gene_weights, a Series with genes as its index, or the "
            f"path of saved weights or of an .rds file, not {type(weights).__name__}. From a table, pass "
            "table.set_index('gene')['weight']."
        )
    given = weights.weights if isinstance(weights, GeneWeights) else pd.Series(weights)
    try:
        values = given.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise TypeError(f"weights must be numbers with genes as their index, not {given.dtype}.") from None
    if np.isinf(values).any():
        raise ValueError("weights has infinite values. Drop those genes.")
    names = (
        given.index if isinstance(weights, GeneWeights) else canonical_genes(given.index, gene_map=gene_map)
    )
    named = pd.Series(values, index=names).dropna()
    if not named.index.is_unique:
        named = named.groupby(level=0, sort=False).mean()
    if named.nunique() < 2:
        raise ValueError("weights must differ between genes: a score contrasts high weights with low ones.")
    return named


def _read_rds(path: Path) -> pd.Series:
    import rdata

    content = path.read_bytes()
    try:
        with warnings.catch_warnings():  # About classes and encodings; the check below says what matters.
            warnings.simplefilter("ignore")
            vector: Any = rdata.conversion.convert(rdata.parser.parse_data(content, extension=".rds"))
    except Exception as error:  # The parser has no error type of its own.
        raise ValueError(
            f"{path} is damaged, or is not a file that R's saveRDS wrote ({error!r})."
        ) from error
    if not (hasattr(vector, "to_series") and vector.ndim == 1 and vector.coords):
        raise ValueError(
            f"{path} must hold a numeric vector with genes as its names, as FitDevo's BGW.rds does."
        )
    return vector.to_series()
