"""Embedded models, the gene table and the demo cells. The scripts in ``training/`` rebuild them."""

from pathlib import Path

RESOURCES = Path(__file__).parent
