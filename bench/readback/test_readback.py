"""pyarrow, pandas, polars and safetensors read what pluralrm writes.

PLURALRM_BIN=/path/to/pluralrm pytest bench/readback
"""

import datetime
import decimal
import io
import os
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from pyarrow import feather

BINARY = os.environ.get("PLURALRM_BIN")
pytestmark = pytest.mark.skipif(not BINARY, reason="PLURALRM_BIN does not name the binary")

ROWS, DIM = 120, 6
TEXTS = ["plain", 'a, "b"\nc', "한국어 🙂", " padded ", "tab\there\u2028"]
CSV_OPTIONS = pyarrow.csv.ParseOptions(newlines_in_values=True)
READERS = {
    ("arrow", "pyarrow"): feather.read_table,
    ("arrow", "pandas"): pd.read_feather,
    ("arrow", "polars"): pl.read_ipc,
    ("parquet", "pyarrow"): pq.read_table,
    ("parquet", "pandas"): pd.read_parquet,
    ("parquet", "polars"): pl.read_parquet,
    ("jsonl", "pyarrow"): pyarrow.json.read_json,
    ("jsonl", "pandas"): lambda path: pd.read_json(path, lines=True, precise_float=True),
    ("jsonl", "polars"): pl.read_ndjson,
    ("csv", "pyarrow"): lambda path: pyarrow.csv.read_csv(path, parse_options=CSV_OPTIONS),
    ("csv", "pandas"): lambda path: pd.read_csv(path, float_precision="round_trip"),
    ("csv", "polars"): pl.read_csv,
}


def run(*args):
    return subprocess.run([BINARY, *map(str, args)], check=True, stdout=subprocess.PIPE).stdout


def cycle(values, kind=None):
    return pa.array([values[i % len(values)] for i in range(ROWS)], kind)


KEPT = {
    "small": cycle([-1, None, 7], pa.int8()),
    "huge": cycle([2**64 - 1, None], pa.uint64()),
    "single": cycle([0.1, None], pa.float32()),
    "flag": cycle([True, None, False]),
    "large_text": cycle(["é", "", None], pa.large_string()),
    "raw": cycle([b"\x00\xff", None]),
    "price": cycle([decimal.Decimal("-12.50"), None], pa.decimal128(9, 2)),
    "day": cycle([datetime.date(2024, 2, 29), None]),
    "when": cycle([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Asia/Seoul")),
    "naive": cycle([1_700_000_000_123_456, None], pa.timestamp("us")),
    "tags": cycle([["a", None], [], None]),
    "turns": cycle([[{"role": "user", "n": 1}, None], None]),
    "counts": cycle([[("a", 1)], [], None], pa.map_(pa.string(), pa.int32())),
    "pair": cycle([[1.0, 2.0], None], pa.list_(pa.float32(), 2)),
    "long_list": cycle([[1], None], pa.large_list(pa.int64())),
    "category": cycle(["x", None, "y"]).dictionary_encode(),
    "nothing": pa.nulls(ROWS),
}
RETYPED = {"arrow": {"category"}, "parquet": {"category", "pair", "long_list"}}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, DIM)).astype(np.float32)
    items = pa.table(
        {
            "id": 2**53 + np.arange(ROWS),
            "prompt_id": [f"p{i % 30}" for i in range(ROWS)],
            "embedding": list(x),
            "scores": list(x[:, :1] + rng.normal(size=(ROWS, 4))),
            "note": cycle(TEXTS),
            **KEPT,
        }
    )
    model, data = folder / "model.safetensors", folder / "items.arrow"
    feather.write_feather(items, data, chunksize=50)
    run("train", data, "-o", model, "--epochs", 3)
    return model, data, items


def stream(*args):
    return pa.ipc.open_stream(run(*args, "--format", "arrow")).read_all()


@pytest.mark.parametrize(("extension", "library"), READERS)
def test_every_reader_gets_the_same_values(job, tmp_path, extension, library):
    model, data, items = job
    out = tmp_path / f"out.{extension}"
    run("score", model, data, "--keep", "note", "-o", out)
    got = READERS[extension, library](out)
    want = stream("score", model, data)
    for name, source in [
        ("id", items),
        ("prompt_id", items),
        ("note", items),
        ("mean", want),
        ("contested", want),
    ]:
        assert np.asarray(got[name]).tolist() == source[name].to_pylist(), name


@pytest.mark.parametrize("command", ["score", "rank"])
@pytest.mark.parametrize("extension", ["arrow", "parquet"])
def test_kept_columns_survive(job, tmp_path, command, extension):
    model, data, items = job
    out = tmp_path / f"out.{extension}"
    run(command, model, data, "--keep", ",".join([*KEPT, "embedding"]), "-o", out)
    got = READERS[extension, "pyarrow"](out)
    got.validate(full=True)
    order = np.argsort(got["id"].to_numpy())
    for name in [*KEPT, "embedding"]:
        assert got[name].take(order).to_pylist() == items[name].to_pylist(), name
        assert name in RETYPED[extension] or got[name].type == items[name].type, name
    assert len(READERS[extension, "polars"](out)) == len(READERS[extension, "pandas"](out)) == ROWS


def test_polars_reads_the_stream(job):
    model, data, items = job
    got = pl.read_ipc_stream(io.BytesIO(run("score", model, data, "--format", "arrow")))
    assert got["id"].to_list() == items["id"].to_pylist()


def test_an_output_folder_is_a_data_set(job, tmp_path):
    model, _, items = job
    (tmp_path / "in").mkdir()
    for i in range(3):
        pq.write_table(
            items.select(["id", "embedding"]).slice(40 * i, 40),
            tmp_path / "in" / f"{i}.parquet",
        )
    out = tmp_path / "out"
    run("score", model, tmp_path / "in", "--output-dir", out)
    for read in (
        pq.read_table,
        pd.read_parquet,
        lambda folder: pl.read_parquet(folder / "*.parquet"),
    ):
        assert np.asarray(read(out)["id"]).tolist() == items["id"].to_pylist()


def test_rank_agrees_with_pandas(job):
    model, data, _ = job
    scores = stream("score", model, data).to_pandas().set_index("id")
    ranks = stream("rank", model, data, "--by", "quantile=0.1").to_pandas().set_index("id")["rank"]
    quantile = scores["mean"] - 1.2815515655446004 * scores["std"]
    want = quantile.groupby(scores["prompt_id"]).rank(method="first", ascending=False)
    assert ranks.sort_index().tolist() == want.tolist()


def test_safetensors_reads_the_checkpoint(job):
    model, data, items = job
    t = safetensors.numpy.load_file(model)
    hidden = np.maximum(
        np.array(items["embedding"].to_pylist()) @ t["shared.weight"].T + t["shared.bias"],
        0,
    )
    mean = hidden @ t["mean_head.weight"][0] + t["mean_head.bias"]
    np.testing.assert_allclose(stream("score", model, data)["mean"], mean, atol=1e-4)
