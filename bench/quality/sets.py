"""Rated items as arrays, and the folds that every method is judged on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import feather

Array = NDArray[Any]
Columns = dict[str, Array]

# Recipes are compared within the folds before this one.
FIRST_UNTOUCHED_FOLD = 3


@dataclass(frozen=True)
class Items:
    """A table in the product's input layout. Ratings are flat, in item order."""

    table: pa.Table

    @staticmethod
    def read(path: Path) -> "Items":
        return Items(feather.read_table(path))

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def take(self, rows: Array) -> "Items":
        return Items(self.table.take(rows))

    def column(self, name: str) -> Array:
        return np.asarray(self.table[name].to_numpy())

    def flat(self, name: str) -> Array:
        """Return a list column's values end to end."""
        return np.asarray(pc.list_flatten(self.table[name]).to_numpy())

    def replace(self, name: str, column: pa.Array) -> "Items":
        rest = self.table.select([c for c in self.table.column_names if c != name])
        return Items(rest.append_column(name, column))

    def with_ratings(self, keep: Array | None = None, **flat: Array) -> "Items":
        """Replace per-rating columns, keep some ratings, and drop items left with none."""
        keep = np.ones(len(self.y), dtype=bool) if keep is None else keep
        counts = np.bincount(self.item[keep], minlength=len(self))
        offsets = np.concatenate([[0], np.cumsum(counts)])
        items = self
        for name in ("scores", "annotators", "groups"):
            if name in self.table.column_names:
                values = flat[name] if name in flat else self.flat(name)
                items = items.replace(name, pa.ListArray.from_arrays(offsets, values[keep]))
        return items.take(np.flatnonzero(counts))

    @cached_property
    def x(self) -> Array:
        return self.flat("embedding").astype(np.float64).reshape(len(self), -1)

    @cached_property
    def y(self) -> Array:
        return self.flat("scores").astype(np.float64)

    @cached_property
    def group(self) -> Array:
        """Each rating's group; empty where it has none."""
        return np.array([name or "" for name in self.flat("groups")], dtype=object)

    @cached_property
    def count(self) -> Array:
        return np.asarray(pc.list_value_length(self.table["scores"]).to_numpy())

    @cached_property
    def item(self) -> Array:
        """Each rating's row."""
        return np.repeat(np.arange(len(self)), self.count)

    @cached_property
    def prompt(self) -> Array:
        return np.unique(self.column("prompt_id"), return_inverse=True)[1]

    @cached_property
    def fold(self) -> Array:
        return self.column("fold")

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.total(self.y) / self.count)

    @cached_property
    def spread(self) -> Array:
        """Each item's mean squared deviation (n)."""
        return np.asarray(self.total((self.y - self.mean[self.item]) ** 2) / self.count)

    @cached_property
    def variance(self) -> Array:
        """Each item's variance among annotators (n-1); NaN with one rating."""
        others = np.where(self.count > 1, self.count - 1, np.nan)
        return np.asarray(self.spread * self.count / others)

    def total(self, per_rating: Array) -> Array:
        """Sum a value of each rating over its item."""
        return np.bincount(self.item, per_rating, minlength=len(self))

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield the training rows and the test rows of each fold."""
        for fold in np.unique(self.fold):
            yield np.flatnonzero(self.fold != fold), np.flatnonzero(self.fold == fold)


Method = Callable[[Items, Items], Columns]


def out_of_fold(method: Method, items: Items) -> Columns:
    """Predict every row from the other folds, in the order of the items.

    A column that some fold lacks, such as a rare group's, is NaN there.
    """
    parts, order = [], []
    for train, test in items.splits():
        parts.append(method(items.take(train), items.take(test)))
        order.append(test)
    back = np.argsort(np.concatenate(order))
    gaps = [np.full(len(rows), np.nan) for rows in order]
    return {
        name: np.concatenate([p.get(name, gap) for p, gap in zip(parts, gaps, strict=True)])[back]
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def cached(path: Path, compute: Callable[[], Columns]) -> Columns:
    """Return the arrays saved at path, computing them if there are none."""
    if not path.exists():
        columns: dict[str, Any] = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, **columns)
        partial.replace(path)
    with np.load(path) as saved:
        return dict(saved)
