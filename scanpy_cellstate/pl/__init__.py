"""Plots of stored results. Each takes ``ax`` and ``show``, and returns its axes."""

from ._agreement import phase_agreement
from ._bins import bin_signatures, marker_shares, potential_bins, signature_enrichment
from ._circle import cell_cycle_phase, phase_potential
from ._cyclic import cyclic_heatmap, cyclic_trends, regress_out_cycle
from ._deconvolve import deconvolve, fraction_trends
from ._fucci import fucci_from_images, fucci_phase, segment_nuclei
from ._groups import compare_phases, phase_density, stage_shares
from ._maps import phase_embedding, phase_spatial, potential_embedding, potential_field, potential_spatial
from ._models import train_phase_model
from ._overview import overview
from ._plates import correct_plate_effects, well_qc
from ._potential import developmental_potential, potential_genes, train_gene_weights
from ._survival import kaplan_meier, signature_survival

__all__ = [
    "bin_signatures",
    "cell_cycle_phase",
    "compare_phases",
    "correct_plate_effects",
    "cyclic_heatmap",
    "cyclic_trends",
    "deconvolve",
    "developmental_potential",
    "fraction_trends",
    "fucci_from_images",
    "fucci_phase",
    "kaplan_meier",
    "marker_shares",
    "overview",
    "phase_agreement",
    "phase_density",
    "phase_embedding",
    "phase_potential",
    "phase_spatial",
    "potential_bins",
    "potential_embedding",
    "potential_field",
    "potential_genes",
    "potential_spatial",
    "regress_out_cycle",
    "segment_nuclei",
    "signature_enrichment",
    "signature_survival",
    "stage_shares",
    "train_gene_weights",
    "train_phase_model",
    "well_qc",
]
