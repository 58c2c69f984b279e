"""Juries: the people of a table that `pluralrm annotators MODEL` wrote, as an audience."""

import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pluralrm import tables
from pluralrm.checkpoint import StrPath
from pluralrm.columns import find
from pluralrm.errors import InputError

#: A person's vector is their offset and their slope, and then their place on each axis.
HABITS = 2

_AGAIN = "make it again with: pluralrm annotators MODEL DATA -o jury.csv"

Array = NDArray[np.float64]
#: A person's id, or one for each embedding. None or "" stands for the whole jury.
Annotators = str | int | Iterable[str | int | None]


class Frame(Protocol):
    """A table of pandas, polars, pyarrow or datasets, or a dict of columns."""

    def __getitem__(self, name: str, /) -> Any:
        """Return a column."""


class Seats(NamedTuple):
    """Whom each row is scored for, in standard units. One row stands for all."""

    mean: Array  # [rows, width]
    covariance: Array  # [rows, width, width]
    noise: Array  # [rows, 1], over a typical person's variance
    sides: Array  # [rows, sides, axes]
    known: NDArray[np.bool_]  # [rows, 1]; elsewhere the pooled head stands in


def sides(people: Mapping[str, Any]) -> Array:
    """Return the viewpoints that bridging must satisfy for everybody, as [sides, axes]."""
    if "camps" in people:
        return np.array([camp["centre"] for camp in people["camps"]])
    return _cloud(np.zeros(people["axes"]), np.ones(people["axes"]))


def _cloud(centre: Array, spread: Array) -> Array:
    """Return the points one deviation along each axis either way, or with no axis the centre."""
    steps = np.diag(spread)
    return centre + np.concatenate([steps, -steps]) if len(centre) else centre[None]


class Jury:
    """People as the audience of one model. Get one from `RewardModel.jury`."""

    def __init__(self, given: StrPath | Frame, checksum: str, head: Mapping[str, Any]) -> None:
        self.checksum = checksum
        self._people = people = head["people"]
        is_path = isinstance(given, str | os.PathLike)
        try:
            self._index, self.places, weights = _read(given, checksum, people["axes"])
        except InputError as error:
            raise InputError(f"{given if is_path else 'the jury'}: {error}") from None
        self._vectors = np.delete(self.places, 2, axis=1)
        self._vectors[:, 0] /= head["score_scale"]
        self._noise = (self.places[:, 2] / head["score_scale"]) ** 2 / people["noise"]

        mean = weights @ self._vectors
        covariance = (self._vectors - mean).T * weights @ (self._vectors - mean)
        # Each person's own side is their camp's centre or, in one cloud, their place.
        self._sides = self._vectors[:, HABITS:]
        if "camps" in people:
            centres = sides(people)
            camps = np.square(self._sides[:, None] - centres).sum(2).argmin(1)
            self._sides, held = centres[camps], centres[np.unique(camps[weights > 0])]
        else:
            held = _cloud(mean[HABITS:], np.sqrt(covariance.diagonal()[HABITS:]))
        noise, known = np.array([[weights @ self._noise]]), np.array([[True]])
        self._whole = Seats(mean[None], covariance[None], noise, held[None], known)

    def __len__(self) -> int:
        """Count the people."""
        return len(self._index)

    def furthest(self, width: float) -> float:
        """Return the most that anyone departs on an item whose viewpoint is half the scale."""
        offset, slope = np.abs(self.places[:, :HABITS]).T
        views = np.linalg.norm(self._vectors[:, HABITS:], axis=1)
        return float((offset + width * (slope + views / 2)).max())

    def averages(self, width: float) -> "Averages":
        """Return all that scoring for the whole jury needs, which names nobody."""
        whole = [part.tolist() for part in self._whole]
        return Averages(self.checksum, whole, self.furthest(width))

    def seats(self, annotators: Annotators | None, rows: int) -> Seats:
        """Return the whole jury, or for each row the person that it names."""
        if annotators is None:
            return self._whole
        one = isinstance(annotators, str) or not isinstance(annotators, Iterable)
        names = [_key(name) for name in ([annotators] if one else _cells(annotators))]
        if not one and len(names) != rows:
            raise InputError(f"{rows} embeddings have {len(names)} annotators: give one for each")
        at = np.array([self._find(name) for name in names], int)
        alone, whole = at >= 0, np.array([not name for name in names], bool)
        if not (alone | whole).all():
            self._warn(sorted({names[row] for row in np.flatnonzero(~(alone | whole))}))
        everybody = sides(self._people)
        # A side that repeats changes nothing, so every row can have as many.
        held = np.where(
            whole[:, None, None], np.resize(self._whole.sides, everybody.shape), everybody
        )
        return Seats(
            np.where(alone[:, None], self._vectors[at], self._whole.mean),
            whole[:, None, None] * self._whole.covariance,
            np.where(alone[:, None], self._noise[at, None], self._whole.noise),
            np.where(alone[:, None, None], self._sides[at, None], held),
            (alone | whole)[:, None],
        )

    def _find(self, name: str) -> int:
        """Allow for the apostrophe that guards a name such as =x in a CSV file. Unknown is -1."""
        if name not in self._index and re.match(r"'?\s*[-=+@\uff1d\uff0b\uff0d\uff20]", name):
            name = name[1:] if name.startswith("'") else "'" + name
        return self._index.get(name, -1)

    def _warn(self, unknown: list[str]) -> None:
        text = f"unknown annotator {unknown[:8]}: the prediction for everybody stands in"
        folded = {_fold(name): name for name in self._index}
        for name in unknown:
            if meant := folded.get(_fold(name)):
                raise InputError(
                    f"the annotator {name!r} is unknown, and looks like {meant!r}: correct it, "
                    "and have your tools read ids as text"
                )
        warnings.warn(text, stacklevel=1)


class Averages(Jury):
    """A jury as a transformers folder keeps it: a few averages, and no person."""

    def __init__(self, checksum: str, whole: list[Any], departure: float) -> None:
        self.checksum, self._departure = checksum, departure
        self._whole = Seats(*map(np.array, whole))
        #: The arguments, which JSON can hold.
        self.stored = {"checksum": checksum, "whole": whole, "departure": departure}

    def __len__(self) -> int:
        return 1

    def furthest(self, width: float) -> float:
        """It was measured for the model's own scale."""
        return self._departure


def _fold(name: str) -> str:
    """Drop what tools and typists change in a name, as the binary does."""
    return "".join(filter(str.isalnum, name)).lower().lstrip("0") or name


def _read(given: StrPath | Frame, checksum: str, axes: int) -> tuple[dict[str, int], Array, Array]:
    """Return each name's row, the offset, slope, noise and axes, and weights that sum to one."""
    figures = ["offset", "slope", "noise", *(f"axis_{k + 1}" for k in range(axes))]
    columns = _columns(given, ["annotator", "model", "weight", *figures])
    if "model" not in columns and columns:
        raise InputError(
            f"it has no column 'model': keep it, or if it was made without MODEL, {_AGAIN}"
        )
    if not columns.get("model"):
        raise InputError("it names nobody; a jury needs one person or more, so loosen the filter")
    for row, made in enumerate(columns["model"], 1):
        if str(made).strip() != checksum:
            raise InputError(
                f"row {row} was placed by another model ({str(made)[:19]}, not {checksum[:19]}); "
                f"with this one, {_AGAIN}"
            )
    for name in ["annotator", *figures]:
        if name not in columns:
            raise InputError(f"it has no column {name!r}: keep it, or {_AGAIN}")
    index: dict[str, int] = {}
    for row, name in enumerate(map(_key, columns["annotator"])):
        if not name:
            raise InputError(
                f"row {row + 1} has no annotator; a tool may have taken an id such as NA for a "
                "gap, so have it read the column as text"
            )
        if index.setdefault(name, row) != row:
            raise InputError(
                f"{name!r} is in rows {index[name] + 1} and {row + 1}: keep one row for each "
                "person, and give a weight column to count some more"
            )
    # Nobody's noise is a whole number, so it shows how the file marks decimals.
    comma = any(isinstance(cell, str) and "," in cell for cell in columns["noise"])
    places = np.array([[_number(cell, comma) for cell in columns[name]] for name in figures]).T
    for row in np.flatnonzero(~(np.isfinite(places).all(1) & (places[:, 2] > 0))).tolist():
        raise InputError(f"row {row + 1} lacks a figure, or has no noise: drop it, or {_AGAIN}")
    weights = np.array([_number(cell, comma) for cell in columns.get("weight", [1] * len(index))])
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))).tolist():
        raise InputError(
            f"row {row + 1} has the weight {columns['weight'][row]!r}: write a number from zero "
            "up, or drop the row"
        )
    if not 0 < weights.sum() < math.inf:
        raise InputError(f"its weights sum to {weights.sum()}: give someone a weight such as 1")
    return index, places, weights / weights.sum()


def _columns(given: Any, wanted: list[str]) -> dict[str, list[Any]]:
    """Return those of the wanted columns that a file or a frame has."""
    if isinstance(given, str | os.PathLike):
        given = tables.read(Path(given))
    elif find([str(getattr(getattr(given, "index", None), "name", ""))], "annotator"):
        given = given.reset_index(drop=given.index.name in given)
    names = getattr(given, "column_names", getattr(given, "columns", given))
    if names is given and not isinstance(given, Mapping):
        raise InputError(f"a {type(given).__name__} is neither a path nor a table of columns")
    names = [name for name in names if isinstance(name, str)]
    if not find(names, "weight"):
        for name in filter(_means_weight, names):
            raise InputError(
                f'it has a column {name!r}, but weights are read from "weight": rename it so, '
                f"or to trait_{name} if it is no weight"
            )
    return {name: _cells(given[found]) for name in wanted if (found := find(names, name))}


def _means_weight(column: str) -> bool:
    """Tell a misspelt column of weights as the binary does: by one slip after the first letter."""
    name = column.strip().lower()
    slips = [
        f"{word[:k]}(.?{word[k + 1 :]}|.{word[k:]}|{word[k : k + 2][::-1]}{word[k + 2 :]})"
        for word in ("weight", "weights")
        for k in range(1, len(word))
    ]
    misspelt = re.fullmatch("|".join(slips), name) and not re.search(r"\d", name)
    return not name.startswith("trait_") and ("weight" in name or bool(misspelt))


def _cells(column: Any) -> list[Any]:
    """Return a column, an array or a tensor as a flat list."""
    if hasattr(column, "to_pylist"):
        return list(column.to_pylist())
    return list(
        np.asarray(column.tolist() if hasattr(column, "tolist") else list(column), object).flat
    )


def _number(cell: Any, decimal_comma: bool) -> float:
    if isinstance(cell, str):
        cell = cell.replace(",", ".") if decimal_comma else cell
        cell = {"true": 1, "false": 0}.get(cell.strip().lower(), cell)
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan


def _key(cell: Any) -> str:
    """Spell an id as the binary joins it: 7, "7.0" and " 7" are one, and "007" is another."""
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>")):
        return ""
    text = re.sub("[\u200b\ufeff\0]", "", re.sub("[\u00a0\u202f]", " ", str(cell)))
    text = unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()
    if whole := re.fullmatch(r"(-?\d+)(?:\.0+|,0)", text):
        return whole[1]
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+\d\d", text) and abs(x := float(text)) < 1e15:
        return str(int(x)) if x.is_integer() else text
    return text
