"""Scoring a Spark DataFrame: each partition streams through the pluralrm binary."""

import atexit
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import ArrayType, StringType, StructField, StructType, UserDefinedType

from pluralrm import keywords
from pluralrm.binary import find as find_binary
from pluralrm.columns import find
from pluralrm.errors import InputError

# Executors get this module's code with the task, so they need not install the package.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

StrPath = str | PathLike[str]

_CHATS = ("messages", "conversations")
_TEXTS = ("response", "completion", *_CHATS)


class _Shipped(NamedTuple):
    """An argument that is a file which Spark sends to the executors."""

    name: str


def score(
    items: DataFrame,
    model: StrPath,
    *,
    keep: Sequence[str] = (),
    group: str | None = None,
    mix: Mapping[str, float] | str | None = None,
    group_column: str | None = None,
    jury: StrPath | None = None,
    annotator_column: str | None = None,
    adapters: Sequence[StrPath] = (),
    group_features: StrPath | None = None,
    on_bad_row: str = "stop",
    precision: str = "f32",
    allow_embedding_mismatch: bool = False,
    allow_unknown: bool = False,
    embedding_options: Mapping[str, Any] | None = None,
    binary: StrPath | None = None,
    executor_binary: str | None = None,
) -> DataFrame:
    """Return the rows of `pluralrm score`, whose flags the options are named after.

    Items without an embedding are embedded on the executors, as by `pluralrm embed --like MODEL`
    with the flags in embedding_options. The files are on the driver, and Spark ships them.
    It ships the driver's binary too, unless executor_binary names one that the executors have.
    """
    program = find_binary() if binary is None else shutil.which(binary)
    if program is None:
        raise InputError(f"cannot find the program {binary}: correct binary=, or leave it out")
    if on_bad_row not in ("stop", "null"):
        raise InputError(f"on_bad_row={on_bad_row!r} is neither stop nor null")
    if isinstance(mix, Mapping):
        mix = ",".join(f"{name}={weight}" for name, weight in mix.items())
    if (group_column and jury) or (annotator_column and not jury):
        raise InputError("give annotator_column with a jury, and group_column without one")
    is_text = not find(items.columns, "embedding") and bool(
        embedding_options or find(items.columns, *_TEXTS)
    )
    inputs = _inputs(items, group_column or annotator_column, is_text)
    ids = {name: found for name in ("id", "prompt_id") if (found := find(items.columns, name))}
    kept = [name for name in _names(items, keep) if name not in ids.values()]
    # The binary reads meaning into columns' names, so those that only pass through get blank ones.
    carried = {f"carried{i}": name for i, name in enumerate([*ids.values(), *kept])}
    source = items.select(*inputs, *(_column(name).alias(to) for to, name in carried.items()))

    arguments: list[str | Path] = ["score", Path(model).absolute(), "-", "--format=arrow"]
    arguments += _flags({"group": group, "mix": mix, "precision": precision})
    arguments += ["--allow-embedding-mismatch"] * allow_embedding_mismatch
    arguments += ["--allow-unknown"] * allow_unknown
    for adapter in [adapters] if isinstance(adapters, str | PathLike) else adapters:
        arguments += ["--adapter", Path(adapter)]
    if group_features:
        arguments += ["--group-features", Path(group_features)]
    if jury:
        arguments += ["--jury", Path(jury)]
    unwanted = {
        "id": True,
        "prompt_id": "id" not in source.columns,
        "error": on_bad_row == "stop",
    }
    own = [f for f in _own_fields([program, *map(str, arguments)]) if not unwanted.get(f.name)]
    arguments += _flags({"on-bad-row": on_bad_row, "keep": ",".join(carried)})
    arguments += _flags({"group-column": group_column and "audience"})
    arguments += _flags({"annotator-column": annotator_column and "audience"})

    schema = StructType(own + [StructField(to, source.schema[to].dataType) for to in carried])
    calls = [arguments]
    if is_text:
        options = {name.replace("_", "-"): v for name, v in (embedding_options or {}).items()}
        calls.insert(0, ["embed", "-", "--like", arguments[1], "--format=arrow"])
        calls[0] += _flags({"on-bad-row": on_bad_row, **options})
    commands = [
        [
            _ship(items.sparkSession, argument) if isinstance(argument, Path) else argument
            for argument in [executor_binary or Path(program), *call]
        ]
        for call in calls
    ]
    scored = source.mapInArrow(functools.partial(_partition, commands, schema.names), schema)
    return _as_score_names(scored, [field.name for field in own], list(ids), kept)


def _flags(values: Mapping[str, Any]) -> list[str]:
    return [f"--{flag}={value}" for flag, value in values.items() if value]


def _column(name: str) -> Column:
    """Return the column of that very name, also if it holds a dot."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _names(items: DataFrame, wanted: Sequence[str]) -> list[str]:
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    for name in names:
        if name not in items.columns:
            raise InputError(f"there is no column {name!r}; the DataFrame has {items.columns}")
    return names


def _inputs(items: DataFrame, audience: str | None, is_text: bool) -> list[Column]:
    """Return the columns that the binary reads, under the names that it knows."""
    inputs = _texts(items) if is_text else [_embedding(items)]
    prompt = find(items.columns, "prompt", *_CHATS * is_text)
    if prompt and not find(items.columns, "prompt_id"):
        # The binary makes prompt_id of the prompt, or of the id where that is empty.
        found = find(items.columns, "id")
        item = _column(found) if found else sql.monotonically_increasing_id()
        inputs.append(item.cast("string").alias("id"))
        inputs += [] if is_text else [_column(prompt).alias("prompt")]
    if audience:
        inputs.append(_column(*_names(items, audience)).alias("audience"))
    return inputs


def _embedding(items: DataFrame) -> Column:
    [name] = _names(items, find(items.columns, "embedding") or "embedding")
    embedding = _column(name)
    if isinstance(items.schema[name].dataType, UserDefinedType):
        from pyspark.ml.functions import vector_to_array

        embedding = vector_to_array(embedding, "float32")
    return embedding.alias("embedding")


def _texts(items: DataFrame) -> list[Column]:
    """Return all that may be text, so that the binary can say which of it is not embedded."""
    return [
        _column(field.name)
        for field in items.schema
        if isinstance(field.dataType, StringType | ArrayType)
        and not find([field.name], "id", "prompt_id", "audience")
    ]


def _as_score_names(
    scored: DataFrame, own: list[str], ids: list[str], kept: list[str]
) -> DataFrame:
    """Name and order the columns as score does: the ids, the scores, the kept columns."""
    carried = [name for name in scored.columns if name not in own]
    sources = dict(zip(ids, carried, strict=False))
    if "prompt_id" not in own and "id" in sources:
        sources.setdefault("prompt_id", sources["id"])
    sources |= {name: name for name in own}
    for name, source in zip(kept, carried[len(ids) :], strict=True):
        while name.lower() in map(str.lower, sources):
            name = "input_" + name
        sources[name] = source
    return scored.select(*(_column(source).alias(name) for name, source in sources.items()))


def _own_fields(command: list[str]) -> list[StructField]:
    """Check the call on the driver, and learn the output's columns from a row that is bad."""
    probe = b'{"prompt_id": "p", "embedding": null}'
    done = subprocess.run([*command, "--on-bad-row=null"], input=probe, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        said = "\n".join(map(keywords.of("score", command[0]), said.splitlines()))
        raise (InputError if done.returncode == 2 else RuntimeError)(said)
    for line in said.splitlines():
        if "1 of 1 rows" not in line:
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)
    fields = from_arrow_schema(pa.ipc.open_stream(done.stdout).schema)
    return [StructField(field.name, field.dataType) for field in fields]


@functools.cache
def _staging() -> Path:
    folder = tempfile.mkdtemp(prefix="pluralrm-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _ship(spark: SparkSession, path: Path) -> _Shipped:
    """Send a copy named by its content: Spark holds one file of each name for good."""
    content = path.read_bytes()
    copy = _staging() / (hashlib.sha256(content).hexdigest()[:16] + path.suffix)
    if not copy.exists():
        copy.write_bytes(content)
        copy.chmod(0o755)
    spark.addArtifacts(str(copy), file=True)
    return _Shipped(copy.name)


def _partition(
    commands: list[list[str | _Shipped]], names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Score a partition on an executor, a few batches at a time."""
    from pyspark import SparkFiles  # pyspark-client, on the driver, has none

    batches = filter(len, batches)  # the binary refuses an input without rows
    first, task = next(batches, None), TaskContext.get()
    if first is None or task is None:
        return
    *embed, score = (
        [SparkFiles.get(part.name) if isinstance(part, _Shipped) else part for part in command]
        for command in commands
    )
    given = {field.name: field for field in first.schema}
    try:
        if embed:
            wanted = ["embedding", "audience", *(n for n in names if n.startswith("carried"))]
            wanted += ["id", "prompt"] * ("id" in given)
            embedded = _through(embed[0], task.cpus(), first, batches)
            batches = (b.select([n for n in wanted if n in b.schema.names]) for b in embedded)
            first = next(batches)
        for batch in _through(score, task.cpus(), first, batches):
            fields = [given.get(name, batch.schema.field(name)) for name in names]
            yield batch.select(names).cast(pa.schema(fields))
    except subprocess.CalledProcessError as error:
        raise RuntimeError(
            f"partition {task.partitionId()}, exit code {error.returncode}: {error.stderr}"
        ) from None


def _through(
    command: list[str], threads: int, first: pa.RecordBatch, rest: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Pipe batches through a command. It raises unless every row was read and answered."""
    failures: list[BaseException] = []

    def feed(pipe: IO[bytes]) -> None:
        try:
            with pipe, pa.ipc.new_stream(pipe, first.schema) as writer:
                writer.write_batch(first)
                for batch in rest:
                    writer.write_batch(batch)
        except BaseException as error:
            failures.append(error)

    pipe, command = subprocess.PIPE, [*command, f"--threads={threads}"]
    # These are for pluralrm-embed, which is beside this Python.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    env = os.environ | {"PATH": path, "OMP_NUM_THREADS": str(threads)}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=env)
        # The binary answers as it reads, so writing on this thread would fill both pipes.
        feeder = threading.Thread(target=feed, args=[process.stdin], daemon=True)
        feeder.start()
        try:
            with cast(IO[bytes], process.stdout) as answers:
                yield from pa.ipc.open_stream(answers)
        except (pa.ArrowInvalid, OSError) as error:  # the exit code and the log say why
            failures.append(error)
        except BaseException:  # as when Spark has rows enough for a limit
            process.kill()
            raise
        finally:
            process.wait()
        log.seek(0)
        said = log.read().decode(errors="replace")
    if failures and isinstance(failures[0], subprocess.CalledProcessError):
        raise failures[0]  # of the command before this one
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, stderr=said.strip())
    feeder.join()
    if failures:
        raise failures[0]
    sys.stderr.write(said)
