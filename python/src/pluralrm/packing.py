"""Running texts through a network end to end, as one sequence without padding.

Only attention needs to know where a text ends, and transformers lets us supply that function.
A decoder's tokens see nothing that follows them, so texts that begin alike share those tokens,
and a prompt is computed once for all its responses.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

#: The families whose attention is the plain product, over all of a text or all before a token.
ENCODERS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
DECODERS = ("gpt2", "llama", "mistral", "qwen2", "qwen3")

_NAME = "pluralrm-packed"
# Attention pads its keys to a multiple of this, below which PyTorch's softmax is not vectorised.
_STEP = 32
# Up to so many keys, two products are faster on a CPU than the fused kernel.
_FEW_KEYS = 256
# The most keys, over all its texts, that one group copies.
_GROUP_KEYS = 1024


def enable(network: Any, causal: bool) -> bool:
    """Make a network read packs, and say whether it can."""
    config = network.config
    if (
        config.model_type not in (DECODERS if causal else ENCODERS)
        or not type(network).__module__.startswith("transformers.")
        or not getattr(network, "_supports_attention_backend", False)
        or getattr(config, "sliding_window", None)
        or (getattr(config, "is_causal", True) is False and causal)
        or (getattr(config, "is_decoder", False) and not causal)
    ):
        return False
    transformers.AttentionInterface.register(_NAME, _attention)
    network.set_attn_implementation(_NAME)
    return True


class _Group(NamedTuple):
    """Texts of about one length, which attend together."""

    #: [texts, heads, tokens]: rows of the pack's states, seen as [tokens * heads, size].
    queries: Tensor
    keys: Tensor
    #: [texts, 1, queries or 1, keys]: 0 where a query sees a key, and else minus infinity.
    mask: Tensor


class Pack:
    """The tokens of one pass of the network."""

    def __init__(self, causal: bool) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        #: For each text, where its tokens are in the pack.
        self.places: list[list[int]] = []
        self._causal = causal
        self._shared: list[int] = []  # how many tokens each text has from the one before it
        self._last: list[int] = []

    def add(self, sequence: list[int]) -> None:
        """Append a text."""
        pairs = zip(self._last, sequence[:-1], strict=False) if self._causal else ()
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        start = len(self.ids)
        self.ids += sequence[shared:]
        self.positions += range(shared, len(sequence))
        before = self.places[-1][:shared] if shared else []
        self.places.append([*before, *range(start, len(self.ids))])
        self._shared.append(shared)
        self._last = sequence

    def inputs(self, config: Any, device: torch.device, first_position: int) -> dict[str, Any]:
        """Return the arguments of a network that `enable` has prepared."""
        count = config.num_attention_heads
        key_count = getattr(config, "num_key_value_heads", count)  # heads may share their keys
        heads = torch.arange(count)[:, None]
        lengths = torch.tensor(list(map(len, self.places)))[:, None]
        shared = torch.tensor(self._shared)[:, None]
        #: Where each token's heads are among the outputs of all groups.
        results = torch.empty(len(self.ids), count, dtype=torch.long)
        groups, done = [], 0
        for width, texts in self._alike():
            places = torch.tensor([_padded(self.places[t], width) for t in texts])
            length = lengths[texts]
            asking = shared[texts] + torch.arange(int((length - shared[texts]).max()))
            real, asking = asking < length, asking.minimum(length - 1)
            askers = places.gather(1, asking)
            queries = askers[:, None] * count + heads
            keys = places[:, None] * key_count + heads * key_count // count
            outputs = torch.arange(done, done + queries.numel()).view(queries.shape)
            results[askers[real]] = outputs.mT[real]
            done += queries.numel()
            unseen = (
                torch.arange(width) > (asking if self._causal else length - 1)[:, None, :, None]
            )
            mask = torch.zeros(unseen.shape, dtype=torch.bfloat16).masked_fill(unseen, -torch.inf)
            groups.append(_Group(queries.to(device), keys.to(device), mask.to(device)))
        ids = torch.tensor([self.ids], device=device)
        positions = torch.tensor([self.positions], device=device) + first_position
        packing = groups, results.to(device)
        return {"input_ids": ids, "position_ids": positions, "packing": packing}

    def _alike(self) -> Iterator[tuple[int, list[int]]]:
        """Yield groups of texts, with the number of keys that each text is padded to."""

        def steps(text: int) -> tuple[int, int]:
            length = len(self.places[text])
            return -(-length // _STEP), -(-(length - self._shared[text]) // _STEP)

        for (keys, _), run in itertools.groupby(sorted(range(len(self.places)), key=steps), steps):
            texts, count = list(run), max(1, _GROUP_KEYS // (keys * _STEP))
            for start in range(0, len(texts), count):
                yield keys * _STEP, texts[start : start + count]


def packs(sequences: list[list[int]], tokens: int, causal: bool) -> Iterator[Pack]:
    """Pack sequences in their order, with about so many tokens after each pack's first text."""
    pack = Pack(causal)
    for sequence in sequences:
        if pack.places and len(pack.ids) - len(pack.places[0]) >= tokens:
            yield pack
            pack = Pack(causal)
        pack.add(sequence)
    yield pack


def _padded(places: list[int], width: int) -> list[int]:
    return places + places[-1:] * (width - len(places))


def _attention(
    _: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *__: Any,
    packing: tuple[list[_Group], Tensor],
    scaling: float | None = None,
    **___: Any,
) -> tuple[Tensor, None]:
    """Attend within each text. The inputs are [1, heads, tokens, size]."""
    groups, results = packing
    size, pick = query.shape[3], torch.nn.functional.embedding
    scale = size**-0.5 if scaling is None else scaling
    query, key, value = (
        states[0].transpose(0, 1).reshape(-1, size).to(value.dtype)
        for states in (query, key, value)
    )
    outputs = []
    for queries, keys, mask in groups:
        q, k, v = pick(queries, query), pick(keys, key), pick(keys, value)
        if q.is_cpu and keys.shape[2] <= _FEW_KEYS:
            output = torch.add(mask, q @ k.mT, alpha=scale).softmax(3) @ v
        else:
            attend = torch.nn.functional.scaled_dot_product_attention
            output = attend(q, k, v, mask.to(v.dtype), scale=scale)
        outputs.append(output.reshape(-1, size))
    return pick(results, torch.cat(outputs))[None], None
