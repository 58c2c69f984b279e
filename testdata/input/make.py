"""Write one made-up table as other tools save it, for the tests of package data.

Item i of 20 has the id i, the prompt_id i // 2, the embedding (i + k / 4 for k
in 0..3) and i % 4 ratings. Rating k is (i + k) % 5 + 1, from annotator "a{k}" of
group "g{k % 2}". Needs numpy, openpyxl, pandas, polars, pyarrow and safetensors.
"""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import save_file

HERE = Path(__file__).parent
ROWS = range(20)
X = np.array([[i + k / 4 for k in range(4)] for i in ROWS], dtype=np.float32)
RATINGS: list[list[dict[str, Any]]] = [
    [{"score": (i + k) % 5 + 1, "annotator": f"a{k}", "group": f"g{k % 2}"} for k in range(i % 4)]
    for i in ROWS
]
KEYS: dict[str, Any] = {"id": list(ROWS), "prompt_id": [i // 2 for i in ROWS]}
LISTS: dict[str, Any] = {
    name + "s": [[r[name] for r in row] for row in RATINGS]
    for name in ("score", "annotator", "group")
}
PLAIN: dict[str, Any] = KEYS | LISTS | {"embedding": X.tolist()}


def path(name: str) -> str:
    file = HERE / name
    file.parent.mkdir(exist_ok=True)
    return str(file)


def arrow(name: str, columns: dict[str, Any], compression: str | None = None) -> None:
    table = pa.table(columns)
    new = pa.ipc.new_stream if name.endswith("s") else pa.ipc.new_file
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new(path(name), table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=13)


def parquet(name: str, columns: dict[str, Any], **options: Any) -> None:
    pq.write_table(
        pa.table(columns),
        path(name),
        row_group_size=13,
        write_statistics=False,
        **options,
    )


def whole_tables() -> None:
    """Files that each hold all of the table."""
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(X[:, None, :].copy())
    views = {
        "id": pa.array([str(i) for i in ROWS], pa.string_view()),
        "scores": pa.array(LISTS["scores"], pa.list_view(pa.uint16())),
        "embedding": pa.array(X.tolist(), pa.large_list_view(pa.float64())),
        "ignored": pa.RunEndEncodedArray.from_arrays([20], ["x"]),
        "too_new": pa.array(ROWS, pa.decimal32(5, 0)),
        "also_ignored": pa.UnionArray.from_sparse(pa.array([0] * 20, pa.int8()), [pa.array(ROWS)]),
    }
    arrow(
        "whole/views.arrow",
        KEYS | views | {k: LISTS[k] for k in ("annotators", "groups")},
    )
    arrow(
        "whole/records-lz4.arrows",
        KEYS | {"scores": RATINGS, "embedding": tensor},
        "lz4",
    )
    parquet("whole/records.parquet", KEYS | {"scores": RATINGS, "embedding": tensor})
    of_lists = [{name: LISTS[name][i] for name in LISTS} for i in ROWS]
    parquet(
        "whole/record-of-lists-v2.parquet",
        KEYS | {"scores": of_lists, "embedding": list(X.astype(np.float16))},
        data_page_version="2.0",
        compression="gzip",
    )
    encodings = {
        "id": "DELTA_BINARY_PACKED",
        "prompt_id": "BYTE_STREAM_SPLIT",
        "scores.list.element": "DELTA_BINARY_PACKED",
        "annotators.list.element": "DELTA_BYTE_ARRAY",
        "groups.list.element": "DELTA_LENGTH_BYTE_ARRAY",
        "embedding.list.element": "BYTE_STREAM_SPLIT",
    }
    for version, dtype in (("1.0", np.float32), ("2.0", np.float16)):
        parquet(
            f"whole/encodings-{version}.parquet",
            PLAIN | {"embedding": list(X.astype(dtype))},
            use_dictionary=False,
            column_encoding=encodings,
            data_page_version=version,
        )
    by_annotator = pa.array(
        [[(r["annotator"], r["score"]) for r in row] for row in RATINGS],
        pa.map_(pa.string(), pa.int8()),
    )
    mapped = KEYS | {
        "scores": by_annotator,
        "groups": LISTS["groups"],
        "embedding": X.tolist(),
    }
    parquet("whole/map.parquet", mapped, compression="zstd")
    frame = pl.DataFrame(PLAIN).with_columns(
        pl.col("embedding").cast(pl.Array(pl.Float32, 4)),
        pl.col("groups").cast(pl.List(pl.Categorical)),
    )
    frame.write_ipc(path("whole/polars-zstd.arrow"), compression="zstd")
    frame.write_parquet(path("whole/polars-lz4.parquet"), compression="lz4", statistics=False)
    frame.write_ipc_stream(path("whole/polars-lz4.arrows"), compression="lz4")
    arrays = {name: [np.array(row) for row in PLAIN[name]] for name in [*LISTS, "embedding"]}
    pd.DataFrame(KEYS | arrays).to_csv(path("whole/pandas-arrays.csv"))
    pd.DataFrame(PLAIN).to_json(path("whole/pandas.json"), orient="records")


def parts() -> None:
    """Ratings and embeddings in files of their own."""
    long = pd.DataFrame([{"id": i} | r for i in ROWS for r in RATINGS[i]])
    pd.DataFrame(KEYS).to_csv(path("apart/items.csv"), index=False)
    with pd.ExcelWriter(path("apart/ratings.xlsx")) as book:
        pd.DataFrame({"About": ["Made-up ratings"]}).to_excel(book, sheet_name="Notes")
        long.rename(columns=str.title).to_excel(book, sheet_name="Ratings", startrow=2, index=False)
    np.save(path("apart/fortran-big-endian.npy"), np.asfortranarray(X.astype(">f8")))
    np.savez_compressed(path("apart/packed.npz"), embeddings=X, other=np.arange(3))
    for name, rows in (("shard-2", slice(7)), ("shard-10", slice(7, 20))):
        tensors: dict[str, np.ndarray] = {
            "embeddings": X[rows].astype(np.float16),
            "labels": X[rows, :2].copy(),
        }
        save_file(tensors, path(f"apart/{name}.safetensors"))


def pairs() -> None:
    """Ten rows: item 2i chosen over item 2i + 1."""
    both = X.reshape(10, 2, 4)
    np.save(path("pairs/fortran.npy"), np.asfortranarray(both))
    save_file({"embeddings": both}, path("pairs/tensor.safetensors"))
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(both)
    parquet("pairs/tensor.parquet", {"embedding": tensor})
    arrow("pairs/tensor.arrow", {"embedding": tensor})
    arrow("pairs/nested.arrows", {"embedding": both.tolist()})
    arrow(
        "pairs/columns.arrow",
        {"chosen": list(both[:, 0]), "rejected": list(both[:, 1])},
    )


def rare() -> None:
    """UUIDs, a null record, an empty page of version 2, and checksums."""
    columns = {
        "id": pa.array([n.to_bytes(16, "big") for n in (1, 2)], pa.uuid()),
        "scores": [{"score": 2.5, "annotator": "w"}, None],
        "prompt": pa.array([None, None], pa.string()),
    }
    parquet(
        "rare/checked.parquet",
        columns,
        write_page_checksum=True,
        use_dictionary=False,
        data_page_version="2.0",
    )


def tiny_pages() -> None:
    """Pages of one value, some of them empty, and a ClassLabel of -1, which is no label."""
    labels = {"feature": {"names": ["no", "yes"], "_type": "ClassLabel"}, "_type": "List"}
    table = pa.table(
        {"scores": [[0, -1, 1][: i % 4] if i != 5 else None for i in range(8)]},
        metadata={"huggingface": json.dumps({"info": {"features": {"scores": labels}}})},
    )
    path = HERE / "rare" / "tiny-pages.parquet"
    pq.write_table(table, path, data_page_size=1, write_batch_size=1, data_page_version="2.0")


def types() -> None:
    """A value of each type, between two nulls."""
    moment = datetime(2024, 2, 29, 1, 2, 3, 500000)
    word = pa.dictionary(pa.int8(), pa.string())
    values = {
        "int8": (-3, pa.int8()),
        "uint64": (2**64 - 1, pa.uint64()),
        "float32": (0.1, pa.float32()),
        "bool": (True, pa.bool_()),
        "binary": (b"\xff\x00", pa.large_binary()),
        "decimal": (Decimal("-12.50"), pa.decimal128(9, 2)),
        "date": (moment.date(), pa.date32()),
        "time": (moment.time(), pa.time64("us")),
        "timestamp": (moment, pa.timestamp("ms", "UTC")),
        "view": ("longer than twelve bytes", pa.string_view()),
        "word": ("a", word),
        "words": (["a", None, "a"], pa.list_(word)),
        "lists": ([[1], [], None, [None, 2]], pa.large_list(pa.list_(pa.int32()))),
        "map": ([("k", 1)], pa.map_(pa.string(), pa.int64())),
        "record": ({"a": [{"b": 1}, None], "c": "d"}, None),
    }
    columns = {name: pa.array([None, value, None], typ) for name, (value, typ) in values.items()}
    arrow("rare/types.arrow", columns)
    parquet("rare/types.parquet", columns)


if __name__ == "__main__":
    whole_tables()
    parts()
    pairs()
    rare()
    tiny_pages()
    types()
