"""Finding a standard column as the binary does."""

import re
from collections.abc import Sequence


def find(columns: Sequence[str], *names: str) -> str | None:
    """Return the first of the names that a column has. `Prompt ID` is `prompt_id`."""
    for name in names:
        for column in [name] if name in columns else columns:
            if _fold(column) == _fold(name):
                return column
    return None


def _fold(name: str) -> str:
    return re.sub(r"[\s_\u200b\ufeff-]", "", name.lower())
