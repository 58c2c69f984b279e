"""Fitting a text into a model's context without losing any of the response."""

import math
from collections.abc import Iterator, Sequence

from pluralrm.errors import InputError
from pluralrm.text import Rendered

#: How much of the context a long prompt keeps beside a long response.
PROMPT_SHARE = 0.25

#: The characters that each token covers.
Offsets = Sequence[tuple[int, int]]


def windows(count: int, offsets: Offsets, text: Rendered, limit: int) -> list[list[int]]:
    """Return at most limit places each of a text's count tokens, which hold the whole response.

    The prompt loses its beginning first. If that is not enough, the response is cut
    into equal pieces, each with the end of the prompt, the template and the special tokens.
    """
    if count <= limit:
        return [list(range(count))]
    response = within(offsets, text.response)
    prompt = sorted(set(within(offsets, text.prompt)) - set(response))
    frame = set(range(count)).difference(prompt, response)
    room = limit - len(frame)
    if room < 1:
        raise InputError(
            f"the template alone takes {len(frame)} of the {limit} tokens: "
            "shorten it, or raise max_tokens"
        )
    kept = min(len(prompt), max(room - len(response), int(PROMPT_SHARE * room)))
    frame.update(prompt[len(prompt) - kept :])
    parts = math.ceil(len(response) / (room - kept)) if response else 1
    cuts = [len(response) * i // parts for i in range(parts + 1)]
    return [sorted(frame.union(response[cuts[i] : cuts[i + 1]])) for i in range(parts)]


def within(offsets: Offsets, spans: tuple[range, ...]) -> list[int]:
    """Return the tokens that end in one of the spans. A special token ends at 0."""
    return [at for span in spans for at, (_, end) in enumerate(offsets) if end - 1 in span]


def batches(sequences: list[list[int]], tokens: int) -> Iterator[list[int]]:
    """Group sequences of like length. The longest go first, so memory fails early."""
    order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
    start = 0
    while start < len(order):
        count = max(1, tokens // len(sequences[order[start]]))
        yield order[start : start + count]
        start += count
