"""Each group against the rest, in pseudo-bulk samples, with PyDESeq2."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._parallel import n_threads

STEPS = ("fit_genewise_dispersions", "fit_dispersion_trend", "fit_MAP_dispersions", "fit_LFC")
SCREEN = 0.85
"""A gene is fitted if its pooled counts show this share of the wanted fold change in some group."""
MAX_SAMPLES = 10_000
WORTH_PROCESSES = 10**6
"""The number of counts past which PyDESeq2's worker processes save more time than they take to start."""
N_TREND_GENES = 200
"""Genes of every level that are fitted too, so that the trend of the dispersions is that of all genes."""


@dataclass(frozen=True)
class Cutoffs:
    """What a gene must reach to be in a signature."""

    fold_change: float
    fdr: float


@dataclass(frozen=True)
class Comparison:
    """Groups by genes. Genes that were screened out have a fold change of NaN and a p-value of 1."""

    log2_fold_change: np.ndarray
    pvalue: np.ndarray
    fdr: np.ndarray


def import_pydeseq2() -> Any:
    """PyDESeq2's data set class, or an error that says how to get it."""
    try:
        with warnings.catch_warnings():  # Its import changes the process's warning filters.
            from pydeseq2.dds import DeseqDataSet
    except ImportError as error:
        raise ImportError('bin_signatures needs PyDESeq2: pip install "scanpy-cellstate[de]"') from error
    return DeseqDataSet


def design_matrix(groups: np.ndarray, donors: np.ndarray | None) -> np.ndarray:
    """A column for each group, then for each donor's offset unless donors are nested in groups."""
    design = pd.get_dummies(groups, dtype=float).to_numpy()
    if donors is None:
        return design
    paired = np.column_stack([design, pd.get_dummies(donors, dtype=float, drop_first=True)])
    return paired if np.linalg.matrix_rank(paired) == paired.shape[1] else design


def library_sizes(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Totals, corrected for each group's composition by the median ratio over well-expressed genes.

    Single pools hold too many zeros for a median of ratios, and depth often goes with the group.
    """
    sums = pd.DataFrame(counts).groupby(groups).sum().to_numpy()
    shares = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1)
    mean = shares.mean(axis=0)
    common = mean >= np.median(mean)
    factors = np.median(shares[:, common] / mean[common], axis=1)
    return np.maximum(counts.sum(axis=1) * np.where(factors > 0, factors, 1)[groups], 1)


def against_the_rest(
    counts: np.ndarray, groups: np.ndarray, design: np.ndarray, cutoffs: Cutoffs, tick: Callable[[], Any]
) -> Comparison:
    """Test each group of samples against the mean of the others. ``tick`` follows each of ``STEPS``."""
    from scipy.stats import false_discovery_control

    sizes = library_sizes(counts, groups)
    n_groups, n_genes = groups.max() + 1, counts.shape[1]
    fitted = _might_pass(counts, sizes, design, n_groups, cutoffs)
    by_level = np.argsort(counts.sum(axis=0), kind="stable")
    fitted[by_level[:: max(1, n_genes // N_TREND_GENES)]] = True
    fitted &= counts.any(axis=0)

    coefficients, weights = fit_deseq2(counts[:, fitted], sizes, design, tick)
    changes, pvalues = np.full((n_groups, n_genes), np.nan), np.ones((n_groups, n_genes))
    changes[:, fitted], pvalues[:, fitted] = wald_tests(coefficients, weights, design, n_groups)
    return Comparison(changes, pvalues, false_discovery_control(pvalues, axis=1))


def _might_pass(
    counts: np.ndarray, sizes: np.ndarray, design: np.ndarray, n_groups: int, cutoffs: Cutoffs
) -> np.ndarray:
    """Genes that come near the cut-offs in a Poisson fit, whose errors are smaller than DESeq2's.

    DESeq2 weights samples by depth for a gene with no dispersion, and equally for one with much: try both.
    """
    from scipy.stats import false_discovery_control

    member, offsets = design[:, :n_groups], design[:, n_groups:]
    donor = np.column_stack([offsets, 1 - offsets.sum(axis=1)])
    ratios = np.zeros((n_groups, counts.shape[1]))
    for values, exposure in (counts, sizes[:, None]), (counts / sizes[:, None], np.ones((len(sizes), 1))):
        by_group, by_donor, table = member.T @ values, donor.T @ values, member.T @ (donor * exposure)
        effects = np.ones_like(by_donor)
        for _ in range(10):
            means = by_group / (table @ effects) + 1e-30
            effects = by_donor / (table.T @ means) + 1e-30
        others = (1 - np.eye(n_groups)) @ means / (n_groups - 1)
        ratios = np.maximum(ratios, means / others)
    pvalues = 2 * special.ndtr(-np.abs(np.log(ratios)) * np.sqrt(member.T @ counts))
    significant = false_discovery_control(pvalues, axis=1) <= 2 * cutoffs.fdr
    return (significant & (ratios > SCREEN * cutoffs.fold_change)).any(axis=0)


def fit_deseq2(
    counts: np.ndarray, sizes: np.ndarray, design: np.ndarray, tick: Callable[[], Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Genes by coefficients (natural logs), and genes by samples of the weights in the information matrix."""
    samples = pd.RangeIndex(len(counts)).astype(str)
    # The sizes go in as one more gene, the only control, so that they become the size factors.
    table = pd.DataFrame(np.column_stack([counts, sizes]).round(), samples).rename(columns=str)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of fallbacks that it takes by itself, such as a constant trend.
        data = import_pydeseq2()(
            counts=table,
            metadata=pd.DataFrame(index=samples),
            design=pd.DataFrame(design, samples).rename(columns=str),
            control_genes=[table.columns[-1]],
            n_cpus=n_threads() if counts.size > WORTH_PROCESSES else 1,
            quiet=True,
        )
        data.fit_size_factors(fit_type="ratio")
        for step in STEPS:
            getattr(data, step)()
            tick()
    coefficients = data.varm["LFC"].to_numpy()[:-1]
    means = np.exp(coefficients @ design.T) * data.obs["size_factors"].to_numpy()
    return coefficients, means / (1 + means * data.var["dispersions"].to_numpy()[:-1, None])


def wald_tests(
    coefficients: np.ndarray, weights: np.ndarray, design: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Groups by genes: log2 of each group's mean over the others' mean, and its two-sided p-value.

    The others' mean is arithmetic, as if they were pooled, so its variance comes by the delta method.
    A fixed contrast would give their geometric mean, which one group with no counts drives to zero.
    """
    own = np.eye(n_groups, dtype=bool)
    levels = coefficients[:, :n_groups]
    changes, errors = np.empty((2, *levels.shape))
    for gene, level in enumerate(levels):
        others = np.where(own, 0, np.exp(level))
        rest = others.sum(axis=1)
        changes[gene] = level - np.log(rest / (n_groups - 1))
        gradients = own - others / rest[:, None]
        information = (design.T * weights[gene]) @ design + 1e-6 * np.eye(design.shape[1])
        covariance = np.linalg.inv(information)[:n_groups, :n_groups]
        errors[gene] = np.sqrt(((gradients @ covariance) * gradients).sum(axis=1))
    return changes.T / np.log(2), 2 * special.ndtr(-np.abs(changes / errors)).T
