"""Gene names as users have them, turned into one canonical name per gene.

The canonical name is the current human symbol. A gene without one keeps its own name, in upper case,
so that a model trained on any species finds its genes again.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .annotations import in_memory
from .gene_table import ALIAS, CURRENT, MAPPED, PREVIOUS, SPECIES, UNKNOWN, look_up, symbols

GeneMap: TypeAlias = "Mapping[str, str] | pd.Series"

_ENSEMBL = re.compile(r"ENS[A-Z]{0,4}G\d{11}")
_JOINT = r"[-_.|:;,/ ]+"
_TAG = (
    rf"(?:{_ENSEMBL.pattern}(?:\.\d+)?(?:_PAR_Y)?|CHR(?:\d+|[XYMZW]|MT|UN)|GENE|HUMAN|MOUSE"
    r"|(?:HG|MM|GRC[HMZG]|DANRER|GALGAL)\d+[AB]?(?:\.P\d+|[-_.]\d+\.\d+\.\d+|[-_.]20\d\d[-_.]A)?"
    r"(?:[-_.]PREMRNA)?)"
)
_DECORATION = re.compile(rf"^(?:{_TAG}{_JOINT})+|(?:{_JOINT}{_TAG})+$|\s*\(.*\)$|[|:]\d+$|^\d+[|:_]")
_MADE_UNIQUE = re.compile(r"[-._]\d{1,2}$")


@dataclass(frozen=True)
class GeneNames:
    """The canonical name of each column, and how it was found."""

    canonical: np.ndarray
    given: list[str]
    species: str
    n_known: int
    column: str | None = None


def canonical_genes(
    genes: pd.DataFrame | Iterable[Any], *, gene_symbols: str | None = None, gene_map: "GeneMap | None" = None
) -> np.ndarray:
    """The canonical name of each row of a ``var`` table, or of each name in a list."""
    if not hasattr(genes, "columns"):
        genes = pd.DataFrame(index=pd.Index([genes] if isinstance(genes, str) else list(genes), dtype=object))
    return name_genes(genes, gene_symbols=gene_symbols, gene_map=gene_map).canonical


def name_genes(var: Any, *, gene_symbols: str | None, gene_map: "GeneMap | None") -> GeneNames:
    """Name the genes from ``gene_symbols``, else from the index, else from the column that holds genes."""
    mapping = _read_mapping(gene_map)
    if gene_symbols is not None:
        if gene_symbols not in var.columns:
            raise KeyError(
                f"gene_symbols={gene_symbols!r} is not a column of var, which has {list(var.columns)}. "
                "Leave it out to have the names found."
            )
        return _resolve(_column_names(var, gene_symbols), mapping, gene_symbols)
    index = _resolve(list(map(str, var.index.tolist())), mapping, None)
    lost_ids = np.array([_ENSEMBL.fullmatch(name) is not None for name in index.canonical], dtype=bool)
    if index.n_known >= len(var.index) / 2 and not lost_ids.any():
        return index
    columns = [column for column in var.columns if var[column].dtype.kind in "OUST"]
    options = [_resolve(_column_names(var, column), mapping, column) for column in columns]
    best = max(options, key=lambda names: names.n_known, default=index)
    # A column must name many genes: any list of names from another species has some chance matches.
    if best.n_known <= min(len(var.index) / 5, len(mapping) / 2 or np.inf):
        return index
    if best.n_known > 1.5 * index.n_known:
        return best
    # Ids of another Ensembl release go by the symbol beside them.
    lost_ids &= ~pd.Index(best.canonical).isin(index.canonical)
    return replace(index, canonical=np.where(lost_ids, best.canonical, index.canonical))


def _column_names(var: Any, column: str) -> list[str]:
    values = in_memory(var, column)
    return [str(i if gap else v) for i, v, gap in zip(var.index, values, values.isna(), strict=True)]


def _read_mapping(gene_map: "GeneMap | None") -> dict[str, str]:
    if gene_map is None:
        return {}
    if not isinstance(gene_map, Mapping | pd.Series):
        raise TypeError(
            f"gene_map must be a dict or a Series from your gene names to human or mouse genes, not "
            f"{type(gene_map).__name__}. From a table, pass table.set_index('own_name')['human_symbol']."
        )
    pairs = [(str(own), other) for own, other in gene_map.items() if isinstance(other, str) and other.strip()]
    targets = _resolve([other for _, other in pairs], {}, None).canonical
    found: dict[str, set[str]] = {}
    for (own, _), target in zip(pairs, targets, strict=True):
        found.setdefault(own.strip().upper(), set()).add(target)
    # A gene with several orthologues stands for none of them.
    return {own: genes.pop() if len(genes) == 1 else own for own, genes in found.items()}


def _resolve(given: list[str], mapping: dict[str, str], column: str | None) -> GeneNames:
    names = _resolve_once(tuple(given), tuple(mapping.items()))
    return replace(names, canonical=names.canonical.copy(), column=column)


@lru_cache(maxsize=8)  # An analysis calls many tools and plots on the same genes.
def _resolve_once(names: tuple[str, ...], pairs: tuple[tuple[str, str], ...]) -> GeneNames:
    given, mapping = list(names), dict(pairs)
    own = [name.strip().strip("\"'").upper() for name in given]
    ids = [found[0] if "ENS" in name and (found := _ENSEMBL.search(name)) else "" for name in own]
    bare = [name if name.isalnum() else _DECORATION.sub("", name) for name in own]
    keys = [gene_id or name for gene_id, name in zip(ids, bare, strict=True)]
    species = _species(keys, given)
    gene = np.array(keys, dtype=object)
    tier = np.full(len(own), UNKNOWN)

    def fill(form: Callable[[int], str], among: Iterable[str], worst: int) -> None:
        """Give each column that is still unknown the gene that this form of its name has."""
        forms = {i: name for i in np.flatnonzero(tier == UNKNOWN).tolist() if (name := form(i))}
        for table in among:
            at = np.array([i for i in forms if tier[i] == UNKNOWN], dtype=int)
            hits = look_up([forms[i] for i in at.tolist()], table)
            good = hits.tier <= worst
            gene[at[good]], tier[at[good]] = symbols(hits.gene[good]), hits.tier[good]

    if mapping:
        for i, forms in enumerate(zip(own, ids, bare, strict=True)):
            if mapped := next((mapping[form] for form in forms if form in mapping), None):
                gene[i], tier[i] = mapped, MAPPED
    others = [other for other in ("human", "mouse") if other != species]
    fill(ids.__getitem__, [species, *(other for other in SPECIES if other != species)], CURRENT)
    fill(bare.__getitem__, [species], ALIAS)
    fill(bare.__getitem__, others, PREVIOUS)
    # R writes HLA-A as HLA.A, and 2810417H13Rik as X2810417H13Rik.
    fill(lambda i: bare[i].replace(".", "-") if "." in bare[i] else "", [species, *others], PREVIOUS)
    fill(lambda i: bare[i].removeprefix("X") if bare[i].endswith("RIK") else "", ["mouse"], ALIAS)
    if species == "zebrafish":  # Its duplicated genes are named like hmgb2a and hmgb2b.
        fill(lambda i: bare[i][:-1] if bare[i].endswith(("A", "B")) else "", ["human"], CURRENT)

    # A nickname never joins a gene that is present under a firmer name, nor any name a mapped gene.
    for loose, firm in (tier == ALIAS, tier < ALIAS), (tier > MAPPED, tier == MAPPED):
        taken = set(gene[firm])
        for i in np.flatnonzero(loose).tolist() if taken else ():
            if gene[i] in taken and (tier[i] == ALIAS or keys[i] != gene[i]):
                gene[i], tier[i] = keys[i], UNKNOWN

    # CDK1-1 or CDK1.1 beside CDK1 is a duplicate that was made unique.
    known = {own[i]: i for i in np.flatnonzero(tier < UNKNOWN).tolist()}
    for i in np.flatnonzero(tier == UNKNOWN).tolist():
        if (first := known.get(_MADE_UNIQUE.sub("", own[i]))) is not None:
            gene[i] = gene[first]
    n_known = len(set(gene[tier < UNKNOWN]))
    recognised = np.isin(tier, (CURRENT, PREVIOUS)).sum() > len(own) / 20
    return GeneNames(gene, given, species if recognised else "unknown", n_known)


def _species(keys: list[str], given: list[str]) -> str:
    """The species with the most names that no other has. Letter case settles a list of shared symbols."""
    step = max(1, len(keys) // 4000)
    keys, given = sorted(keys)[::step], given[::step]
    known = np.array([look_up(keys, species).tier < UNKNOWN for species in SPECIES])
    votes = known[:, known.sum(axis=0) == 1].sum(axis=1)
    if votes.max() > max(2, known.any(axis=0).sum() / 200):
        return SPECIES[votes.argmax()]
    return "mouse" if sum(name != name.upper() for name in given) > len(given) / 2 else "human"
