"""From a TIFF file, a PNG file or an array to planes of one channel and one time."""

import os
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MAX_PIXELS = 8192**2
"""Pixels of one plane."""
MAX_VALUES = 2**30
"""Values of one file, over all channels, slices and frames."""

CHANNELS = {
    "dapi": r"dapi|hoechst|dna|blue",
    "egfp": r"gfp|fitc|geminin|venus|azami|clover|green",
    "mcherry": r"cherry|rfp|cdt1|tomato|mko2|tritc|(?<![a-z])(ds|tx|texas)?red",
}
"""Our channels, and what microscopes and people call them."""

_PNG = b"\x89PNG\r\n\x1a\n"
_RGB = ("red", "green", "blue")


class Stack(NamedTuple):
    """Pixels by time, channel, row and column, with the channels' names where the file gives them."""

    pixels: np.ndarray
    names: tuple[str, ...]


@dataclass(frozen=True)
class Reader:
    """How to read images: the axes where the metadata lacks them, and which slice and frame to take."""

    axes: str | None = None
    z: int | str = "max"
    t: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.z, str) and self.z not in ("max", "mean"):
            raise ValueError(f"z must be 'max', 'mean' or the number of a slice, not {self.z!r}.")
        axes = "YX" if self.axes is None else self.axes.upper()
        if not {*"YX"} <= {*axes} <= {*"TZCSYX"} or len({*axes}) < len(axes):
            raise ValueError(
                f"axes must have Y, X and any of T, Z, C and S (RGB), each once, not {self.axes!r}."
            )

    def one_channel(self, source: Any) -> np.ndarray:
        """The frames of an image that holds one channel, which may be saved in colour."""
        pixels, names = self._stack(source, unnamed=None)
        if names == _RGB:
            return pixels.max(axis=1)
        if pixels.shape[1] > 1:
            raise ValueError(f"has {pixels.shape[1]} channels where one is expected")
        return pixels[:, 0]

    def all_channels(
        self, source: Any, wanted: Mapping[str, int | str | None] | None
    ) -> dict[str, np.ndarray]:
        """The frames of each channel in one image. Without ``wanted``, of those that its names identify."""
        pixels, names = self._stack(source, unnamed="C")
        planes = {}
        for channel, where in (wanted or dict.fromkeys(CHANNELS)).items():
            if where is None:
                found = [i for i, name in enumerate(names) if channel_of(name) == channel]
            elif isinstance(where, str):
                found = [i for i, name in enumerate(names) if name.lower() == where.lower()]
            else:
                found = [where] if 0 <= where < pixels.shape[1] else []
            if len(found) == 1:
                planes[channel] = pixels[:, found[0]]
            elif wanted or channel != "dapi" or found:
                known = f"named {list(names)}" if names else "without names"
                raise ValueError(
                    f"has {pixels.shape[1]} channel(s) {known}, and {channel if where is None else where!r} "
                    "is not clearly one of them; give their positions from 0, as in "
                    "channels={'dapi': 0, 'egfp': 1, 'mcherry': 2}"
                )
        if not wanted and "dapi" in planes and names == _RGB and not planes["dapi"].any():
            del planes["dapi"]  # A merge of the two reporters.
        return planes

    def labels(self, source: Any) -> np.ndarray:
        """The frames of a label image. In colour, each colour is a label."""
        pixels, names = Reader(t=self.t)._stack(source, unnamed="T", slices="T")
        if pixels.min() < 0 or (pixels.dtype.kind == "f" and (pixels % 1).any()):
            raise ValueError("is no label image: it needs whole numbers, with 0 for the background")
        if names == _RGB:
            return np.einsum("tcyx,c->tyx", pixels.astype(np.int64), [2**32, 2**16, 1])
        if pixels.shape[1] > 1:
            raise ValueError(f"is no label image: it has {pixels.shape[1]} channels")
        return pixels[:, 0].astype(np.int64)

    def _stack(self, source: Any, *, unnamed: str | None, slices: str = "Z") -> Stack:
        """Read and arrange. An axis without metadata is taken as ``unnamed``, and Z as ``slices``."""
        pixels, axes, names = _decode(source)
        if pixels.dtype.kind not in "buif" or pixels.ndim < 2 or not pixels.size:
            raise ValueError(f"is no image: it holds {pixels.dtype} values in the shape {pixels.shape}")
        if self.axes is not None and pixels.ndim > 2:
            if len(self.axes) != pixels.ndim:
                raise ValueError(f"has the shape {pixels.shape}, which does not fit axes={self.axes!r}")
            axes = self.axes.upper()
        spare = tuple(i for i, axis in enumerate(axes) if pixels.shape[i] == 1 and axis not in "YX")
        pixels, axes = pixels.squeeze(spare), "".join(a for i, a in enumerate(axes) if i not in spare)
        if "S" in axes and pixels.shape[axes.index("S")] in (3, 4):
            pixels, names = pixels.take(range(3), axes.index("S")), _RGB
        axes = re.sub("[^TZCYX]", unnamed or "?", axes.replace("S", "C").replace("Z", slices))
        if "?" in axes or len({*axes}) < len(axes):
            raise ValueError(f"has the shape {pixels.shape} and unclear axes; name them, as in axes='ZYX'")
        absent = "".join(axis for axis in "TZC" if axis not in axes)
        pixels = pixels.reshape((1,) * len(absent) + pixels.shape)
        pixels = pixels.transpose([(absent + axes).index(axis) for axis in "TZCYX"])
        if self.t is not None and len(pixels) > 1:
            pixels = _pick(pixels, self.t, "frames")[None]
        if pixels.shape[1] == 1:
            pixels = pixels[:, 0]
        elif isinstance(self.z, str):
            pixels = pixels.max(axis=1) if self.z == "max" else pixels.mean(axis=1)
        else:
            pixels = _pick(pixels.swapaxes(0, 1), self.z, "slices")
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise ValueError("has NaN or infinite pixels; replace them, for instance with the background")
        if pixels.dtype.kind == "b" or pixels.dtype == np.float16:
            pixels = pixels.astype(np.float32)
        return Stack(pixels, names if len(names) == pixels.shape[1] else ())


def channel_of(name: object) -> str | None:
    """The one channel of ours that a name means, if there is one."""
    found = [channel for channel, words in CHANNELS.items() if re.search(words, str(name).lower())]
    return found[0] if len(found) == 1 else None


def is_path(source: object) -> bool:
    """Whether an image is given as a file."""
    return isinstance(source, str | os.PathLike)


def _pick(pixels: np.ndarray, index: int, what: str) -> np.ndarray:
    if not -len(pixels) <= index < len(pixels):
        raise ValueError(f"has {len(pixels)} {what}, counted from 0, and so no number {index}")
    return pixels[index]


def _decode(source: Any) -> tuple[np.ndarray, str, tuple[str, ...]]:
    """Pixels, a letter for each axis (Q if unknown) and channel names. Every fault is a ValueError."""
    if not is_path(source):
        pixels = np.asarray(source)
        if pixels.ndim == 3 and pixels.shape[2] <= 4 < pixels.shape[0]:
            axes = "YXQ"
        else:
            axes = "Q" * (pixels.ndim - 2) + "YX"[: pixels.ndim]
        _check_size(pixels.shape, axes)
        return pixels, axes, ()
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            header = file.read(24)
        return _png(path, header) if header.startswith(_PNG) else _tiff(path)
    except FileNotFoundError:
        raise ValueError("is missing") from None
    except _Refused:
        raise
    except Exception as error:  # Each codec has its own errors for damaged files.
        raise ValueError(f"is unreadable as TIFF or PNG ({error})") from None


class _Refused(ValueError):
    """A sound file that we do not take."""


def _check_size(shape: tuple[int, ...], axes: str) -> None:
    plane = prod(size for size, axis in zip(shape, axes, strict=True) if axis in "YX")
    if plane > MAX_PIXELS or prod(shape) > MAX_VALUES:
        raise _Refused(
            f"is too large: its shape is {shape}, and the limits are {MAX_PIXELS:,} pixels in a plane and "
            f"{MAX_VALUES:,} values in all; cut it into tiles or frames"
        )


def _png(path: Path, header: bytes) -> tuple[np.ndarray, str, tuple[str, ...]]:
    from imagecodecs import png_decode

    _check_size(struct.unpack(">II", header[16:])[::-1], "YX")
    pixels = png_decode(path.read_bytes())
    if pixels.shape[2:] == (2,):  # Grey and opacity.
        pixels = pixels[..., 0]
    return pixels, "YXS"[: pixels.ndim], ()


def _tiff(path: Path) -> tuple[np.ndarray, str, tuple[str, ...]]:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series, *others = file.series
        _check_size(series.shape, series.axes)
        if any(other.shape == series.shape for other in others):
            raise _Refused(f"holds {len(file.series)} separate images; save each in a file of its own")
        names: Any = ()
        if series.kind == "ome":
            from xml.etree.ElementTree import fromstring

            channels = fromstring(file.ome_metadata).iterfind("{*}Image[1]/{*}Pixels/{*}Channel")
            names = [channel.get("Name") or channel.get("Fluor") or "" for channel in channels]
        elif series.kind == "imagej":  # A label for each plane, with the channel changing fastest.
            names = np.atleast_1d(file.imagej_metadata.get("Labels", []))[
                : file.imagej_metadata.get("channels", 1)
            ]
        return series.asarray(maxworkers=1), series.axes, tuple(map(str, names)) if any(names) else ()
