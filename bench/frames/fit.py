"""Time pluralrm.fit on tables in memory against `pluralrm train` on a file of the same rows."""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import datasets
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
from pluralrm import binary, fit

T = TypeVar("T")


def panel(rows: int, dim: int) -> pa.Table:
    """Simulate five ratings of each item, with a prompt and a response of usual length."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, dim), np.float32)
    scores = x[:, :1] + np.exp(0.3 * x[:, 1:2]) * rng.normal(size=(rows, 5))
    return pa.table(
        {
            "prompt": [f"prompt {i // 4} " * 15 for i in range(rows)],
            "response": [f"response {i} " * 40 for i in range(rows)],
            "scores": scores.tolist(),
            "embedding": pa.FixedSizeListArray.from_arrays(x.ravel(), dim),
        }
    )


def timed(job: Callable[[], T]) -> tuple[T, float, float, float]:
    """Return a job's result, its wall seconds, and the CPU seconds here and in the binary."""
    before, start = os.times(), time.perf_counter()
    result = job()
    spent = np.subtract(os.times(), before)
    return result, time.perf_counter() - start, spent[0] + spent[1], spent[2] + spent[3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--dim", type=int, default=384)
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = panel(args.rows, args.dim)
    kinds = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow, "Dataset": datasets.Dataset}

    print("from          wall s  Python CPU s  binary CPU s  CPU ratio  same bytes")
    with tempfile.TemporaryDirectory() as folder:
        items, model = Path(folder, "items.arrow"), Path(folder, "model.safetensors")
        pyarrow.feather.write_feather(table, items, compression="uncompressed")
        command = [binary.find(), "train", str(items), f"-o={model}", f"--threads={args.threads}"]
        _, wall, _, base = timed(partial(subprocess.run, command, capture_output=True, check=True))
        print(f"command line  {wall:6.1f}  {'':12}  {base:12.2f}", flush=True)
        for name, convert in kinds.items():
            result, wall, own, its = timed(
                partial(fit, convert(table), threads=args.threads, quiet=True)
            )
            same, ratio = Path(result).read_bytes() == model.read_bytes(), (own + its) / base
            print(
                f"{name:12}  {wall:6.1f}  {own:12.2f}  {its:12.2f}  {ratio:9.3f}  {same}",
                flush=True,
            )


if __name__ == "__main__":
    main()
