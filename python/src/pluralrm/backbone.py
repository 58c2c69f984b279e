"""Loading a Hugging Face model, and running it from tokens to a vector."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor

from pluralrm import features
from pluralrm.errors import InputError
from pluralrm.modelfiles import NO_LIMIT, ModelFiles, loading
from pluralrm.text import Rendered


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
        if dtype not in ("float32", "bfloat16", "float16"):
            raise InputError(f"dtype {dtype!r} is not float32, bfloat16 or float16")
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
            self._load(layer, getattr(torch, dtype))
        if not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                f"{files.model} has no fast tokenizer, which finding the response needs"
            )
        (self._classifier or self.network).to(self.device).eval().requires_grad_(False)
        config = self.network.config.get_text_config()
        self.network.config.use_cache = config.use_cache = False

        # RoBERTa and MPNet count positions from the one after their padding's.
        table = getattr(getattr(self.network, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        positions = getattr(config, "max_position_embeddings", None) or NO_LIMIT
        positions -= 0 if padding is None else padding + 1
        self.context: int = min(self.tokenizer.model_max_length, positions)
        self._segments = (
            pooling in ("cls", features.NAME)
            and files.reads_pairs
            and any(self.tokenizer("a", "b").get("token_type_ids", ()))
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

    def tokenize(self, texts: list[Rendered]) -> list[tuple[list[int], list[tuple[int, int]]]]:
        """Return each text's tokens, and the characters that each of them covers."""
        tokenizer = self.tokenizer
        encoded = tokenizer([t.text for t in texts], return_offsets_mapping=True, verbose=False)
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

    def states(self, sequences: list[list[int]], mean: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return folded states as [sequences, depths, tokens, width], own vectors and any logits.

        The own vector is the last layer's mean, or else its first or, in a decoder, last token.
        """
        ids, mask = self._padded(sequences)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            # A decoder's classifier would take a text's own padding token for the end.
            whole = None if self.files.causal else self._classifier
            output = self._run(whole or self.network, ids, mask, output_hidden_states=True)
            layers = output.hidden_states
            *inner, last = (layers[round(d * (len(layers) - 1))].float() for d in features.DEPTHS)
            # Within a decoder, a few tokens' states are hundreds of times as long as the rest.
            inner = [torch.nn.functional.normalize(states, dim=2) for states in inner]
            folded = torch.stack([features.fold(states) for states in (*inner, last)], 1)
            pooling = "mean" if mean else "last-token" if self.files.causal else "cls"
            own, logits = _pooled(last, pooling, mask, mask), last[:, 0, :0]
            if self._classifier is not None:
                logits = output.logits if whole else self._classifier.score(own.to(layers[-1]))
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
        return _pooled(
            self._run(self.network, ids, mask).last_hidden_state, self.pooling, mask, among
        )


def _pooled(states: Tensor, pooling: str, mask: Tensor, among: Tensor) -> Tensor:
    if pooling in ("mean", "response-mean"):
        return states.float().masked_fill(~among[..., None], 0).sum(1) / among.sum(1)[:, None]
    if pooling == "cls":
        return states[:, 0]
    return states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]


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
