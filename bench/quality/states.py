"""Every layer and pooling of a backbone, from one pass over each distinct text.

Layer k is the model cut after k layers, with its final norm if it has one, which is what
`pluralrm-embed --layer k` runs. The passes are in bfloat16, and a text keeps its last tokens.
Results have a row for each text, under keys such as "mean 4" for a pooling and a layer.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .backbones import SENTENCE_ENCODER
from .sets import Array, Columns

MODELS = {"MiniLM": SENTENCE_ENCODER, "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6, 1)
MOST_TOKENS = 192
BATCH_TOKENS = 1024
PACKED_TOKENS = 384

Tokens = tuple[int, ...]


@cache
def load(backbone: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODELS[backbone], truncation_side="left")
    return tokenizer, AutoModel.from_pretrained(MODELS[backbone], dtype=torch.bfloat16).eval()


def layers(network: Any, **inputs: Any) -> Iterator[tuple[int, Array]]:
    """Run the network, and yield the states after each of DEPTHS."""
    import torch

    depth, norm = network.config.num_hidden_layers, getattr(network, "norm", None)
    with torch.inference_mode():
        given = {name: torch.as_tensor(value) for name, value in inputs.items()}
        states = network(**given, output_hidden_states=True, use_cache=False).hidden_states
        for layer in (round(share * depth) for share in DEPTHS):
            normed = norm(states[layer]) if norm and layer < depth else states[layer]
            yield layer, normed.float().numpy()


def encoded(backbone: str, texts: list[str]) -> Columns:
    """Return an encoder's vectors, of unit length."""
    tokenizer, network = load(backbone)
    distinct, where = np.unique(np.array(texts, dtype=object), return_inverse=True)
    sequences = tokenizer(list(distinct), truncation=True, max_length=MOST_TOKENS)["input_ids"]
    found: Columns = {}
    order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
    while order:
        count = BATCH_TOKENS // len(sequences[order[0]])
        rows, order = order[:count], order[count:]
        batch = tokenizer.pad({"input_ids": [sequences[i] for i in rows]}, return_tensors="np")
        for layer, states in layers(network, **batch):
            sums = np.einsum("btd,bt->bd", states, batch["attention_mask"])
            for pooling, x in {"mean": sums, "cls": states[:, 0]}.items():
                empty = np.empty((len(sequences), x.shape[1]), np.float32)
                unit = x / np.linalg.norm(x, axis=1, keepdims=True)
                found.setdefault(f"{pooling} {layer}", empty)[rows] = unit
    return {key: x[where] for key, x in found.items()}


def decoded(backbone: str, prompts: list[str], responses: list[str]) -> Columns:
    """Return a decoder's vectors of prompt and response, read as one text.

    A prompt's states do not depend on what follows it, so its responses share them.
    """
    tokenizer, network = load(backbone)
    texts = [f"{p}\n\n{r}" if p else r for p, r in zip(prompts, responses, strict=True)]
    tokens = tokenizer(texts, return_offsets_mapping=True, truncation=True, max_length=MOST_TOKENS)
    pairs = []
    for prompt, ids, spans in zip(
        prompts, tokens["input_ids"], tokens["offset_mapping"], strict=True
    ):
        cut = sum(end <= len(prompt) for _, end in spans)
        pairs.append((tuple(ids[:cut]), tuple(ids[cut:] or [tokenizer.eos_token_id])))

    found: dict[str, dict[tuple[Tokens, Tokens], Array]] = {}
    for ids, places in packs(sorted(set(pairs))):
        sees, positions = np.zeros((len(ids), len(ids)), bool), np.zeros(len(ids), int)
        for path in places.values():
            sees[np.ix_(path, path)], positions[path] = np.tri(len(path)), range(len(path))
        inputs = {"input_ids": [ids], "position_ids": positions[None]}
        for layer, (states,) in layers(network, **inputs, attention_mask=sees[None, None]):
            for pair, path in places.items():
                x, cut = states[path], len(pair[0])
                for pooling, vector in {
                    "mean": x.mean(0),
                    "last-token": x[-1],
                    "response-mean": x[cut:].mean(0),
                }.items():
                    found.setdefault(f"{pooling} {layer}", {})[pair] = vector.copy()
    return {key: np.stack([vectors[pair] for pair in pairs]) for key, vectors in found.items()}


def packs(
    pairs: list[tuple[Tokens, Tokens]],
) -> Iterator[tuple[list[int], dict[tuple[Tokens, Tokens], list[int]]]]:
    """Yield sequences that hold each prompt once, with the places of each pair's tokens."""
    while pairs:
        ids: list[int] = []
        starts: dict[Tokens, int] = {}
        places = {}
        while pairs and len(ids) < PACKED_TOKENS:
            prompt, response = pair = pairs.pop()
            if prompt not in starts:
                starts[prompt] = len(ids)
                ids += prompt
            first, own = starts[prompt], len(ids)
            places[pair] = [*range(first, first + len(prompt)), *range(own, own + len(response))]
            ids += response
        yield ids, places
