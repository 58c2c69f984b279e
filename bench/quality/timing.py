"""Wall-clock time of a default `train`, beside the reference recipe in PyTorch.

The data is the first 2,500 items of opinions under the word vectors (1,200 dimensions),
without their groups. Ours is the whole process, from reading the file to writing the
checkpoint. PyTorch's is training alone, with the library loaded and the data in memory.
Each is the best of three runs, taken in turn, on all cores. Use a quiet machine.
"""

import os
import time
from collections.abc import Callable

import numpy as np

from .peers import reference
from .sets import Items
from .study import OURS, Study, heading, table

RIVAL = "reference, default Adam"


def run(study: Study) -> None:
    heading("Time to train")
    items = Items(study.load("opinions", "words").table.drop_columns("groups").slice(0, 2500))
    product, one = study.product, items.take(np.arange(1))
    file, model = product.write(items), product.path(".safetensors")
    runs: dict[str, Callable[[], object]] = {
        OURS: lambda: product.call("train", file, "-o", model, *product.train_flags),
        RIVAL: lambda: reference(items, one, fused=False),
        "reference, fused Adam": lambda: reference(items, one),
    }
    best = dict.fromkeys(runs, np.inf)
    for _ in range(3):
        for name, call in runs.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    table(
        f"2,500 items of 1,200 dimensions, on {os.cpu_count()} cores:",
        ["Method", "Seconds"],
        ([name, f"{seconds:.1f}"] for name, seconds in best.items()),
    )
    study.verdict(
        best[OURS] < best[RIVAL],
        "a default run takes less time than the reference recipe",
        f"{best[OURS] / best[RIVAL]:.2f} of its time",
    )
