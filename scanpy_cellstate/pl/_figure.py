"""The class of the figures that the plots make. Imported on first use, since it loads matplotlib."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure


class PaperFigure(Figure):
    """A figure whose vector files have editable text and sharp points, whatever the global settings."""

    def savefig(self, fname: Any, **kwargs: Any) -> None:
        """Save as :meth:`matplotlib.figure.Figure.savefig` does, with TrueType fonts."""
        kind = kwargs.get("format") or Path(str(fname)).suffix[1:]
        if kind.lower() in {"pdf", "svg", "eps", "ps"} and mpl.rcParams["savefig.dpi"] == "figure":
            kwargs.setdefault("dpi", 300)
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(fname, **kwargs)
