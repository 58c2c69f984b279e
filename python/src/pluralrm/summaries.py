"""Results that are more than one table: figures, a panel's summary, and the report."""

import functools
import html
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from pluralrm import commands, frames
from pluralrm.checkpoint import StrPath
from pluralrm.errors import InputError
from pluralrm.frames import Data, Frame

_FIGURES = pa.schema(
    {"figure": pa.string(), "value": pa.float64(), "low": pa.float64(), "high": pa.float64()}
).append(pa.field("reason", pa.string()))

# A verdict is a row too, so its answer becomes a number.
_ANSWERS = {"yes": 1.0, "no": 0.0, "unknown": None}


def figures(result: dict[str, Any], polars: bool) -> Frame:
    """Return a row for each number of a JSON result, named by its path. pandas indexes by that."""
    table = frames.frame(pa.Table.from_pylist(list(_rows(result, ())), _FIGURES), polars)
    return table if polars else table.set_index("figure")


def _rows(node: Any, path: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    if isinstance(node, bool | int | float):
        yield {"figure": ".".join(path), "value": float(node)}
    elif isinstance(node, dict):
        is_figure = "value" in node and not isinstance(node["value"], dict)
        if is_figure:
            value = _ANSWERS.get(node["value"], node["value"])
            yield {**node, "value": value, "figure": ".".join(path)}
        for key, child in node.items():
            if not (is_figure and key in _FIGURES.names):
                yield from _rows(child, (*path, key))
    elif isinstance(node, list):
        # Groups and rules go by their first field, and picks by n. Curves and lists of items,
        # which have no such name, are left to the JSON.
        for child in (child for child in node if child and isinstance(child, dict)):
            (key, name), *rest = child.items()
            if (isinstance(name, str) and key != "id") or key == "n":
                yield from _rows(dict(rest), (*path, str(name)))


def inspect(data: Data, **options: Any) -> "Inspection":
    """Say what the ratings alone show, as `pluralrm inspect` does. It needs no embeddings.

    data and options are as for `fit`.
    """
    return Inspection(data, options)


class Inspection:
    """What ratings show of agreement. It prints as the command's summary."""

    def __init__(self, data: Data, options: commands.Options) -> None:
        self._options = commands.settled(options)
        self._rows = commands.source(data, split=options.get("split"))
        self._polars = frames.is_polars(data)
        # Without a terminal, the traits would come as JSON Lines.
        style = {"format": "table"} if options.get("traits") else {}
        self._text = commands.call("inspect", [], self._rows, self._options | style).decode()

    def __repr__(self) -> str:
        return self._text.strip()

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """Everything in the summary, as `inspect --json` gives it."""
        options = self._options | {"json": True, "quiet": True}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # they came with the summary
            return dict(json.loads(commands.call("inspect", [], self._rows, options)))

    @property
    def figures(self) -> Frame:
        """A row for each figure, with its value and interval."""
        return figures(self.json, self._polars)

    def annotators(self) -> Frame:
        """Give each person's offset, viewpoint and camp."""
        return self._table("annotators", traits=None)

    def gaps(self) -> Frame:
        """Test for each prompt whether the groups differ."""
        return self._table("inspect", traits=None)

    def traits(self) -> Frame:
        """Say how each column of the annotators' table goes with their ratings."""
        return self._table("inspect", traits=True)

    def _table(self, command: str, **options: Any) -> Frame:
        given = self._options | options | {"quiet": True}
        return frames.frame(commands.table(command, [], self._rows, given), self._polars)


class Report:
    """A page, which a notebook shows in a frame of its own."""

    def __init__(self, text: str) -> None:
        #: The whole page: HTML, unless Markdown was asked for.
        self.text = text

    def __repr__(self) -> str:
        return f"<pluralrm report of {len(self.text):,} characters; save(path) writes it>"

    def _repr_html_(self) -> str | None:
        if not self.text.lstrip().lower().startswith("<!doctype"):
            return None
        return (
            '<iframe title="pluralrm report" sandbox="allow-scripts allow-downloads allow-modals" '
            f'style="width:100%;height:720px;border:0" srcdoc="{html.escape(self.text)}"></iframe>'
        )

    def save(self, path: StrPath) -> None:
        """Write the page, whole or not at all."""
        write(path, self.text.encode())


def write(path: StrPath, content: bytes) -> None:
    """Write a file. If that fails, an earlier one is untouched."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InputError(f"cannot write {path}: name a file in a folder that exists")
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
