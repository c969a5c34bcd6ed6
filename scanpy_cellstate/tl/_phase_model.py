"""A trained model of cell-cycle phase, and its file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._cycle import peco
from .._cycle.circle import STAGES, TURN, grid, wrap
from .._cycle.peco_model import LEVELS, Peco
from .._cycle.ring import N_STATES, Ring, summarise
from .._files import load_model, save_model
from .._resources import RESOURCES

METHODS: dict[str, type[Ring] | type[Peco]] = {"cellstate": Ring, "peco": Peco}
"""Each method also has an embedded model under its name."""

_KIND = "a phase model"
_FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class PhaseModel:
    """A model of cell-cycle phase, for ``cell_cycle_phase(adata, model=...)``.

    :func:`train_phase_model` makes one, and :meth:`load` reads one. It cannot be changed, but
    ``dataclasses.replace(model, stage_starts={...})`` gives a copy with other stage boundaries.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> model = cs.tl.PhaseModel.load("peco")
    >>> sorted(model.genes)
    ['CDK1', 'H4C3', 'H4C5', 'TOP2A', 'UBE2C']
    """

    genes: np.ndarray
    """Human symbols, or upper-cased own names for genes without one, from the most cyclic gene down."""
    stage_starts: Mapping[str, float]
    """The phases at which ``"G1"``, ``"S"`` and ``"G2M"`` begin, in radians on the model's scale."""
    parameters: Ring | Peco
    """The method's arrays."""
    background: pd.Series = field(default_factory=lambda: pd.Series(dtype=np.float32))
    """The usual share of the transcriptome of each gene in the training data."""
    info: Mapping[str, Any] = field(default_factory=dict)
    """How the model was trained."""

    def __post_init__(self) -> None:
        starts = np.array([self.stage_starts.get(stage, np.nan) for stage in STAGES], dtype=float)
        if not np.isfinite(starts).all() or len(set(wrap(starts))) < len(STAGES):
            raise ValueError(
                f"stage_starts must give each of {STAGES} its own angle, not {self.stage_starts}."
            )
        object.__setattr__(self, "stage_starts", dict(zip(STAGES, wrap(starts).tolist(), strict=True)))

    def __repr__(self) -> str:
        return f"PhaseModel(method={self.method!r}, {len(self.genes)} genes: {', '.join(self.genes[:5])}...)"

    @property
    def method(self) -> str:
        """``"cellstate"`` or ``"peco"``."""
        return "peco" if isinstance(self.parameters, Peco) else "cellstate"

    @property
    def curves(self) -> pd.DataFrame:
        """Genes by phases: the log fold change from the gene's mean or, for peco, its normal quantile."""
        if isinstance(self.parameters, Peco):
            return pd.DataFrame(self.parameters.curves.T, index=self.genes, columns=peco.PHASES)
        phases, states = grid(2 * N_STATES), summarise(self.parameters.readout)[0]
        curves = [
            np.interp(phases, states, gene, period=TURN) for gene in self.parameters.curves.mean(axis=0).T
        ]
        return pd.DataFrame(curves, index=self.genes, columns=phases)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as a NumPy ``.npz`` archive that holds no pickle.

        Parameters
        ----------
        path
            The file, under exactly this name.
        overwrite
            Whether to replace a file that exists.
        """
        arrays = {
            item.name: np.asarray(getattr(self.parameters, item.name)) for item in fields(self.parameters)
        }
        arrays |= {
            "genes": self.genes.astype(str),
            "background_genes": self.background.index.to_numpy().astype(str),
            "background_shares": self.background.to_numpy(np.float32),
        }
        meta = {"method": self.method, "stage_starts": dict(self.stage_starts), "info": dict(self.info)}
        save_model(path, kind=_KIND, version=_FORMAT_VERSION, meta=meta, arrays=arrays, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PhaseModel":
        """Read a model that :meth:`save` wrote.

        Parameters
        ----------
        path
            The file, or the name of an embedded model: ``"cellstate"`` or ``"peco"``.
        """
        if isinstance(path, str) and path in METHODS:
            path = RESOURCES / f"phase_{path}.npz"
        meta, arrays = load_model(path, kind=_KIND, version=_FORMAT_VERSION)
        try:
            kind = METHODS[meta["method"]]
            values: dict[str, Any] = {item.name: arrays[item.name] for item in fields(kind)}
            genes, known = (
                pd.Index(arrays[key].tolist(), dtype=object) for key in ("genes", "background_genes")
            )
            _check_arrays(values, len(genes))
            if not (genes.is_unique and known.is_unique and (arrays["background_shares"] >= 0).all()):
                raise ValueError("its gene lists are not valid")
            if kind is Ring:
                values["temperature"] = float(values["temperature"])
            background = pd.Series(arrays["background_shares"], known)
            return cls(genes.to_numpy(), meta["stage_starts"], kind(**values), background, dict(meta["info"]))
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged ({error!r}). Copy it again, or train and save it again."
            ) from error


def _check_arrays(arrays: Mapping[str, np.ndarray], n_genes: int) -> None:
    """Refuse parameters that are not finite, or do not fit together. ``None`` stands for any length."""
    shapes: dict[str, tuple[int | None, ...]] = {
        "curves": (None, N_STATES, n_genes) if "readout" in arrays else (peco.N_PHASES, n_genes),
        "baseline_factors": (None, n_genes),
        "readout": (N_STATES, None),
        "temperature": (),
        "quantiles": (len(LEVELS), n_genes),
    }
    for name, array in arrays.items():
        wanted = shapes.get(name, (n_genes,))
        fits = array.ndim == len(wanted) and all(
            n in (m, None) for m, n in zip(array.shape, wanted, strict=True)
        )
        signed = name in ("curves", "baseline", "baseline_factors")
        if not (fits and array.size and np.isfinite(array).all() and (signed or (array >= 0).all())):
            raise ValueError(f"its array {name!r} has the wrong shape or impossible values")


def start_angles(model: PhaseModel) -> np.ndarray:
    """Where each of ``STAGES`` begins, as the numerics take it."""
    return np.array([model.stage_starts[stage] for stage in STAGES])


@cache
def embedded_model(name: str) -> PhaseModel:
    """One of the models that come with the package, read once."""
    return PhaseModel.load(name)


def find_model(model: "str | os.PathLike[str] | PhaseModel") -> PhaseModel:
    """The model that a ``model=`` argument stands for."""
    if isinstance(model, PhaseModel):
        return model
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"model must be 'cellstate', 'peco', a PhaseModel or a path, not {type(model).__name__}."
        )
    if isinstance(model, str) and model in METHODS:
        return embedded_model(model)
    try:
        return PhaseModel.load(model)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"model={os.fspath(model)!r} is neither an embedded model ('cellstate', 'peco') nor a file. "
            "Pass one of those names, or the path of a file that PhaseModel.save wrote."
        ) from None
