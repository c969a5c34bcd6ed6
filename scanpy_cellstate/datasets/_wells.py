"""Simulated plates of FUCCI cells, imaged and sequenced, with known truth."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._access import Rng
from .._cycle.circle import TURN
from ._simulate import simulate_cells

CHANNELS = ("dapi", "egfp", "mcherry")
BRIGHTNESS = np.array([900.0, 350.0, 300.0])
"""Photons per pixel of an average nucleus."""
AMPLITUDE = 0.55
"""Of the reporters' waves, in log10."""
CELL_SD, INDIVIDUAL_SD, PLATE_STEP = 0.03, 0.02, 0.25
"""In log10: the spreads of brightness, and the gain of the brightest and, negated, the dimmest plate."""
RADIUS = 10.0
AMBIENT = 0.04
"""The counts of an empty well, as a share of a cell's."""


def simulate_wells(
    n_wells: int = 192,
    *,
    n_plates: int = 2,
    empty: float = 0.08,
    doublets: float = 0.08,
    size: int = 128,
    folder: str | os.PathLike[str] | None = None,
    rng: Rng = 0,
) -> tuple[AnnData, pd.DataFrame]:
    """Simulate wells whose cells were imaged in three channels and then sequenced.

    The logarithm of each reporter is a sine wave along the cycle, with mCherry highest at π and EGFP at 3π/2.
    Real reporters switch more abruptly. Plates differ in each channel's gain; the light is uneven; pixels
    have shot noise; and the nuclei of a doublet may touch. Counts come from :func:`simulate_cells`.

    Parameters
    ----------
    n_wells, n_plates
        The number of wells in all, and of the plates that share them. Each plate holds two individuals.
    empty, doublets
        The shares of wells with no cell and with two.
    size
        The side of the images in pixels. Nuclei are about 20 wide.
    folder
        Save the images there, as ``{obs_name}_{channel}.tif``. No file is overwritten.
    rng
        Seed or generator.

    Returns
    -------
    wells
        Counts, with ``plate``, ``individual``, ``total_counts``, ``n_genes``, ``concentration`` (of cDNA),
        ``true_n_nuclei`` and ``true_phase`` (NaN unless there is one cell) in ``obs``.
    images
        16-bit arrays, or their paths, by well and channel.

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> wells, images = cs.datasets.simulate_wells(12)
    >>> list(images), images.loc[wells.obs_names[0], "dapi"].shape
    (['dapi', 'egfp', 'mcherry'], (128, 128))
    """
    if not 1 <= n_plates <= n_wells or not 96 <= size <= 8192:
        raise ValueError("n_plates must be from 1 to n_wells, and size from 96 to 8192.")
    if min(empty, doublets) < 0 or empty + doublets > 1:
        raise ValueError("empty and doublets are shares of the wells, and must add up to 1 at most.")
    generator = np.random.default_rng(rng)
    place = (generator.permutation(n_wells) + 0.5) / n_wells
    n_nuclei = (place > empty).astype(int) + (place > 1 - doublets)
    plate = np.arange(n_wells) * n_plates // n_wells
    individual = plate + np.arange(n_wells) % 2
    names = [
        f"plate{p + 1}-{i + 1:03}"
        for p, i in zip(plate, np.arange(n_wells) - plate.searchsorted(plate), strict=True)
    ]
    images = pd.DataFrame(index=names, columns=CHANNELS, dtype=object)
    if folder is not None:
        images[:] = [[Path(folder, f"{name}_{channel}.tif") for channel in CHANNELS] for name in names]
        if taken := [path for path in images.to_numpy().flat if path.exists()]:
            raise FileExistsError(f"{taken[0]} exists. Choose an empty folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)

    # Each well draws two cells, and holds as many of them as it has nuclei.
    phases = generator.uniform(0, TURN, (n_wells, 2))
    gains = generator.permuted(np.linspace([-PLATE_STEP] * 3, PLATE_STEP, n_plates), axis=0)[plate]
    gains += generator.normal(0, INDIVIDUAL_SD, (n_plates + 1, 3))[individual]
    for i in range(n_wells):
        for j, plane in enumerate(_photograph(phases[i, : n_nuclei[i]], 10 ** gains[i], size, generator)):
            if folder is None:
                images.iat[i, j] = plane
            else:
                from tifffile import imwrite

                imwrite(images.iat[i, j], plane)

    cells = simulate_cells(2 * n_wells, phase=phases.ravel(), rng=generator)
    first, second = (cells.X[start::2].toarray().astype(int) for start in (0, 1))
    counts = generator.binomial(first, np.where(n_nuclei, 1, AMBIENT)[:, None]) + second * (
        n_nuclei[:, None] > 1
    )
    obs = {
        "plate": pd.Categorical([f"plate{p + 1}" for p in plate]),
        "individual": pd.Categorical([f"donor{i + 1}" for i in individual]),
        "total_counts": counts.sum(axis=1),
        "n_genes": np.count_nonzero(counts, axis=1),
        "concentration": (0.1 + n_nuclei) * generator.lognormal(0, 0.15, n_wells),
        "true_n_nuclei": n_nuclei,
        "true_phase": np.where(n_nuclei == 1, phases[:, 0], np.nan),
    }
    wells = AnnData(
        sparse.csr_matrix(counts, dtype=np.float32), obs=pd.DataFrame(obs, index=names), var=cells.var
    )
    return wells, images


def _photograph(
    phases: np.ndarray, gains: np.ndarray, size: int, generator: np.random.Generator
) -> np.ndarray:
    """The three channels of a well with a cell at each of ``phases``. Pixels are complex numbers."""
    pixels = np.arange(size) + 1j * np.arange(size)[:, None]
    lamp = size * (generator.random() + 1j * generator.random())
    light = np.tile(120 + 150 * np.exp(-(np.abs((pixels - lamp) / (0.6 * size)) ** 2)), (3, 1, 1))
    centre = size * (0.5 + 0.5j + 0.1 * (generator.uniform(-1, 1) + 1j * generator.uniform(-1, 1)))
    apart = (
        RADIUS * generator.uniform(1.05, 1.6) * np.exp(2j * np.pi * generator.random()) * (len(phases) - 1)
    )
    for phase, side in zip(phases, (1, -1), strict=False):
        radius = RADIUS * (0.9 + 0.2 * phase / TURN)
        stretch = generator.uniform(1, 1.15)
        turned = (pixels - centre - side * apart) * np.exp(2j * np.pi * generator.random())
        shape = 1 - np.tanh((np.hypot(turned.real / stretch, turned.imag * stretch) - radius) / 1.2)
        dna = np.interp(phase / TURN, [0.35, 0.7], [-0.15, 0.15])
        levels = np.array([dna, -AMPLITUDE * np.sin(phase), -AMPLITUDE * np.cos(phase)])
        totals = BRIGHTNESS * np.pi * RADIUS**2 * 10 ** generator.normal(levels, CELL_SD)
        light += totals[:, None, None] * shape / shape.sum()
    return (
        (100 + gains[:, None, None] * generator.poisson(light)).round().clip(0, 2**16 - 1).astype(np.uint16)
    )
