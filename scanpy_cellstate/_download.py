"""Published files that are downloaded once, and checked against their checksums."""

from pathlib import Path

from ._resources import RESOURCES


def fetch(name: str) -> Path:
    """The cached copy of a file listed in ``downloads.txt``. ``CELLSTATE_CACHE`` moves the cache."""
    import pooch

    store = pooch.create(path=pooch.os_cache("scanpy_cellstate"), base_url="", env="CELLSTATE_CACHE")
    store.load_registry(RESOURCES / "downloads.txt")
    try:
        return Path(store.fetch(name))
    except (OSError, ValueError) as error:  # No connection, or the wrong bytes.
        raise OSError(
            f"Could not download {name} ({type(error).__name__}). Get it from {store.get_url(name)} "
            f"and save it as {store.abspath / name}, or set CELLSTATE_CACHE to a folder that holds it."
        ) from error
