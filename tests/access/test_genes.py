import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from scanpy_cellstate._access import Expression, canonical_genes


@pytest.mark.parametrize(
    "name",
    [
        "CDK1", "cdk1", "Cdk1", " CDK1 ", "CDC2", "Cdc2a", "ENSG00000170312", "ENSG00000170312.16",
        "ensg00000170312", "ENSMUSG00000019942.13", "CDK1_ENSG00000170312", "ENSG00000170312.16|CDK1",
        "CDK1.ENSG00000170312", "CDK1 (ENSG00000170312)", "CDK1|983", "CDK1 (983)", "hg19_CDK1",
        "hg19_ENSG00000170312", "GRCh38-CDK1", "GRCh38_____CDK1", "mm10___Cdk1", "Cdk1__chr10",
        "Cdk1--chr10", "Cdk1..chr10", "chr10:CDK1", "gene:ENSG00000170312", "CDK1_ENSG00000999999",
    ],
)  # fmt: skip
def test_forms_of_one_name(name):
    assert canonical_genes([name])[0] == "CDK1"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["HIST1H4C", "FAM64A", "H2AFZ"], ["H4C3", "PIMREG", "H2AZ1"]),
        (["Hist1h4c", "Fam64a", "Trp53", "H1f0"], ["H4C3", "PIMREG", "TP53", "H1-0"]),
        (["HLA.A", "MT.CO1", "NKX2.1"], ["HLA-A", "MT-CO1", "NKX2-1"]),
        (["X2810417H13Rik", "Actb"], ["PCLAF", "ACTB"]),
        (["CDK1", "CDK1-1", "CDK1.2", "NKX2-1", "NKX2-2"], ["CDK1"] * 3 + ["NKX2-1", "NKX2-2"]),
        (["ENSDARG00000018383", "ENSGALG00010022774"], ["FRZB", "A1CF"]),
        (["cdk-1", "WBGene00000405", "gène"], ["CDK-1", "WBGENE00000405", "GÈNE"]),
        (["HIST1H4C", "H4C3"], ["H4C3", "H4C3"]),  # Two annotations, joined.
    ],
)
def test_lists_of_names(given, expected):
    assert list(canonical_genes(given)) == expected


def test_a_nickname_does_not_join_a_gene_that_is_present():
    assert list(canonical_genes(["RCS1"])) == ["PIMREG"]
    assert list(canonical_genes(["RCS1", "PIMREG"])) == ["RCS1", "PIMREG"]


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_no_current_symbol_is_taken_for_an_alias(species, data_dir):
    table = pd.read_csv(data_dir / f"genes/{species}_genes.tsv.gz", sep="\t", keep_default_na=False)
    table = table[(table["ensembl_id"] != "") & ~table["ensembl_id"].duplicated(keep=False)]
    by_symbol = canonical_genes(table["symbol"])
    np.testing.assert_array_equal(by_symbol, canonical_genes(table["ensembl_id"]))
    assert pd.Index(by_symbol).duplicated().mean() < 1e-3
    if species == "human":
        assert list(by_symbol) == list(table["symbol"].str.upper())


@pytest.mark.parametrize("species", ["zebrafish", "chicken"])
@pytest.mark.parametrize("column", ["symbol", "ensembl"])
def test_orthologues(species, column, data_dir):
    table = pd.read_csv(data_dir / "genes/orthologs_human_zebrafish_chicken.tsv.gz", sep="\t").dropna()
    table = table[table["species"] == species]
    assert (canonical_genes(table[column]) == canonical_genes(table["human_ensembl"])).mean() > 0.99


def test_zebrafish_paralogues_stand_for_their_gene():
    fish = ["hmgb2a", "hmgb2b", "top2a", "ENSDARG00000018383", "ENSDARG00000101437", "ENSDARG00000062017"]
    assert list(canonical_genes(fish)[:3]) == ["HMGB2", "HMGB2", "TOP2A"]


def test_a_mapping_names_any_species():
    mapping = pd.Series(["CDK1", "Ccnb1", None, "CDK4", "CDK6"], ["cdk-1", "CYB-1", "x", "cdk-4", "cdk-4"])
    assert list(canonical_genes(["cdk-1", "cyb-1", "x", "cdk-4"], gene_map=mapping)) == [
        "CDK1", "CCNB1", "X", "CDK-4",
    ]  # fmt: skip
    var = pd.DataFrame({"name": ["cdk-1", "cyb-1"]}, index=["WB1", "WB2"])
    assert list(canonical_genes(var, gene_map=mapping[:2])) == ["CDK1", "CCNB1"]
    with pytest.raises(TypeError, match="dict or a Series"):
        canonical_genes(var, gene_map=var)


def test_too_few_matches_gives_the_count_and_examples():
    adata = AnnData(np.ones((2, 3)), var=pd.DataFrame(index=["foo1", "foo2", "Cdk1"]))
    with pytest.raises(
        ValueError, match=r"Only 1 of the 3 genes of a model .* needs 2.*TOP2A.*foo1.*gene_map"
    ):
        Expression(adata).select(["CDK1", "TOP2A", "PLK1"], at_least=2, what="a model")
    with pytest.raises(KeyError, match="not a column of var"):
        Expression(adata, gene_symbols="symbol")


def test_ids_of_other_releases():
    assert canonical_genes(["ENSG00000198518"])[0] == "H4C5"
    ids = ["ENSG00000170312", "ENSG00000131747", "ENSG00000999999"]
    var = pd.DataFrame({"name": ["CDK1", "TOP2A", "PLK1"]}, index=ids)
    assert list(canonical_genes(var)) == ["CDK1", "TOP2A", "PLK1"]
