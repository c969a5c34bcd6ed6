"""Published data sets, downloaded once and read from their authors' files."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._download import fetch

HSIAO_COLUMNS = {
    "chip_id": "individual",
    "experiment": "plate",
    "molecules": "total_counts",
    "theta": "theta",
    "theta_shifted": "fucci_phase",
} | {
    f"{theirs}.median.log10sum{suffix}": ours + our_suffix
    for theirs, ours in (("gfp", "egfp"), ("rfp", "mcherry"), ("dapi", "dapi"))
    for suffix, our_suffix in (("", ""), (".adjust", "_adjusted"))
}

PANCREAS_RANKS = {
    "Ductal": 5, "Ngn3 low EP": 4, "Ngn3 high EP": 3, "Pre-endocrine": 2,
    "Alpha": 1, "Beta": 1, "Delta": 1, "Epsilon": 1,
}  # fmt: skip


def hsiao2020() -> AnnData:
    """888 human iPSCs, imaged with the FUCCI reporters and then sequenced. Downloads 0.2 MB once.

    From Hsiao et al. 2020, Genome Research 30:611 (CC-BY), as distributed with peco. The file has only
    the 101 most cyclic genes, which were chosen on these cells: pass ``library_size_key="total_counts"``.

    Returns
    -------
    UMI counts. ``obs`` has ``individual``, ``plate``, ``total_counts`` (the whole transcriptome), the
    image scores ``egfp``, ``mcherry`` and ``dapi`` with their ``*_adjusted`` forms, the published angle
    ``theta``, and ``fucci_phase``, the same angle from the start of G1. ``var`` has ``symbol`` and
    ``published_pve``.
    """
    import rdata

    def slot(node: Any, *names: str) -> Any:
        for name in names:
            node = _r_fields(node.attributes)[name]
        return node

    # The converter cannot take the whole S4 object, only its plain parts.
    convert = rdata.conversion.SimpleConverter(default_encoding="utf_8").convert
    cells = _r_fields(rdata.parser.parse_file(fetch("sce_top101genes.rda")).object)["sce_top101genes"]
    environment = slot(cells, "assays", ".xData").value
    assays = {
        name: node for bucket in environment.hash_table.value for name, node in _r_fields(bucket).items()
    }
    counts = convert(slot(assays[".->data"], "listData"))["counts"]
    columns = convert(slot(cells, "colData", "listData"))
    obs = pd.DataFrame(
        {ours: columns[theirs] for theirs, ours in HSIAO_COLUMNS.items()},
        index=convert(slot(cells, "colData", "rownames")),
    )
    obs[["individual", "plate"]] = obs[["individual", "plate"]].astype(str).astype("category")
    genes = convert(slot(cells, "rowRanges", "elementMetadata", "listData"))
    var = pd.DataFrame({"symbol": genes["hgnc"], "published_pve": genes["pve_fucci"]}, index=genes["ensg"])
    return _counts(np.asarray(counts).T, obs, var, "Hsiao et al. 2020, Genome Research 30:611; from peco")


def pancreas() -> AnnData:
    """739 cells of the embryonic mouse pancreas, from duct to endocrine cells. Downloads 2 MB once.

    From Bastidas-Ponce et al. 2019, Development 146:dev173849, as distributed with VeloViz, which keeps
    7,192 genes.

    Returns
    -------
    Spliced UMI counts. ``obs["stage"]`` has the authors' cell types, and ``obs["potency_rank"]`` their
    order (higher is less differentiated), model-labelled from the textbook hierarchy.
    """
    import rdata

    data = rdata.read_rda(fetch("pancreas.rda"), default_encoding="utf_8")["pancreas"]
    counts = data["spliced"].to_pandas().T
    stage = [str(name) for name in data["clusters"]]
    obs = pd.DataFrame(
        {
            "stage": pd.Categorical(stage, categories=list(PANCREAS_RANKS)),
            "potency_rank": [float(PANCREAS_RANKS[name]) for name in stage],
        },
        index=counts.index,
    )
    credit = "Bastidas-Ponce et al. 2019, Development 146:dev173849; from VeloViz"
    return _counts(counts.to_numpy(), obs, pd.DataFrame(index=counts.columns), credit)


def breast_tumor() -> AnnData:
    """613 spots of a HER2-positive breast tumour (section H1). Downloads 1 MB once.

    From Andersson et al., "Spatial deconvolution of HER2-positive breast tumors" (the her2st repository),
    on a first-generation Spatial Transcriptomics array.

    Returns
    -------
    UMI counts, with ``obsm["spatial"]`` in pixels, ``obs["array_x"]``, ``obs["array_y"]``, and the
    study's ``obs["pathologist_label"]``.
    """

    def by_spot(name: str) -> pd.DataFrame:
        table = pd.read_csv(fetch(name), sep="\t").dropna(subset=["x", "y"])
        table[["x", "y"]] = table[["x", "y"]].round().astype(int)
        return table.set_index(table["x"].astype(str) + "x" + table["y"].astype(str)).reindex(counts.index)

    counts = pd.read_csv(fetch("H1.tsv.gz"), sep="\t", index_col=0)
    spots = by_spot("H1_selection.tsv")
    labels = by_spot("H1_labeled_coordinates.tsv")["label"].astype("category")
    obs = pd.DataFrame({"array_x": spots["x"], "array_y": spots["y"], "pathologist_label": labels})
    credit = "Andersson et al., Spatial deconvolution of HER2-positive breast tumors; from her2st"
    adata = _counts(counts.to_numpy(), obs, pd.DataFrame(index=counts.columns), credit)
    adata.obsm["spatial"] = spots[["pixel_x", "pixel_y"]].to_numpy(copy=True)
    return adata


def nki() -> AnnData:
    """150 breast cancer patients with their survival, on 922 array probes. Downloads 0.5 MB once.

    From van de Vijver et al. 2002 (NEJM), as distributed with genefu.

    Returns
    -------
    Two-colour log ratios, some missing, with ``var["symbol"]`` and ``var["entrez"]``. ``obs`` has the
    days and events of overall survival (``t_os``, ``e_os``) and of survival without distant metastasis
    (``t_dmfs``, ``e_dmfs``), and ``er``, ``grade``, ``node``, ``size`` and ``age``.
    """
    import rdata

    data = rdata.read_rda(fetch("nkis.rda"), default_encoding="utf_8")
    ratios = data["data.nkis"].to_pandas()
    patients = data["demo.nkis"].rename(columns=lambda name: name.replace(".", "_"))
    obs = patients[["er", "grade", "node", "size", "age", "e_dmfs", "t_dmfs", "e_os", "t_os"]].astype(float)
    probes = data["annot.nkis"]
    symbols = pd.Categorical([None if pd.isna(name) else str(name) for name in probes["HUGO.gene.symbol"]])
    var = pd.DataFrame({"symbol": symbols, "entrez": probes["EntrezGene.ID"].astype(float)})
    credit = "van de Vijver et al. 2002, NEJM; from genefu"
    return AnnData(ratios.to_numpy(np.float32), obs=_plain(obs), var=_plain(var), uns={"credit": credit})


def _r_fields(node: Any) -> dict[str, Any]:
    """The named items of a parsed R pair list."""
    fields = {}
    while node.info.type.name == "LIST":
        fields[(node.tag.referenced_object or node.tag).value.value.decode()], node = node.value
    return fields


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """With names as Python strings: rdata gives NumPy's, which h5py cannot write."""
    return table.set_axis(list(map(str, table.index))).set_axis(list(map(str, table.columns)), axis=1)


def _counts(counts: np.ndarray, obs: pd.DataFrame, var: pd.DataFrame, credit: str) -> AnnData:
    matrix = sparse.csr_matrix(counts, dtype=np.float32)
    return AnnData(matrix, obs=_plain(obs), var=_plain(var), uns={"credit": credit})
