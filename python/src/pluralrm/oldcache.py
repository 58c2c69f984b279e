"""The SQLite cache that pluralrm-embed kept up to format 2.

Its keys are hashes of texts that it does not hold, so it cannot be converted by itself.
It is moved aside, and a vector passes into the new cache when a run asks for its text.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pluralrm import text

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder
    from pluralrm.reader import Exchange, Rows


def set_aside(cache: Path) -> Path | None:
    """Return where the earlier cache of that name now is, if there was one."""
    aside = cache.with_name(cache.name + ".sqlite")
    if _is_cache(cache) and not aside.exists():
        cache.rename(aside)
    return aside if _is_cache(aside) else None


def _is_cache(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == b"plrm"


def stream(path: Path, embedder: "Embedder", exchanges: list["Exchange"]) -> Iterator["Rows"]:
    """Yield what embedder.stream would, and embed only the exchanges that the file lacks."""
    import torch

    from pluralrm.reader import Rows

    missing = []
    makers = [(member, _maker(member)) for member in embedder.members]
    with contextlib.closing(sqlite3.connect(path)) as db:
        for at, exchange in enumerate(exchanges):
            found = [
                _find(db, maker, text.render(part, *exchange, member.max_chars))
                for member, maker in makers
                for part in member.parts
            ]
            kept = [each for each in found if each]
            if len(kept) < len(found):
                missing.append(at)
                continue
            values = bytearray().join(vector for vector, _ in kept)
            tokens = [count for _, count in kept[: len(embedder.members[0].parts)]]
            yield Rows([at], torch.frombuffer(values, dtype=torch.float32)[None], [tokens])
    for rows in embedder.stream([exchanges[at] for at in missing]) if missing else ():
        yield rows._replace(places=[missing[at] for at in rows.places])


def _maker(embedder: "Embedder") -> str:
    dtype = str(embedder._backbone.network.dtype).removeprefix("torch.")
    return repr((embedder.settings, dtype, embedder.weight_files))


def _find(db: sqlite3.Connection, maker: str, said: text.Rendered) -> tuple[bytes, int] | None:
    key = hashlib.sha256(ascii((maker, said)).encode()).digest()[:16]
    found = db.execute("SELECT bytes, tokens FROM vectors WHERE key = ?", [key]).fetchone()
    return found and (found[0], found[1])
