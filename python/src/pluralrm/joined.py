"""Several models' embeddings side by side, as the recipes of some stored checkpoints have them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import torch

from pluralrm.checkpoint import StrPath
from pluralrm.embedder import Embedded, Embedder, Store
from pluralrm.errors import InputError
from pluralrm.text import MODEL_MARK, Rendered, Turns


class JoinedEmbedder(Embedder):
    """Each of its settings is those of its members, with {&} between them."""

    def __init__(self, members: Sequence[Embedder]) -> None:
        self._members = list(members)
        settings = self.settings
        self.name, self.pooling = settings["model"], settings["pooling"]
        self.template = settings["template"]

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
    def parts(self) -> list[str]:
        return [part for member in self._members for part in member.parts]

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

    def texts(
        self, prompts: Sequence[Turns | None], responses: Sequence[Turns], first_row: int = 1
    ) -> list[Rendered]:
        return [t for member in self._members for t in member.texts(prompts, responses, first_row)]

    def embed(
        self,
        prompts: Sequence[Turns | None],
        responses: Sequence[Turns],
        first_row: int = 1,
        *,
        store: Store | None = None,
    ) -> Embedded:
        """The tokens are the first model's."""
        if store is not None:
            raise InputError("a store holds one model's vectors: give each member its own")
        return side_by_side([m.embed(prompts, responses, first_row) for m in self._members])


def side_by_side(each: Sequence[Embedded]) -> Embedded:
    """Join several models' embeddings of the same rows."""
    return Embedded(torch.cat([one.embeddings for one in each], 1), each[0].tokens)
