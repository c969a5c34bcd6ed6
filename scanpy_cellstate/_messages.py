"""The package's log."""

import logging
import sys

logger = logging.getLogger("scanpy_cellstate")


def inform(message: str) -> None:
    """Log a choice made for the user, and show it when ``sc.settings.verbosity`` is "info" or higher."""
    logger.info(message)
    scanpy = sys.modules.get("scanpy")
    if scanpy is not None and scanpy.settings.verbosity >= scanpy.Verbosity.info:
        print(message, file=scanpy.settings.logfile)
