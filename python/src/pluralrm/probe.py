"""A fixed text's embedding, folded to a few numbers, which shows whether two embedders agree.

cmd/internal/embed/probe.go does the same, and gives the reasons.
"""

import numpy as np
from numpy.typing import ArrayLike

PROMPT, RESPONSE = "Why tea?", "It is warm."
_WIDTH, _TOLERANCE = 32, 0.25


def spelled(embedding: ArrayLike) -> str:
    """Return the probe of the fixed text's embedding, as a recipe records it."""
    values = np.asarray(embedding, float)
    runs, places = np.divmod(np.arange(len(values)), _WIDTH)
    sums = np.bincount(places, values * (1 - runs % 2 * 2), _WIDTH)
    return ",".join(f"{value:.4g}" for value in sums)


def same(a: str, b: str) -> bool:
    """Say whether two probes differ by no more than precision and quantisation explain."""
    x, y = (np.array(probe.split(","), float) for probe in (a, b))
    return len(x) == len(y) and bool(np.linalg.norm(x - y) <= _TOLERANCE * np.linalg.norm(x))
