"""Backbone and head as one folder, which AutoModelForSequenceClassification loads."""

import copy
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils.hub import cached_file

from pluralrm import carrier, checkpoint, features, frames, text
from pluralrm.checkpoint import StrPath
from pluralrm.errors import InputError
from pluralrm.people import restored
from pluralrm.reward import Reward

_MODULE = "modeling_pluralrm"
_CODE = '''\
"""The classes of this folder are in the pluralrm package."""

try:
    from pluralrm.pretrained import PluralRMConfig, PluralRMForSequenceClassification
except ModuleNotFoundError as error:
    raise ImportError("this model needs pluralrm: install its wheel or its repository") from error
'''
_OTHER_RUNTIMES = (".*", "onnx", "openvino", "coreml", "*.onnx", "*.h5", "*.msgpack", "*.ot")


def save_pretrained(
    models: StrPath | Iterable[StrPath],
    folder: StrPath,
    *,
    embedding_model: StrPath | None = None,
    **options: Any,
) -> None:
    """Write a folder whose logit is the value of Reward(models, **options)."""
    target = Path(os.path.expanduser(folder)).resolve()
    _check_target(target)
    for name in ("annotator_column", "embedder", "device", "dtype"):
        if options.get(name) is not None:
            raise InputError(f"a folder cannot hold {name}: leave it out, or call Reward")
    given = checkpoint.paths(models) if not isinstance(models, nn.Module) else [models]
    if not all(map(frames.is_path, [*given, options.get("veto_model") or ""])):
        raise InputError("a folder is made from checkpoints: give paths or Fits, not loaded models")
    reward = Reward(given, embedding_model=embedding_model, device="cpu", **options)
    backbone = reward.embedder._backbone
    options["jury"] = reward.stored_juries()
    source = Path(str(cached_file(backbone.files.model, "config.json"))).parent
    if source.resolve() in target.parents:
        raise InputError(f"{folder} is within the embedding model's folder; write to another")

    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as name:
        new = Path(name)
        shutil.copytree(
            source,
            new / "backbone",
            ignore=shutil.ignore_patterns(*_OTHER_RUNTIMES),
            copy_function=shutil.copyfile,
        )
        outer = carrier.tokenizer(backbone.tokenizer)
        outer.save_pretrained(new)
        (new / f"{_MODULE}.py").write_text(_CODE, encoding="utf-8")
        model_class = PluralRMForSequenceClassification.__name__
        config = {
            "model_type": PluralRMConfig.model_type,
            "architectures": [model_class],
            "auto_map": {
                "AutoConfig": f"{_MODULE}.{PluralRMConfig.__name__}",
                "AutoModelForSequenceClassification": f"{_MODULE}.{model_class}",
            },
            "id2label": {"0": "reward"},
            "problem_type": "regression",
            "pad_token_id": outer.pad_token_id,
            "reward": _stored({"models": given, **options}, new),
        }
        spelled = json.dumps(config, indent=2, default=lambda value: value.tolist())
        (new / "config.json").write_text(spelled + "\n", encoding="utf-8")
        for entry in sorted(new.iterdir()):
            if (target / entry.name).is_dir():
                shutil.rmtree(target / entry.name)
            entry.replace(target / entry.name)


def _check_target(target: Path) -> None:
    if target.exists() and not (target / f"{_MODULE}.py").exists():
        others = not target.is_dir() or any(not p.name.startswith(".") for p in target.iterdir())
        if others:
            raise InputError(f"{target} holds something else: name a new or empty folder")


def _stored(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Copy the checkpoints that the options name, and return options that name the copies."""
    (folder / "heads").mkdir()

    def store(path: StrPath, name: str) -> str:
        shutil.copyfile(os.path.expanduser(path), folder / (copy := f"heads/{name}.safetensors"))
        return copy

    models = [store(path, f"model-{i}") for i, path in enumerate(options["models"], 1)]
    veto = options.get("veto_model")
    return options | {"models": models, "veto_model": veto and store(veto, "veto")}


class PluralRMConfig(transformers.PretrainedConfig):
    """Holds reward, the arguments of Reward."""

    model_type = "pluralrm"


class _Scorer(nn.Module):
    """Gives the reward of each sequence of the folder's own tokens."""

    def __init__(self, reward: Reward, tokenizer: Any) -> None:
        super().__init__()
        self._reward, self._tokenizer = reward, tokenizer
        # The head is no submodule, so it stays in float32 whatever the backbone is cast to.
        parts = vars(reward.embedder._backbone).values()
        self.networks = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))

    def train(self, mode: bool = True) -> "_Scorer":
        return super().train(False)  # dropout would change the embeddings

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        """Return a float32 reward for each row of tokens."""
        if attention_mask is None:
            pad = self._tokenizer.pad_token_id
            attention_mask = input_ids != (-1 if pad is None else pad)
        rows = zip(input_ids.cpu(), attention_mask.cpu().bool(), strict=True)
        exchanges = [carrier.read(self._tokenizer, ids[kept].tolist()) for ids, kept in rows]
        self._reward.embedder._backbone.device = next(self.parameters()).device
        vectors: dict[int, Tensor] = {}
        for parted in (True, False):
            if picked := {
                i: e for i, e in enumerate(exchanges) if (e.prompt is not None) == parted
            }:
                embedder = self._reward.embedder if parted else self._for_whole_texts()
                prompts, responses = zip(*picked.values(), strict=True)
                vectors |= zip(picked, embedder(prompts, responses), strict=True)
        rewards = self._reward.of_embeddings(
            torch.stack([vectors[i] for i in sorted(vectors)]),
            unanswered=[text.unanswered(e.prompt or "", e.response) for e in exchanges],
        )
        return rewards.reward.float().to(input_ids.device)

    def _for_whole_texts(self) -> Any:
        """Return an embedder for texts in which prompt and response are joined already."""
        embedder = copy.copy(self._reward.embedder)
        if (
            len(embedder.parts) > 1
            or "{prompt}" not in embedder.template
            or embedder.pooling in ("response-mean", features.NAME)
        ):
            raise InputError(
                "this model embeds the response apart from its prompt, and was given one text: "
                "use tokenizer(prompts, responses) or the tokenizer's chat template"
            )
        before, *_, after = re.split(r"\{prompt\}|\{response\}", embedder.template)
        embedder.template = before + "{response}" + after
        return embedder


class PluralRMForSequenceClassification(transformers.PreTrainedModel):
    """A frozen reward model with one logit."""

    config_class = PluralRMConfig
    base_model_prefix = "model"
    _supports_sdpa = True

    def __init__(self, config: PluralRMConfig, folder: Path, device: Any, dtype: str) -> None:
        super().__init__(config)
        self._folder, options = folder, dict(config.reward)
        options["models"] = [folder / name for name in options["models"]]
        if options.get("jury"):  # an earlier release stored the jury's file
            options["jury"] = [
                restored(jury) if isinstance(jury, dict) else jury and folder / jury
                for jury in options["jury"]
            ]
        options["veto_model"] = options["veto_model"] and folder / options["veto_model"]
        reward = Reward(**options, embedding_model=folder / "backbone", device=device, dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, config=config)
        self.model = _Scorer(reward, tokenizer)
        self.train(False)

    @classmethod
    def from_pretrained(cls, name: StrPath, *_: Any, **options: Any) -> Any:  # type: ignore[override]
        """Load a folder or a hub repository, with dtype and a device_map of one device."""
        if any(options.get(key) for key in ("quantization_config", "load_in_8bit", "load_in_4bit")):
            raise InputError("a quantised backbone gives other embeddings: use dtype='bfloat16'")
        if not os.path.isdir(name):
            hub = {k: options[k] for k in ("revision", "token", "cache_dir") if options.get(k)}
            name = huggingface_hub.snapshot_download(os.fspath(name), **hub)
        folder = Path(name, options.get("subfolder") or "").absolute()
        config = options.get("config") or PluralRMConfig.from_pretrained(folder)
        dtype = str(options.get("dtype") or options.get("torch_dtype") or config.dtype or "auto")
        device = options.get("device_map") or "cpu"
        if isinstance(device, dict):
            device = next(iter(device.values()))
        if device in ("auto", "balanced", "sequential"):
            device = None
        device = f"cuda:{device}" if isinstance(device, int) else device
        return cls(config, folder, device, dtype.removeprefix("torch."))

    def save_pretrained(self, folder: StrPath, *_: Any, **__: Any) -> None:  # type: ignore[override]
        """Copy the folder that the model was loaded from, since nothing in it trains."""
        if Path(folder).resolve() != self._folder.resolve():
            shutil.copytree(self._folder, folder, dirs_exist_ok=True)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, **options: Any
    ) -> Any:
        """Return the rewards as logits of shape [batch, 1]."""
        if options.get("labels") is not None:
            raise InputError("this model is frozen, and has no loss: train with pluralrm.fit")
        logits = self.model(input_ids, attention_mask)[:, None]
        output = SequenceClassifierOutput(logits=logits)
        return output.to_tuple() if options.get("return_dict") is False else output


transformers.AutoConfig.register(PluralRMConfig.model_type, PluralRMConfig, exist_ok=True)
transformers.AutoModelForSequenceClassification.register(
    PluralRMConfig, PluralRMForSequenceClassification, exist_ok=True
)
