"""Text to embeddings with a local Hugging Face model."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pluralrm import text
from pluralrm.backbone import Backbone
from pluralrm.checkpoint import StrPath
from pluralrm.errors import InputError
from pluralrm.text import Rendered, Turns
from pluralrm.windows import windows

METADATA_PREFIX = "pluralrm.embedding."
POOLINGS = ("mean", "last-token")

# A fast tokenizer is not safe to share between threads, and verl calls from many.
_LOCK = threading.Lock()


def mismatch(a: Mapping[str, str], b: Mapping[str, str]) -> str | None:
    """Return a key on which two embeddings' settings contradict each other, if any does.

    Limits on length do not count, since they leave most texts as they are.
    """
    for key in ("model", "pooling", "template", "normalized"):
        ours, theirs = a.get(key), b.get(key)
        if (
            ours
            and theirs
            and ours != theirs
            and not (key == "model" and _same_model(ours, theirs))
        ):
            return key
    return None


def _same_model(a: str, b: str) -> bool:
    """Let a name go with or without its publisher, as servers spell it."""
    a, b = "/" + a.lower(), "/" + b.lower()
    return a.endswith(b) or b.endswith(a)


class Embedded(NamedTuple):
    """Texts' embeddings, and their lengths in tokens before any shortening."""

    embeddings: Tensor
    tokens: list[int]


class Embedder:
    """Embeds prompts with their responses.

    model is a name on the Hugging Face hub or a folder. name is what the metadata
    calls it: by default that name, or the folder's last part. pooling, normalized and
    max_tokens default to what the model's own files say. max_chars is as for `pluralrm embed`.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        name: str | None = None,
        pooling: str | None = None,
        template: str = text.DEFAULT_TEMPLATE,
        normalized: bool | None = None,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        device: str | torch.device | None = None,
        dtype: str = "float32",
        batch_tokens: int = 4096,
    ) -> None:
        if pooling not in (None, *POOLINGS):
            raise InputError(f"pooling {pooling!r} is neither mean nor last-token")
        text.check_template(template)
        model = os.fspath(model)
        self._backbone = backbone = Backbone(model, device, dtype)
        if max_tokens is not None and not 0 < max_tokens <= backbone.context:
            raise InputError(
                f"max_tokens is {max_tokens}, but {model} reads 1 to {backbone.context}"
            )
        self.name = name or (
            os.path.basename(os.path.abspath(model)) if os.path.isdir(model) else model
        )
        self.pooling = pooling or backbone.pooling
        if self.pooling not in POOLINGS:
            raise InputError(
                f"{model} pools by {self.pooling}, which this embedder does not: "
                "choose mean or last-token pooling, or embed through a server"
            )
        self.template = template
        self.normalized = backbone.normalized if normalized is None else normalized
        self.max_tokens = max_tokens or backbone.max_tokens
        self.max_chars = max_chars
        self.batch_tokens = batch_tokens

    @classmethod
    def for_settings(
        cls, settings: Mapping[str, str], model: StrPath | None = None, **options: Any
    ) -> "Embedder":
        """Return the embedder that a card's `embedding` describes.

        model says where the model that it names is to be found, if not under that name.
        """
        model = model or settings.get("model")
        if not model:
            raise InputError(
                "the checkpoint does not say how its training data was embedded: "
                "give the embedding model, or an Embedder, that did it"
            )
        # A folder may be called anything, but another name on the hub is another model.
        if not os.path.isdir(model) and mismatch(settings, {"model": os.fspath(model)}):
            raise InputError(
                f"the checkpoint was trained on embeddings of {settings['model']!r}, not of "
                f"{model!r}: name that model, or a folder that holds it"
            )
        embedder = cls(
            model,
            name=settings.get("model"),
            pooling=settings.get("pooling"),
            template=settings.get("template", text.DEFAULT_TEMPLATE),
            normalized=settings["normalized"].lower() == "true"
            if "normalized" in settings
            else None,
            max_tokens=int(settings["max_tokens"]) if "max_tokens" in settings else None,
            max_chars=int(settings["max_chars"]) if "max_chars" in settings else None,
            **options,
        )
        # Only this embedder records max_tokens, so without it a server made the training data.
        if embedder._backbone.left_out and "max_tokens" not in settings:
            raise InputError(
                f"{model} has layers after its pooling ({', '.join(embedder._backbone.left_out)}) "
                "that this embedder leaves out: embed through a server, as the training data was"
            )
        return embedder

    @property
    def settings(self) -> dict[str, str]:
        """What a card's `embedding` holds after training on this embedder's output."""
        return {
            "model": self.name,
            "pooling": self.pooling,
            "template": self.template,
            "normalized": str(self.normalized).lower(),
            "max_tokens": str(self.max_tokens),
        } | ({"max_chars": str(self.max_chars)} if self.max_chars else {})

    @property
    def metadata(self) -> dict[str, str]:
        """The settings as the schema metadata of an Arrow or Parquet file."""
        return {METADATA_PREFIX + key: value for key, value in self.settings.items()}

    def __call__(self, prompts: Sequence[Turns | None], responses: Sequence[Turns]) -> Tensor:
        """Return a float32 row on the CPU for each prompt and response."""
        return self.embed(prompts, responses).embeddings

    def embed(
        self, prompts: Sequence[Turns | None], responses: Sequence[Turns], first_row: int = 1
    ) -> Embedded:
        """Embed and count tokens. Errors number the rows from first_row."""
        if isinstance(prompts, str) or isinstance(responses, str) or len(prompts) != len(responses):
            raise InputError("give a list of prompts and a list of responses, of one length")
        texts = []
        for row, (prompt, response) in enumerate(zip(prompts, responses, strict=True), first_row):
            try:
                plain = text.split(prompt, response)
            except InputError as error:
                raise InputError(f"row {row}: {error}") from None
            texts.append(text.render(self.template, *plain, self.max_chars))
        places = {rendered: at for at, rendered in enumerate(dict.fromkeys(texts))}
        with _LOCK:
            distinct = self._embed(list(places) or [text.render(self.template, "", "")])
        order = [places[rendered] for rendered in texts]
        embeddings = distinct.embeddings[order]
        bad = ~embeddings.isfinite().all(1)
        if bad.any():
            raise InputError(
                f"row {first_row + int(bad.nonzero()[0])}: the model gave a NaN or an infinity: "
                "run it in float32 or bfloat16"
            )
        return Embedded(embeddings, [distinct.tokens[at] for at in order])

    def _embed(self, texts: list[Rendered]) -> Embedded:
        tokenizer = self._backbone.tokenizer
        encoded = tokenizer([t.text for t in texts], return_offsets_mapping=True, verbose=False)
        sequences, owners = [], []
        for at, rendered in enumerate(texts):
            # A policy may answer with nothing, and a network cannot read no tokens.
            ids = encoded["input_ids"][at] or [tokenizer.eos_token_id or 0]
            pieces = windows(ids, encoded["offset_mapping"][at], rendered, self.max_tokens)
            sequences += pieces
            owners += [at] * len(pieces)

        batches = list(self._batches(sequences))
        pooled = torch.cat(
            [self._backbone.pool([sequences[i] for i in batch], self.pooling) for batch in batches]
        )
        owner = torch.tensor([owners[i] for batch in batches for i in batch])
        sums = pooled.new_zeros(len(texts), pooled.shape[1]).index_add_(0, owner, pooled)
        means = sums / owner.bincount()[:, None]
        embeddings = torch.nn.functional.normalize(means) if self.normalized else means
        return Embedded(embeddings, [len(ids) for ids in encoded["input_ids"]])

    def _batches(self, sequences: list[list[int]]) -> Iterator[list[int]]:
        """Group sequences of like length. The longest go first, so memory fails early."""
        order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
        start = 0
        while start < len(order):
            count = max(1, self.batch_tokens // len(sequences[order[start]]))
            yield order[start : start + count]
            start += count
