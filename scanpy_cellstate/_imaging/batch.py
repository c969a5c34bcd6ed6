"""Scoring many wells or fields in parallel, with every fault of their files in one error."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._parallel import thread_map
from .measure import nuclear_signal
from .read import CHANNELS, Reader, is_path
from .segment import check_options, renumber, segment

R = TypeVar("R")

ALL = "image"
"""The role of a file that holds every channel."""
LABELS = "labels"

MAX_LISTED = 200


class Frame(NamedTuple):
    """One time point: its planes, its nuclei numbered from 1, and the labels that a user gave them."""

    planes: dict[str, np.ndarray]
    labels: np.ndarray
    names: np.ndarray


@dataclass(frozen=True)
class Batch:
    """Images by role (a channel, :data:`ALL` or :data:`LABELS`) for each name, and how to treat them."""

    names: Sequence[str]
    sources: Sequence[Mapping[str, Any]]
    channels: Mapping[str, int | str | None] | None
    reader: Reader
    method: str
    diameter: float | None

    def __post_init__(self) -> None:
        check_options(self.method, self.diameter)

    def map(self, func: Callable[[Frame], R], *, desc: str, movies: bool) -> list[list[R]]:
        """``func`` of every frame. Once a file is at fault, the others are only read, to list theirs too."""
        failed = threading.Event()
        everything = (source for sources in self.sources for source in sources.values())
        if any(is_path(source) and not Path(source).expanduser().exists() for source in everything):
            failed.set()
        depths: set[tuple[str, str]] = set()

        def work(i: int) -> tuple[list[R], list[str]]:
            stacks, faults = self._read(self.sources[i], movies)
            results = []
            if not faults and not failed.is_set():
                depths.update((role, stacks[role].dtype.name) for role in stacks if role != LABELS)
                try:
                    results = [func(self._frame(stacks, t)) for t in range(len(stacks["egfp"]))]
                except ValueError as error:
                    faults.append(str(error))
            if faults:
                failed.set()
            return results, [f"{self.names[i]}: {fault}" for fault in faults]

        done = list(thread_map(work, range(len(self.sources)), desc=desc))
        if faults := [fault for _, found in done for fault in found]:
            raise ValueError(self._report(faults))
        if len(depths) > len(dict(depths)):
            warnings.warn(
                f"The images of one channel differ in type ({sorted({kind for _, kind in depths})}). Scores "
                "compare only if their values are in the same unit: export them all in the same way.",
                stacklevel=3,
            )
        return [results for results, _ in done]

    def _read(self, sources: Mapping[str, Any], movies: bool) -> tuple[dict[str, np.ndarray], list[str]]:
        stacks, faults = {}, []
        for role, source in sources.items():
            try:
                if source is None:
                    raise ValueError("is not given")
                if role == ALL:
                    stacks.update(self.reader.all_channels(source, self.channels))
                else:
                    stacks[role] = (self.reader.labels if role == LABELS else self.reader.one_channel)(source)
            except ValueError as error:
                faults.append(f"{source if is_path(source) else role} {error}")
        files = ", ".join(str(source) for source in sources.values() if is_path(source)) or "the arrays"
        shapes = {role: stack.shape[len(stack) == 1 :] for role, stack in stacks.items()}
        if len(set(shapes.values())) > 1:
            faults.append(f"the shapes do not match in {files}: {shapes}")
        elif not movies and any(len(stack) > 1 for stack in stacks.values()):
            faults.append(f"there are several time points in {files}; choose one, as in t=0")
        return stacks, faults

    def _frame(self, stacks: Mapping[str, np.ndarray], t: int) -> Frame:
        planes = {channel: stacks[channel][t] for channel in CHANNELS if channel in stacks}
        if LABELS in stacks:
            return Frame(planes, *renumber(stacks[LABELS][t]))
        labels = segment(nuclear_signal(planes), self.method, self.diameter)
        return Frame(planes, labels, np.arange(1, labels.max() + 1))

    def _report(self, faults: list[str]) -> str:
        lines = [f"The images have {len(faults)} fault(s), and nothing was written. Mend or leave out:"]
        lines += [f"  {fault}" for fault in faults[:MAX_LISTED]]
        if len(faults) > MAX_LISTED:
            lines.append(f"  and {len(faults) - MAX_LISTED} more.")
        if len(faults) >= len(self.sources) and "dapi" in self.sources[0]:
            lines.append(
                "If the files call the channels otherwise, pass channels={'dapi': 'Hoechst', ...}; "
                "without a DNA stain, channels=['egfp', 'mcherry']."
            )
        return "\n".join(lines)
