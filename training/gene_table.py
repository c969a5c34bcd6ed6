"""Rebuild the table that takes every known gene id and symbol to a current human symbol.

CELLSTATE_DATA=... python training/gene_table.py
"""

import os
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from scanpy_cellstate._access.gene_table import ALIAS, CURRENT, PREVIOUS, TABLE_PATH

LONGEST_NAME = 22
"""Longer aliases are descriptions, which no aligner writes."""


def read(folder: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", keep_default_na=False, dtype=str)
    symbols = [column for column in table if "symbol" in column]
    return table.assign(**{column: table[column].str.upper() for column in symbols})


def other_names(genes: pd.DataFrame, column: str) -> pd.Series:
    """The gene of each name in ``column``, without names that several genes of equal standing share."""
    names = genes.assign(name=genes[column].str.split("|")).explode("name")
    names = names[names["name"] != ""].drop_duplicates(["name", "gene"])
    coding = names["canonical_biotype"] == "protein_coding"
    names = names[coding | ~names["name"].isin(names["name"][coding])]
    return names.drop_duplicates("name", keep=False).set_index("name")["gene"]


def mouse_to_human(mouse: pd.DataFrame, human: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
    """The human gene of each mouse gene, or its own symbol.

    A shared symbol comes first: the two committees name orthologues alike, whereas the one-to-one
    table misses many and pairs others with a paralogue (H4c3 with H4C8, Set with SETSIP).
    """
    gene = mouse["symbol"].where(mouse["symbol"].isin(human["symbol"]))
    by_id = human.drop_duplicates("ensembl_id").set_index("ensembl_id")["symbol"]
    orthologue = pairs.set_index("mouse_ensembl")["human_ensembl"].map(by_id)
    for guess in mouse["ensembl_id"].map(orthologue), mouse["symbol"].map(other_names(human, "prev_symbols")):
        gene = gene.fillna(guess.where(~guess.isin(gene.dropna())))
    return gene.fillna(mouse["symbol"])


def entries(*tiers: tuple[int, pd.Series]) -> pd.DataFrame:
    """One row per name, from the best tier that has it."""
    table = pd.concat(pd.DataFrame({"name": s.index, "gene": s.to_numpy(), "tier": t}) for t, s in tiers)
    usable = table["name"].str.fullmatch(rf"[!-~]{{1,{LONGEST_NAME}}}") & ~table["name"].str.isdigit()
    return table[usable].dropna().drop_duplicates("name").sort_values("name")


def retired_ids(data: Path, table: pd.DataFrame, prefix: str) -> pd.Series:
    """The gene of each id of an older Ensembl release, from data sets that have both ids and symbols."""
    pairs = pd.concat(ad.read_h5ad(file).var.get("symbol") for file in sorted(data.glob("*/*.h5ad"))).dropna()
    ids = pairs.index.str.extract(rf"({prefix}\d{{11}})", expand=False)
    gene_of = table[table["tier"] <= PREVIOUS].set_index("name")["gene"]
    genes = pd.Series(pairs.astype(str).str.upper().map(gene_of).to_numpy(), index=ids)
    return genes[ids.notna() & ~ids.isin(table["name"])].dropna()


def build(data: Path) -> dict[str, np.ndarray]:
    folder = data / "genes"
    human, mouse = read(folder, "human_genes"), read(folder, "mouse_genes")
    human["gene"] = human["symbol"]
    mouse["gene"] = mouse_to_human(mouse, human, read(folder, "orthologs_human_mouse_one2one"))
    previous, mouse_aliases = other_names(human, "prev_symbols"), other_names(mouse, "alias_symbols")
    # The mouse table does not tell old symbols from nicknames; the human orthologue's history does.
    renamed = mouse_aliases[mouse_aliases == previous.reindex(mouse_aliases.index)]

    def current(genes: pd.DataFrame, id_column: str) -> list[tuple[int, pd.Series]]:
        return [(CURRENT, genes.set_index(column)["gene"]) for column in (id_column, "symbol")]

    tables = {
        "human": entries(
            *current(human, "ensembl_id"), (PREVIOUS, previous), (ALIAS, other_names(human, "alias_symbols"))
        ),
        "mouse": entries(*current(mouse, "ensembl_id"), (PREVIOUS, renamed), (ALIAS, mouse_aliases)),
    }
    for species, prefix in ("human", "ENSG"), ("mouse", "ENSMUSG"):
        retired = entries((CURRENT, retired_ids(data, tables[species], prefix)))
        tables[species] = pd.concat([tables[species], retired]).sort_values("name")
    today = tables["human"].set_index("name")["gene"]
    for species, genes in read(folder, "orthologs_human_zebrafish_chicken").groupby("species"):
        gene = genes["human_ensembl"].map(today).fillna(genes["human_symbol"].map(today))
        tables[species] = entries(*current(genes.assign(gene=gene), "ensembl"))

    genes = pd.Index(sorted(set().union(*(table["gene"] for table in tables.values()))))
    arrays = {"genes": genes.to_numpy().astype("S")}
    for species, table in tables.items():
        arrays[f"{species}_names"] = table["name"].to_numpy().astype(f"S{LONGEST_NAME + 1}")
        arrays[f"{species}_genes"] = genes.get_indexer(table["gene"]).astype(np.int32)
        arrays[f"{species}_tiers"] = table["tier"].to_numpy(np.int8)
    return arrays


if __name__ == "__main__":
    np.savez_compressed(TABLE_PATH, **build(Path(os.environ["CELLSTATE_DATA"])))
