"""Loading a Hugging Face model, and running it from tokens to a vector."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from pluralrm import features, packing
from pluralrm.errors import InputError
from pluralrm.modelfiles import NO_LIMIT, ModelFiles, loading
from pluralrm.windows import batches

# A narrower network spends its time outside the products, which are all that bfloat16 speeds up.
_NARROWEST_BFLOAT16 = 128


class States(NamedTuple):
    """What a network made of some sequences of tokens, in float32 on the CPU."""

    #: [tokens, depths, width], folded.
    tokens: Tensor
    #: For each sequence, where its tokens are among those.
    places: list[list[int]]
    #: For each sequence, the last layer's mean, or else its first or, in a decoder, last token.
    own: Tensor
    logits: Tensor


class Backbone:
    """A tokenizer and a network, which is cut after a layer if one is given."""

    def __init__(
        self,
        files: ModelFiles,
        pooling: str,
        layer: int | None,
        device: str | torch.device | None,
        dtype: str,
    ) -> None:
        if dtype not in ("auto", "float32", "bfloat16", "float16"):
            raise InputError(f"dtype {dtype!r} is not auto, float32, bfloat16 or float16")
        try:
            self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"the device {device!r} cannot be used: {error}") from None
        self.files, self.pooling = files, pooling
        self.tokenizer: Any
        self.network: Any
        #: The whole of a reward model or a cross-encoder, if the recipe reads its logits.
        self._classifier: Any = None
        with loading(files.model):
            self._load(layer, getattr(torch, dtype.replace("auto", "float32")))
        if not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                f"{files.model} has no fast tokenizer, which finding the response needs"
            )
        #: Whether the products alone are in bfloat16, and the sums between them in float32.
        self.mixed = (
            dtype == "auto"
            and pooling == features.NAME
            and files.width >= _NARROWEST_BFLOAT16
            and _has_bfloat16(self.device)
        )
        for module in self.network.modules() if self.mixed else ():
            if isinstance(module, torch.nn.Linear | transformers.pytorch_utils.Conv1D):
                module.bfloat16()
        (self._classifier or self.network).to(self.device).eval().requires_grad_(False)
        # glibc keeps twice the largest block that it has freed, of up to 32 MB, and returns the
        # rest. Without this, each pass would get its memory from the system anew.
        torch.empty(31 << 20, dtype=torch.uint8)
        config = self.network.config.get_text_config()
        self.network.config.use_cache = config.use_cache = False

        # RoBERTa and MPNet count positions from the one after their padding's.
        table = getattr(getattr(self.network, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        positions = getattr(config, "max_position_embeddings", None) or NO_LIMIT
        self._first_position = 0 if padding is None else padding + 1
        self.context: int = min(self.tokenizer.model_max_length, positions - self._first_position)
        self._segments = (
            pooling in ("cls", features.NAME)
            and files.reads_pairs
            and any(self.tokenizer("a", "b").get("token_type_ids", ()))
        )
        #: Whether `states` reads its sequences without padding.
        self.packs = (
            pooling == features.NAME
            and not files.reads_pairs
            and packing.enable(self.network, files.causal)
        )

    def _load(self, layer: int | None, dtype: torch.dtype) -> None:
        model, trust = self.files.model, self.files.trust
        config = transformers.AutoConfig.from_pretrained(model, **trust)
        if layer is not None:
            cut = config.get_text_config() if not config.is_encoder_decoder else config
            cut.num_hidden_layers = layer
            if getattr(cut, "layer_types", None):
                cut.layer_types = cut.layer_types[:layer]
        # A sentence encoder on T5 has no decoder's weights, and no T5 needs them here.
        t5 = config.model_type in ("t5", "mt5", "umt5")
        auto: Any = transformers.AutoModelForTextEncoding if t5 else transformers.AutoModel
        scores = self.pooling == features.NAME and self.files.classifier
        if scores := scores and not config.is_encoder_decoder:
            auto = transformers.AutoModelForSequenceClassification
        with _quiet():  # it would list each weight of the head, and of the layers that are cut
            network, report = auto.from_pretrained(
                model, config=config, dtype=dtype, output_loading_info=True, **trust
            )
        unused = ("pooler.", "decoder.")
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model, **trust)
        if scores:
            self._classifier, network = network, network.base_model
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network

    def chat_template(self) -> str:
        """Return the text that the model's chat template makes of one exchange."""
        tokenizer = self.tokenizer
        turns = [("user", "{prompt}"), ("assistant", "{response}")]
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            text: str = tokenizer.apply_chat_template(messages, tokenize=False)
        except Exception as error:  # a template raises whatever it likes
            raise InputError(
                f"{self.files.model} has no chat template for a prompt and a response "
                f"({str(error).split('. ')[0]}): write the template out"
            ) from error
        if tokenizer.bos_token and tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id:
            text = text.removeprefix(tokenizer.bos_token)  # the tokenizer adds it again
        # A classifier reads the last token that is not its padding.
        padding = getattr(self.network.config.get_text_config(), "pad_token_id", None)
        if self.files.classifier and padding is not None:
            text = text.removesuffix(tokenizer.convert_ids_to_tokens(padding) or "")
        return text

    def pair_template(self) -> str:
        """Return the text of a prompt and a response as a cross-encoder reads a pair."""
        pair = self.tokenizer("a", "b", return_special_tokens_mask=True)
        marked = zip(pair["special_tokens_mask"], pair.tokens(), strict=True)
        runs = [list(run) for _, run in itertools.groupby(marked, lambda token: token[0])]
        between = "".join(token for run in runs[1:-1] for special, token in run if special)
        return "{prompt}" + (between or "\n\n") + "{response}"

    def tokenize(self, texts: list[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
        """Return each text's tokens, and the characters that each of them covers."""
        tokenizer = self.tokenizer
        encoded = tokenizer(texts, return_offsets_mapping=True, verbose=False)
        pairs = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        # A policy may answer with nothing, and a network cannot read no tokens.
        return [(ids or [tokenizer.eos_token_id or 0], offsets) for ids, offsets in pairs]

    def pool(self, sequences: list[list[int]], among: list[list[bool]] | None = None) -> Tensor:
        """Return a float32 vector on the CPU for each sequence of tokens.

        among marks the tokens that a mean is taken over, if not all.
        """
        ids, mask = self._padded(sequences)
        pooled = mask.clone()
        if among is not None:
            pooled[mask] = torch.tensor(list(itertools.chain(*among)), device=self.device)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            return self._pool(ids, mask, pooled).float().cpu()

    def states(self, sequences: list[list[int]], batch_tokens: int) -> States:
        """Return each token's states at the default recipe's depths."""
        passes, places, done = [], {}, 0
        precision = torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed)
        with torch.no_grad(), precision:
            for batch, own_places, output in self._passes(sequences, batch_tokens):
                passes.append(self._read(output, own_places))
                for at, each in zip(batch, own_places, strict=True):
                    places[at] = [done + place for place in each]
                done += len(passes[-1][0])
        tokens, own, logits = (torch.cat(p) if p[1:] else p[0] for p in zip(*passes, strict=True))
        order = torch.tensor(list(places)).argsort()
        return States(tokens, [places[at] for at in sorted(places)], own[order], logits[order])

    def _passes(
        self, sequences: list[list[int]], batch_tokens: int
    ) -> Iterator[tuple[list[int], list[list[int]], Any]]:
        """Yield for each pass its sequences' numbers, their tokens' places, and the output."""
        if self.packs:
            order = iter(sorted(range(len(sequences)), key=sequences.__getitem__))
            for pack in packing.packs(sorted(sequences), batch_tokens, self.files.causal):
                inputs = pack.inputs(self.network.config, self.device, self._first_position)
                output = self.network(**inputs, output_hidden_states=True)
                yield list(itertools.islice(order, len(pack.places))), pack.places, output
            return
        # A decoder's classifier would take a text's own padding token for the end.
        network = self.network if self.files.causal else self._classifier or self.network
        for batch in batches(sequences, batch_tokens):
            ids, mask = self._padded([sequences[at] for at in batch])
            grid = torch.arange(ids.numel()).view(ids.shape).tolist()
            places = [row[: len(sequences[at])] for at, row in zip(batch, grid, strict=True)]
            yield batch, places, self._run(network, ids, mask, output_hidden_states=True)

    def _read(self, output: Any, places: list[list[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """Return a pass's folded states, its sequences' own vectors, and any logits."""
        layers = output.hidden_states
        depths = (layers[round(depth * (len(layers) - 1))] for depth in features.DEPTHS)
        *inner, last = (states.flatten(0, 1).float() for states in depths)
        # Within a decoder, a few tokens' states are hundreds of times as long as the rest.
        inner = [torch.nn.functional.normalize(states) for states in inner]
        folded = torch.stack([features.fold(states) for states in (*inner, last)], 1)
        if self.files.own_is_mean:
            starts = torch.tensor([0, *itertools.accumulate(map(len, places[:-1]))])
            flat = torch.tensor(list(itertools.chain(*places)), device=last.device)
            own = torch.nn.functional.embedding_bag(flat, last, starts.to(last.device))
        else:
            own = last[[own[-1 if self.files.causal else 0] for own in places]]
        logits = own[:, :0]
        if self._classifier is not None:
            causal = self.files.causal
            logits = self._classifier.score(own.to(layers[-1])) if causal else output.logits
        return folded.cpu(), own.cpu(), logits.float().cpu()

    def _padded(self, sequences: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Pad on the right, which leaves every model's positions as they are without it."""
        ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(sequence) for sequence in sequences],
            batch_first=True,
            padding_value=self.tokenizer.pad_token_id or 0,
        ).to(self.device)
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self.device)
        return ids, torch.arange(ids.shape[1], device=self.device) < lengths[:, None]

    def _run(self, network: Any, ids: Tensor, mask: Tensor, **options: Any) -> Any:
        if self._segments:
            ends = (ids == self.tokenizer.sep_token_id).long()
            options["token_type_ids"] = (ends.cumsum(1) - ends).clamp(max=1)
        return network(input_ids=ids, attention_mask=mask.long(), **options)

    def _pool(self, ids: Tensor, mask: Tensor, among: Tensor) -> Tensor:
        states: Tensor = self._run(self.network, ids, mask).last_hidden_state
        if self.pooling in ("mean", "response-mean"):
            return states.float().masked_fill(~among[..., None], 0).sum(1) / among.sum(1)[:, None]
        if self.pooling == "cls":
            return states[:, 0]
        return states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]


def _has_bfloat16(device: torch.device) -> bool:
    """Say whether a device multiplies in bfloat16 itself. Emulating that is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class SentenceBackbone(Backbone):
    """A sentence encoder that does more than pool, which its own library runs."""

    def _load(self, layer: int | None, dtype: torch.dtype) -> None:
        from sentence_transformers import SentenceTransformer

        self._encoder: Any = SentenceTransformer(
            self.files.model,
            device=str(self.device),
            model_kwargs={"dtype": dtype},
            **self.files.trust,
        )
        self._encoder.to(dtype).eval().requires_grad_(False)
        if not hasattr(self._encoder[0], "auto_model"):
            raise ValueError("its first module is no transformer; embed through a server")
        self.tokenizer, self.network = self._encoder.tokenizer, self._encoder[0].auto_model
        if self.files.normalized:
            del self._encoder[-1]  # the embedder does that, after it has averaged windows

        ids = self.tokenizer(self.files.prompt)["input_ids"] if self.files.prompt else []
        #: The tokens up to the end of the default prompt, which some encoders do not pool.
        self.prompt_length = len(ids) - sum(i in self.tokenizer.all_special_ids for i in ids[-1:])

        # The library may prepare text in ways that the tokenizer alone does not.
        probe = "Why tea?"
        theirs = self._encoder.encode([probe], convert_to_tensor=True, show_progress_bar=False)
        ours = self.pool([self.tokenizer(self.files.prompt + probe)["input_ids"]])
        if (ours - theirs.float().cpu()).norm() > 0.01 * ours.norm():
            raise ValueError("it prepares text in a way of its own; embed through a server")

    def _pool(self, ids: Tensor, mask: Tensor, among: Tensor) -> Tensor:
        inputs = {"input_ids": ids, "attention_mask": mask.long()}
        output = self._encoder(inputs | {"prompt_length": self.prompt_length})
        pooled: Tensor = output["sentence_embedding"]
        return pooled[:, : self._encoder.truncate_dim]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
