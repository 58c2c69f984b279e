"""The default recipe: what an embedding holds of a prompt's and a response's tokens.

This file is the recipe's one definition. Stored heads depend on every number in it, so a change
needs a new name beside NAME. docs/reference/embed.md says what each block is for.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

#: What the recipe is called where a pooling is named.
NAME = "layers"
#: The layers that are read, as shares of a network's depth. 0 is its input embeddings.
DEPTHS = (0, 1 / 3, 2 / 3, 1)
#: Wider hidden states are folded to this width, except in the model's own vector.
WIDTH = 512

_INPUT, _LOW, _HIGH, _LAST = range(len(DEPTHS))
_PROMPT_END = 16  # tokens
_SPELLING_WIDTH = 1024
_COSINES = torch.tensor([0.3, 0.5, 0.7, 0.9])[:, None]


_Runs = Counter[tuple[int, ...]]


@dataclass
class Side:
    """What a network made of some prompts, or of some responses."""

    texts: Sequence[str]
    ids: Sequence[Sequence[int]]
    #: [tokens, depths, width]: one text's tokens after another's, with a token at least of each.
    states: Tensor
    lengths: list[int]

    def each(self, reduce: Callable[..., Tensor], values: Tensor) -> Tensor:
        """Reduce the tokens' values to one for each text."""
        return torch.stack([reduce(own, 0) for own in values.split_with_sizes(self.lengths)])

    @cached_property
    def mean(self) -> Tensor:
        return self.each(torch.sum, self.states) / torch.tensor(self.lengths)[:, None, None]

    @cached_property
    def most(self) -> Tensor:
        return self.each(torch.amax, self.states)

    @cached_property
    def units(self) -> Tensor:
        return normalize(self.states, dim=2)

    @cached_property
    def runs(self) -> list[list[_Runs]]:
        """Each text's counts of runs of one to four tokens."""
        shifted = ([ids[start:] for start in range(4)] for ids in self.ids)
        return [[Counter(zip(*s[:size], strict=False)) for size in (1, 2, 3, 4)] for s in shifted]


class Whole(NamedTuple):
    """What a network made of each response's text as a whole."""

    #: [texts, depths, width], of the token that sums each up: an encoder's first, or the last.
    summary: Tensor
    #: The last layer's mean or summary at full width, whichever the model was trained to give.
    own: Tensor
    own_is_mean: bool
    #: What a reward model or a cross-encoder itself says. It has no columns for other models.
    logits: Tensor


def fold(states: Tensor) -> Tensor:
    """Add up every WIDTH-th dimension, which keeps distances about as they are."""
    if states.shape[-1] <= WIDTH:
        return states
    padded = torch.nn.functional.pad(states, (0, -states.shape[-1] % WIDTH))
    return torch.unflatten(padded, -1, (-1, WIDTH)).sum(-2)


def blocks(prompts: Side, responses: Side, asked: list[int], whole: Whole) -> dict[str, Tensor]:
    """Return the named parts of a row for each response. asked says which prompt each answers.

    The parts that need a prompt are zeros without one.
    """
    blank = torch.tensor([not prompts.texts[at].strip() for at in asked])[:, None]
    paired = _of_pairs(prompts, responses, asked)
    paired = {name: block.masked_fill(blank, 0) for name, block in paired.items()}
    logits = {"logits": whole.logits} if whole.logits.numel() else {}
    return _of_responses(responses, whole) | paired | logits


def _of_responses(responses: Side, whole: Whole) -> dict[str, Tensor]:
    mean, most, summary = responses.mean, responses.most, whole.summary
    return {
        "response.low": mean[:, _LOW],
        "response.high": mean[:, _HIGH],
        "response.last": whole.own if whole.own_is_mean else mean[:, _LAST],
        "summary.high": summary[:, _HIGH],
        "summary.last": summary[:, _LAST] if whole.own_is_mean else whole.own,
        "max.input": most[:, _INPUT],
        "max.low": most[:, _LOW],
        "min.high": responses.each(torch.amin, responses.states[:, _HIGH]),
        "max.last": most[:, _LAST],
        "spelling": normalize(torch.from_numpy(np.stack(list(map(_spelling, responses.texts))))),
        "style": torch.cat([_style(responses), _flow(responses)], 1),
    }


def _of_pairs(prompts: Side, responses: Side, asked: list[int]) -> dict[str, Tensor]:
    mean = prompts.mean[asked]
    ends = [
        own[-_PROMPT_END:].mean(0)
        for own in prompts.states[:, _LAST].split_with_sizes(prompts.lengths)
    ]
    units = normalize(mean, dim=2), normalize(responses.mean, dim=2)
    difference, cosine = (units[0] - units[1]).abs(), (units[0] * units[1]).sum(2)
    lead = prompts.most[asked] - responses.most
    overlap = [cosine, _alignment(prompts, responses, asked), _shared(prompts, responses, asked)]
    return {
        "prompt.high": mean[:, _HIGH],
        "prompt.last": mean[:, _LAST],
        "prompt.end": torch.stack(ends)[asked],
        "difference.low": difference[:, _LOW],
        "difference.last": difference[:, _LAST],
        "dropped.input": lead[:, _INPUT].relu(),
        "dropped.high": lead[:, _HIGH].relu(),
        "added.input": (-lead[:, _INPUT]).relu(),
        "added.high": (-lead[:, _HIGH]).relu(),
        "overlap": torch.cat(overlap, 1),
    }


def _by_text(reduce: str, values: Tensor, lengths: list[int]) -> Tensor:
    """Reduce a few figures of each token to those of each text."""
    return torch.segment_reduce(values.contiguous(), reduce, lengths=torch.tensor(lengths))


def _alignment(prompts: Side, responses: Side, asked: list[int]) -> Tensor:
    """Describe each token's best cosine in the other text, as BERTScore does, at each depth."""
    columns = prompts.units.permute(1, 2, 0).split_with_sizes(prompts.lengths, 2)
    said, start = responses.units.transpose(0, 1), 0
    of_prompts, of_responses = [], []
    texts = zip(asked, responses.lengths, strict=True)
    for at, run in itertools.groupby(texts, lambda text: text[0]):
        lengths = [length for _, length in run]
        cosines = torch.bmm(said[:, start : (start := start + sum(lengths))], columns[at])
        of_prompts += [own.amax(1) for own in cosines.split_with_sizes(lengths, 1)]
        of_responses.append(cosines.amax(2))
    figures = []
    prompts_lengths = [prompts.lengths[at] for at in asked]
    for each, lengths in ((of_prompts, prompts_lengths), (of_responses, responses.lengths)):
        best = torch.cat(each, 1).T
        unmatched = torch.sigmoid(20 * (_COSINES - best[:, None])).flatten(1)
        figures += [
            _by_text("mean", best, lengths),
            _by_text("min", best, lengths),
            _by_text("sum", 1 - best, lengths).relu().log1p(),
            _by_text("mean", unmatched, lengths),
        ]
    return torch.cat(figures, 1)


def _shared(prompts: Side, responses: Side, asked: list[int]) -> Tensor:
    """Compare the lengths, and give the precision and recall of runs of one to four tokens."""
    rows = []
    for at, ids, runs in zip(asked, responses.ids, responses.runs, strict=True):
        read, said = math.log1p(len(prompts.ids[at])), math.log1p(len(ids))
        figures = [read, said, math.tanh(max(0, read - said)), math.tanh(max(0, said - read))]
        for ours, theirs in zip(runs, prompts.runs[at], strict=True):
            both = sum(min(ours[run], theirs[run]) for run in ours.keys() & theirs.keys())
            precision, recall = both / max(1, ours.total()), both / max(1, theirs.total())
            figures += [precision, recall, min(precision, recall) ** 4]
        rows.append(figures)
    return torch.tensor(rows)


def _style(responses: Side) -> Tensor:
    """Describe each text's length, characters and repetition."""
    kinds, rows = (str.isupper, str.isdigit, str.isalpha, str.isspace, str.isascii), []
    for whole, ids, runs in zip(responses.texts, responses.ids, responses.runs, strict=True):
        text = whole.strip()
        letters, words = max(1, len(text)), text.split() or [""]
        figures = [
            math.log1p(len(ids)),
            math.log1p(len(text)),
            math.tanh(len(ids) / len(words) / 4),
            sum(not word[:1].isalnum() for word in words) / len(words),
            float(text[:1].isupper()),
            float(text[-1:].isalnum()),
            math.tanh(sum(word[-1:] in ".!?" for word in words[:-1]) / 2),
            *(math.sqrt(sum(map(kind, text)) / letters) for kind in kinds),
            *(1 - len(run) / run.total() if run else 0.0 for run in runs[:3]),
        ]
        rows.append(figures)
    return torch.tensor(rows)


def _flow(responses: Side) -> Tensor:
    """Describe how context moves each text's tokens."""
    units, lengths, counts = responses.units, responses.lengths, torch.tensor(responses.lengths)
    with_next = torch.nn.functional.pad((units[1:] * units[:-1]).sum(2), (0, 0, 0, 1))
    with_next[counts.cumsum(0) - 1] = 0  # the next token is another text's
    kept = (units[:, 1:] * units[:, :-1]).sum(2)  # of each token, from one depth to the next
    figures = [
        _by_text("sum", with_next, lengths) / (counts[:, None] - 1).clamp(min=1),
        _by_text("mean", kept, lengths),
        _by_text("min", kept, lengths),
        responses.each(torch.sum, units).norm(dim=2) / counts[:, None],
    ]
    return torch.cat(figures, 1)


def _spelling(text: str) -> NDArray[np.float32]:
    """Hash the distinct runs of three to five characters, with signs."""
    points = np.frombuffer(f" {text.lower()} ".encode("utf-32-le", "replace"), np.uint32)
    hashes, runs = np.zeros(len(points), np.uint64), []
    for size in range(1, 6):
        ends = points[size - 1 :]
        hashes = (hashes[: len(ends)] + ends) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        if size >= 3:
            runs.append(hashes)
    ordered = np.sort(np.concatenate(runs))  # np.unique takes several times as long
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    bits = (distinct >> np.uint64(32)).astype(np.int64)
    sums = np.bincount(bits // 2 % _SPELLING_WIDTH, bits % 2 * 2.0 - 1, _SPELLING_WIDTH)
    return sums.astype(np.float32)
