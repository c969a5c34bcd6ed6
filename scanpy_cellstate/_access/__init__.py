"""The only code that knows AnnData's storage: choose a matrix, match genes, yield blocks, write results."""

from .annotations import check_adata, coordinates, group_codes, in_memory, obs_column, obs_numbers
from .blocks import Block
from .expression import Expression, Rng, Selection, warn_empty
from .freshness import check_fresh, fingerprint
from .genes import GeneMap, canonical_genes
from .joins import refuse_padded_genes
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
    "check_fresh",
    "coordinates",
    "fingerprint",
    "group_codes",
    "in_memory",
    "obs_column",
    "obs_numbers",
    "refuse_padded_genes",
    "stored_matrix",
    "warn_empty",
    "write_results",
]
