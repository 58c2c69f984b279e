"""pluralrm's reward heads in PyTorch, TRL, verl and Spark, with a local embedder."""

import importlib
from typing import TYPE_CHECKING

from pluralrm.errors import InputError

if TYPE_CHECKING:
    from pluralrm.embedder import Embedder
    from pluralrm.model import RewardModel, load
    from pluralrm.reward import Reward

__all__ = ["Embedder", "InputError", "Reward", "RewardModel", "load"]

# These are imported on first use, so that a Spark driver needs no PyTorch.
_MODULES = {"Embedder": "embedder", "Reward": "reward", "RewardModel": "model", "load": "model"}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'pluralrm' has no attribute {name!r}")
        return getattr(importlib.import_module(f"pluralrm.{_MODULES[name]}"), name)
