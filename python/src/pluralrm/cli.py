"""pluralrm-embed: a table of text to a table that pluralrm trains on or scores."""

import argparse
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pluralrm import checkpoint, exchanges, tables
from pluralrm.errors import InputError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder

DESCRIPTION = """\
Embed each row's prompt and response with a local Hugging Face model.

DATA is Arrow, Parquet, JSON Lines or CSV. It has a column response, or messages,
or chosen and rejected, and may have prompt. The output keeps every column, adds
embedding and tokens, and records the settings, which train puts in the model's card.
"""
EXAMPLES = """\
examples:
  pluralrm-embed rated.csv --embedding-model sentence-transformers/all-MiniLM-L6-v2 -o rated.arrow
  pluralrm-embed candidates.jsonl --like model.safetensors -o candidates.arrow
"""
SETTINGS = ("pooling", "template", "normalized", "max_tokens")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pluralrm-embed",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, own = parser.add_argument, " (default: as the model's files say)"
    add("data", metavar="DATA", type=Path)
    add("-o", "--output", metavar="FILE", type=Path, required=True, help=".arrow or .parquet")
    add("--embedding-model", metavar="NAME", help="a model on the hub, or its folder")
    add("--like", metavar="MODEL", help="embed as this checkpoint's training data was")
    add("--pooling", choices=["mean", "last-token"], help="how tokens become one vector" + own)
    add(
        "--template",
        metavar="TEXT",
        type=lambda template: template.replace("\\n", "\n"),
        help=r"with {prompt} and {response}; \n is a new line (default: {prompt}\n\n{response})",
    )
    add(
        "--normalize",
        dest="normalized",
        action=argparse.BooleanOptionalAction,
        help="scale to length 1" + own,
    )
    add("--max-tokens", metavar="N", type=int, help="the most tokens to read at once" + own)
    add(
        "--column",
        metavar="NAME=COLUMN",
        action="append",
        default=[],
        help="read a column of text from another, as in response=answer (repeatable)",
    )
    add("--device", help="such as cuda:1 or mps (default: cuda if there is one, else cpu)")
    add("--dtype", default="float32", help="float32 (default), bfloat16 or float16")
    add("--batch-tokens", metavar="N", type=int, default=4096, help="in a batch (default: 4096)")
    add("--threads", metavar="N", type=int, default=0, help="on the CPU (default: all)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code, which means what the binary's does."""
    args = _parser().parse_args(argv)
    try:
        _run(args)
    except KeyboardInterrupt:
        print("pluralrm-embed: interrupted", file=sys.stderr)
        return 130
    except (InputError, OSError, RuntimeError, MemoryError, pa.ArrowException) as error:
        print(f"pluralrm-embed: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _run(args: argparse.Namespace) -> None:
    _check_output(args.output, [args.data, args.like])
    mapping = _mapping(args.column)
    batches = exchanges.read(args.data, mapping)
    first = next(batches, None)  # a wrong file is refused before a model is fetched
    if first is None:
        raise InputError(f"{args.data} has no rows")
    tables.write(args.output, _embedded(itertools.chain([first], batches), _embedder(args)))


def _check_output(output: Path, inputs: list[Path | str | None]) -> None:
    if output.suffix.lower() not in tables.OUTPUT_SUFFIXES:
        raise InputError(f"{output} cannot hold embeddings: end its name in .arrow or .parquet")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"cannot write {output}: name a file in a folder that exists")
    for path in filter(None, inputs):
        if output.exists() and os.path.exists(path) and output.samefile(path):
            raise InputError(f"the output {output} is also an input; write to another file")


def _mapping(pairs: list[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        name, _, column = pair.partition("=")
        if name not in exchanges.TEXT_COLUMNS or not column:
            names = ", ".join(exchanges.TEXT_COLUMNS)
            raise InputError(
                f"--column {pair}: write NAME=COLUMN with a NAME of {names}; "
                "other columns are copied, so map them when you train"
            )
        mapping[name] = column
    return mapping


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
    options = {"device": args.device, "dtype": args.dtype, "batch_tokens": args.batch_tokens}
    if card is None:
        return Embedder(args.embedding_model, **given, **options)
    return Embedder.for_settings(card.get("embedding", {}), args.embedding_model, **options)


def _embedded(batches: Iterable[exchanges.Batch], embedder: "Embedder") -> Iterator[pa.RecordBatch]:
    rows = long = 0
    for out, sides in batches:
        for side, (prompts, responses) in sides.items():
            vectors, tokens = embedder.embed(prompts, responses, rows + 1)
            long += sum(count > embedder.max_tokens for count in tokens)
            prefix = f"{side}_" if len(sides) > 1 else ""
            flat = pa.array(vectors.numpy().ravel())
            out[prefix + "embedding"] = pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])
            out[prefix + "tokens"] = pa.array(tokens, pa.int64())
        rows += len(tokens)
        if sys.stderr.isatty():
            print(f"embedded {rows} rows", end="\r", file=sys.stderr)
        yield pa.record_batch(out, metadata=embedder.metadata)
    print(f"embedded {rows} rows with {embedder.name}, {embedder.pooling} pooling", file=sys.stderr)
    if long:
        print(
            f"note: {long} texts have more than {embedder.max_tokens} tokens: their prompts lost "
            "the beginning, and responses that still did not fit were embedded in pieces",
            file=sys.stderr,
        )


if __name__ == "__main__":
    sys.exit(main())
