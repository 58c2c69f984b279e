"""Running a network for the default recipe, which reads each token at several layers."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from pluralrm import features, text
from pluralrm.backbone import Backbone
from pluralrm.features import Tokens
from pluralrm.text import Rendered
from pluralrm.windows import batches, windows, within

#: The characters whose tokens' states are in memory at once.
_CHUNK = 100_000


def can_read(template: str) -> bool:
    """Say whether a template is one text, or the prompt's part and then the response's."""
    *before, last = template.split(text.PART_MARK)
    return not before or (
        len(before) == 1 and "{response}" not in before[0] and "{prompt}" not in last
    )


@dataclass
class _Reading:
    """One text's tokens, and the states that each of its windows gave."""

    rendered: Rendered
    ids: list[int]
    offsets: list[tuple[int, int]]
    windows: list[list[int]]
    states: list[Tensor]
    own: list[Tensor]
    logits: list[Tensor]


class Layers:
    """Embeds exchanges by `features`. With a template of two parts, a prompt is read once."""

    def __init__(self, backbone: Backbone, template: str, max_tokens: int, batch_tokens: int):
        self._backbone, self._parts = backbone, template.split(text.PART_MARK)
        self._max_tokens, self._batch_tokens = max_tokens, batch_tokens
        self._own_is_mean = backbone.files.pooling not in ("cls", "last-token")

    def blocks(
        self, exchanges: list[tuple[str, str]]
    ) -> Iterator[dict[int, tuple[dict[str, Tensor], int]]]:
        """Yield some exchanges' blocks and their lengths in tokens, by their place in the list."""
        chunk: list[int] = []
        texts: set[Rendered] = set()
        size = 0
        for at in sorted(range(len(exchanges)), key=lambda at: exchanges[at][0]):
            fresh = set(self._render(*exchanges[at])) - texts
            chunk.append(at)
            texts |= fresh
            if (size := size + sum(len(t.text) + 16 for t in fresh)) > _CHUNK:
                yield dict(zip(chunk, self._embed([exchanges[i] for i in chunk]), strict=True))
                chunk, texts, size = [], set(), 0
        if chunk:
            yield dict(zip(chunk, self._embed([exchanges[i] for i in chunk]), strict=True))

    def _render(self, prompt: str, response: str) -> list[Rendered]:
        return [text.render(part, prompt, response) for part in self._parts]

    def _embed(self, exchanges: list[tuple[str, str]]) -> Iterator[tuple[dict[str, Tensor], int]]:
        rendered = [self._render(*exchange) for exchange in exchanges]
        readings = self._read(list(dict.fromkeys(t for parts in rendered for t in parts)))
        prompts: dict[Rendered, Tokens] = {}
        for (prompt, response), parts in zip(exchanges, rendered, strict=True):
            first, last = readings[parts[0]], readings[parts[-1]]
            if parts[0] not in prompts:
                prompts = {parts[0]: self._side(first, prompt, first.rendered.prompt, 1)}
            said = self._side(last, response, last.rendered.response, len(last.windows))
            yield features.blocks(prompts[parts[0]], said), sum(len(readings[t].ids) for t in parts)

    def _read(self, texts: list[Rendered]) -> dict[Rendered, _Reading]:
        readings = []
        for rendered, (ids, offsets) in zip(texts, self._backbone.tokenize(texts), strict=True):
            places = windows(range(len(ids)), offsets, rendered, self._max_tokens)
            blanks = ([torch.empty(0)] * len(places) for _ in range(3))
            readings.append(_Reading(rendered, ids, offsets, places, *blanks))
        pieces = [(reading, k) for reading in readings for k in range(len(reading.windows))]
        sequences = [[reading.ids[at] for at in reading.windows[k]] for reading, k in pieces]
        for batch in batches(sequences, self._batch_tokens):
            states, own, logits = self._backbone.states(
                [sequences[i] for i in batch], self._own_is_mean
            )
            for row, i in enumerate(batch):
                reading, k = pieces[i]
                reading.states[k], reading.own[k] = states[row, :, : len(sequences[i])], own[row]
                reading.logits[k] = logits[row]
        return dict(zip(texts, readings, strict=True))

    def _side(self, reading: _Reading, said: str, spans: tuple[range, ...], count: int) -> Tokens:
        """Gather the prompt's or the response's tokens from the first windows of a text."""
        inside = within(reading.offsets, spans)
        states = reading.states[:count]
        end = -1 if self._backbone.files.causal else 0
        summary = torch.stack([window[:, end] for window in states]).mean(0)
        if len(self._parts) == 1:  # the other side's tokens are there too
            wanted = set(inside)
            places = ([j for j, at in enumerate(w) if at in wanted] for w in reading.windows)
            states = [window[:, at or [end]] for window, at in zip(states, places, strict=False)]
        ids, own = [reading.ids[at] for at in inside], torch.stack(reading.own).mean(0)
        logits = torch.stack(reading.logits).mean(0)
        return Tokens(said, ids, torch.cat(states, 1), summary, own, self._own_is_mean, logits)
