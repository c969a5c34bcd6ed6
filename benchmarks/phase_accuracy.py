"""Accuracy of cell-cycle phase beside its peers: ``python benchmarks/phase_accuracy.py``.

The default model is trained again without each study that it is measured on. It reads ``CELLSTATE_DATA``,
and takes about two minutes.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scanpy_cellstate as cs
from scanpy_cellstate._access import canonical_genes
from scanpy_cellstate._cycle.circle import STAGES, stage_of

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from phase_default import gates, library_size_key, read, train
from phase_peco import GENES as PECO_GENES

ANGLES = {"hsiao_ipsc": "14.5%", "u2os_fucci": "9.5%"}
GATES = {"leng_h1_fucci": "0.90", "buettner_mesc_counts": "0.80"}
RESTING = {
    "neurogenesis_10x": ("cell_type", ["neurons"]),
    "bastidas_pancreas": ("stage", ["Alpha", "Beta", "Delta", "Epsilon"]),
}
GROWING = [*ANGLES, *GATES, "hek293t_10x", "mixology_dropseq"]
SAME_GENE_LIST = {"u2os_fucci": ["fibroblast_panel"]}
TRICYCLE_STARTS = np.array([1.75, 0.5, 1.0]) * np.pi

# The lists of Tirosh et al. 2016, as scanpy's tutorial uses them.
S_GENES = """MCM5 PCNA TYMS FEN1 MCM2 MCM4 RRM1 UNG GINS2 MCM6 CDCA7 DTL PRIM1 UHRF1 CENPU HELLS RFC2 RPA2
NASP RAD51AP1 GMNN WDR76 SLBP CCNE2 UBR7 POLD3 MSH2 ATAD2 RAD51 RRM2 CDC45 CDC6 EXO1 TIPIN DSCC1 BLM CASP8AP2
USP1 CLSPN POLA1 CHAF1B BRIP1 E2F8"""
G2M_GENES = """HMGB2 CDK1 NUSAP1 UBE2C BIRC5 TPX2 TOP2A NDC80 CKS2 NUF2 CKS1B MKI67 TMPO CENPF TACC3 PIMREG
SMC4 CCNB2 CKAP2L CKAP2 AURKB BUB1 KIF11 ANP32E TUBB4B GTSE1 KIF20B HJURP CDCA3 JPT1 CDC20 TTK CDC25C KIF2C
RANGAP1 NCAPD2 DLGAP5 CDCA2 CDCA8 ECT2 KIF23 HMMR AURKA PSRC1 ANLN LBR CKAP5 CENPE CTCF NEK2 G2E3 GAS2L3 CBX5
CENPA"""

Row = tuple[str, str, str, str, str]
COLUMNS = ["Measure", "Study left out", "Embedded model", "Peer", "Target"]


@cache
def without(name: str) -> cs.tl.PhaseModel:
    return train(leave_out=[name, *SAME_GENE_LIST.get(name, [])])


def run(adata: ad.AnnData, model, **options) -> pd.DataFrame:
    """The results in ``obs``, without their prefix."""
    result = cs.tl.cell_cycle_phase(
        adata, model=model, library_size_key=library_size_key(adata), copy=True, **options
    )
    return result.obs.rename(columns=lambda name: name.replace("cell_cycle_", "our_"))


def stages(adata: ad.AnnData, model, **options) -> np.ndarray:
    return run(adata, model, **options)["our_stage"].to_numpy(str)


def scanpy_stages(adata: ad.AnnData) -> np.ndarray:
    names = pd.Index(canonical_genes(adata.var))
    adata = ad.AnnData(
        adata.X[:, ~names.duplicated()].astype(np.float32), var=pd.DataFrame(index=names.unique())
    )
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    s, g2m = (names.intersection(genes.split()).tolist() for genes in (S_GENES, G2M_GENES))
    sc.tl.score_genes_cell_cycle(adata, s_genes=s, g2m_genes=g2m)
    return adata.obs["phase"].to_numpy(str)


def error(obs: pd.DataFrame, key: str = "our_phase", align="rotate") -> float:
    return cs.metrics.circular_error(obs[key], obs["fucci_phase"], align=align)


def balanced_accuracy(called: np.ndarray, adata: ad.AnnData) -> float:
    called, truth = np.where(called == "G0", "G1", called), gates(adata)
    return float(np.mean([(called[truth == i] == stage).mean() for i, stage in enumerate(STAGES)]))


def certainty_ratio(obs: pd.DataFrame) -> float:
    errors = cs.metrics.circular_error(obs["our_phase"], obs["fucci_phase"], align="rotate", per_cell=True)
    certain = obs["our_uncertainty"] <= obs["our_uncertainty"].median()
    return errors[certain].mean() / errors[~certain].mean()


def changed_alone(adata: ad.AnnData, stages_of: Callable[[ad.AnnData], np.ndarray]) -> float:
    """The share of cells whose stage changes when each gate, or else each called stage, is run alone."""
    whole = stages_of(adata)
    groups = adata.obs["phase_label"].to_numpy(str) if "phase_label" in adata.obs else whole
    changed = [stages_of(adata[groups == stage].copy()) != whole[groups == stage] for stage in STAGES]
    return np.concatenate(changed).mean()


def thinned(adata: ad.AnnData, factor: float) -> ad.AnnData:
    rng, adata = np.random.default_rng(0), adata.copy()
    counts = sparse.csr_matrix(adata.X).toarray().astype(int)
    others = adata.obs["total_counts"].to_numpy(int) - counts.sum(axis=1)
    adata.X = rng.binomial(counts, 1 / factor).astype(np.float32)
    adata.obs["total_counts"] = adata.X.sum(axis=1).astype(int) + rng.binomial(others, 1 / factor)
    return adata


def person_left_out(adata: ad.AnnData, tests: list[ad.AnnData], **options) -> list[float]:
    """The error in each test object, with no rotation, of models that did not see the person."""
    held_out = []
    for person in adata.obs["individual"].unique():
        own = (adata.obs["individual"] == person).to_numpy()
        model = cs.tl.train_phase_model(
            adata[~own], "fucci_phase", library_size_key="total_counts", **options
        )
        # As in the paper, peco ranks each gene across the cells of all people.
        peco = model.method == "peco"
        held_out.append([run(test, model)[own] if peco else run(test[own], model) for test in tests])
    return [error(pd.concat(parts), align=None) for parts in zip(*held_out, strict=True)]


def both(name: str, measure: Callable, form: str = ".1%") -> tuple[str, str]:
    """A measure of the model without the study, and of the embedded one, which has seen it."""
    return format(measure(without(name)), form), format(measure("cellstate"), form)


def accuracy_rows() -> Iterator[Row]:
    for name, target in ANGLES.items():
        adata = read(name)
        peer = f"tricycle {error(adata.obs, 'peer_tricycle'):.1%}"
        yield f"{name}, error", *both(name, lambda m, a=adata: error(run(a, m))), peer, target
    for name, target in GATES.items():
        adata = read(name)
        called = np.array(STAGES)[stage_of(adata.obs["peer_tricycle"].to_numpy(), TRICYCLE_STARTS)]
        ours = both(name, lambda m, a=adata: balanced_accuracy(stages(a, m), a), ".2f")
        peers = [balanced_accuracy(peer, adata) for peer in (called, scanpy_stages(adata))]
        yield f"{name}, balanced accuracy", *ours, "tricycle {:.2f}, scanpy {:.2f}".format(*peers), target
    for name in ANGLES:
        ours = both(name, lambda m, a=read(name): certainty_ratio(run(a, m)), ".2f")  # noqa: B008
        yield f"{name}, error of the more certain half over the other", *ours, "", "0.75"


def neighbour_rows() -> Iterator[Row]:
    for name, (key, kinds) in RESTING.items():
        adata = read(name)
        adata = adata[adata.obs[key].isin(kinds)].copy()
        ours = both(name, lambda m, a=adata: np.isin(stages(a, m), ["S", "G2M"]).mean())
        peer = f"scanpy {(scanpy_stages(adata) != 'G1').mean():.0%}"
        yield f"{name}, resting cells alone called S or G2M", *ours, peer, "5%"
    for name in GROWING:
        ours = both(name, lambda m, a=read(name): (stages(a, m) == "G0").mean())  # noqa: B008
        yield f"{name}, growing cells called G0", *ours, "", "25%"
    for name in [*GROWING[:4], "mixology_dropseq", "neurogenesis_10x"]:
        adata = read(name)
        ours = both(name, lambda m, a=adata: changed_alone(a, partial(stages, model=m)))
        peer = f"scanpy {changed_alone(adata, scanpy_stages):.0%}" if adata.n_vars > 1000 else ""
        yield f"{name}, cells that change stage when it is run alone", *ours, peer, "15%"
    name = "u2os_fucci"
    ours = both(name, lambda m: changed_alone(read(name), partial(stages, model=m, adapt=False)))
    yield f"{name}, the same with adapt=False", *ours, "", "0%"


def training_rows() -> Iterator[Row]:
    adata, factors = read("hsiao_ipsc"), (2.2, 4.4)
    tests = [adata, *(thinned(adata, factor) for factor in factors)]
    published = f"peco in R {error(adata.obs, 'peer_peco', align=None):.2%}"
    for label, options, target in (
        ("own model", {}, "12.5%"),
        ("peco, the paper's five genes", {"method": "peco", "genes": PECO_GENES}, "14%"),
        ("peco, five genes chosen without the person", {"method": "peco"}, ""),
    ):
        whole, *thin = person_left_out(adata, tests, **options)
        yield f"hsiao_ipsc, one person left out: {label}", f"{whole:.2%}", "", published, target
        for factor, value in zip(factors, thin, strict=True):
            yield f"... thinned {factor} times", f"{value:.2%}", "", "", ""
    adata = read("u2os_fucci")
    found = error(run(adata, cs.tl.train_phase_model(adata, genes=adata.var_names)), align="flip")
    yield "u2os_fucci, no labels, after rotation and flip", f"{found:.1%}", "", "", "12%"


if __name__ == "__main__":
    sc.settings.verbosity = 0
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for rows in accuracy_rows, neighbour_rows, training_rows:
        for row in rows():
            print("|", " | ".join(row), "|", flush=True)
