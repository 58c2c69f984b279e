"""Keeping each vector as soon as it is made, so that a run that is repeated goes on."""

import copy
import hashlib
import sqlite3
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from pluralrm.embedder import Vector
from pluralrm.errors import InputError
from pluralrm.text import Rendered

_APPLICATION = int.from_bytes(b"plrm", "big")


class Cache:
    """An SQLite file of vectors, under hashes of their text and of all else that made them."""

    def __init__(self, path: Path) -> None:
        self._maker, self.progress = "", Progress(0)
        try:
            self._db = sqlite3.connect(path)
            (application,) = self._db.execute("PRAGMA application_id").fetchone()
            if application != _APPLICATION and path.stat().st_size:
                raise sqlite3.DatabaseError("it is a file of another kind")
            self._db.execute(f"PRAGMA application_id = {_APPLICATION}")
            self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, tokens, bytes)")
        except sqlite3.Error as error:
            raise InputError(
                f"cannot keep vectors in {path} ({error}): move it, or name another with --cache"
            ) from None

    def of(self, maker: str) -> "Cache":
        """Return the same file, as the store of the vectors that one model and recipe make."""
        view = copy.copy(self)
        view._maker = maker
        return view

    def key(self, text: Rendered) -> bytes:
        return hashlib.sha256(ascii((self._maker, text)).encode()).digest()[:16]

    def tokens(self, keys: Iterable[bytes]) -> list[int]:
        """Return the length of each of these texts that is kept."""
        query = "SELECT tokens FROM vectors WHERE key = ?"
        return [tokens for key in keys for (tokens,) in self._db.execute(query, [key])]

    def get(self, text: Rendered) -> Vector | None:
        query = "SELECT bytes, tokens FROM vectors WHERE key = ?"
        found = self._db.execute(query, [self.key(text)]).fetchone()
        if found is None:
            return None
        return Vector(torch.tensor(np.frombuffer(found[0], "<f4")), found[1])

    def update(self, vectors: dict[Rendered, Vector]) -> None:
        rows = [
            (self.key(text), vector.tokens, vector.values.numpy().astype("<f4").tobytes())
            for text, vector in vectors.items()
        ]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        self.progress.add(len(rows))

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM vectors").fetchone()[0])

    def close(self) -> None:
        self._db.close()


class Progress:
    """A count of texts on stderr: redrawn in a terminal or a notebook, and else logged."""

    #: Seconds between lines where stderr is no terminal.
    EVERY = 10.0

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self._live, self._line = "ipykernel" in sys.modules or sys.stderr.isatty(), ""
        self._began = self._shown = time.monotonic()

    def add(self, count: int) -> None:
        self.done, now = self.done + count, time.monotonic()
        if not count or now - self._shown < (0.2 if self._live else self.EVERY):
            return
        self._shown, each = now, (now - self._began) / self.done
        minutes, seconds = divmod(round(each * (self.total - self.done)), 60)
        line = f"embedded {self.done} of {self.total} texts, {minutes}:{seconds:02} left"
        if self._live:
            self._draw(line)
        else:
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._line:
            self._draw("")

    def _draw(self, line: str) -> None:
        # Jupyter knows the carriage return, but not how to erase a line.
        print("\r" + line.ljust(len(self._line)), end="\r", file=sys.stderr, flush=True)
        self._line = line
