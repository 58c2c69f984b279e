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


def write_crowd(path: str, long_path: str, rows: str, dim: str) -> None:
    """Write embeddings with a falling spectrum, and simulated ratings that are partly nonlinear.

    The long file has those ratings and two more attributes, by 500 people in four groups who
    differ in harshness and on one axis.
    """
    import pyarrow.parquet  # here, so as not to slow the start of the peers

    rng, total, width, factors = np.random.default_rng(0), int(rows), int(dim), 256
    spectrum = np.arange(1, factors + 1) ** -0.5
    spectrum /= np.linalg.norm(spectrum)
    loadings = (spectrum[:, None] * rng.standard_normal((factors, width))).astype(np.float32)
    directions = np.sqrt(spectrum)[:, None] * rng.standard_normal((factors, 8))
    directions /= np.linalg.norm(directions, axis=0)
    harshness, view = 0.3 * rng.standard_normal((2, 500))
    types = {"embedding": pa.list_(pa.float32(), width), "scores": pa.list_(pa.float64(), RATINGS)}
    schema, long = pa.schema({"id": pa.int64()} | types), []
    with pa.ipc.new_file(path, schema) as writer:
        for first in range(0, total, RECORD_ROWS):
            ids = np.arange(first, min(total, first + RECORD_ROWS))
            z = rng.standard_normal((len(ids), factors), dtype=np.float32)
            x = z @ loadings + rng.standard_normal((len(z), width), dtype=np.float32) / 2
            f = (z @ directions).T[:, :, None]
            who = (rng.integers(500, size=(len(z), 1)) + np.arange(RATINGS) * 97) % 500
            mean = 0.6 * f[0] + 0.3 * np.abs(f[1]) + 0.2 * f[2] * f[3]
            mean = mean + 0.6 * rng.standard_normal(mean.shape) + harshness[who] + view[who] * f[4]
            noise = np.exp(0.2 * f[5]) * rng.standard_normal((3, *who.shape))
            y, b, c = mean + noise[0], mean / 2 + f[6] + noise[1], f[7] + noise[2]
            lists = [pa.FixedSizeListArray.from_arrays(a.ravel(), a.shape[1]) for a in (x, y)]
            writer.write_batch(pa.record_batch([ids, *lists], schema=schema))
            ratings = {"id": ids.repeat(RATINGS), "annotator": who, "group": who % 4}
            ratings |= {"score": y, "b": b, "c": c}
            long.append(pa.table({name: a.ravel() for name, a in ratings.items()}))
    pyarrow.parquet.write_table(pa.concat_tables(long), long_path)


def records(path: Path, column: str) -> list[Floats]:
    """Map a column of lists into memory, as one matrix for each record batch."""
    chunks = pa.ipc.open_file(pa.memory_map(str(path))).read_all()[column].chunks
    return [chunk.values.to_numpy().reshape(len(chunk), -1) for chunk in chunks]


def write_onnx(checkpoint: str, path: str) -> None:
    """Write the three layers of a checkpoint, less the units that they skip, as ONNX."""
    import onnx  # here, so as not to slow the start of the peers

    tensors, make = load_file(checkpoint), onnx.helper
    layers = [("shared", "x", "z"), ("mean_head", "h", "mean"), ("log_var_head", "h", "log_var")]
    read = tensors["mean_head.weight"].any(0) | tensors["log_var_head.weight"].any(0)
    for name in ("shared.weight", "shared.bias"):
        tensors[name] = tensors[name][read]
    for name in ("mean_head.weight", "log_var_head.weight"):
        tensors[name] = tensors[name][:, read]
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
    commands = {"panel": write_panel, "crowd": write_crowd, "onnx": write_onnx, "compare": compare}
    commands[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
