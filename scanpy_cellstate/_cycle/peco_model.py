"""A fitted peco model as it is stored, and applied to any number of cells."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from . import peco
from .circle import distance
from .ring import Located

LEVELS = (np.arange(101) + 0.5) / 101
"""The quantiles of the training cells that are kept."""

_CHUNK = 20_000
_GENE_CHUNK = 1000


@dataclass(frozen=True)
class Peco:
    """The parameters. Genes are on the last axis."""

    curves: np.ndarray
    """``peco.PHASES`` by genes, in normal quantiles."""
    sd: np.ndarray
    quantiles: np.ndarray
    """``LEVELS`` by genes: the CPM of the training cells."""

    def subset(self, genes: np.ndarray) -> "Peco":
        """The model of some of its genes."""
        return replace(
            self, curves=self.curves[:, genes], sd=self.sd[genes], quantiles=self.quantiles[:, genes]
        )


def fit_peco(
    cpm: sparse.csc_matrix, phase: np.ndarray, n_genes: int, rng: np.random.Generator
) -> tuple[np.ndarray, Peco]:
    """The columns of the most cyclic genes, and their model."""
    starts = range(0, cpm.shape[1], _GENE_CHUNK)
    fits = [
        peco.fit(cpm[:, at : at + _GENE_CHUNK].toarray(), phase, n_genes=n_genes, rng=rng) for at in starts
    ]
    best = np.argsort(-np.concatenate([fit.pve for fit in fits]), kind="stable")[:n_genes]
    genes = np.concatenate([at + fit.genes for at, fit in zip(starts, fits, strict=True)])[best]
    return genes, Peco(
        curves=np.concatenate([fit.curves for fit in fits])[best].T,
        sd=np.concatenate([fit.sd for fit in fits])[best],
        quantiles=np.quantile(cpm[:, genes].toarray(), LEVELS, axis=0),
    )


def locate_peco(model: Peco, cpm: np.ndarray, batch: np.ndarray | None, rng: np.random.Generator) -> Located:
    """Rank each gene within each batch or, with no batches, among the training cells. All cells cycle."""
    values = np.empty(cpm.shape)
    if batch is None:
        for gene, known in enumerate(model.quantiles.T):
            levels, tied = np.unique(known, return_inverse=True)
            values[:, gene] = np.interp(
                cpm[:, gene], levels, np.bincount(tied, ndtri(LEVELS)) / np.bincount(tied)
            )
    else:
        order = np.argsort(batch, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(batch[order])) + 1):
            values[members] = peco.normal_quantiles(cpm[members], rng)
    located = Located(np.empty(len(cpm)), np.empty(len(cpm)), np.ones(len(cpm)))
    errors = distance(peco.PHASES[:, None], peco.PHASES)
    for at in range(0, len(cpm), _CHUNK):
        rows = slice(at, at + _CHUNK)
        posterior = peco.posterior(values[rows], model.curves.T, model.sd)
        best = posterior.argmax(axis=1)
        located.phase[rows], located.uncertainty[rows] = (
            peco.PHASES[best],
            (posterior * errors[best]).sum(axis=1),
        )
    return located
