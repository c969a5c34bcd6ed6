"""Signature, deconvolution and survival numerics on plain arrays."""
