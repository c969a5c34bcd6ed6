"""FitDevo and its baselines, as passes over blocks of cells."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np
import pandas as pd
from scipy import sparse

from .._access import Block, Selection
from .._potential import fitdevo as steps
from .._potential.cytotrace import fit_neighbours
from .._potential.moments import correlation_with, gene_sums, mean_and_variance, ratio
from ._potential_job import Job, Scores, lognorm

N_CYTOTRACE_GENES = 200


def fitdevo(job: Job, weights: pd.Series) -> Scores:
    """The correlation of a cell's expression with BGW, or with BGW plus what the sample predicts of it."""
    genes, matched = job.match(weights, "the weights")
    used = (matched > 0).astype(float)
    if np.ptp(used) == 0:
        raise ValueError(
            "method='fitdevo' sets weights above 0 against the rest, and these are all on one side. "
            "Centre them, or use method='cellstate'."
        )
    if job.adapt:
        used += steps.predicted_weights(_correlations_with_components(job, genes), used)
    values, totals = job.score(partial(correlation_with, weights=used), genes)
    return Scores(values, totals, genes, used)


def ccat(job: Job, degrees: pd.Series) -> Scores:
    """The correlation of a cell's expression with the genes' degrees in a protein network."""
    genes, used = job.match(degrees, "the protein network")
    values, totals = job.score(partial(correlation_with, weights=used), genes)
    return Scores(values, totals, genes, used)


def gene_counts(job: Job) -> Scores:
    """The number of genes detected."""
    genes = job.expr.select()
    values, totals = np.hstack(job.expr.map(_detected, genes, desc="Counting genes"))
    return Scores(values, totals, genes, np.ones(len(genes.genes)))


def cytotrace(job: Job) -> Scores:
    """The neighbours' mean expression of the genes that best follow the number of genes detected."""
    genes, rows = job.expr.select(), job.sample_rows(steps.MAX_CELLS)
    totals = np.hstack(job.expr.map(_detected, genes, rows=rows, desc="Counting genes"))[1]
    job = replace(job, target=float(np.median(totals)))  # As scanpy normalises, and so CellRank's users.
    sums = job.expr.fold(
        partial(_sums_with_detected, job.target), add, genes, rows=rows, desc="Choosing genes"
    )
    mean, variance = mean_and_variance(sums[:2], len(rows))
    covariance = (sums[2] - len(rows) * mean * mean[-1]) / max(len(rows) - 1, 1)
    correlations = ratio(covariance, np.sqrt(variance * variance[-1]))[:-1]
    best = np.argsort(-correlations.astype(np.float32), kind="stable")[:N_CYTOTRACE_GENES]
    used = np.full(len(correlations), np.nan)
    used[best] = correlations[best]
    scorer = partial(_mean_of, np.isfinite(used).astype(np.float32) / len(best))
    _, totals, values = job.score_with_neighbours(scorer, genes, fit_neighbours)
    low, high = values[totals > 0].min(), values[totals > 0].max()
    return Scores(ratio(values - low, np.array(high - low)), totals, genes, used)


def _correlations_with_components(job: Job, genes: Selection) -> np.ndarray:
    """Genes by principal components."""
    expr, everything, rows = job.expr, job.expr.select(), job.sample_rows(steps.MAX_CELLS)
    n, desc = len(rows), "Fitting the sample"
    sums = expr.fold(partial(_count_sums, None), add, everything, rows=rows, desc=desc)
    mean, variance = mean_and_variance(sums, n)
    expected = steps.expected_deviation(mean, variance)
    clipped = partial(_count_sums, mean + np.sqrt(n) * expected)
    sums = expr.fold(clipped, add, everything, rows=rows, desc=desc)
    best = steps.variable_genes(sums, mean, expected, n)
    if len(best) == 0:
        return np.empty((len(genes.genes), 0))
    blocks = expr.map(Block.lognorm, expr.select(everything.genes[best]), rows=rows, desc=desc)
    cells = sparse.vstack(blocks, format="csr")
    del blocks
    components = steps.principal_components(cells, job.rng)
    del cells
    sums = expr.fold(partial(_sums_with_components, rows, components), add, genes, rows=rows, desc=desc)
    _, variance = mean_and_variance(sums[:, :2].T, n)
    return ratio(sums[:, 2:], np.sqrt(variance * (n - 1))[:, None])


def _count_sums(ceiling: np.ndarray | None, block: Block) -> np.ndarray:
    return gene_sums(block.counts, ceiling)


def _sums_with_components(rows: np.ndarray, components: np.ndarray, block: Block) -> np.ndarray:
    cells = block.lognorm()
    return np.hstack([gene_sums(cells).T, cells.T @ components[np.searchsorted(rows, block.rows)]])


def _detected(block: Block) -> np.ndarray:
    return np.array([block.detected, block.totals])


def _sums_with_detected(target: float, block: Block) -> np.ndarray:
    """Sums, squares and products with the number of genes detected, which is itself the last column."""
    cells, detected = lognorm(target, block), block.detected.astype(float)
    own = [detected.sum(), detected @ detected, detected @ detected]
    return np.column_stack([np.vstack([gene_sums(cells), detected @ cells]), own])


def _mean_of(shares: np.ndarray, cells: sparse.csr_matrix) -> np.ndarray:
    return (cells @ shares).astype(float)
