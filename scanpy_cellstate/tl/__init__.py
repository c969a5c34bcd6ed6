"""Tools: phase, potential, and what follows from them."""

from ._bins import marker_shares, potential_bins
from ._compare import compare_phases
from ._deconvolve import deconvolve, fraction_trends
from ._enrichment import signature_enrichment
from ._field import potential_field
from ._fucci_phase import fucci_phase
from ._gene_weights import GeneWeights
from ._phase import cell_cycle_phase
from ._phase_model import PhaseModel
from ._potential import developmental_potential
from ._signatures import bin_signatures
from ._survival import signature_scores, signature_survival
from ._train_phase import train_phase_model
from ._train_weights import train_gene_weights
from ._trends import cyclic_trends

__all__ = [
    "GeneWeights",
    "PhaseModel",
    "bin_signatures",
    "cell_cycle_phase",
    "compare_phases",
    "cyclic_trends",
    "deconvolve",
    "developmental_potential",
    "fraction_trends",
    "fucci_phase",
    "marker_shares",
    "potential_bins",
    "potential_field",
    "signature_enrichment",
    "signature_scores",
    "signature_survival",
    "train_gene_weights",
    "train_phase_model",
]
