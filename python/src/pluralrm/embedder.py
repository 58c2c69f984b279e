"""Text to embeddings with a local Hugging Face model."""

import os
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pluralrm import features, probe, reader, text
from pluralrm.backbone import Backbone, SentenceBackbone
from pluralrm.checkpoint import StrPath
from pluralrm.errors import InputError
from pluralrm.modelfiles import POOLINGS, ModelFiles
from pluralrm.reader import Exchange, Reader, Rows
from pluralrm.text import Turns

METADATA_PREFIX = "pluralrm.embedding."

# The layer and the modules are recorded within the pooling, so that a release
# that knows neither refuses the recipe.
_LAYER, _MODULES = "@", "+modules"

#: The pooling that gives a model's own vector, as sentence-transformers does.
_OWN = "own"
#: The block that `pluralrm embed` sets after a server's vectors of the prompt and the response.
_DIFFERENCE = "difference"

# A fast tokenizer is not safe to share between threads, and verl calls from many.
_LOCK = threading.Lock()


def mismatch(a: Mapping[str, str], b: Mapping[str, str]) -> str | None:
    """Return a key on which two embeddings' settings contradict each other, if any does.

    Limits on length do not count, since they leave most texts as they are.
    """
    if a.get("probe") and b.get("probe") and probe.same(a["probe"], b["probe"]):
        return "template" if a.get("template") != b.get("template") else None
    # A server runs an encoder's modules without a word.
    unsaid = "" if _is_local(a) and _is_local(b) else _MODULES
    for key in ("model", "pooling", "template", "normalized"):
        ours, theirs = a.get(key, ""), b.get(key, "")
        if key == "pooling":
            ours, theirs = ours.removesuffix(unsaid), theirs.removesuffix(unsaid)
        if (
            ours
            and theirs
            and ours != theirs
            and not (key == "model" and _same_model(ours, theirs))
        ):
            return key
    return "probe" if a.get("probe") and b.get("probe") else None


def _is_local(settings: Mapping[str, str]) -> bool:
    """Only this embedder records max_tokens, so without it a server made the embeddings."""
    return "max_tokens" in settings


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
    calls it: by default that name, or the folder's last part.

    The default recipe reads several layers, and suits itself to the kind of model. With pooling
    ("own", "mean", "last-token" or "cls") or normalized, each part of the template gives one
    vector instead. template may be "chat", for the model's chat template. max_tokens defaults to
    the model's training length. layer, max_chars and dimensions repeat a stored recipe.
    dtype "auto" runs the default recipe's products in bfloat16 where the device has it, and all
    else in float32. trust_remote_code lets a model run the Python code that comes with it.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        name: str | None = None,
        pooling: str | None = None,
        template: str | None = None,
        layer: int | None = None,
        normalized: bool | None = None,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        dimensions: int | None = None,
        device: str | torch.device | None = None,
        dtype: str = "auto",
        batch_tokens: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        if pooling not in (None, features.NAME, _OWN, *POOLINGS):
            raise InputError(f"pooling {pooling!r} is not layers, own, mean, last-token or cls")
        if template not in (None, "apart", "chat"):
            text.check_template(template)
        one_vector = layer or normalized or dimensions or not reader.can_read(template or "")
        if pooling == features.NAME and one_vector:
            raise InputError(
                "the pooling 'layers' is not normalised or cut, and needs a template of one text "
                "or of the form {prompt}{+}{response}: choose another pooling"
            )
        pooling = pooling or (_OWN if one_vector or normalized is not None else features.NAME)
        model = os.fspath(model)
        files = ModelFiles(model, trust_remote_code)
        if layer is not None and not 0 < layer <= files.layers:
            raise InputError(f"layer is {layer}, but {model} has the layers 1 to {files.layers}")
        self.layer = None if layer == files.layers else layer
        self.pooling = files.pooling if pooling == _OWN else pooling
        #: Whether sentence-transformers runs the model, with its dense layers and the like.
        self.modules = files.needs_modules and pooling == _OWN and self.layer is None
        if not self.modules and self.pooling not in (features.NAME, *POOLINGS):
            raise InputError(f"with a layer, choose the pooling: {model}'s own is {self.pooling}")
        layered = pooling == features.NAME
        kind = SentenceBackbone if self.modules or (layered and files.root) else Backbone
        own = files.pooling if kind is SentenceBackbone else self.pooling
        self._backbone = backbone = kind(files, own, self.layer, device, dtype)
        if layered and template is None and (files.reads_sentences or files.pooling == "mean"):
            template = "apart"
        if max_tokens is not None and not 0 < max_tokens <= backbone.context:
            raise InputError(
                f"max_tokens is {max_tokens}, but {model} reads 1 to {backbone.context}"
            )
        self.name = name or (
            os.path.basename(os.path.abspath(model)) if os.path.isdir(model) else model
        )
        self.template = _spelled_out(template, backbone)
        text.check_template(self.template)
        if isinstance(backbone, SentenceBackbone) and not all(
            part.startswith(files.prompt) for part in self.parts
        ):
            backbone.prompt_length = 0
        self.normalized = files.normalized and not layered if normalized is None else normalized
        self.max_tokens = max_tokens or min(backbone.context, files.max_tokens)
        self.max_chars = max_chars
        self.dimensions = dimensions
        # On a CPU a pass's states should stay in its cache, and a GPU needs more work at once.
        self.batch_tokens = batch_tokens or (2048 if backbone.device.type == "cpu" else 4096)
        #: Whether the difference of the two parts' vectors follows them, as from a server.
        self._compared = False

    @classmethod
    def for_settings(
        cls, settings: Mapping[str, str], model: StrPath | None = None, **options: Any
    ) -> "Embedder":
        """Return the embedder that a card's `embedding` describes.

        model says where the model that it names is to be found, if not under that name.
        """
        if text.MODEL_MARK in settings.get("model", ""):
            from pluralrm.joined import JoinedEmbedder

            return JoinedEmbedder.for_settings(settings, model, **options)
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
        recorded = settings.get("pooling", "")
        pooling, _, layer = recorded.removesuffix(_MODULES).partition(_LAYER)
        served = not _is_local(settings) and not layer
        trusted = options.get("trust_remote_code", False)
        own = recorded.endswith(_MODULES) or (
            served and pooling == ModelFiles(os.fspath(model), trusted).pooling
        )
        numbers: dict[str, Any] = {
            key: int(settings[key]) for key in ("max_chars", "dimensions") if key in settings
        }
        embedder = cls(
            model,
            name=settings.get("model"),
            pooling=_OWN if own else pooling or _OWN,
            layer=int(layer) if layer else None,
            template=settings.get("template", text.DEFAULT_TEMPLATE),
            normalized=settings["normalized"].lower() == "true"
            if "normalized" in settings
            else None,
            **numbers | options,
        )
        embedder._compared = f"{_DIFFERENCE}:" in settings.get("blocks", "")
        if _is_local(settings):
            # Some recipes have RoBERTa's 514 positions here, of which it reads 512.
            limit, context = int(settings["max_tokens"]), embedder._backbone.context
            if not 0 < limit <= context + 2:
                raise InputError(f"max_tokens is {limit}, but {model} reads 1 to {context}")
            embedder.max_tokens = min(limit, context)
        if mismatch(settings, embedder.settings) == "pooling":
            raise InputError(
                f"the checkpoint was trained with the pooling {recorded!r}, and {model} gives "
                f"{embedder.settings['pooling']!r}: name the model that it was trained on"
            )
        if settings.get("probe") and not probe.same(settings["probe"], embedder.probe):
            raise InputError(
                f"{model} does not give a test text the vector that it got in training, so its "
                "weights, pooling or dense layers differ: name the model that the checkpoint was "
                "trained on, or embed through the server that made its training data"
            )
        return embedder

    @property
    def parts(self) -> list[str]:
        """The templates of the texts that the model reads for a row."""
        return self.template.split(text.PART_MARK)

    @property
    def settings(self) -> dict[str, str]:
        """What a card's `embedding` holds after training on this embedder's output."""
        more = f"{_LAYER}{self.layer}" if self.layer else _MODULES if self.modules else ""
        limits = {"max_chars": self.max_chars, "dimensions": self.dimensions}
        return {
            "model": self.name,
            "pooling": self.pooling + more,
            "template": self.template,
            "normalized": str(self.normalized).lower(),
            "max_tokens": str(self.max_tokens),
        } | {key: str(limit) for key, limit in limits.items() if limit}

    @property
    def metadata(self) -> dict[str, str]:
        """The whole recipe, as the schema metadata of an Arrow or Parquet file."""
        blocks = ",".join(f"{name}:{width}" for name, width in self.blocks.items())
        recorded = self.settings | {"blocks": blocks, "probe": self.probe}
        return {METADATA_PREFIX + key: value for key, value in recorded.items() if value}

    @property
    def probe(self) -> str:
        """What this embedder makes of a fixed text. Another that agrees gives about the same."""
        return probe.spelled(self([probe.PROMPT], [probe.RESPONSE])[0].numpy())

    @property
    def blocks(self) -> dict[str, int]:
        """The widths of the runs of dimensions that training weighs apart, if there are any."""
        if self.pooling == features.NAME:
            with _LOCK:
                named, _ = self._reader.blocks([("", "")])
            return {name: block.shape[1] for name, block in named.items()}
        names = ["prompt", "response", _DIFFERENCE] if self._compared else []
        return {name: self([], []).shape[1] // len(names) for name in names}

    @property
    def members(self) -> list["Embedder"]:
        """An embedder for each model: itself, unless a stored recipe joins several."""
        return [self]

    @property
    def weight_files(self) -> list[tuple[str, int, int]]:
        """The name, size and time of each, in a folder, whose files may be replaced."""
        folder = Path(self._backbone.files.model)
        files = sorted(folder.glob("*.safetensors")) + sorted(folder.glob("*.bin"))
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    @property
    def maker(self) -> str:
        """All that an embedding depends on but its text."""
        precision = self._backbone.mixed or self._backbone.network.dtype
        return repr((self.settings, self._compared, precision, self.weight_files))

    @property
    def _reader(self) -> Reader:
        limits = self.max_tokens, self.max_chars, self.batch_tokens
        return Reader(self._backbone, self.parts, *limits)

    def __call__(self, prompts: Sequence[Turns | None], responses: Sequence[Turns]) -> Tensor:
        """Return a float32 row on the CPU for each prompt and response."""
        return self.embed(prompts, responses).embeddings

    def embed(self, prompts: Sequence[Turns | None], responses: Sequence[Turns]) -> Embedded:
        """Embed each distinct text once, and count tokens."""
        if isinstance(prompts, str) or isinstance(responses, str) or len(prompts) != len(responses):
            raise InputError("give a list of prompts and a list of responses, of one length")
        distinct: dict[Exchange, int] = {}
        wanted = []
        for row, (prompt, response) in enumerate(zip(prompts, responses, strict=True), 1):
            try:
                wanted.append(distinct.setdefault(text.split(prompt, response), len(distinct)))
            except InputError as error:
                raise InputError(f"row {row}: {error}") from None
        found = list(self.stream(list(distinct) or [("", "")]))  # which shows the width
        order = {at: k for k, at in enumerate(at for rows in found for at in rows.places)}
        tokens = [sum(counts) for rows in found for counts in rows.tokens]
        picked = [order[at] for at in wanted]
        embeddings = torch.cat([rows.embeddings for rows in found])
        return Embedded(embeddings[picked], [tokens[k] for k in picked])

    def stream(self, exchanges: list[Exchange]) -> Generator[Rows]:
        """Yield the embeddings of one or more exchanges as they are made, in any order."""
        layered = self.pooling == features.NAME
        with _LOCK:
            for rows in self._reader.layered(exchanges) if layered else self._pooled(exchanges):
                finite = np.isfinite(rows.embeddings.numpy()).all(1)
                if not finite.all():
                    _, response = exchanges[rows.places[finite.argmin()]]
                    raise InputError(
                        f"the model gave a NaN or an infinity for the response {response!r:.60}: "
                        "run it in float32 or bfloat16"
                    )
                yield rows

    def _pooled(self, exchanges: list[Exchange]) -> Iterator[Rows]:
        for places, vectors, tokens in self._reader.pooled(exchanges, self.dimensions):
            parts = list((normalize(vectors, dim=2) if self.normalized else vectors).unbind(1))
            if self._compared:
                parts.append(_difference(*parts))
            yield Rows(places, torch.cat(parts, 1), tokens)


def _difference(prompts: Tensor, responses: Tensor) -> Tensor:
    """Return how far the unit vectors lie apart in each dimension, or zeros if one is blank."""
    both = prompts.any(1, keepdim=True) & responses.any(1, keepdim=True)
    return (normalize(prompts) - normalize(responses)).abs() * both


def _spelled_out(template: str | None, backbone: Backbone) -> str:
    """Return the template that a name stands for, or the model's own for none."""
    files = backbone.files
    if template == "chat" or (
        template is None and files.reads_chats and backbone.tokenizer.chat_template
    ):
        return backbone.chat_template()
    if template == "apart":
        return text.PART_MARK.join(files.prompt + part for part in text.APART)
    if template is None:
        own = files.prompt + text.DEFAULT_TEMPLATE
        return backbone.pair_template() if files.reads_pairs else own
    return template
