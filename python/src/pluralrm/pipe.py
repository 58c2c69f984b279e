"""pluralrm-embed --pipe, through which `pluralrm serve` and `audit reward` embed text.

cmd/internal/embed/local.go is the other end, and has the protocol.
"""

import contextlib
import json
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from pluralrm.errors import InputError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder


def answer(load: Callable[[], "Embedder"]) -> None:
    """Answer each line of stdin, until it ends or an error has been sent."""
    # The caller may be finishing its requests after a signal that this process got too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    out, embedder = sys.stdout.buffer, None
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            exchanges = json.loads(line)
            try:
                embedder = embedder or load()
                vectors = embedder([x[0] for x in exchanges], [x[1] for x in exchanges])
            except InputError as error:
                out.write(json.dumps({"error": str(error)}).encode() + b"\n")
                out.flush()
                return
            out.write(json.dumps({"dim": vectors.shape[1]}).encode() + b"\n")
            out.write(vectors.numpy().astype("<f4").tobytes())
            out.flush()
