"""Image and reporter numerics on plain arrays."""
