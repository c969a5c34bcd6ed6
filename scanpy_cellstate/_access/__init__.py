"""The only code that knows AnnData's storage: choose a matrix, match genes, yield blocks, write results."""

from .annotations import check_adata, coordinates, group_codes, in_memory, obs_column, obs_numbers
from .blocks import Block
from .expression import Expression, Rng, Selection, read_expression, warn_empty
from .genes import GeneMap, canonical_genes
from .results import write_results
from .storage import StoredMatrix, stored_matrix

__all__ = [
    "Block",
    "Expression",
    "GeneMap",
    "Rng",
    "Selection",
    "StoredMatrix",
    "canonical_genes",
    "check_adata",
    "coordinates",
    "group_codes",
    "in_memory",
    "obs_column",
    "obs_numbers",
    "read_expression",
    "stored_matrix",
    "warn_empty",
    "write_results",
]
