"""Named arrays and a JSON header in one safetensors file: how policies and checkpoints are kept."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from ocued_kit.errors import KitError
from ocued_kit.storage.files import write_atomically
from ocued_kit.version import __version__

Arrays = dict[str, np.ndarray]


def check_format(kind: str, record: object, supported: int, usual: int | None = None) -> None:
    """Refuse a stored `kind` whose entry `format` is a version that this release does not know."""
    found = record.get("format", usual) if isinstance(record, dict) else None
    if not isinstance(found, int) or found < 1:
        raise KitError(f"This is not {_one(kind)} of ocued-kit: it has no format version.")
    if found > supported:
        raise KitError(
            f"This {kind} has format {found}, and ocued-kit {__version__} reads up to "
            f"{supported}. Upgrade ocued-kit."
        )


def save(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a file of this `kind` and format `version`."""
    text = json.dumps({"kind": kind, "format": version, "package": __version__, **header})
    metadata = {"ocued_kit": text, "sha256": digest(arrays, text)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load(path: Path, kind: str, supported: int) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays, once the checksum shows that both are whole."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "ocued_kit" not in metadata:
                raise KitError(f"This safetensors file is not {_one(kind)} of ocued-kit.")
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        refuse_pickle(path)
        raise KitError(f"The file is damaged, or is not {_one(kind)} ({error}).") from None
    if metadata.get("sha256") != digest(arrays, metadata["ocued_kit"]):
        raise KitError(f"The {kind} is damaged: its contents do not match their checksum.")
    header = json.loads(metadata["ocued_kit"])
    if (found := header.pop("kind", None)) != kind:
        raise KitError(f"This file is {_one(str(found))}, not {_one(kind)}.")
    check_format(kind, header, supported)
    del header["format"]
    header.pop("package", None)
    return header, arrays


def refuse_pickle(path: Path) -> None:
    """The original keeps its policies as pickles. They are known by name or by first bytes."""
    start = b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(9)
    opens_as_one = start[:1] == b"\x80" and start[8:] != b"{"  # There a safetensors header opens.
    if opens_as_one or path.suffix.lower() in (".pkl", ".pickle"):
        raise KitError("Pickles are never opened, because opening one can run code.") from None


def digest(arrays: Arrays, text: str = "") -> str:
    """A hash of `text` and of the arrays' names, types, shapes and values."""
    checksum = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return checksum.hexdigest()


def flatten(tree: Any) -> Arrays:
    """A pytree's leaves, each named by its path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {_name(path): np.array(_plain(leaf), order="C") for path, leaf in leaves}


def unflatten(arrays: Arrays, like: Any) -> Any:
    """The pytree that `flatten` took apart. `like` gives its structure and shapes."""

    def restore(path: Any, leaf: Any) -> Any:
        name, shape = _name(path), (jax.eval_shape(_plain, leaf) if _is_key(leaf) else leaf).shape
        if name not in arrays or arrays[name].shape != shape:
            raise KitError(f"The file has no array {name} of shape {shape}.")
        stored = jax.device_put(arrays[name])
        return jax.random.wrap_key_data(stored) if _is_key(leaf) else stored

    return jax.tree.map_with_path(restore, like)


def _one(kind: str) -> str:
    return f"an {kind}" if kind.startswith(tuple("aeiou")) else f"a {kind}"


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf
