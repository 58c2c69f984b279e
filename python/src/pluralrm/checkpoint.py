"""Reading checkpoints and adapters, with the checks that the binary makes."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from pluralrm.errors import InputError

MODEL, ADAPTER, RESUME = "pluralrm-model", "pluralrm-adapter", "pluralrm-resume"
NEWEST_VERSION = 3

StrPath = str | os.PathLike[str]
Tensors = dict[str, NDArray[np.floating[Any]]]

# Go's JSON encoder escapes these, and the checksum covers its bytes.
_GO_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in "<>&\u2028\u2029"}


@dataclass(frozen=True)
class Container:
    """The contents of a file whose kind, version and checksum are right."""

    path: str
    tensors: Tensors
    metadata: dict[str, str]

    def section(self, key: str) -> dict[str, Any]:
        """Return the JSON object under a key of the metadata."""
        return dict(json.loads(self.metadata[key]))


def paths(given: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """Return one path or several as a list."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    """Hash the canonical safetensors encoding of everything but the checksum."""
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))
    fields: dict[str, object] = {
        "__metadata__": {key: metadata[key] for key in sorted(metadata) if key != "checksum"}
    }
    offset = 0
    for name in names:
        tensor = tensors[name]
        fields[name] = {
            "dtype": f"F{8 * tensor.itemsize}",
            "shape": tensor.shape,
            "data_offsets": [offset, offset + tensor.nbytes],
        }
        offset += tensor.nbytes
    text = json.dumps(dict(sorted(fields.items())), ensure_ascii=False, separators=(",", ":"))
    header = text.translate(_GO_ESCAPES).encode()
    header += b" " * (-len(header) % 8)
    digest = hashlib.sha256(len(header).to_bytes(8, "little") + header)
    for name in names:
        digest.update(tensors[name].tobytes())
    return "sha256:" + digest.hexdigest()


def read(path: StrPath, kind: str) -> Container:
    """Read a file of the given kind, or raise an InputError that names it."""
    try:
        return _read(os.fspath(path), kind)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path}: not a whole {_spoken(kind)} file: {error}") from None
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _spoken(kind: str) -> str:
    return kind.replace("-", " ")


def _read(path: str, kind: str) -> Container:
    if os.path.isdir(path):
        raise InputError(f"this is a folder, where a {_spoken(kind)} file is needed")
    if not os.path.exists(path):
        raise InputError("no such file")
    with safetensors.safe_open(path, framework="numpy") as file:
        metadata = file.metadata() or {}
        _check_header(metadata, kind)
        names = file.keys()
        if all(file.get_slice(name).get_dtype() in ("F32", "F64") for name in names):
            tensors = {name: file.get_tensor(name) for name in names}
            if checksum(tensors, metadata) == metadata.get("checksum"):
                return Container(path, tensors, metadata)
    raise InputError("its checksum does not match, so it was altered or damaged: copy it again")


def _check_header(metadata: dict[str, str], kind: str) -> None:
    found, version = metadata.get("format", ""), metadata.get("format_version", "")
    if found not in (MODEL, ADAPTER, RESUME):
        raise InputError(f"this safetensors file is not a {_spoken(kind)} file")
    if found != kind:
        raise InputError(f"this is a {_spoken(found)} file, where a {_spoken(kind)} file is needed")
    if not version.isdecimal() or int(version) < 1:
        raise InputError(f"its format version {version!r} is not one")
    if int(version) > NEWEST_VERSION:
        raise InputError(
            f"its format version is {version}, newer than this package reads "
            f"({NEWEST_VERSION}): upgrade it"
        )
