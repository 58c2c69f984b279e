"""Reward heads that keep annotators' disagreement: train with `fit`, reward with `Reward`."""

import importlib
from typing import TYPE_CHECKING

from pluralrm.errors import InputError, RequirementError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder
    from pluralrm.fitted import Fit, fit
    from pluralrm.loading import load
    from pluralrm.model import RewardModel
    from pluralrm.pretrained import save_pretrained
    from pluralrm.regressor import RewardRegressor
    from pluralrm.reward import Reward
    from pluralrm.summaries import inspect

__all__ = [
    "Embedder",
    "Fit",
    "InputError",
    "RequirementError",
    "Reward",
    "RewardModel",
    "RewardRegressor",
    "fit",
    "inspect",
    "load",
    "save_pretrained",
]

# These are imported on first use, so that training and a Spark driver need no PyTorch.
_MODULES = {
    "Embedder": "embedder",
    "Fit": "fitted",
    "Reward": "reward",
    "RewardModel": "model",
    "RewardRegressor": "regressor",
    "fit": "fitted",
    "inspect": "summaries",
    "load": "loading",
    "save_pretrained": "pretrained",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'pluralrm' has no attribute {name!r}")
        return getattr(importlib.import_module(f"pluralrm.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
