"""Cell-cycle numerics on plain arrays."""
