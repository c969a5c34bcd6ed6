"""Writing files whole or not at all, and the versioned format of saved models."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

MAX_MODEL_BYTES = 2**30
"""The most that a model file may unpack to. A model of every gene takes a few tens of megabytes."""


@contextmanager
def staged(path: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write a file or folder to, which becomes ``path`` only if the block succeeds."""
    target = Path(path).expanduser().absolute()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Create it first.")
    exists = FileExistsError(f"{target} exists. Choose another name, or pass overwrite=True to replace it.")
    if target.exists() and not overwrite:
        raise exists
    with tempfile.TemporaryDirectory(prefix=".cellstate-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if target.exists() and not overwrite:
            raise exists
        if not (target.is_dir() and draft.is_dir()):
            draft.replace(target)
            return
        # A folder cannot be replaced in one step.
        previous = target.rename(Path(scratch, f"{target.name}.previous"))
        try:
            draft.rename(target)
        except BaseException:
            previous.rename(target)
            raise


def save_model(
    path: str | os.PathLike[str],
    *,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    overwrite: bool,
) -> None:
    """Write arrays and a JSON header as an ``.npz`` archive, under exactly the name given."""
    header = json.dumps({"kind": kind, "format_version": version, "meta": meta})
    with staged(path, overwrite=overwrite) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.array(header), **arrays)


def load_model(
    path: str | os.PathLike[str], *, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read the metadata and arrays that :func:`save_model` wrote, in format ``version`` or an older one."""
    path = Path(path).expanduser()
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        found, found_version, meta = header["kind"], int(header["format_version"]), dict(header["meta"])
    except (FileNotFoundError, PermissionError):
        raise
    except (
        OSError, EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError,
        zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        raise ValueError(
            f"{path} is damaged, or is not a file of {kind} saved by scanpy_cellstate ({error}). "
            "Copy it again, or train and save it again."
        ) from error
    if found != kind:
        raise ValueError(f"{path} holds {found}, not {kind}. Pass the file that holds {kind}.")
    if found_version > version:
        raise ValueError(
            f"{path} has format version {found_version}, newer than the {version} that this release reads. "
            "Upgrade scanpy_cellstate."
        )
    return meta, arrays
