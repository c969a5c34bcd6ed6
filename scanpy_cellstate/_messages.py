"""The package's log, and the calls that its errors name as remedies."""

import logging
import sys

logger = logging.getLogger("scanpy_cellstate")

_DEFAULT_KEYS = {"cell_cycle_phase": "cell_cycle", "cyclic_trends": "cyclic"}


def inform(message: str) -> None:
    """Log a choice made for the user, and show it when ``sc.settings.verbosity`` is "info" or higher."""
    logger.info(message)
    scanpy = sys.modules.get("scanpy")
    if scanpy is not None and scanpy.settings.verbosity >= scanpy.Verbosity.info:
        print(message, file=scanpy.settings.logfile)


def call(tool: str, key: str) -> str:
    """The call of a tool that writes its results under ``key``."""
    if tool == "cell_cycle_phase" and key == "fucci":
        return "cs.tl.fucci_phase(adata)"
    return f"cs.tl.{tool}(adata{'' if key == _DEFAULT_KEYS.get(tool, tool) else f', key_added={key!r}'})"
