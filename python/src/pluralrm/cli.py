"""pluralrm-embed: a table of text to a table that pluralrm trains on or scores."""

import argparse
import contextlib
import gc
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pluralrm import binary, oldcache, pipe
from pluralrm.errors import InputError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder

DESCRIPTION = """\
Embed each row's prompt and response with a local Hugging Face model.

DATA is whatever `pluralrm embed` reads. It has a column response, or messages,
or chosen and rejected, and may have prompt. The output keeps every column, adds
embedding and tokens, and records the settings, which train puts in the model's card.

The default recipe suits itself to the model, so its name is all that you need. Some
rows also get junk_embeddings: corrupted copies, from which train learns to floor junk.

After a failure or an interrupt, repeat the command: no text is embedded twice.
"""
EPILOG = """\
These flags are those of `pluralrm embed`, whose --help explains them:
  -o FILE, --junk-copies N, --cache FILE, --on-bad-row ACTION, --strict,
  --column NAME=COLUMN, --where CONDITION, --split NAME, --header LINE,
  --explode LISTS, --encoding NAME

examples:
  pluralrm-embed rated.csv --embedding-model sentence-transformers/all-MiniLM-L6-v2 -o rated.arrow
  pluralrm-embed candidates.jsonl --like model.safetensors -o candidates.arrow
"""
SETTINGS = ("pooling", "template", "normalized", "max_tokens")
RUNNING = ("device", "dtype", "batch_tokens", "trust_remote_code")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pluralrm-embed",
        "pluralrm-embed DATA... --embedding-model NAME -o FILE [flags]",
        DESCRIPTION,
        EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _add_recipe(parser)
    _add_running(parser)
    parser.add_argument("--pipe", action="store_true", help=argparse.SUPPRESS)
    return parser


def _add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", help="such as cuda:1 or mps (default: cuda if there is one, else cpu)")
    types = "float32, bfloat16 or float16 (default: auto, the fastest that keeps the ranking)"
    add("--dtype", default="auto", help=types)
    trust = "let the model run the Python code that comes with it"
    add("--trust-remote-code", action="store_true", help=trust)
    batch = "in one pass of the model (default: 2048 on a CPU, else 4096)"
    add("--batch-tokens", metavar="N", type=int, help=batch)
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


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code, which means what the binary's does."""
    code = 0
    try:
        run(argv)
    except KeyboardInterrupt:
        print("pluralrm-embed: interrupted", file=sys.stderr)
        code = 130
    except (InputError, OSError, RuntimeError, MemoryError) as error:
        print(f"pluralrm-embed: {error}", file=sys.stderr)
        code = 2 if isinstance(error, InputError) else 1
    if argv is None:  # Python would spend half a second on taking PyTorch's modules apart
        sys.stderr.flush()
        os._exit(code)
    return code


def run(argv: Sequence[str] | None = None, messages: binary.Messages | None = None) -> None:
    """Run the command, and raise what main turns into an exit code."""
    args, rest = _parser().parse_known_args(argv)
    if args.like and any(getattr(args, key) is not None for key in SETTINGS):
        raise InputError(
            "--like takes the pooling, template and the rest from the model: drop them"
        )
    if not args.like and not args.embedding_model:
        raise InputError("say how to embed, with --embedding-model NAME or --like MODEL")
    if args.pipe:
        return pipe.answer_parent(lambda: _embedder(args))
    with tempfile.TemporaryDirectory(prefix=binary.SCRATCH) as folder:
        for at, word in enumerate(rest):
            if word in ("-", "/dev/stdin") and rest[at - 1 : at] not in (["-o"], ["--output"]):
                rest[at] = os.path.join(folder, "stdin")  # the binary's own is for vectors
                with open(rest[at], "wb") as copy:
                    shutil.copyfileobj(sys.stdin.buffer, copy)
        like = [f"--like={args.like}"] if args.like else []
        files = _files(rest)
        old_cache = oldcache.set_aside(Path(files.cache or f"{files.output}.resume"))
        pipe.embed(like + rest, lambda: _embedder(args), messages or binary.Messages(), old_cache)
    if old_cache and not files.cache:  # the run that it was kept for is whole
        old_cache.unlink()


def _files(words: list[str]) -> argparse.Namespace:
    """Find the output and the cache among the binary's flags."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output", nargs="?")
    parser.add_argument("--cache", nargs="?")
    return parser.parse_known_args(words)[0]


def _embedder(args: argparse.Namespace) -> "Embedder":
    given = {key: getattr(args, key) for key in SETTINGS if getattr(args, key) is not None}
    # These take seconds to import, which help and a wrong call should not wait for.
    with _without_collecting():
        import torch
        import transformers

        from pluralrm import checkpoint
        from pluralrm.embedder import Embedder

        if args.threads > 0:
            torch.set_num_threads(args.threads)
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        options = {key: getattr(args, key) for key in RUNNING}
        if args.like:
            card = checkpoint.read(args.like, checkpoint.MODEL).section("card")
            return Embedder.for_settings(card.get("embedding", {}), args.embedding_model, **options)
        return Embedder(args.embedding_model, **given, **options)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make no garbage, and looking for it would be a quarter of their time."""
    was = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was:
            gc.enable()


if __name__ == "__main__":
    sys.exit(main())
