"""Do one job as a peer, and print its figures as JSON. Only that peer's library is imported."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .files import Floats, records

Scorer = Callable[[Floats], list[Floats]]


def load_scorer(model: Path, variant: str, threads: int) -> Scorer:
    if variant != "onnx":
        from . import torch_peer

        return torch_peer.scorer(model, variant)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    path = model.with_suffix(".onnx")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})


def steady_rates(score: Scorer, x: Floats, batch: int, seconds: float) -> list[float]:
    """Return the rows a second of passes over x; a pass that outlasts seconds is cut short."""
    rates: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(rates) < 2 or time.perf_counter() < deadline:
        began, done = time.perf_counter(), 0
        while done < len(x) and time.perf_counter() - began < seconds:
            done += len(score(x[done : done + batch])[0])
        rates.append(done / (time.perf_counter() - began))
    return rates


def score_file(score: Scorer, data: Path, out: Path) -> None:
    schema = pa.schema({"mean": pa.float32(), "std": pa.float32()})
    with pa.ipc.new_file(str(out), schema) as writer:
        for x in records(data, "embedding"):
            mean, log_var = score(x)
            writer.write_batch(pa.record_batch([mean[:, 0], np.exp(log_var[:, 0] / 2)], schema))


def time_default(variant: str, data: Path, recipe: dict[str, Any]) -> float:
    """Return the seconds to read, standardise and fit, once the library is loaded."""
    if variant == "ridge":
        from sklearn.linear_model import RidgeCV
    else:
        from .torch_recipe import fit
    began = time.perf_counter()
    x, y = (np.concatenate(records(data, column)) for column in ("embedding", "scores"))
    x -= x.mean(0)
    x /= np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    y = ((y - y.mean()) / y.std()).astype(np.float32)
    if variant == "ridge":
        targets = np.column_stack([y.mean(1), y.var(1, ddof=1)])
        RidgeCV(np.logspace(1, 6, 6), alpha_per_target=True).fit(x, targets)
    else:
        fit(x, y, recipe, bf16=variant == "bf16")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["default", "train", "steady", "score"])
    parser.add_argument("variant", choices=["default", "fused", "compile", "bf16", "onnx", "ridge"])
    parser.add_argument("--recipe", type=json.loads)
    for name in ("--data", "--model", "--out"):
        parser.add_argument(name, type=Path)
    for name in ("--hidden", "--batch", "--epochs", "--rows", "--threads"):
        parser.add_argument(name, type=int)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    a = parser.parse_args()

    if a.job == "default":
        print(json.dumps({"seconds": time_default(a.variant, a.data, a.recipe)}))
        return
    finished = True
    if a.job == "train":
        from .torch_peer import train

        rates, finished = train(a.data, a.out, a.variant, a.hidden, a.batch, a.epochs, a.seconds)
    elif a.job == "steady":
        x = np.concatenate(records(a.data, "embedding"))[: a.rows]
        rates = steady_rates(load_scorer(a.model, a.variant, a.threads), x, a.batch, a.seconds)
    else:
        score_file(load_scorer(a.model, a.variant, a.threads), a.data, a.out)
        return
    print(json.dumps({"rate": statistics.median(rates[1:] or rates), "finished": finished}))


if __name__ == "__main__":
    main()
