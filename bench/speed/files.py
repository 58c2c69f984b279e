"""Write the benchmark's inputs and compare its outputs, in a process of their own.

A child's peak memory starts from its parent's, so the parent imports nothing heavy.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors.numpy import load_file

RATINGS = 5
RECORD_ROWS = 1024
Floats = NDArray[np.float32]


def write_panel(path: str, rows: str, dim: str) -> None:
    """Write normal embeddings, with simulated ratings that follow the first dimension."""
    rng, total, width = np.random.default_rng(0), int(rows), int(dim)
    types = {"embedding": pa.list_(pa.float32(), width), "scores": pa.list_(pa.float32(), RATINGS)}
    schema = pa.schema(types)
    with pa.ipc.new_file(path, schema) as writer:
        for first in range(0, total, RECORD_ROWS):
            x = rng.standard_normal((min(RECORD_ROWS, total - first), width), dtype=np.float32)
            y = x[:, :1] + rng.standard_normal((len(x), RATINGS), dtype=np.float32)
            columns = [pa.FixedSizeListArray.from_arrays(a.ravel(), a.shape[1]) for a in (x, y)]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def records(path: Path, column: str) -> list[Floats]:
    """Map a column of lists into memory, as one matrix for each record batch."""
    chunks = pa.ipc.open_file(pa.memory_map(str(path))).read_all()[column].chunks
    return [chunk.values.to_numpy().reshape(len(chunk), -1) for chunk in chunks]


def write_onnx(checkpoint: str, path: str) -> None:
    """Write the three layers of a checkpoint, and nothing else, as an ONNX model."""
    import onnx  # here, so as not to slow the start of the peers

    tensors, make = load_file(checkpoint), onnx.helper
    layers = [("shared", "x", "z"), ("mean_head", "h", "mean"), ("log_var_head", "h", "log_var")]
    nodes = [
        make.make_node("Gemm", [source, f"{name}.weight", f"{name}.bias"], [result], transB=1)
        for name, source, result in layers
    ]
    nodes.insert(1, make.make_node("Relu", ["z"], ["h"]))
    names = [f"{name}.{part}" for name, _, _ in layers for part in ("weight", "bias")]
    widths = {"x": tensors["shared.weight"].shape[1], "mean": 1, "log_var": 1}
    source, *results = (
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
        for name, width in widths.items()
    )
    weights = [onnx.numpy_helper.from_array(tensors[name], name) for name in names]
    graph = make.make_graph(nodes, "head", [source], results, weights)
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), path)


def compare(*paths: str) -> None:
    """Print how far apart two files' means are, in standard deviations of the first's."""
    ours, theirs = (pa.ipc.open_file(path).read_all()["mean"].to_numpy() for path in paths)
    print(json.dumps({"gap": float(np.abs(ours - theirs).max() / ours.std())}))


if __name__ == "__main__":
    command = {"panel": write_panel, "onnx": write_onnx, "compare": compare}[sys.argv[1]]
    command(*sys.argv[2:])  # type: ignore[operator]
