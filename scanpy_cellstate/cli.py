"""The ``cellstate`` command."""

import argparse
import signal
import sys
import warnings
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NoReturn

from anndata import AnnData

from . import __version__, datasets, pl, tl
from ._files import staged


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"cellstate: error: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="cellstate", description="Cell-cycle phase and developmental potential for every cell."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="{demo,annotate}")
    about = "score the embedded cells, and write an h5ad and a figure into this folder"
    commands.add_parser("demo", help=about, description=about).set_defaults(run=_demo)
    about = "add phase and potential to a copy of a data file"
    annotate = commands.add_parser("annotate", help=about, description=about)
    annotate.set_defaults(run=_annotate)
    add = annotate.add_argument
    add("input", metavar="IN", type=Path, help="an .h5ad file, a .zarr store, a 10x .h5 file or a 10x folder")
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="the .h5ad or .zarr to write")
    add("--overwrite", "--force", "-f", action="store_true", help="replace OUT if it exists")
    add("--only", choices=["phase", "potential"], help="run one of the two tools")
    add("--batch-key", metavar="COLUMN", help="the column of obs with each cell's batch")
    add("--layer", help="the layer to read (default: found)")
    add("--use-raw", action=argparse.BooleanOptionalAction, help="read .raw, or never (default: found)")
    add("--gene-symbols", metavar="COLUMN", help="the column of var with gene names (default: found)")
    add("--library-size-key", metavar="COLUMN", help="the column of obs with whole-transcriptome totals")
    add("--no-adapt", dest="adapt", action="store_false", help="score each cell from that cell alone")
    add("--model", default="cellstate", help="the phase model: cellstate, peco, or a saved model's path")
    add(
        "--method",
        default="cellstate",
        help="for potential: cellstate, fitdevo, ccat, cytotrace or gene_counts",
    )
    add("--weights", metavar="PATH", type=Path, help="saved gene weights for potential")
    add("--cycle-free", action="store_true", help="take the cell cycle out of potential")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. An error is one line on standard error."""
    args = _parser().parse_args(argv)
    # Being stopped by a scheduler cleans up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.filterwarnings("default", module="scanpy_cellstate")
            args.run(args)
    except KeyboardInterrupt:
        print("cellstate: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        message = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
        print(f"cellstate: error: {' '.join(message.split()) or type(error).__name__}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"cellstate: warning: {message}", file=sys.stderr)
    return 0


def _annotate(args: argparse.Namespace) -> None:
    from ._access.files import open_data, write_data

    if args.output.suffix.lower() not in (".h5ad", ".zarr"):
        raise ValueError(f"Cannot tell the format of {args.output}. End its name with .h5ad or .zarr.")
    if args.output.expanduser().exists() and not args.overwrite:
        raise FileExistsError(
            f"{args.output} exists. Choose another name, or pass --overwrite to replace it."
        )
    names = ("layer", "use_raw", "gene_symbols", "library_size_key", "batch_key", "adapt")
    shared = {name: getattr(args, name) for name in names}
    with staged(args.output, overwrite=args.overwrite) as draft, open_data(args.input) as (adata, source):
        found = []
        if args.only != "potential":
            tl.cell_cycle_phase(adata, model=args.model, **shared)
            found.append(_describe_phase(adata))
        if args.only != "phase":
            tl.developmental_potential(
                adata, method=args.method, weights=args.weights, cycle_free=args.cycle_free, **shared
            )
            found.append(_describe_potential(adata))
        write_data(adata, source, draft)
    print(*found, f"Wrote {args.output} ({adata.n_obs:,} cells)", sep="\n")


def _demo(args: argparse.Namespace) -> None:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    adata = datasets.neurogenesis()
    tl.cell_cycle_phase(adata)
    tl.developmental_potential(adata)
    stems = ("cellstate_demo" + (f"_{n}" if n > 1 else "") for n in count(1))
    names = ((Path(f"{stem}.h5ad"), Path(f"{stem}.png")) for stem in stems)
    data, picture = next(pair for pair in names if not any(path.exists() for path in pair))
    with staged(data, overwrite=False) as data_draft, staged(picture, overwrite=False) as picture_draft:
        adata.write_h5ad(data_draft)
        pl.overview(adata, color="cell_type", show=False)
        plt.gcf().savefig(picture_draft, dpi=200)
        plt.close()

    cells = adata.obs.assign(cycling=adata.obs["cell_cycle_stage"] != "G0").groupby(
        "cell_type", observed=True
    )
    print(f"{adata.n_obs} human neural cells ({adata.uns['credit']})")
    print(_describe_phase(adata), _describe_potential(adata), sep="\n")
    print(f"\n{'cell type':<26}{'cells':>6}{'cycling':>9}{'median potential':>18}")
    for name, group in cells:
        potential = group["developmental_potential"].median()
        print(f"{name:<26}{len(group):>6}{group['cycling'].mean():>9.0%}{potential:>18.3f}")
    print(f"\nWrote {data} and {picture}")


def _describe_phase(adata: AnnData) -> str:
    shares = adata.obs["cell_cycle_stage"].value_counts(normalize=True, sort=False)
    stages = ", ".join(f"{share:.0%} {stage}" for stage, share in shares.items())
    return f"Cell cycle: {stages} ({_source(adata, 'cell_cycle')})"


def _describe_potential(adata: AnnData) -> str:
    score = adata.obs["developmental_potential"]
    source = _source(adata, "developmental_potential")
    return f"Developmental potential: from {score.min():.3g} to {score.max():.3g} ({source})"


def _source(adata: AnnData, key: str) -> str:
    record = adata.uns[key]
    return f"{len(record['genes_matched']):,} genes of {record['matrix']}, read as {record['scale']}"
