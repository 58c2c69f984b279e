"""Other libraries' tables as Arrow, and back. None of those libraries is imported to tell."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pluralrm.errors import InputError

#: A pandas or polars frame, a Dataset, an Arrow table, a dict of columns, a list of rows, or paths.
Data = Any
#: A polars frame where polars was given, and otherwise a pandas frame.
Frame = Any

RECIPE_PREFIX = "pluralrm.embedding."
_BATCH_ROWS = 4096


def is_a(value: object, library: str, *types: str) -> bool:
    """Say whether value has one of a library's types."""
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in types)


def is_path(value: object) -> bool:
    """Say whether value names a file, a folder or a pattern."""
    return isinstance(value, str | os.PathLike)


def is_table(value: object) -> bool:
    """Say whether value is some library's table."""
    return (
        isinstance(value, pa.Table | pa.RecordBatch | pa.RecordBatchReader)
        or is_a(value, "pandas", "DataFrame")
        or is_a(value, "polars", "DataFrame", "LazyFrame")
        or is_a(value, "datasets", "Dataset", "DatasetDict", "IterableDataset")
    )


def read(data: Data, name: str, split: str | None = None) -> pa.Table:
    """Return a table as Arrow, sharing its memory where it can. Errors call it name."""
    try:
        return _read(data, split)
    except (InputError, pa.ArrowException) as error:
        raise InputError(f"{name}: {error}") from None


def _read(data: Data, split: str | None) -> pa.Table:
    if is_a(data, "datasets", "DatasetDict", "IterableDatasetDict"):
        if (split or "train") not in data:
            raise InputError(f"there is no split {split or 'train'!r}: name one of {list(data)}")
        data = data[split or "train"]
    if is_a(data, "datasets", "Dataset", "IterableDataset"):
        # Its own table lacks any selection or shuffle.
        batches = list(data.with_format("arrow").iter(_BATCH_ROWS))
        if not batches:
            raise InputError("the data set has no rows")
        return pa.concat_tables(batches, promote_options="permissive")
    if is_a(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if is_a(data, "polars", "DataFrame", "LazyFrame"):
        return pa.table({series.name: column(series) for series in data.lazy().collect()})
    if isinstance(data, Mapping):
        return pa.table({str(name): column(values) for name, values in data.items()})
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _read({name: [row.get(name) for row in data] for name in names}, None)
    if is_table(data) or (hasattr(data, "__arrow_c_stream__") and not is_series(data)):
        return pa.table(data)
    raise InputError(
        f"this {type(data).__name__} is no table: give a pandas or polars frame, a Dataset, an "
        'Arrow table, paths, or a dict of columns such as {"embedding": X, "scores": Y}'
    )


def is_series(value: object) -> bool:
    """Say whether value is one column of a frame."""
    return is_a(value, "pandas", "Series", "Index") or is_a(value, "polars", "Series")


def _from_pandas(frame: Any) -> pa.Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    # A pivot table's columns are tuples.
    names = [
        "_".join(filter(None, map(str, n))) if type(n) is tuple else str(n) for n, _ in columns
    ]
    if len(set(names)) < len(names):
        raise InputError(f"two columns are called {max(names, key=names.count)!r}: rename one")
    recipe = {k: str(v) for k, v in frame.attrs.items() if str(k).startswith(RECIPE_PREFIX)}
    return pa.table([column(values) for _, values in columns], names, metadata=recipe)


def _from_polars(series: Any) -> pa.Array | pa.ChunkedArray:
    if series.dtype != sys.modules["polars"].Object:
        with contextlib.suppress(pa.ArrowException):  # Arrow lacks some of its types
            return series.to_arrow()
    return column(series.to_list())


def column(values: Any) -> pa.Array | pa.ChunkedArray:
    """Return a column as Arrow. A matrix is a list in each row.

    Cells that have no type in common become text, which the binary reads as it reads a CSV's.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_a(values, "polars", "Series"):
        return _from_polars(values)
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(f"{values!r:.40} is one value, where a column has one for each row")
    values = as_numpy(values)
    if isinstance(values, np.ndarray) and values.ndim > 1:
        flat = values.reshape(len(values) * values.shape[1], *values.shape[2:])
        cells = pa.array(flat) if flat.ndim == 1 and flat.dtype.kind == "f" else column(flat)
        return pa.FixedSizeListArray.from_arrays(cells, values.shape[1])
    if is_a(values, "pandas", "Series") and _holds_vectors(values):
        rows = values.to_numpy()
        starts = range(0, len(rows), _BATCH_ROWS)
        return pa.chunked_array([column(_stacked(rows[at : at + _BATCH_ROWS])) for at in starts])
    for cells in _spellings(values):
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            continue
    return pa.array([_text(cell) for cell in values], pa.large_binary()).view(pa.large_string())


def _holds_vectors(series: Any) -> bool:
    """Say whether every cell is a float array of one type and length."""
    first = series.iloc[0] if len(series) else None
    if (
        type(first) is not np.ndarray
        or first.ndim != 1
        or first.dtype.kind != "f"
        or not len(first)
    ):
        return False
    kind = (first.dtype, first.shape)
    return all(type(c) is np.ndarray and (c.dtype, c.shape) == kind for c in series.to_numpy())


def _stacked(rows: Any) -> Any:
    """Return vectors as a matrix. Mostly they are consecutive rows of one, and need no copy."""
    first = rows[0]
    start = first.__array_interface__["data"][0]
    consecutive = first.base is not None and all(
        row.base is first.base
        and row.flags.c_contiguous
        and row.__array_interface__["data"][0] == start + at * first.nbytes
        for at, row in enumerate(rows)
    )
    if not consecutive:
        return np.stack(rows)
    shape, strides = (len(rows), len(first)), (first.nbytes, first.itemsize)
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)


def _spellings(values: Any) -> Iterator[Any]:
    yield values
    yield [_plain(cell) for cell in values]


def as_numpy(value: Any) -> Any:
    """Return a PyTorch tensor as an array, and anything else as it is."""
    if not is_a(value, "torch", "Tensor"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.dtype == sys.modules["torch"].bfloat16 else tensor).numpy()


def _plain(cell: Any) -> Any:
    cell = as_numpy(cell)
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _text(cell: Any) -> bytes | None:
    cell = _plain(cell)
    if isinstance(cell, Mapping | list | tuple):
        keyed = {str(k): v for k, v in cell.items()} if isinstance(cell, Mapping) else cell
        cell = json.dumps(keyed, default=_json)
    return None if _is_missing(cell) else str(cell).encode(errors="replace")


def _json(value: Any) -> Any:
    plain = _plain(value)
    return None if _is_missing(plain) else str(value) if plain is value else plain


def _is_missing(cell: Any) -> bool:
    pandas = sys.modules.get("pandas")
    nulls = [None, pandas.NA, pandas.NaT] if pandas else [None]
    return any(cell is null for null in nulls) or (isinstance(cell, float) and cell != cell)


def write(table: pa.Table, path: Path) -> None:
    """Write uncompressed Arrow, whose embeddings the binary reads in place."""
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def is_polars(data: Data) -> bool:
    """Say whether results for this data should be polars frames."""
    return is_a(data, "polars", "DataFrame", "LazyFrame")


def frame(table: pa.Table, polars: bool) -> Frame:
    """Return a result as a frame."""
    if polars:
        import polars as pl

        return pl.DataFrame(table)
    import pandas as pd

    # A null would turn integer ids into floats, and booleans into objects.
    result = table.to_pandas()
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if values.null_count and values.type in nullable:
            result[name] = values.to_pandas(types_mapper=nullable.get)
    return result
