"""Over-representation of gene sets in signatures."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._access import GeneMap, canonical_genes
from .._bulk.gmt import LAYOUT, read_gmt
from ._signatures import Signatures, all_genes, canonical_sets, read_signatures


def signature_enrichment(
    signatures: Signatures,
    gene_sets: Mapping[str, Iterable[str]] | str | os.PathLike[str],
    *,
    background: AnnData | Iterable[str] | None = None,
    gene_map: "GeneMap | None" = None,
) -> pd.DataFrame:
    """Test each signature for more genes of each gene set than chance gives (one-sided Fisher's test).

    Parameters
    ----------
    signatures
        The table of :func:`bin_signatures`, or a dict from a name to its genes.
    gene_sets
        A dict from a name to its genes, or the path of a GMT file, which may be gzipped. Human sets serve
        for mouse data too.
    background
        The measured genes, or the AnnData that has them. By default, those that :func:`bin_signatures`
        measured well enough to test: no other gene could have entered a signature. Genes outside the
        background count neither in signatures nor in sets.
    gene_map
        Your gene names to human symbols, for a species that is not built in.

    Returns
    -------
    A row for each signature and each set with a measured gene, by group and p-value: ``group``, ``term``,
    ``description``, ``n_overlap``, ``n_term``, ``n_signature``, ``n_background``, ``fold_enrichment``,
    ``pvalue``, ``fdr`` (Benjamini-Hochberg within the group) and ``genes`` (the overlap).

    Examples
    --------
    >>> import scanpy_cellstate as cs
    >>> sets = {"mitosis": ["CDK1", "TOP2A", "UBE2C", "PLK1"], "axon": ["STMN2", "DCX", "GAP43"]}
    >>> table = cs.tl.signature_enrichment(
    ...     {"top": ["Cdk1", "Top2a", "Sox2"]}, sets, background=cs.datasets.neurogenesis()
    ... )
    >>> table.loc[0, ["term", "genes"]].tolist()
    ['mitosis', 'CDK1, TOP2A']
    """
    from scipy import stats

    groups = read_signatures(signatures, gene_map)
    measured = _background(signatures, background, gene_map)
    if measured.isdisjoint(genes := all_genes(groups)):
        raise ValueError(f"No gene of the signatures (such as {genes[:3]}) is in the background. Check both.")
    terms, descriptions = _gene_sets(gene_sets, measured, gene_map)
    n_term = np.array([len(members) for members in terms.values()])

    tables = []
    for group, genes in groups.items():
        if not (signature := measured.intersection(genes)):
            continue
        overlaps = [sorted(signature & members) for members in terms.values()]
        n_overlap = np.array([len(overlap) for overlap in overlaps])
        cases, which = np.unique(np.column_stack([n_overlap, n_term]), axis=0, return_inverse=True)
        pvalues = stats.hypergeom.sf(cases[:, 0] - 1, len(measured), cases[:, 1], len(signature))[
            which.ravel()
        ]
        columns = {
            "group": group,
            "term": list(terms),
            "description": [descriptions.get(term, "") for term in terms],
            "n_overlap": n_overlap,
            "n_term": n_term,
            "n_signature": len(signature),
            "n_background": len(measured),
            "fold_enrichment": n_overlap / n_term * len(measured) / len(signature),
            "pvalue": pvalues,
            "fdr": stats.false_discovery_control(pvalues),
            "genes": [", ".join(overlap) for overlap in overlaps],
        }
        tables.append(pd.DataFrame(columns).sort_values("pvalue", kind="stable"))
    table = pd.concat(tables, ignore_index=True)
    return table.astype({"group": pd.CategoricalDtype(list(groups), ordered=True)})


def _background(
    signatures: Signatures, background: AnnData | Iterable[str] | None, gene_map: "GeneMap | None"
) -> set[str]:
    if isinstance(background, AnnData):
        var = background.var if background.raw is None else background.raw.var
        return set(canonical_genes(var, gene_map=gene_map))
    if background is not None:
        return set(canonical_genes(background, gene_map=gene_map))
    if "background" not in getattr(signatures, "attrs", {}):
        raise ValueError(
            "These signatures do not say which genes were measured, as only the table straight from "
            "cs.tl.bin_signatures does. Pass background=adata, or a list of genes."
        )
    return set(signatures.attrs["background"].split("\n"))  # type: ignore[union-attr]


def _gene_sets(
    source: Mapping[str, Iterable[str]] | str | os.PathLike[str],
    measured: set[str],
    gene_map: "GeneMap | None",
) -> tuple[dict[str, set[str]], dict[str, str]]:
    """The measured genes of each set that has any, and the descriptions."""
    descriptions: dict[str, str] = {}
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        source, descriptions = read_gmt(path)
        second = [text for name, text in descriptions.items() if text != name and text.upper() != "NA"]
        if second and sum(gene in measured for gene in canonical_genes(second)) > len(descriptions) / 2:
            raise ValueError(f"The second column of {path} holds genes, such as {second[0]!r}. {LAYOUT}.")
    elif not isinstance(source, Mapping):
        raise TypeError(
            "gene_sets must be a dict from a name to its genes, or the path of a GMT file. From a long "
            "table, pass table.groupby('term')['gene'].agg(list).to_dict()."
        )
    sets = canonical_sets(source, gene_map)
    terms = {name: found for name, genes in sets.items() if (found := measured.intersection(genes))}
    if not terms:
        raise ValueError(
            f"No gene of the sets (like {next(iter(sets.values()), [])[:3]}) is among the measured "
            f"genes (like {sorted(measured)[:3]}). Use sets of symbols or Ensembl ids."
        )
    return terms, descriptions
