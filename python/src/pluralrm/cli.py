"""pluralrm-embed: a table of text to a table that pluralrm trains on or scores."""

import argparse
import base64
import glob
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import pyarrow as pa

from pluralrm import binary, checkpoint, pipe, tables
from pluralrm.errors import InputError
from pluralrm.text import MODEL_MARK

if TYPE_CHECKING:
    from torch import Tensor

    from pluralrm.embedder import Embedder
    from pluralrm.resume import Cache

DESCRIPTION = """\
Embed each row's prompt and response with a local Hugging Face model.

DATA is whatever `pluralrm embed` reads. It has a column response, or messages,
or chosen and rejected, and may have prompt. The output keeps every column, adds
embedding and tokens, and records the settings, which train puts in the model's card.

The default recipe suits itself to the model, so its name is all that you need. Some
rows also get junk_embeddings: corrupted copies, from which train learns to floor junk.

After a failure or an interrupt, repeat the command: no text is embedded twice.
"""
EXAMPLES = """\
examples:
  pluralrm-embed rated.csv --embedding-model sentence-transformers/all-MiniLM-L6-v2 -o rated.arrow
  pluralrm-embed candidates.jsonl --like model.safetensors -o candidates.arrow
"""
SETTINGS = ("pooling", "template", "normalized", "max_tokens")
RUNNING = ("device", "dtype", "batch_tokens", "trust_remote_code")
JUNK_COPIES = 1200
# The flags that the binary gets, since it reads the files.
READING = ("column", "where", "split", "encoding", "header", "explode", "on_bad_row")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pluralrm-embed",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help=".arrow or .parquet")
    _add_recipe(parser)
    copies = f"also embed up to N corrupted responses (default: {JUNK_COPIES}, or none with --like)"
    add("--junk-copies", metavar="N", type=int, help=copies)
    for flag, value, meaning in [
        ("--column", "NAME=COLUMN", "read a column from another, as in response=answer"),
        ("--where", "CONDITION", "read only the rows that meet COLUMN=V[,V] or COLUMN!=V"),
        ("--split", "NAME", "a folder's split (default: train), or a workbook's sheet"),
        ("--header", "LINE", "of a text file's header, or none"),
        ("--explode", "LISTS", "make a row of each element of these parallel lists"),
        ("--encoding", "NAME", "of text files that are not UTF-8, such as shift_jis"),
    ]:
        add(flag, metavar=value, action="append", default=[], help=meaning)
    bad = "at a row without text (default: stop)"
    add("--on-bad-row", choices=["stop", "skip"], action="append", default=[], help=bad)
    add("--strict", action="store_true", help="stop at a doubtful reading, instead of warning")
    kept = "keep every vector for later runs (default: OUT.resume, until the run is whole)"
    add("--cache", metavar="FILE", type=Path, help=kept)
    _add_running(parser)
    return parser


def _add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", help="such as cuda:1 or mps (default: cuda if there is one, else cpu)")
    add("--dtype", default="float32", help="float32 (default), bfloat16 or float16")
    trust = "let the model run the Python code that comes with it"
    add("--trust-remote-code", action="store_true", help=trust)
    add("--batch-tokens", metavar="N", type=int, default=4096, help="in a batch (default: 4096)")
    add("--threads", metavar="N", type=int, default=0, help="on the CPU (default: all)")


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--like", metavar="MODEL", help="embed as this checkpoint's training data was")
    add("--embedding-model", metavar="NAME", help="a model on the hub, or its folder")
    add(
        "--pooling",
        choices=["layers", "own", "mean", "last-token", "cls", "response-mean"],
        metavar="NAME",
        help="layers, the default recipe; or one vector, as a server gives: own (as the model's "
        "files say), mean, last-token or cls",
    )
    add(
        "--template",
        metavar="TEXT",
        type=lambda template: template.replace("\\n", "\n"),
        help=r"with {prompt}, {response}, \n, and {+} between parts to embed apart; or the word "
        "chat (default: to suit the model)",
    )
    add(
        "--normalize",
        dest="normalized",
        action=argparse.BooleanOptionalAction,
        help="give one vector, scaled to length 1 or not",
    )
    most = "the most tokens to read at once (default: as the model's files say)"
    add("--max-tokens", metavar="N", type=int, help=most)


def _answer_pipe(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("pluralrm-embed --pipe")
    _add_recipe(parser)
    _add_running(parser)
    args = parser.parse_args(argv)
    pipe.answer(lambda: _embedder(args))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code, which means what the binary's does."""
    try:
        run(argv)
    except KeyboardInterrupt:
        print("pluralrm-embed: interrupted", file=sys.stderr)
        return 130
    except (
        InputError,
        OSError,
        RuntimeError,
        MemoryError,
        pa.ArrowException,
        sqlite3.Error,
    ) as error:
        print(f"pluralrm-embed: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def run(argv: Sequence[str] | None = None) -> None:
    """Run the command, and raise what main turns into an exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["--pipe"]:
        return _answer_pipe(words[1:])
    if gone := {"--and", "--layer"} & {word.partition("=")[0] for word in words}:
        raise InputError(
            f"leave {min(gone)} out: the default recipe reads several layers of one model"
        )
    args = _parser().parse_args(words)
    cache_path = args.cache or args.output.with_name(args.output.name + ".resume")
    _check_output(args.output, [*args.data, args.like])
    if cache_path.resolve() == args.output.resolve():
        raise InputError(f"{cache_path} is named for two outputs; give each a file of its own")
    with tempfile.TemporaryFile(dir=args.output.parent) as table:
        _read(args, table)  # a wrong file is refused before a model is fetched
        embedder = _embedder(args)

        from pluralrm.resume import Cache

        cache, whole = Cache(cache_path), False
        try:
            places = args.embedding_model or embedder.name
            models = [
                (member, cache.of(_maker(member, Path(place), args.dtype)))
                for member, place in zip(embedder.members, places.split(MODEL_MARK), strict=True)
            ]
            for member, own in models:
                _fill(own, table, member)
            tables.write(args.output, _embedded(table, models, embedder.metadata))
            whole = True
        finally:
            kept = len(cache)
            cache.close()
            if not kept or (whole and not args.cache):
                cache_path.unlink()
            elif not whole:
                _note(f"{kept} vectors are kept in {cache_path}; repeat the command for the rest")


def _note(text: str) -> None:
    print("note:", text, file=sys.stderr)


def _check_output(output: Path, inputs: list[str | None]) -> None:
    if output.suffix.lower() not in tables.OUTPUT_SUFFIXES:
        raise InputError(f"{output} cannot hold embeddings: end its name in .arrow or .parquet")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"cannot write {output}: name a file in a folder that exists")
    if not output.exists():
        return
    holders = [output, *output.resolve().parents]
    for given in filter(None, inputs):
        for path in filter(os.path.exists, [given, *glob.glob(given)]):
            if any(holder.samefile(path) for holder in holders):
                raise InputError(f"the output {output} is also an input; write to another file")


def _read(args: argparse.Namespace, table: IO[bytes]) -> None:
    """Have the binary write the rows to table, with the text that it finds in them."""
    flags = [f"--{key.replace('_', '-')}={v}" for key in READING for v in getattr(args, key)]
    copies = (0 if args.like else JUNK_COPIES) if args.junk_copies is None else args.junk_copies
    flags += [f"--junk-copies={copies}", *["--strict"] * args.strict]
    command = [binary.find(), "embed", "--text-only", "--format=arrow", *flags, "--", *args.data]
    done = subprocess.run(command, stdout=table, stderr=subprocess.PIPE, check=False)
    said = done.stderr.decode(errors="replace")
    if not done.returncode:
        print(said, end="", file=sys.stderr)
        return
    warnings, _, reason = ("\n" + said).rpartition("\npluralrm: ")
    print(warnings.lstrip(), end="\n" if warnings else "", file=sys.stderr)
    raise (InputError if done.returncode == 2 else RuntimeError)(reason.strip())


def _embedder(args: argparse.Namespace) -> "Embedder":
    given = {key: getattr(args, key) for key in SETTINGS if getattr(args, key) is not None}
    if args.like and given:
        raise InputError(
            "--like takes the pooling, template and the rest from the model: drop them"
        )
    if not args.like and not args.embedding_model:
        raise InputError("say how to embed, with --embedding-model NAME or --like MODEL")
    card = checkpoint.read(args.like, checkpoint.MODEL).section("card") if args.like else None

    # These take seconds to import, which help and a wrong call should not wait for.
    import torch
    import transformers

    from pluralrm.embedder import Embedder

    if args.threads > 0:
        torch.set_num_threads(args.threads)
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    options = {key: getattr(args, key) for key in RUNNING}
    if card is not None:
        return Embedder.for_settings(card.get("embedding", {}), args.embedding_model, **options)
    return Embedder(args.embedding_model, **given, **options)


def _maker(embedder: "Embedder", folder: Path, dtype: str) -> str:
    """Return all that a vector depends on but its text. A folder's files may be replaced."""
    files = sorted(folder.glob("*.safetensors")) + sorted(folder.glob("*.bin"))
    weights = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return repr((embedder.settings, dtype, weights))


class _Side(NamedTuple):
    """The text of some rows, or of one side of their pairs, whose columns have a prefix."""

    prefix: str
    prompts: list[str]
    responses: list[str]
    first_row: int
    #: For corrupted copies, the row and the kind of each.
    copied: list[tuple[int, str]] | None = None


def _copies(cells: list[str | None], of: _Side) -> _Side:
    """Return the corrupted copies that the binary made of some rows' responses."""
    copies = [(row, copy) for row, cell in enumerate(cells) for copy in json.loads(cell or "[]")]
    prompts, responses = [of.prompts[row] for row, _ in copies], [c["Response"] for _, c in copies]
    return _Side("", prompts, responses, of.first_row, [(row, c["Kind"]) for row, c in copies])


def _junk_cells(copied: list[tuple[int, str]], vectors: "Tensor", rows: int) -> pa.Array:
    """Spell the copies' embeddings as data.EncodeJunk does."""
    cells: list[list[str]] = [[] for _ in range(rows)]
    halves = vectors.clamp(-65504, 65504).numpy().astype("<f2")
    for (row, kind), vector in zip(copied, halves, strict=True):
        cells[row].append(f"{kind}:{base64.b64encode(vector.tobytes()).decode()}")
    return pa.array([" ".join(cell) or None for cell in cells], pa.string())


def _batches(table: IO[bytes]) -> Iterator[tuple[pa.RecordBatch, list[_Side]]]:
    """Yield the rows that _read wrote, and apart from them their text and that of their copies."""
    table.seek(0)
    first_row = 1
    for batch in pa.ipc.open_stream(table):
        if not len(batch):
            continue
        pairs = batch.schema.names[-1].startswith("rejected_")
        sides = []
        for prefix in ("chosen_", "rejected_") if pairs else ("",):
            names = [prefix + "embedded_prompt", prefix + "embedded_response"]
            prompts, responses = (batch[name].to_pylist() for name in names)
            sides.append(_Side(prefix, prompts, responses, first_row))
            batch = batch.drop_columns(names)
        if "junk_texts" in batch.schema.names:
            sides.append(_copies(batch["junk_texts"].to_pylist(), sides[0]))
            batch = batch.drop_columns("junk_texts")
        yield batch, sides
        first_row += len(batch)


def _fill(cache: "Cache", table: IO[bytes], embedder: "Embedder") -> None:
    """Embed the texts that the cache lacks, and say what was done."""
    from pluralrm.resume import Progress

    keys: set[bytes] = set()
    own: set[bytes] = set()  # those of the user's rows
    rows = copies = 0
    for batch, sides in _batches(table):
        rows += len(batch)
        for side in sides:
            copies += len(side.copied or ())
            found = set(map(cache.key, embedder.texts(side.prompts, side.responses)))
            keys |= found
            if side.copied is None:
                own |= found
    if not rows:
        raise InputError("no row has text to embed")
    if kept := len(cache.tokens(keys)):
        _note(f"{kept} of the {len(keys)} texts are kept from an earlier run")
    cache.progress = Progress(len(keys) - kept)
    try:
        for _, sides in _batches(table):
            for side in sides:
                embedder.embed(side.prompts, side.responses, side.first_row, store=cache)
    finally:
        cache.progress.clear()
    print(
        f"embedded {rows} rows{f' and {copies} corrupted copies' * (copies > 0)} with "
        f"{embedder.name}, {embedder.settings['pooling']} pooling; "
        f"{cache.progress.done} texts were new",
        file=sys.stderr,
    )
    if long := sum(tokens > embedder.max_tokens for tokens in cache.tokens(own)):
        _note(
            f"{long} texts have more than {embedder.max_tokens} tokens: their prompts lost "
            "the beginning, and responses that still did not fit were embedded in pieces"
        )


def _embedded(
    table: IO[bytes], models: list[tuple["Embedder", "Cache"]], metadata: dict[str, str]
) -> Iterator[pa.RecordBatch]:
    from pluralrm.joined import side_by_side

    for batch, sides in _batches(table):
        # An Arrow file holds one dictionary for a column, and each batch may bring its own.
        out = {
            name: column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        }
        for prefix, prompts, responses, _, copied in sides:
            each = [embedder.embed(prompts, responses, store=cache) for embedder, cache in models]
            vectors, tokens = side_by_side(each)
            if copied is not None:
                out["junk_embeddings"] = _junk_cells(copied, vectors, len(batch))
                continue
            flat = pa.array(vectors.numpy().ravel())
            out[prefix + "embedding"] = pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])
            out[prefix + "tokens"] = pa.array(tokens, pa.int64())
        yield pa.record_batch(out, metadata=metadata)


if __name__ == "__main__":
    sys.exit(main())
