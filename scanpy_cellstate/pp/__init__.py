"""Preprocessing: removing the cycle, and FUCCI images."""

from ._correct_plate_effects import correct_plate_effects
from ._fucci_from_images import fucci_from_fields, fucci_from_images
from ._regress import regress_out_cycle
from ._segment_nuclei import segment_nuclei
from ._well_qc import well_qc

__all__ = [
    "correct_plate_effects",
    "fucci_from_fields",
    "fucci_from_images",
    "regress_out_cycle",
    "segment_nuclei",
    "well_qc",
]
