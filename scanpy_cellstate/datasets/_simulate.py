"""Simulated cells with a known phase, resting state and potential."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from .._access import Rng
from .._cycle.circle import TURN, wrap
from ._embedded import neurogenesis

WAVES = {
    0.30: "CCNE2 CDC6 CDT1 DTL E2F1 UNG MCM2 MCM3 MCM4 MCM5 MCM6 MCM7 GINS2 HELLS UHRF1 SLBP CDCA7 CHAF1B",
    0.48: "PCNA FEN1 CLSPN RRM1 RRM2 TYMS ATAD2 GMNN CDC45 RFC4 DHFR TK1 USP1 RAD51AP1 EXO1",
    0.62: "H4C3 H4C5 H1-5 H1-3 H1-4 ESCO2 FBXO5 SPC25",
    0.78: "CDK1 UBE2C TOP2A AURKB NDC80 CCNA2 NUSAP1 KIF23 KIF11 CKAP2L GTSE1 CDCA3 CDCA8 SMC4 HMGB2 MKI67",
    0.90: "AURKA PLK1 CCNB1 CENPA CENPE CENPF TPX2 BUB1 CKS2 KPNA2 DLGAP5 NEK2 HMMR ASPM",
    0.98: "CDC20 CCNB2 PTTG1 BIRC5 CDKN3",
}
"""Well-known cycle genes, named as in the demo cells, by the share of the cycle at which they peak."""

AMPLITUDE = 1.2
RESTING_LEVEL = 0.02
NOISE_SHAPE = 10.0


def simulate_cells(
    n_cells: int = 1000,
    *,
    phase: ArrayLike | None = None,
    resting: float = 0.0,
    n_genes: int = 3000,
    depth: float = 8000,
    rng: Rng = 0,
) -> AnnData:
    """Simulate UMI counts of human cells whose phase, resting state and potential are known.

    Cycle genes follow one wave each, and are nearly off in resting cells. The other genes move from their
    level in the neurons of :func:`neurogenesis` to that in its progenitors as potential rises. Phase,
    rest and potential are independent, which in real tissue they are not.

    Parameters
    ----------
    n_cells
        Number of cells.
    phase
        Each cell's phase in radians. By default, uniform on the circle.
    resting
        Expected share of resting cells.
    n_genes
        Number of genes besides the cycle genes.
    depth
        Median counts per cell.
    rng
        Seed or generator.

    Returns
    -------
    Counts, with ``obs["true_phase"]``, ``obs["true_resting"]``, ``obs["true_potential"]`` (0 to 1), and
    ``var["true_peak"]`` (radians; NaN for genes that do not cycle).

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> list(cs.datasets.simulate_cells(50, resting=0.3).obs)
    ['true_phase', 'true_resting', 'true_potential']
    """
    if n_cells < 1 or n_genes < 0 or depth <= 0 or not 0 <= resting <= 1:
        raise ValueError("n_cells and depth must be positive, n_genes not negative, and resting from 0 to 1.")
    generator = np.random.default_rng(rng)
    angles = generator.uniform(0, TURN, n_cells) if phase is None else np.asarray(phase, dtype=float)
    if angles.shape != (n_cells,) or not np.isfinite(angles).all():
        raise ValueError(f"phase must hold one finite angle for each of the {n_cells} cells.")
    is_resting = generator.random(n_cells) < resting
    potential = generator.random(n_cells)
    sizes = depth * generator.lognormal(0, 0.3, n_cells)

    genes = _gene_levels(n_genes)
    peak, low, high = (genes[column].to_numpy() for column in ("true_peak", "neurons", "progenitors"))
    blocks = []
    for rows in np.array_split(np.arange(n_cells), -(-n_cells // 1000)):
        wave = np.exp(AMPLITUDE * np.cos(angles[rows, None] - peak)) / np.i0(AMPLITUDE)
        wave[is_resting[rows]] = RESTING_LEVEL
        rates = np.where(np.isnan(peak), low + potential[rows, None] * (high - low), high * wave)
        rates *= generator.gamma(NOISE_SHAPE, size=rates.shape)
        counts = generator.poisson(rates * (sizes[rows] / rates.sum(axis=1))[:, None])
        blocks.append(sparse.csr_matrix(counts, dtype=np.float32))
    obs = pd.DataFrame(
        {"true_phase": wrap(angles), "true_resting": is_resting, "true_potential": potential},
        index=[f"cell{i}" for i in range(n_cells)],
    )
    return AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=genes[["true_peak"]].copy())


def _gene_levels(n_genes: int) -> pd.DataFrame:
    """The cycle genes, and the most expressed genes that do not follow them in the real progenitors."""
    real = neurogenesis()
    real = real[:, real.X.getnnz(axis=0) >= 10]
    shares = pd.DataFrame(real.X.toarray(), real.obs_names, real.var_names)
    shares = shares.div(shares.sum(axis=1), axis=0)
    progenitors = shares[real.obs["cell_type"] == "cycling_progenitors"]
    peaks = pd.Series({gene: TURN * at for at, wave in WAVES.items() for gene in wave.split()})
    genes = pd.DataFrame(
        {"progenitors": progenitors.mean(), "neurons": shares[real.obs["cell_type"] == "neurons"].mean()}
    ).assign(true_peak=peaks)

    def standardised(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)

    roots = np.sqrt(progenitors)
    waves = np.column_stack([roots.filter(wave.split()).sum(axis=1) for wave in WAVES.values()])
    follows = (standardised(roots.to_numpy()).T @ standardised(waves)).max(axis=1) / len(roots) > 0.25
    steady = genes[genes["true_peak"].isna() & ~follows]
    chosen = (steady["progenitors"] + steady["neurons"]).nlargest(n_genes).index
    return pd.concat([genes[genes["true_peak"].notna()], genes.loc[chosen]])
