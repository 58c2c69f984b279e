"""Several models' embeddings side by side, as the recipes of some stored checkpoints have them."""

import os
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NoReturn

import torch

from pluralrm.checkpoint import StrPath
from pluralrm.embedder import Embedder
from pluralrm.errors import InputError
from pluralrm.reader import Exchange, Rows
from pluralrm.text import MODEL_MARK

# What an interrupt can lose.
_ROWS = 256


class JoinedEmbedder(Embedder):
    """Each of its settings is those of its members, with {&} between them."""

    def __init__(self, members: Sequence[Embedder]) -> None:
        self._members = list(members)
        settings = self.settings
        self.name, self.pooling = settings["model"], settings["pooling"]
        self.template, self.max_tokens = settings["template"], members[0].max_tokens

    @classmethod
    def for_settings(
        cls, settings: Mapping[str, str], model: StrPath | None = None, **options: Any
    ) -> Embedder:
        """model, if given, says where each of the models is, with {&} between them."""
        each = {key: value.split(MODEL_MARK) for key, value in settings.items()}
        places = os.fspath(model).split(MODEL_MARK) if model else each["model"]
        if any(len(values) != len(places) for values in each.values()):
            raise InputError(
                f"the checkpoint was trained on the models {settings['model']}: "
                f"say where each is, as in FOLDER{MODEL_MARK}FOLDER"
            )
        recipes = [{k: v[i] for k, v in each.items() if v[i]} for i in range(len(places))]
        pairs = zip(recipes, places, strict=True)
        return cls([Embedder.for_settings(recipe, place, **options) for recipe, place in pairs])

    @property
    def members(self) -> list[Embedder]:
        return self._members

    @property
    def maker(self) -> str:
        return repr([member.maker for member in self._members])

    @property
    def settings(self) -> dict[str, str]:
        each = [member.settings for member in self._members]
        keys = dict.fromkeys(key for settings in each for key in settings)
        return {key: MODEL_MARK.join(settings.get(key, "") for settings in each) for key in keys}

    @property
    def blocks(self) -> dict[str, int]:
        return {}

    @property
    def probe(self) -> str:
        return ""

    @property
    def _backbone(self) -> NoReturn:  # type: ignore[override]
        raise InputError(f"this needs one backbone, and {self.name} is several: use Reward")

    def stream(self, exchanges: list[Exchange]) -> Generator[Rows]:
        """The tokens are the first model's."""
        first, *others = self._members
        for start in range(0, len(exchanges), _ROWS):
            some = exchanges[start : start + _ROWS]
            rest = [member(*zip(*some, strict=True)) for member in others]
            for places, embeddings, tokens in first.stream(some):
                joined = torch.cat([embeddings, *(vectors[places] for vectors in rest)], 1)
                yield Rows([start + at for at in places], joined, tokens)
