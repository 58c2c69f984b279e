"""Reading rows of text in batches, and writing a file whole or not at all."""

import codecs
import contextlib
import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pluralrm.atomic import replacing
from pluralrm.errors import InputError

BATCH_ROWS = 1024
OUTPUT_SUFFIXES = (".arrow", ".feather", ".parquet")

#: Says whether these column names are those of a table to embed.
HeaderTest = Callable[[Sequence[str]], bool]


def read(path: Path, is_header: HeaderTest) -> Iterator[pa.RecordBatch]:
    """Yield the rows of Arrow, Parquet, JSON or delimited text, told by the content."""
    try:
        with path.open("rb") as file:
            magic = file.read(6)
        if magic.startswith(b"PAR1"):
            batches = pq.ParquetFile(path).iter_batches(BATCH_ROWS)
        elif magic == b"ARROW1":
            reader = pa.ipc.open_file(pa.memory_map(str(path)))
            batches = map(reader.get_batch, range(reader.num_record_batches))
        elif magic.startswith(b"\xff\xff\xff\xff"):
            batches = pa.ipc.open_stream(pa.memory_map(str(path)))
        else:
            batches = [_text_table(_decode(path.read_bytes()), is_header)]
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                yield batch.slice(start, BATCH_ROWS)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"the file is damaged: {error}") from None


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if content[1:2] == b"\0" and content[3:4] == b"\0":
        return content.decode("utf-16-le")
    if b"\0" in content[:64]:
        raise InputError(
            "this is not Arrow, Parquet, JSON Lines or CSV: unpack it, or save it as one"
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252")


def _text_table(text: str, is_header: HeaderTest) -> pa.RecordBatch:
    is_json = re.match(r"\s*(\[\s*)?\{", text)
    rows = _json_rows(text) if is_json else _delimited_rows(text, is_header)
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.record_batch({name: _array([row.get(name) for row in rows]) for name in names})


def _array(values: list[Any]) -> pa.Array:
    """Return a typed column, or where values have no type in common, their JSON."""
    with contextlib.suppress(pa.ArrowException, OverflowError):
        return pa.array(values)
    return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])


def _json_rows(text: str) -> list[dict[str, Any]]:
    """Read objects that follow one another, or stand in one array."""
    rows: list[Any] = []
    decoder, value_start, at = json.JSONDecoder(), re.compile(r"[^\s\ufeff]"), 0
    while found := value_start.search(text, at):
        try:
            value, at = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not JSON: {error.msg}") from None
        rows += value if isinstance(value, list) else [value]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(f"row {number} is not a JSON object")
    return rows


def _delimited_rows(text: str, is_header: HeaderTest) -> list[dict[str, Any]]:
    """Read every cell as text, so that 007 stays 007. The binary reads numbers in text."""
    csv.field_size_limit(2**31 - 1)

    def records(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)
        try:
            yield from (cells for cells in reader if any(cell.strip() for cell in cells))
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}; check the quotes") from None

    # A title may stand above the header. Where nothing fits, the caller names the columns.
    headers = [
        (is_header(cells), -at, len(cells), delimiter)
        for delimiter in ",;\t|"
        for at, cells in enumerate(itertools.islice(records(delimiter), 20))
    ]
    if not headers:
        return []
    _, above, _, delimiter = max(headers, key=lambda header: header[:3])
    header, *body = itertools.islice(records(delimiter, strict=True), -above, None)
    names = [name.strip() for name in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"two columns are called {name!r}: rename one")
    rows = []
    for number, cells in enumerate(body, 1):
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"row {number} has {len(cells)} cells and the header {len(names)}: "
                f"quote any text that holds {delimiter!r}"
            )
        if cells != header:  # as where files were joined end to end
            pairs = itertools.zip_longest(names, cells)
            rows.append({name: cell or None for name, cell in pairs if name})
    return rows


def write(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    """Write Arrow or Parquet, by the name. If that fails, an earlier file is untouched."""
    with replacing(path) as file:
        first = next(batches)
        writer = pq.ParquetWriter if path.suffix.lower() == ".parquet" else pa.ipc.new_file
        with writer(file, first.schema) as out:
            for batch in itertools.chain([first], batches):
                out.write_batch(batch)
