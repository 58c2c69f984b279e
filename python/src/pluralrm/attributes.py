"""A checkpoint of several attributes: a head for each over one shared layer."""

import copy
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pluralrm import checkpoint, groups
from pluralrm.checkpoint import Container, StrPath
from pluralrm.errors import InputError
from pluralrm.groups import AddedGroup, GroupFeatures
from pluralrm.model import RewardModel
from pluralrm.people import Annotators, Juries, Jury, Row

SHARED = ("shared", "basis", "guard", "input")


def pick(file: Container, name: str) -> Container:
    """Return one attribute as a checkpoint of its own."""
    card = file.section("card")
    if "attributes" not in card and card.get("attribute") == name:
        return file
    names = [own["attribute"] for own in card.get("attributes", [])]
    if name not in names:
        raise InputError(f"{file.path} has no attribute {name!r}: it has {names}")
    tensors = {}
    for key, tensor in file.tensors.items():
        *owner, layer, kind = key.rsplit(".", 2)
        if owner == [name] or (not owner and layer in SHARED):
            tensors[f"{layer}.{kind}"] = tensor
    head = json.loads(file.metadata["heads"])[names.index(name)]
    if "units" in head:  # it reads only these of the hidden units
        tensors |= {key: tensors[key][head["units"]] for key in ("shared.weight", "shared.bias")}
    digest = hashlib.sha256(f"{file.metadata['checksum']}/{name}".encode()).hexdigest()
    metadata = {
        "head": json.dumps(head),
        "card": json.dumps(card["attributes"][names.index(name)]),
        "checksum": "sha256:" + digest,
    }
    return Container(file.path, tensors, metadata)


class AttributeModel(RewardModel):
    """Gives each attribute's columns as NAME.COLUMN, and unfamiliar, which they share."""

    def __init__(
        self, file: Container, adapters: list[StrPath], features: GroupFeatures | None
    ) -> None:
        super().__init__(file, [])
        #: Each attribute's own model, by name.
        self.attributes: dict[str, RewardModel] = {}
        bases = [
            checkpoint.read(path, checkpoint.ADAPTER).section("adapter")["base_checksum"]
            for path in adapters
        ]
        for card in self.card["attributes"]:
            own = pick(file, card["attribute"])
            fitted = [
                a for a, b in zip(adapters, bases, strict=True) if b == own.metadata["checksum"]
            ]
            model = RewardModel(own, groups.added(own, fitted, features))
            self.attributes[card["attribute"]] = model
            if "units" not in model._head:
                model.trunk = self.trunk
        self.heads = nn.ModuleList(self.attributes.values())
        for path, base in zip(adapters, bases, strict=True):
            if all(base != own.checksum for own in self.attributes.values()):
                raise InputError(f"{path} was fitted to another model: run adapt again on this one")

        each = self.attributes.items()
        self.groups = list(dict.fromkeys(group for _, own in each for group in own.groups))
        self.labels = {f"{n}.{c}": texts for n, own in each for c, texts in own.labels.items()}
        self._fields = [(f"{n}.{c}", f"{n}.{k}", i) for n, own in each for c, k, i in own._fields]
        self._fields.append(("unfamiliar", "unfamiliar", 0))
        learned = self.card.get("weighing", {}).get("weights")
        #: Those of the reward, by name, or None if there are none.
        self.weights: dict[str, float] | None = None
        if learned:
            self.weights = {name: learned[name]["value"] for name in self.attributes}
        self._gate = self._head.get("gate")

    def _add_outputs(self, file: Container, added: list[AddedGroup]) -> None:
        """The attributes have all of them."""

    def with_weights(self, given: Mapping[str, float] | str) -> "AttributeModel":
        """Return a model whose reward has these weights in place of any learned ones."""
        weights = groups.parse_mix(given) if isinstance(given, str) else dict(given)
        for name in weights:
            attribute_of(self, name)
        if not 0 < sum(map(abs, weights.values())) < math.inf:
            raise InputError("the attributes' weights must be ordinary numbers, and not all zero")
        other = copy.copy(self)
        other.weights, other._gate = {name: weights.get(name, 0) for name in self.attributes}, None
        return other

    def need_people(self, purpose: str) -> None:
        """Raise an InputError unless some attribute knows of annotators."""
        if all(own.sides is None for own in self.attributes.values()):
            super().need_people(purpose)

    def _seat(self, rows: list[Row]) -> Jury:
        each = {n: own._seat(rows) for n, own in self.attributes.items() if own.sides is not None}
        return Juries(self.checksum, each)

    def _values(
        self,
        raw: Tensor,
        audience: dict[str, float],
        jury: Jury | None,
        annotator: Annotators | None,
    ) -> dict[str, Tensor]:
        x = (raw - self.centre) * self.inverse_scale
        shared, familiar = self.trunk(x).relu(), self._familiar(raw, x)
        juries = jury.each if isinstance(jury, Juries) else {}
        values: dict[str, Tensor] = {}
        for name, own in self.attributes.items():
            hidden, seats = shared[:, own._head.get("units", slice(None))], None
            if name in juries:
                seats = juries[name].seats(annotator, len(raw), juries.values())
            # A group need not have rated every attribute.
            found = own._decode(hidden, familiar, groups.known(audience, own.groups), seats)
            if "bridging" not in found:
                pooled = own._decode(hidden, familiar, {}, None) if audience else found
                found["bridging"] = _direction(own) * pooled["mean"]
            found["bridged"] = _direction(own) * found["bridging"]
            values |= {f"{name}.{key}": value for key, value in found.items()}
        flags = [values[f"{name}.unfamiliar"] for name in self.attributes]
        values["unfamiliar"] = unfamiliar = torch.stack(flags).any(0)
        values["gate"] = x.new_ones(len(x), len(flags))
        if self._gate:
            rise = x @ self.basis.T @ x.new_tensor(self._gate).T
            values["gate"] = 1 + rise.clamp(-1, 1).where(~unfamiliar, 0)
        return values

    def forward(self, embedding: Tensor | ArrayLike, **options: Any) -> dict[str, Tensor]:
        """Score as one head does, for everybody, one group, a mix or a jury."""
        if options.get("bridging"):
            raise InputError("bridging over several attributes needs weights: use Reward")
        return super().forward(embedding, **options)

    def with_gate(self, embedding: Tensor | ArrayLike, **options: Any) -> dict[str, Tensor]:
        """Return the columns, and what else a reward needs: NAME.gate and NAME.bridged."""
        other = copy.copy(self)
        other._fields = list(self._fields)
        for k, name in enumerate(self.attributes):
            other._fields += [
                (f"{name}.gate", "gate", k),
                (f"{name}.bridged", f"{name}.bridged", 0),
            ]
        return other.forward(embedding, **options | {"bridging": False})

    def _parts(self) -> list[tuple[str, RewardModel, float]]:
        """Return each attribute with its weight, negated where lower is better."""
        weights, each = self.weights or {}, self.attributes.items()
        return [(name, own, _direction(own) * weights[name]) for name, own in each]

    def mean(self, columns: dict[str, Tensor], means: list[Tensor]) -> Tensor:
        """Add up the attributes' means. The gate acts on departures from the training mean."""
        terms = []
        for (name, own, weight), mean in zip(self._parts(), means, strict=True):
            centre = own._head["score_centre"]
            terms.append(weight * (centre + columns[f"{name}.gate"] * (mean - centre)))
        return torch.stack(terms).sum(0)

    def std(self, columns: dict[str, Tensor], stds: list[Tensor]) -> Tensor:
        """Return the standard deviation of that sum."""
        each = zip(self._parts(), stds, strict=True)
        spreads = torch.stack([w * columns[f"{n}.gate"] * std for (n, _, w), std in each], -1)
        variance = (spreads @ spreads.new_tensor(self.card["correlations"]) * spreads).sum(-1)
        return variance.clamp(min=0).sqrt()

    def floor(self, floors: list[float]) -> float:
        """Add up the attributes' floors. Under a negative weight the good end is the bad one."""
        total = 0.0
        for (_, own, weight), floor in zip(self._parts(), floors, strict=True):
            total += abs(weight) * floor
            if weight * _direction(own) < 0:
                total += weight * (own.card["scale"]["min"] + own.card["scale"]["max"])
        return total


def _direction(model: RewardModel) -> int:
    return -1 if model.lower_is_better else 1


def attribute_of(model: RewardModel, name: str) -> RewardModel:
    """Return the model of one attribute."""
    each = {model.card.get("attribute", ""): model}
    if isinstance(model, AttributeModel):
        each = model.attributes
    if name not in each:
        raise InputError(f"{model.path} has no attribute {name!r}: it has {list(each)}")
    return each[name]


def check_reward(model: RewardModel, *, pooled: bool = True) -> None:
    """Raise an InputError unless the model can rank: by its pooled head, or for some audience."""
    if "labels" in model.card:
        raise InputError(f"{model.path} predicts labels, which have no order, so it has no reward")
    if isinstance(model, AttributeModel) and model.weights is None:
        raise InputError(
            f"{model.path} has the attributes {list(model.attributes)} and no weights for them: "
            "give weights={NAME: WEIGHT, ...} or attribute=NAME"
        )
    heads = [model]
    if isinstance(model, AttributeModel):
        heads = [model.attributes[name] for name, w in (model.weights or {}).items() if w]
    if any(head.mean_varies for head in heads):
        return
    if not any(head.audiences_vary for head in heads):
        raise InputError(
            f"{model.path} found nothing in its embeddings and gives every response one mean, "
            "so it cannot rank them: train it on more data or stronger embeddings"
        )
    if pooled:
        raise InputError(
            f"{model.path} gives every response one pooled mean, and only its groups or "
            'annotators tell them apart: give group, mix, jury, by="worst-group" or by="bridging"'
        )
