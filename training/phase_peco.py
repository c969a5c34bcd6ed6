"""Fit the embedded peco model: ``python training/phase_peco.py``, with ``CELLSTATE_DATA`` set.

Its stage boundaries come from the default model, so rebuild that first.
"""

from dataclasses import replace

from phase_default import read

import scanpy_cellstate as cs
from scanpy_cellstate._resources import RESOURCES

GENES = ["CDK1", "UBE2C", "TOP2A", "H4C5", "H4C3"]
"""The five most cyclic genes of Hsiao et al. 2020."""

if __name__ == "__main__":
    adata = read("hsiao_ipsc")
    model = cs.tl.train_phase_model(
        adata, "fucci_phase", method="peco", genes=GENES, library_size_key="total_counts"
    )
    model = replace(model, info={**model.info, "name": "peco", "version": "1"})
    model.save(RESOURCES / "phase_peco.npz", overwrite=True)
    print(model, model.stage_starts)
