"""Juries: the people of a table that `pluralrm annotators MODEL` wrote, as an audience."""

import math
import os
import re
import tempfile
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pluralrm import binary, frames
from pluralrm.checkpoint import StrPath
from pluralrm.errors import InputError

#: A person's vector is their offset and their slope, and then their place on each axis.
HABITS = 2

AGAIN = "make it again with: pluralrm annotators MODEL DATA -o jury.csv"

Array = NDArray[np.float64]
Row = dict[str, Any]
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

    def __init__(self, rows: list[Row], head: Mapping[str, Any], width: float) -> None:
        """Take the rows for one head, whose rating scale is so wide."""
        self.checksum: str = rows[0]["model"]
        self._people = people = head["people"]
        self._index = {row["annotator"]: at for at, row in enumerate(rows)}
        figures = ["offset", "slope", "noise", *(f"axis_{k + 1}" for k in range(people["axes"]))]
        self.places = np.array([[row.get(name) for name in figures] for row in rows], float)
        if not (np.isfinite(self.places).all() and self.places[:, 2].all()):
            raise InputError(f"a juror lacks one of {figures}, or has no noise: {AGAIN}")
        weights = np.array([row["weight"] for row in rows])
        if not 0 < weights.sum() < math.inf:
            raise InputError(
                f"the jury's weights sum to {weights.sum()}: give someone a weight of 1"
            )
        weights /= weights.sum()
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
        offset, slope = np.abs(self.places[:, :HABITS]).T
        views = np.linalg.norm(self._vectors[:, HABITS:], axis=1)
        #: The most that anyone departs on an item whose viewpoint is half the scale.
        self.furthest = float((offset + width * (slope + views / 2)).max())

    def __len__(self) -> int:
        """Count the people."""
        return len(self._index)

    def stored(self) -> dict[str, Any]:
        """Return, for JSON, all that scoring for the whole jury needs, which names nobody."""
        whole = [part.tolist() for part in self._whole]
        return {"checksum": self.checksum, "whole": whole, "departure": self.furthest}

    def seats(
        self, annotators: Annotators | None, rows: int, others: Iterable["Jury"] = ()
    ) -> Seats:
        """Return the whole jury, or for each row the person that it names.

        A person who is only in the other juries gets the pooled head without a warning.
        """
        if annotators is None:
            return self._whole
        one = isinstance(annotators, str) or not isinstance(annotators, Iterable)
        names = [_key(name) for name in ([annotators] if one else _cells(annotators))]
        if not one and len(names) != rows:
            raise InputError(f"{rows} embeddings have {len(names)} annotators: give one for each")
        at = np.array([self._find(name) for name in names], int)
        alone, whole = at >= 0, np.array([not name for name in names], bool)
        absent = {names[row] for row in np.flatnonzero(~(alone | whole))}
        if unknown := [name for name in absent if all(j._find(name) < 0 for j in others)]:
            self._warn(sorted(unknown))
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
        self.checksum, self.furthest, self._index = checksum, departure, {"": 0}
        self._whole = Seats(*map(np.array, whole))


class Juries(Jury):
    """A jury for each of several attributes that know of annotators."""

    def __init__(self, checksum: str, each: dict[str, Jury]) -> None:
        self.checksum, self.each = checksum, each
        self._index = {name: 0 for jury in each.values() for name in jury._index}

    def stored(self) -> dict[str, Any]:
        """Return that of each."""
        return {"checksum": self.checksum, "each": {n: j.stored() for n, j in self.each.items()}}


def restored(stored: dict[str, Any]) -> Jury:
    """Return the jury that Jury.stored gave."""
    if "each" not in stored:
        return Averages(**stored)
    return Juries(stored["checksum"], {name: restored(j) for name, j in stored["each"].items()})


def _fold(name: str) -> str:
    """Drop what tools and typists change in a name, as the binary does."""
    return "".join(filter(str.isalnum, name)).lower().lstrip("0") or name


def read(given: StrPath | Frame) -> list[Row]:
    """Return the rows of a jury's file or table, as the binary reads them."""
    with tempfile.TemporaryDirectory(prefix=binary.SCRATCH) as folder:
        if isinstance(given, str | os.PathLike):
            path = Path(given)
        else:
            frames.write(frames.read(given, "jury"), path := Path(folder, "jury"))
        arguments = ["annotators", f"--jury={path}", "--format=arrow"]
        rows = binary.run(arguments, binary.Messages(quiet=True, respell=str))
    return list(pa.ipc.open_stream(rows).read_all().to_pylist())


def _cells(column: Any) -> list[Any]:
    """Return a column, an array or a tensor as a flat list."""
    if hasattr(column, "to_pylist"):
        return list(column.to_pylist())
    return list(
        np.asarray(column.tolist() if hasattr(column, "tolist") else list(column), object).flat
    )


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
