"""Where developmental potential meets the cell cycle: removing its effect, and recording what is left."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._access import Block
from .._potential.cycle_effect import States, cycle_effect, fit_states
from .._potential.landmarks import fit_landmarks
from ._phase_model import embedded_model
from ._phase_reader import PhaseReader, model_genes, phase_reader
from ._potential_job import Job, Scores

N_CHECKED = 2000
"""Cells on which the recorded correlations are measured."""


def without_cycle_genes(weights: pd.Series) -> pd.Series:
    """The weights of the genes that the phase model does not use."""
    return weights[~weights.index.isin(embedded_model("cellstate").genes)]


def remove_cycle(job: Job, scores: Scores) -> Scores:
    """Subtract the effect of cycling and of phase."""
    expr, model = job.expr, embedded_model("cellstate")
    cycle_genes = model_genes(expr, model)
    genes = expr.select([*cycle_genes.genes, *scores.genes.genes])
    reader = phase_reader(expr, model, genes).adapted(expr, genes, rng=job.rng, batch=job.batches)
    usable = np.arange(len(genes.genes)) >= len(cycle_genes.genes)
    landmarks, _ = job.fit_sample(genes, partial(fit_landmarks, usable))
    states = None if landmarks is None else fit_states(landmarks, job.rng)
    found = np.hstack(expr.map(partial(_locate, reader, states), genes, desc="Finding phases"))
    values, filled = scores.values.copy(), scores.totals > 0
    values[filled] -= cycle_effect(values[filled], *found[:, filled])
    return replace(scores, values=values)


def confounders(job: Job, scores: Scores) -> dict[str, float]:
    """Spearman correlations of the score with depth and with cycling. NaN where either is unknown."""
    rows, model = job.expr.sample_rows(N_CHECKED, rng=job.rng), embedded_model("cellstate")
    try:
        genes = model_genes(job.expr, model)
    except ValueError:  # Too few cycle genes, which is no reason to refuse a score.
        activity = np.zeros(len(rows))
    else:
        activity = np.concatenate(
            job.expr.map(phase_reader(job.expr, model, genes).activity, genes, rows=rows)
        )
    table = pd.DataFrame({"score": scores.values[rows], "activity": activity, "depth": scores.totals[rows]})
    found = table.astype(np.float32).corr(method="spearman")["score"]
    return {f"correlation_with_{name}": float(found[name]) for name in ("activity", "depth")}


def _locate(reader: PhaseReader, states: States | None, block: Block) -> np.ndarray:
    located = reader(block)
    state = np.zeros(len(block.rows)) if states is None else states.of(block.lognorm())
    return np.array([located.phase, located.activity, state])
