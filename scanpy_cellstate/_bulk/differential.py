"""Each group against the rest, in pseudo-bulk samples, with PyDESeq2."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .inference import BatchedSteps, Information

STEPS = ("fit_genewise_dispersions", "fit_dispersion_trend", "fit_MAP_dispersions", "fit_LFC")
MAX_SAMPLES = 5_000


@dataclass(frozen=True)
class Comparison:
    """Groups by genes."""

    log2_fold_change: np.ndarray
    pvalue: np.ndarray
    fdr: np.ndarray


def import_pydeseq2() -> tuple[Any, Any]:
    """PyDESeq2's classes for a data set and for inference, or an error that says how to get them."""
    try:
        with warnings.catch_warnings():  # Its import changes the process's warning filters.
            from pydeseq2.dds import DeseqDataSet
            from pydeseq2.default_inference import DefaultInference
    except ImportError as error:
        raise ImportError('bin_signatures needs PyDESeq2: pip install "scanpy-cellstate[de]"') from error
    return DeseqDataSet, type("BatchedInference", (BatchedSteps, DefaultInference), {})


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
    counts: np.ndarray, groups: np.ndarray, design: np.ndarray, tick: Callable[[], Any]
) -> Comparison:
    """Test each group of samples against the mean of the others. ``tick`` follows each of ``STEPS``."""
    from scipy.stats import false_discovery_control

    coefficients, weights = fit_deseq2(counts, library_sizes(counts, groups), design, tick)
    changes, pvalues = wald_tests(coefficients, weights, design, groups.max() + 1)
    return Comparison(changes, pvalues, false_discovery_control(np.nan_to_num(pvalues, nan=1), axis=1))


def fit_deseq2(
    counts: np.ndarray, sizes: np.ndarray, design: np.ndarray, tick: Callable[[], Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Genes by coefficients (natural logs), and genes by samples of the weights in the information matrix."""
    dataset, inference = import_pydeseq2()
    samples = pd.RangeIndex(len(counts)).astype(str)
    # The sizes go in as one more gene, the only control, so that they become the size factors.
    table = pd.DataFrame(np.column_stack([counts, sizes]).round(), samples).rename(columns=str)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of fallbacks that it takes by itself, such as a constant trend.
        data = dataset(
            counts=table,
            metadata=pd.DataFrame(index=samples),
            design=pd.DataFrame(design, samples).rename(columns=str),
            control_genes=[table.columns[-1]],
            inference=inference(n_cpus=1),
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
    own, information = np.eye(n_groups), Information(design)

    def test(genes: slice) -> np.ndarray:
        levels = coefficients[genes, :n_groups]
        others = np.exp(levels)[:, None, :] * (1 - own)
        rest = others.sum(axis=2)
        gradients = own - others / rest[:, :, None]
        covariances = np.linalg.inv(information(weights[genes]))[:, :n_groups, :n_groups]
        errors = np.sqrt(((gradients @ covariances) * gradients).sum(axis=2))
        return np.stack([levels - np.log(rest / (n_groups - 1)), errors], axis=2)

    changes, errors = information.by_chunks(test, len(coefficients)).T
    return changes / np.log(2), 2 * special.ndtr(-np.abs(changes / errors))
