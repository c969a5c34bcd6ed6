"""The degrees of genes in ``net17Jan16``, the protein network of SCENT and CCAT."""

import bz2
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from .._download import fetch
from .._files import load_model
from .._resources import RESOURCES
from ._gene_weights import GeneWeights

ENTREZ_PATH = RESOURCES / "entrez_symbols.npz"
_N_NODES = 11_751


def network_degrees() -> pd.Series:
    """Degrees by human symbol. They take seconds to count, so they are kept beside the download."""
    network = fetch("net17Jan16.rda")
    kept = network.with_suffix(".degrees.npz")
    with suppress(OSError, ValueError):
        return GeneWeights.load(kept).weights
    _, table = load_model(ENTREZ_PATH, kind="Entrez ids", version=1)
    by_id = _count_degrees(network)
    symbols = pd.Series(table["symbols"], index=table["ids"]).reindex(by_id.index)
    degrees = by_id.groupby(symbols).max()
    with suppress(OSError):  # The cache may be read-only.
        GeneWeights(degrees, "ccat").save(kept, overwrite=True)
    return degrees


def _count_degrees(path: Path) -> pd.Series:
    """Sum the adjacency matrix as it is unpacked: parsed whole, it takes over 4 GB.

    The checksum fixes the layout: a header, the matrix's length, its doubles, and then its names.
    """
    import rdata

    with bz2.open(path) as file:
        header = file.peek(256).partition((_N_NODES**2).to_bytes(4, "big"))[0]
        file.read(len(header) + 4)
        degrees = [np.frombuffer(file.read(8 * _N_NODES), ">f8").sum() for _ in range(_N_NODES)]
        emptied = rdata.parser.parse_data(header + bytes(4) + file.read(), extension=".rda")
    names = rdata.conversion.convert_attrs(emptied.object.value[0], rdata.conversion.convert)["dimnames"][1]
    return pd.Series(degrees, index=np.asarray(names).astype(int))
