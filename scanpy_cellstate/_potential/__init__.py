"""Developmental-potential numerics on plain arrays."""
