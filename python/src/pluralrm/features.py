"""The default recipe: what an embedding holds of a prompt's and a response's tokens.

This file is the recipe's one definition. Stored heads depend on every number in it, so a change
needs a new name beside NAME. docs/reference/embed.md says what each block is for.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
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
_COSINES = torch.tensor([0.3, 0.5, 0.7, 0.9])[:, None, None]


class Tokens(NamedTuple):
    """What a network made of one side of an exchange."""

    text: str
    ids: list[int]
    #: [depths, tokens, width], with a token at least.
    states: Tensor
    #: [depths, width], of the token that sums a text up: an encoder's first, a decoder's last.
    summary: Tensor
    #: The last layer's mean or summary at full width, whichever the model was trained to give.
    own: Tensor
    own_is_mean: bool
    #: What a reward model or a cross-encoder itself says. Empty for other models.
    logits: Tensor


def fold(states: Tensor) -> Tensor:
    """Add up every WIDTH-th dimension, which keeps distances about as they are."""
    if states.shape[-1] <= WIDTH:
        return states
    padded = torch.nn.functional.pad(states, (0, -states.shape[-1] % WIDTH))
    return torch.unflatten(padded, -1, (-1, WIDTH)).sum(-2)


def blocks(prompt: Tokens, response: Tokens) -> dict[str, Tensor]:
    """Return the named parts of one embedding. Those that need a prompt are zeros without one."""
    paired = _of_pair(prompt, response)
    if not prompt.text.strip():
        paired = {name: torch.zeros_like(block) for name, block in paired.items()}
    logits = {"logits": response.logits} if len(response.logits) else {}
    return _of_response(response) | paired | logits


def _of_response(response: Tokens) -> dict[str, Tensor]:
    mean, most = response.states.mean(1), response.states.amax(1)
    return {
        "response.low": mean[_LOW],
        "response.high": mean[_HIGH],
        "response.last": response.own if response.own_is_mean else mean[_LAST],
        "summary.high": response.summary[_HIGH],
        "summary.last": response.summary[_LAST] if response.own_is_mean else response.own,
        "max.input": most[_INPUT],
        "max.low": most[_LOW],
        "min.high": response.states[_HIGH].amin(0),
        "max.last": most[_LAST],
        "spelling": _spelling(response.text),
        "style": _style(response),
    }


def _of_pair(prompt: Tokens, response: Tokens) -> dict[str, Tensor]:
    mean = prompt.states.mean(1)
    units = normalize(mean, dim=1), normalize(response.states.mean(1), dim=1)
    difference = (units[0] - units[1]).abs()
    lead = prompt.states.amax(1) - response.states.amax(1)
    return {
        "prompt.high": mean[_HIGH],
        "prompt.last": mean[_LAST],
        "prompt.end": prompt.states[_LAST, -_PROMPT_END:].mean(0),
        "difference.low": difference[_LOW],
        "difference.last": difference[_LAST],
        "dropped.input": lead[_INPUT].relu(),
        "dropped.high": lead[_HIGH].relu(),
        "added.input": (-lead[_INPUT]).relu(),
        "added.high": (-lead[_HIGH]).relu(),
        "overlap": torch.cat(
            [(units[0] * units[1]).sum(1), _alignment(prompt, response), _shared(prompt, response)]
        ),
    }


def _alignment(prompt: Tokens, response: Tokens) -> Tensor:
    """Describe each token's best cosine in the other text, as BERTScore does, at each depth."""
    cosines = normalize(prompt.states, dim=2) @ normalize(response.states, dim=2).mT
    figures = []
    for best in (cosines.amax(2), cosines.amax(1)):
        unmatched = torch.sigmoid(20 * (_COSINES - best)).mean(2)
        figures += [best.mean(1), best.amin(1), (1 - best).sum(1).relu().log1p(), *unmatched]
    return torch.cat(figures)


def _shared(prompt: Tokens, response: Tokens) -> Tensor:
    """Compare the lengths, and give the precision and recall of runs of one to four tokens."""
    asked, said = math.log1p(len(prompt.ids)), math.log1p(len(response.ids))
    figures = [asked, said, math.tanh(max(0, asked - said)), math.tanh(max(0, said - asked))]
    for size in (1, 2, 3, 4):
        ours, theirs = _runs(response.ids, size), _runs(prompt.ids, size)
        both = (ours & theirs).total()
        precision, recall = both / max(1, ours.total()), both / max(1, theirs.total())
        figures += [precision, recall, min(precision, recall) ** 4]
    return torch.tensor(figures)


def _runs(ids: list[int], size: int) -> Counter[tuple[int, ...]]:
    return Counter(zip(*(ids[start:] for start in range(size)), strict=False))


def _style(response: Tokens) -> Tensor:
    """Describe a text's length, characters and repetition, and how context moves its tokens."""
    text, ids = response.text.strip(), response.ids
    letters, words = max(1, len(text)), text.split() or [""]
    kinds = (str.isupper, str.isdigit, str.isalpha, str.isspace, str.isascii)
    runs = [_runs(ids, size) for size in (1, 2, 3)]
    figures = [
        math.log1p(len(ids)),
        math.log1p(len(text)),
        math.tanh(len(ids) / len(words) / 4),
        sum(not word[:1].isalnum() for word in words) / len(words),
        float(text[:1].isupper()),
        float(text[-1:].isalnum()),
        math.tanh(sum(word[-1:] in ".!?" for word in words[:-1]) / 2),
        *(math.sqrt(sum(map(kind, text)) / letters) for kind in kinds),
        *(1 - len(run) / run.total() if run else 0.0 for run in runs),
    ]
    units = normalize(response.states, dim=2)
    neighbours = (units[:, 1:] * units[:, :-1]).sum((1, 2)) / max(1, units.shape[1] - 1)
    kept = (units[1:] * units[:-1]).sum(2)  # of each token, from one depth to the next
    flow = [neighbours, kept.mean(1), kept.amin(1), units.mean(1).norm(dim=1)]
    return torch.cat([torch.tensor(figures), *flow])


def _spelling(text: str) -> Tensor:
    """Hash the distinct runs of three to five characters, with signs, to a unit vector."""
    points = np.frombuffer(f" {text.lower()} ".encode("utf-32-le", "replace"), np.uint32)
    hashes, runs = np.zeros(len(points), np.uint64), []
    for size in range(1, 6):
        ends = points[size - 1 :]
        hashes = (hashes[: len(ends)] + ends) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        if size >= 3:
            runs.append(hashes)
    bits = (np.unique(np.concatenate(runs)) >> np.uint64(32)).astype(np.int64)
    sums = np.bincount(bits // 2 % _SPELLING_WIDTH, bits % 2 * 2.0 - 1, _SPELLING_WIDTH)
    return normalize(torch.tensor(sums, dtype=torch.float32), dim=0)
