"""Embedding text for the binary, which reads the rows, keeps the vectors and writes the output.

cmd/internal/embed/local.go is the other end, and has the protocol. `pluralrm serve` starts this end
as `pluralrm-embed --pipe`. Otherwise this end starts the binary, so that PyTorch is imported once.
"""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from pluralrm import binary, oldcache
from pluralrm.errors import InputError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder

Loader = Callable[[], "Embedder"]


def answer_parent(load: Loader) -> None:
    """Answer each line of stdin, until it ends or an error has been sent."""
    # The caller may be finishing its requests after a signal that this process got too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    out = sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(BrokenPipeError):
        try:
            for piece in _pieces(sys.stdin.buffer, load):
                out.write(piece)
                out.flush()
        except InputError as error:
            out.write(_line(error=str(error)))
            out.flush()


def embed(
    arguments: Sequence[str], load: Loader, messages: binary.Messages, old_cache: Path | None
) -> None:
    """Run `pluralrm embed` and answer its requests. The first comes once its input is checked."""
    command, pipe = [binary.find(), "embed", *arguments], subprocess.PIPE
    env = os.environ | {"PLURALRM_SUPERVISED": "embedder"}
    # A file never fills up, so the binary's words can wait while the model runs.
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "ab") as log:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=env)
        requests, answers = cast(IO[bytes], process.stdout), cast(IO[bytes], process.stdin)
        with open(log.name, "rb") as said:
            try:
                with contextlib.suppress(BrokenPipeError):  # its exit code says why
                    for piece in _pieces(requests, load, old_cache):
                        answers.write(piece)
                        answers.flush()
                        messages.read(said)
            finally:
                binary.stop(process)
                messages.read(said)
                messages.draw("")
    if process.returncode:
        raise messages.failure(process.returncode)


def _pieces(requests: IO[bytes], load: Loader, old_cache: Path | None = None) -> Iterator[bytes]:
    """Yield the pieces of each request's answer."""
    loaded = functools.cache(load)
    for request in requests:
        embedder, exchanges = loaded(), list(map(tuple, json.loads(request)))
        if not exchanges:
            yield _line(metadata=embedder.metadata, maker=embedder.maker)
            continue
        for rows, embeddings, counts in (
            oldcache.stream(old_cache, embedder, exchanges)
            if old_cache
            else embedder.stream(exchanges)
        ):
            tokens = list(map(sum, counts))
            shortened = [max(each) > embedder.max_tokens for each in counts]
            line = _line(rows=rows, tokens=tokens, shortened=shortened, dim=embeddings.shape[1])
            yield line + embeddings.numpy().astype("<f4", copy=False).tobytes()


def _line(**members: Any) -> bytes:
    return json.dumps(members).encode() + b"\n"
