"""What a Hugging Face model's files say of how to embed with it."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto import modeling_auto
from transformers.utils.hub import cached_file

from pluralrm.errors import InputError

POOLINGS = ("mean", "last-token", "cls", "response-mean")
# Tokenizers without a limit report 1e30 in its place.
NO_LIMIT = 10**9


class ModelFiles:
    """The kind of a model, and the defaults that its authors gave. No weights are read."""

    def __init__(self, model: str, trust_remote_code: bool = False) -> None:
        self.model = model
        #: For every loader. Without it, transformers would ask on standard input.
        self.trust: dict[str, Any] = {"trust_remote_code": trust_remote_code}
        with loading(model):
            modules = self._read("modules.json") or []
            self.root = root = modules[0]["path"] if modules else ""
            config = transformers.AutoConfig.from_pretrained(model, subfolder=root, **self.trust)
            steps = {step["type"].rpartition(".")[2]: step["path"] for step in modules}
            first = self._read("sentence_bert_config.json", root)
            pooler = self._read("config.json", steps.get("Pooling", "1_Pooling"))
            whole = self._read("config_sentence_transformers.json")

        names = config.architectures or []
        text = config if config.is_encoder_decoder else config.get_text_config()
        generates = any(name.endswith(("CausalLM", "LMHeadModel")) for name in names)
        self.causal = causal = generates or _is_causal(config, text)
        #: A sentence encoder was trained on one text at a time.
        self.reads_sentences = bool(pooler)
        self.layers: int = getattr(text, "num_hidden_layers", 0)
        self.width: int = getattr(text, "hidden_size", 0)
        self.classifier = not pooler and any("SequenceClassification" in name for name in names)
        #: A classifier that is an encoder reads a prompt and a response as a pair.
        self.reads_pairs = self.classifier and not causal and not config.is_encoder_decoder
        #: Reward models were trained on their chat template alone, and Gemma 3 expects its own.
        self.reads_chats = (
            causal and not pooler and (not generates or config.model_type.startswith("gemma3"))
        )
        # In a causal model only the last token has seen the whole text.
        otherwise = "last-token" if causal else "cls" if self.reads_pairs else "mean"
        self.pooling = _pooling(pooler) or otherwise
        self.own_is_mean = self.pooling not in ("cls", "last-token")

        # Sentence encoders say how long a text they were trained on, and what precedes it.
        self.max_tokens: int = first.get("max_seq_length") or NO_LIMIT
        self.prompt: str = (whole.get("prompts") or {}).get(whole.get("default_prompt_name")) or ""
        ends_normalized = bool(modules) and modules[-1]["type"].endswith(".Normalize")
        self.normalized = ends_normalized and not whole.get("truncate_dim")
        #: Whether a sentence encoder's vector is more than its network's pooled states.
        self.needs_modules = bool(
            set(steps) - {"Transformer", "Pooling", "Normalize"}
            or root
            or self.pooling not in POOLINGS
            or first.get("do_lower_case")
            or "message" in first.get("modality_config", ())
            or (self.prompt and not pooler.get("include_prompt", True))
            or whole.get("truncate_dim")
        )

    def _read(self, name: str, folder: str = "") -> Any:
        """Return one of the model's JSON files, or an empty object if it has none such."""
        path = cached_file(
            self.model, name, subfolder=folder, _raise_exceptions_for_missing_entries=False
        )
        return json.loads(Path(path).read_text(encoding="utf-8")) if path else {}


@contextlib.contextmanager
def loading(model: str) -> Iterator[None]:
    """Turn the libraries' reasons for not loading a model into an InputError."""
    try:
        yield
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"the embedding model {model!r} comes with Python code of its own: if you trust "
                "it, give --trust-remote-code, or in Python trust_remote_code=True"
            ) from error
        raise InputError(
            f"cannot load the embedding model {model!r}: name a Hugging Face model or its "
            f"folder ({str(error).strip().splitlines()[0]})"
        ) from error


def _is_causal(config: Any, text: Any) -> bool:
    """Tell by the family, in which BERT's can be made to generate but are not trained to."""
    return (
        text.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and text.model_type not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        and text.model_type not in ("xlnet", "bert-generation")
        and not config.is_encoder_decoder
        and not getattr(text, "use_bidirectional_attention", False)
    )


def _pooling(stated: dict[str, Any]) -> str:
    """Return a sentence encoder's pooling, in either spelling of its library, or ""."""
    flags = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, on in stated.items()
        if on is True and key.startswith("pooling_mode_")
    ]
    modes = stated.get("pooling_mode") or flags
    return (modes if isinstance(modes, str) else ",".join(modes)).replace("lasttoken", "last-token")
