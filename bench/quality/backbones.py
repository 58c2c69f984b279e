"""The public data sets under three backbones, cached in the product's input layout.

words     The pooled spaCy word vectors that come with the files.
sentence  all-MiniLM-L6-v2, of unit length. Its mean pooling would drown a short
          response in a long prompt, so the two are embedded apart and set side by
          side, as the word vectors are.
lm        distilgpt2's last hidden state at the last token, raw, with its outlier
          dimensions. It reads prompt, blank line and response as one text, as a
          reward model does. A long text loses the start of its prompt, never any
          of its response.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather

Vectors = NDArray[np.float32]

BACKBONES = ("words", "sentence", "lm")
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LANGUAGE_MODEL = "distilbert/distilgpt2"
LM_TOKENS = 96
LM_BATCH = 16


def sentence_vectors(
    prompts: list[str] | None, responses: list[str], name: str = SENTENCE_ENCODER
) -> Vectors:
    """Embed each distinct prompt and response once, and join the two vectors."""
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(name, device="cpu")
    encoder.tokenizer.truncation_side = "left"

    def encode(texts: list[str]) -> Vectors:
        distinct, where = np.unique(np.array(texts, dtype=object), return_inverse=True)
        return np.asarray(encoder.encode(list(distinct)), dtype=np.float32)[where]

    return np.hstack([encode(texts) for texts in (prompts, responses) if texts])


def lm_vectors(prompts: list[str] | None, responses: list[str]) -> Vectors:
    """Take the last token's hidden state, in batches of similar length."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = AutoModel.from_pretrained(LANGUAGE_MODEL).eval()
    texts = []
    for i, response in enumerate(responses):
        tail = tokenizer.encode(response) or [tokenizer.eos_token_id]
        head = tokenizer.encode(prompts[i] + "\n\n") if prompts else []
        texts.append((head + tail)[-max(LM_TOKENS, len(tail)) :])

    vectors = np.empty((len(texts), model.config.hidden_size), dtype=np.float32)
    order = np.argsort([len(text) for text in texts], kind="stable")
    for start in range(0, len(order), LM_BATCH):
        rows = order[start : start + LM_BATCH]
        # Attention is causal, so padding on the right needs no mask.
        tokens = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(texts[row]) for row in rows], batch_first=True
        )
        with torch.inference_mode():
            states = model(tokens, use_cache=False).last_hidden_state.numpy()
        vectors[rows] = states[range(len(rows)), [len(texts[row]) - 1 for row in rows]]
    return vectors


ENCODERS: dict[str, Callable[[list[str] | None, list[str]], Vectors]] = {
    "sentence": sentence_vectors,
    "lm": lm_vectors,
}


def with_vectors(table: pa.Table, vectors: Vectors) -> pa.Table:
    """Return the table with another embedding column."""
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return table.drop_columns("embedding").append_column("embedding", column)


def embedded(source: Path, cache: Path, name: str, backbone: str) -> Path:
    """Return the file of one set under one backbone, making it if it is missing."""
    path = cache / "data" / f"{name}-{backbone}.arrow"
    if path.exists():
        return path
    table = feather.read_table(source / f"{name}.arrow")
    if backbone in ENCODERS:
        prompts = table["prompt"].to_pylist() if "prompt" in table.column_names else None
        table = with_vectors(table, ENCODERS[backbone](prompts, table["response"].to_pylist()))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    feather.write_feather(table, partial, compression="uncompressed")
    partial.replace(path)
    return path
