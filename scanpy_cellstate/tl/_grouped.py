"""Cells in groups, as the tools on bins read them."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._access import Block, Expression, Selection, check_adata, check_fresh, obs_column, obs_numbers
from .._bulk.deconvolution import group_moments

BIN_KEY = "developmental_potential_bin"
MAX_GROUPS = 200
NOMINAL_DEPTH = 1e4
"""The total that each cell is given where values are no counts, so that depth is unknown."""


@dataclass(frozen=True)
class Groups:
    """Each cell's group as a number (-1 for none), and the labels of the groups in use."""

    codes: np.ndarray
    labels: pd.Index

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.codes >= 0)


def read_groups(adata: AnnData, groupby: str, *, at_least: int = 2) -> Groups:
    """The groups of an ``obs`` column, in the order of its categories."""
    check_adata(adata)
    made_by = "cs.tl.potential_bins(adata)" if groupby == BIN_KEY else None
    groups = pd.Categorical(obs_column(adata, groupby, made_by=made_by)).remove_unused_categories()
    record = adata.uns.get(groupby)
    binned = isinstance(record, Mapping) and "fingerprint" in record
    if binned and (score := record["params"]["key"]) in adata.obs.columns:
        check_fresh(record, obs_numbers(adata, score), rerun="cs.tl.potential_bins(adata)", subsets=True)
    if not at_least <= len(groups.categories) <= MAX_GROUPS:
        raise ValueError(
            f"adata.obs[{groupby!r}] has {len(groups.categories)} group(s), and {at_least} to {MAX_GROUPS} "
            "are needed. Name a column of clusters or cell types, or bin a score with cs.tl.potential_bins."
        )
    return Groups(groups.codes.astype(np.int32), pd.Index(groups.categories.astype(str), name=groupby))


class GroupedCells:
    """The cells that have a group and any counts, with all genes."""

    def __init__(self, expr: Expression, groups: Groups) -> None:
        self.expr, self.labels, self.genes = expr, groups.labels, expr.select()
        self.rows = np.intersect1d(groups.rows, expr.sample_rows(expr.n_obs, rng=0))
        self.codes = groups.codes
        self.sizes = np.bincount(self.codes[self.rows], minlength=len(self.labels))
        if not self.sizes.all():
            raise ValueError(f"The cells of {list(self.labels[self.sizes == 0])} have no counts. Drop them.")
        self.counted = bool(self.sample(200, self.genes).counted.mean() > 0.9)

    def sample(self, n: int, genes: Selection) -> Block:
        """Up to ``n`` cells, evenly spread over the object."""
        return self.expr.take(self.rows[:: -(-len(self.rows) // n)], genes)

    def total(self, func: Callable[[Block], Any], genes: Selection, *, desc: str) -> Any:
        """The sum of ``func`` over blocks."""
        func = func if self.counted else partial(_at_nominal_depth, func)
        return self.expr.fold(func, operator.add, genes, rows=self.rows, desc=desc)

    def moments(self, genes: Selection) -> np.ndarray:
        """:func:`~scanpy_cellstate._bulk.deconvolution.group_moments` of all the cells."""
        return self.total(partial(_moments, self.codes, len(self.labels)), genes, desc="Summing groups")


def _at_nominal_depth(func: Callable[[Block], Any], block: Block) -> Any:
    counts = sparse.diags(NOMINAL_DEPTH / block.totals) @ block.counts
    return func(replace(block, counts=counts, totals=np.full(len(block.rows), NOMINAL_DEPTH)))


def _moments(codes: np.ndarray, n_groups: int, block: Block) -> np.ndarray:
    return group_moments(block.counts, block.totals, codes[block.rows], n_groups)
