"""Running a network over exchanges: for the default recipe, or for one vector of each text."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pluralrm import features, text
from pluralrm.backbone import Backbone, States
from pluralrm.text import Rendered
from pluralrm.windows import Offsets, batches, windows, within

#: A prompt and a response, as plain text.
Exchange = tuple[str, str]

# Characters for each of batch_tokens in a chunk, whose tokens' states are in memory at once.
# A chunk is about one pack, or else enough batches to sort texts by their length.
_PACKED_CHUNK, _PADDED_CHUNK = 3, 48
# A chunk may end within a prompt's responses once it is so many times the prompt's length.
_REREAD = 16


class Rows(NamedTuple):
    """The embeddings of some exchanges of a list."""

    places: list[int]
    embeddings: Tensor
    #: For each exchange, the tokens of each of its texts before any shortening.
    tokens: list[list[int]]


class _Reading(NamedTuple):
    """One text's tokens, and the windows in which the network reads them."""

    rendered: Rendered
    ids: list[int]
    offsets: Offsets
    windows: list[list[int]]
    #: The windows' numbers among the sequences that are read.
    sequences: range


class _Part(NamedTuple):
    """A prompt or a response, its tokens, and the places of their states."""

    text: str
    ids: tuple[int, ...]
    places: tuple[int, ...]


def can_read(template: str) -> bool:
    """Say whether a template is one text, or the prompt's part and then the response's."""
    *before, last = template.split(text.PART_MARK)
    return not before or (
        len(before) == 1 and "{response}" not in before[0] and "{prompt}" not in last
    )


@dataclass
class Reader:
    """Embeds exchanges, and reads a text that several of them have only once."""

    backbone: Backbone
    #: The parts of the template.
    parts: list[str]
    max_tokens: int
    max_chars: int | None
    batch_tokens: int

    def layered(self, exchanges: list[Exchange]) -> Iterator[Rows]:
        """Yield the embeddings of the default recipe, some at a time."""
        for chunk in self._chunks(exchanges):
            named, tokens = self.blocks([exchanges[at] for at in chunk])
            yield Rows(chunk, torch.cat(list(named.values()), 1), tokens)

    def blocks(self, exchanges: list[Exchange]) -> tuple[dict[str, Tensor], list[list[int]]]:
        """Return the exchanges' blocks by `features`, and the lengths of their texts."""
        # Unfinished reasoning is embedded as no response, which ONNX and Spark can then floor too.
        exchanges = [(p, "" if text.unanswered(p, r) else r) for p, r in exchanges]
        rows, sequences = self._tokenize(exchanges)
        states = self.backbone.states(sequences, self.batch_tokens)

        prompts: dict[_Part, int] = {}
        asked, said = [], []
        for (prompt, response), readings in zip(exchanges, rows, strict=True):
            first, last = readings[0], readings[-1]
            part = _Part(prompt, *self._find(first, first.rendered.prompt, 1, states))
            asked.append(prompts.setdefault(part, len(prompts)))
            said.append(_Part(response, *self._find(last, last.rendered.response, None, states)))

        ends = states.tokens[[places[self._end] for places in states.places]]
        spans = [readings[-1].sequences for readings in rows]
        summary, own, logits = (_means(each, spans) for each in (ends, states.own, states.logits))
        own_is_mean = self.backbone.files.own_is_mean
        whole = features.Whole(summary, own, own_is_mean, logits)
        named = features.blocks(_side(list(prompts), states), _side(said, states), asked, whole)
        return named, [[len(reading.ids) for reading in readings] for readings in rows]

    def pooled(self, exchanges: list[Exchange], dimensions: int | None) -> Iterator[Rows]:
        """Yield [exchanges, parts, width]: a vector for each text, as soon as a row has all."""
        rows, sequences = self._tokenize(exchanges)
        among: dict[int, list[bool]] = {}
        for reading in itertools.chain(*rows) if self.backbone.pooling == "response-mean" else ():
            own = set(within(reading.offsets, reading.rendered.response))  # or all, if it has none
            for number, window in zip(reading.sequences, reading.windows, strict=True):
                among[number] = [at in own or not own for at in window]

        passes = list(batches(sequences, self.batch_tokens))
        turns = {number: turn for turn, batch in enumerate(passes) for number in batch}
        complete = defaultdict(list)
        for at, readings in enumerate(rows):
            complete[max(turns[n] for reading in readings for n in reading.sequences)].append(at)

        vectors: dict[int, Tensor] = {}
        for turn, batch in enumerate(passes):
            marks = [among[n] for n in batch] if among else None
            pooled = self.backbone.pool([sequences[n] for n in batch], marks)[:, :dimensions]
            vectors |= zip(batch, pooled, strict=True)
            if places := complete[turn]:
                each = [[self._vector(reading, vectors) for reading in rows[at]] for at in places]
                embeddings = torch.stack([torch.stack([v for v, _ in row]) for row in each])
                yield Rows(places, embeddings, [[count for _, count in row] for row in each])

    def _vector(self, reading: _Reading, vectors: dict[int, Tensor]) -> tuple[Tensor, int]:
        """Return the mean of a text's windows, and its length in tokens."""
        mean = torch.stack([vectors[number] for number in reading.sequences]).mean(0)
        if len(self.parts) > 1 and not reading.rendered.text.strip():  # a server would refuse it
            return torch.zeros_like(mean), 0
        return mean, len(reading.offsets)

    def _chunks(self, exchanges: list[Exchange]) -> Iterator[list[int]]:
        """Yield the exchanges' places, with the responses to a prompt together."""
        backbone = self.backbone
        limit = self.batch_tokens * (_PACKED_CHUNK if backbone.packs else _PADDED_CHUNK)
        reads_once = len(self.parts) > 1 or (backbone.packs and backbone.files.causal)
        chunk: list[int] = []
        size = 0
        for at in sorted(range(len(exchanges)), key=exchanges.__getitem__):
            prompt, response = exchanges[at]
            known = reads_once and bool(chunk) and exchanges[chunk[-1]][0] == prompt
            if size > max(limit, _REREAD * len(prompt) * known):
                yield chunk
                chunk, size, known = [], 0, False
            chunk.append(at)
            size += len(response) + 16 + (0 if known else len(prompt))
        yield chunk

    def _tokenize(self, exchanges: list[Exchange]) -> tuple[list[list[_Reading]], list[list[int]]]:
        """Return a reading for each part of each exchange, and the sequences of all windows."""
        rows = [[text.render(part, *x, self.max_chars) for part in self.parts] for x in exchanges]
        distinct = list(dict.fromkeys(itertools.chain(*rows)))
        encoded = self.backbone.tokenize([rendered.text for rendered in distinct])
        readings = {}
        sequences: list[list[int]] = []
        for rendered, (ids, offsets) in zip(distinct, encoded, strict=True):
            pieces = windows(len(ids), offsets, rendered, self.max_tokens)
            numbers = range(len(sequences), len(sequences) + len(pieces))
            sequences += [[ids[at] for at in piece] for piece in pieces]
            readings[rendered] = _Reading(rendered, ids, offsets, pieces, numbers)
        return [[readings[rendered] for rendered in row] for row in rows], sequences

    @property
    def _end(self) -> int:
        """The token that sums a text up."""
        return -1 if self.backbone.files.causal else 0

    def _find(
        self, reading: _Reading, spans: tuple[range, ...], count: int | None, states: States
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return a prompt's or a response's tokens, and their states' places in count windows."""
        inside = within(reading.offsets, spans)
        wanted, found = set(inside), []
        for window, number in zip(reading.windows[:count], reading.sequences, strict=False):
            places = states.places[number]
            if len(self.parts) == 1:  # the other side's tokens are there too
                own = [place for at, place in zip(window, places, strict=True) if at in wanted]
                places = own or [places[self._end]]
            found += places
        return tuple(reading.ids[at] for at in inside), tuple(found)


def _side(parts: list[_Part], states: States) -> features.Side:
    texts, ids, places = zip(*parts, strict=True)
    own = states.tokens.index_select(0, torch.tensor(list(itertools.chain(*places))))
    return features.Side(texts, ids, own, list(map(len, places)))


def _means(values: Tensor, spans: list[range]) -> Tensor:
    """Average each text's windows. Most texts have one."""
    means = values[[span.start for span in spans]]
    for row, span in enumerate(spans):
        if len(span) > 1:
            means[row] = values[span.start : span.stop].mean(0)
    return means
