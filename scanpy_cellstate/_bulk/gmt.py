"""Reading gene sets from a GMT file."""

import csv
import gzip
from pathlib import Path

LAYOUT = "Each line of a GMT file holds a set's name, a description and its genes, separated by tabs"


def read_gmt(path: Path) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The genes and the description of each set. Empty lines, comments and a title are passed over."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = file.readlines()
    except (UnicodeError, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{path} is not whole UTF-8 text ({error}). Save it again as UTF-8.") from error

    genes: dict[str, list[str]] = {}
    descriptions: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        fields = next(csv.reader([line.rstrip("\n") + "\n"], delimiter="\t"), [])
        open_quote = bool(fields) and fields[-1].endswith("\n")
        name, *rest = [field.strip() for field in fields] or [""]
        members = [gene for gene in rest[1:] if gene]
        if name.startswith("#") or not (name or members) or not (rest or genes):
            continue
        joined = len(members) == 1 and any(mark in members[0] for mark in " ,;")
        if not name or not rest or open_quote or joined:
            raise ValueError(f"Line {number} of {path} is not a gene set: {line.strip()[:60]!r}. {LAYOUT}.")
        if genes.get(name, members) != members:
            raise ValueError(f"Line {number} of {path} uses the name {name!r} again. Give each set its own.")
        if members:
            genes[name], descriptions[name] = members, rest[0]
    if not genes:
        raise ValueError(f"{path} holds no gene set. {LAYOUT}, and not by commas, semicolons or spaces.")
    return genes, descriptions
