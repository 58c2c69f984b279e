"""Loading a Hugging Face model, and what its files say of how to embed with it."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.hub import cached_file

from pluralrm.errors import InputError

# Tokenizers without a limit report 1e30 in its place.
_NO_LIMIT = 10**9


class Backbone:
    """A tokenizer and a network, with the defaults that the model's authors gave."""

    def __init__(self, model: str, device: str | torch.device | None, dtype: str) -> None:
        if dtype not in ("float32", "bfloat16", "float16"):
            raise InputError(f"dtype {dtype!r} is not float32, bfloat16 or float16")
        try:
            self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"the device {device!r} cannot be used: {error}") from None
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
            network = transformers.AutoModel.from_pretrained(model, dtype=getattr(torch, dtype))
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load the embedding model {model!r}: name a Hugging Face model or its "
                f"folder ({str(error).strip().splitlines()[0]})"
            ) from error
        if not self.tokenizer.is_fast:
            raise InputError(f"{model} has no fast tokenizer, which finding the response needs")
        config = network.config
        self.network = network.get_encoder() if config.is_encoder_decoder else network
        self.network.to(self.device).eval().requires_grad_(False)
        self.network.config.use_cache = False

        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.context: int = min(self.tokenizer.model_max_length, positions or _NO_LIMIT)
        # Sentence encoders say how long a text they were trained on, and how they pool.
        trained_on = _settings(model, "sentence_bert_config.json").get("max_seq_length")
        self.max_tokens: int = min(self.context, trained_on or _NO_LIMIT)
        steps = [step["type"].rpartition(".")[2] for step in _settings(model, "modules.json")]
        self.normalized = "Normalize" in steps
        self.pooling = _pooling(_settings(model, "1_Pooling/config.json"), config)
        #: Layers after the pooling, which a server applies and this does not.
        self.left_out = sorted(set(steps) - {"Transformer", "Pooling", "Normalize"})

    def pool(self, sequences: list[list[int]], pooling: str) -> torch.Tensor:
        """Return a float32 vector on the CPU for each sequence of tokens."""
        # Padding on the right leaves every model's positions as they are without it.
        ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(sequence) for sequence in sequences],
            batch_first=True,
            padding_value=self.tokenizer.pad_token_id or 0,
        ).to(self.device)
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self.device)
        mask = torch.arange(ids.shape[1], device=self.device) < lengths[:, None]
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            states = self.network(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        if pooling == "mean":
            pooled = states.float().masked_fill(~mask[..., None], 0).sum(1) / lengths[:, None]
        else:
            pooled = states[torch.arange(len(sequences), device=self.device), lengths - 1].float()
        return torch.as_tensor(pooled, device="cpu")


def _settings(model: str, name: str) -> Any:
    """Return one of the model's JSON files, or an empty object if it has none such."""
    path = cached_file(model, name, _raise_exceptions_for_missing_entries=False)
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else {}


def _pooling(stated: dict[str, Any], config: Any) -> str:
    """Return the model's own pooling, which may be one that pool cannot do."""
    if not stated:  # in a causal model only the last token has seen the whole text
        causal = any(
            name.endswith(("CausalLM", "LMHeadModel")) for name in config.architectures or []
        )
        return "last-token" if causal else "mean"
    flags = [
        key.removeprefix("pooling_mode_")
        for key, on in stated.items()
        if on is True and key.startswith("pooling_mode_")
    ]
    mode = str(stated.get("pooling_mode") or "+".join(flags))
    return {"mean_tokens": "mean", "lasttoken": "last-token"}.get(mode, mode)
