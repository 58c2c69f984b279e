"""Calling one of the binary's commands with Python's values."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from pluralrm import binary, frames, keywords
from pluralrm.errors import InputError
from pluralrm.frames import Data

Options = Mapping[str, Any]
#: Data that no longer depends on the caller's object or working folder: a table, or paths.
Source: TypeAlias = pa.Table | list[str]

#: The options that take a table as well as a path.
TABLES = frozenset(
    {"annotators", "comparisons", "group_features", "jury", "ratings", "reference", "val"}
)
# The binary reads these as a line of CSV.
_NAME_LISTS = frozenset(
    {"attributes", "counts", "explode", "group_by", "item_columns", "keep", "missing"}
    | {"score_columns"}
)


def source(data: Data, name: str = "data", split: str | None = None) -> Source:
    """Return the absolute paths that data names, or else its rows."""
    given = list(data) if isinstance(data, Iterator) and not frames.is_table(data) else data
    several = given if isinstance(given, list | tuple) else [given]
    if not several:
        raise InputError(f"{name} is an empty list: give a table, or at least one path")
    if all(map(frames.is_path, several)):
        return [os.path.abspath(os.path.expanduser(path)) for path in several]
    return frames.read(given, name, split)


def settled(options: Options) -> dict[str, Any]:
    """Return the options with each table or path as a source."""
    result = dict(options)
    for name, value in options.items():
        if value is None:
            continue
        if name == "embeddings" and not _names_files(value):
            result[name] = frames.read({"embedding": _matrix(value)}, name)
        elif name in TABLES or name == "embeddings":
            result[name] = source(value, name, options.get("val_split") if name == "val" else None)
    if isinstance(result.get("val"), pa.Table):
        result.pop("val_split", None)
    return result


def _names_files(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return frames.is_path(first) or isinstance(value, pa.Table)


def _matrix(value: Any) -> Any:
    return value.to_numpy() if frames.is_table(value) else value


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Yield a folder that lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix=binary.SCRATCH) as folder:
        yield Path(folder)


def files(data: Source, name: str, folder: Path) -> list[str]:
    """Return a source's paths. A table is written to the folder, under the name."""
    if isinstance(data, list):
        return data
    frames.write(data, folder / name)
    return [str(folder / name)]


def flags(options: Options, folder: Path) -> list[str]:
    """Spell settled options as flags."""
    return [
        f"--{name.replace('_', '-')}={text}"
        for name, value in options.items()
        if value is not None
        for text in _texts(name, value, folder)
    ]


def _texts(name: str, value: Any, folder: Path) -> list[str]:
    if isinstance(value, pa.Table):
        return files(value, name, folder)
    if frames.is_table(value):
        raise InputError(f"{name} takes no table; these options do: {', '.join(sorted(TABLES))}")
    if isinstance(value, Mapping):
        several = {k: ",".join(_each(v)) for k, v in value.items()}
        return [f"{key}={text}" for key, text in several.items()]
    if name == "scale":
        return [":".join(_each(value))]
    if name in _NAME_LISTS and not isinstance(value, str):
        return ['"' + text.replace('"', '""') + '"' for text in _each(value)]
    return _each(value)


def _each(value: Any) -> list[str]:
    if frames.is_path(value):
        return [os.fspath(value)]
    if isinstance(value, bool | np.bool_):
        return [str(value).lower()]
    if isinstance(value, set | frozenset):  # whose order differs from run to run
        value = sorted(value, key=str)
    if isinstance(value, Iterable):
        return [text for element in value for text in _each(element)]
    return [str(value)]


def call(command: str, paths: Sequence[str], data: Source, options: Options) -> bytes:
    """Run a command on paths, such as a model's, and then data. Return its stdout.

    The options are its flags, and quiet and heard, which binary.Messages takes.
    """
    given = dict(options)
    running = {name: given.pop(name) for name in ("quiet", "heard") if name in given}
    if isinstance(data, pa.Table):
        given.pop("split", None)  # it was picked when the table was read
    with scratch() as folder:
        arguments = [command, *flags(given, folder), "--", *paths, *files(data, "data", folder)]
        return binary.run(arguments, binary.Messages(**running, respell=keywords.of(command)))


def table(command: str, paths: Sequence[str], data: Source, options: Options) -> pa.Table:
    """Run a command that writes a table."""
    for name in ("format", "output", "output_dir"):
        if name in options:
            raise InputError(f"{command} returns a frame, so it has no {name}: save the frame")
    written = call(command, paths, data, {**options, "format": "arrow"})
    return pa.ipc.open_stream(written).read_all()
