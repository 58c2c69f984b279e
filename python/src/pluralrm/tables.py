"""Reading a small table, such as a jury, without the binary."""

import codecs
import csv
import io
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pluralrm.errors import InputError


def read(path: Path) -> dict[str, list[Any]]:
    """Return the columns of Arrow, Parquet, JSON or delimited text, told by the content."""
    try:
        content = path.read_bytes()
        for magic, table in (
            (b"PAR1", pq.read_table),
            (b"ARROW1", lambda source: pa.ipc.open_file(source).read_all()),
            (b"\xff\xff\xff\xff", lambda source: pa.ipc.open_stream(source).read_all()),
        ):
            if content.startswith(magic):
                return dict(table(pa.BufferReader(content)).to_pydict())
        rows = _rows(_decode(content).strip())
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except (pa.ArrowException, csv.Error, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"it cannot be read as CSV, JSON, Arrow or Parquet: {error}") from None


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252")


def _rows(text: str) -> list[dict[str, Any]]:
    if text.startswith("["):
        return list(json.loads(text))
    if text.startswith("{"):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    # Every cell stays text, so that 007 stays 007.
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    records = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    header, *body = ([cell.strip() or None for cell in cells] for cells in records)
    if len(names := list(filter(None, header))) > len(set(names)):
        raise ValueError("two columns have one name")
    for number, cells in enumerate(body, 1):
        if any(cells[len(header) :]):
            raise ValueError(f"row {number} has more cells than the header")
    pairs = (zip(header, cells, strict=False) for cells in body if any(cells) and cells != header)
    return [{name: cell for name, cell in row if name} for row in pairs]
