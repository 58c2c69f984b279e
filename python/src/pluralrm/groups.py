"""Groups that a model was not trained on, and audiences that mix groups."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pluralrm import checkpoint
from pluralrm.checkpoint import Container, StrPath
from pluralrm.errors import InputError

#: Weights by group, or as the command line spells them: "KR=0.7,US=0.3".
Mix = Mapping[str, float] | str
#: Each group's value of each feature. None or NaN is a gap.
GroupFeatures = Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True)
class AddedGroup:
    """A shift of the pooled mean, linear in the hidden units, and of its log-variance."""

    name: str
    weight: NDArray[np.floating[Any]]
    bias: NDArray[np.floating[Any]]
    log_var: float = 0.0


def added(
    model: Container, adapters: list[StrPath], features: GroupFeatures | None
) -> list[AddedGroup]:
    """Return the groups that adapters and then features add to a model."""
    names = list(model.section("head").get("groups", []))
    groups = []
    for adapter in adapters:
        group = from_adapter(adapter, model)
        if group.name in names:
            raise InputError(
                f"{adapter}: there is a group {group.name!r} already: "
                "give each adapter a name of its own"
            )
        names.append(group.name)
        groups.append(group)
    for name, values in (features or {}).items():
        if name not in names:
            groups.append(from_features(name, values, model))
    return groups


def from_adapter(path: StrPath, model: Container) -> AddedGroup:
    """Read the group of an adapter, which must have been fitted to this model."""
    adapter = checkpoint.read(path, checkpoint.ADAPTER)
    about, checksum = adapter.section("adapter"), model.metadata["checksum"]
    if about["base_checksum"] != checksum:
        raise InputError(
            f"{path}: the adapter for {about['group']!r} was fitted to another model "
            f"({about['base_checksum'][:19]}, not {checksum[:19]}): run adapt again on this one"
        )
    tensors = adapter.tensors
    return AddedGroup(
        about["group"], tensors["shift.weight"], tensors["shift.bias"], about["log_var"]
    )


def from_features(name: str, values: Mapping[str, float | None], model: Container) -> AddedGroup:
    """Make the head of a group that is known only by its features."""
    features = model.section("head").get("features")
    if not features:
        raise InputError(
            "this model was trained without group features: train it with --group-features"
        )
    standard = np.zeros((1, len(features)))
    for j, feature in enumerate(features):
        if feature["name"] not in values:
            raise InputError(
                f"group {name!r} lacks the feature {feature['name']!r}, which the model was "
                "trained with: give it, or None for a gap"
            )
        value = values[feature["name"]]
        if value is not None and math.isinf(value):
            raise InputError(f"group {name!r} has an infinite {feature['name']!r}: give a number")
        if value is not None and not math.isnan(value) and feature["scale"]:
            standard[0, j] = (value - feature["centre"]) / feature["scale"]
    weight, bias = model.tensors["feature_head.weight"], model.tensors["feature_head.bias"]
    return AddedGroup(name, standard @ weight, standard @ bias)


def audience(group: str | None, mix: Mix | None) -> dict[str, float]:
    """Return the shares, summing to one, of the groups that count. Everybody is empty."""
    if group and mix:
        raise InputError("group and mix both name an audience; keep one")
    if group:
        return {group: 1.0}
    if not mix:
        return {}
    weights = parse_mix(mix) if isinstance(mix, str) else dict(mix)
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            raise InputError(f"group {name!r} has the weight {weight}: use a number from zero up")
    total = sum(weights.values())
    if total == 0:
        raise InputError("the groups' weights sum to 0: give shares such as 0.7 and 0.3")
    return {name: weight / total for name, weight in weights.items() if weight > 0}


def known(shares: Mapping[str, float], names: list[str]) -> dict[str, float]:
    """Return the shares with those of all other groups under "", which is the pooled head."""
    rest = sum(share for name, share in shares.items() if name not in names)
    return {name: shares[name] for name in shares if name in names} | ({"": rest} if rest else {})


def check_known(shares: Mapping[str, float], names: list[str]) -> None:
    """Refuse a group that a model lacks."""
    for name in shares:
        if name and name not in names:
            raise InputError(
                f"the model has no group {name!r}: name one of {names}, or add it with adapters "
                "or group_features"
            )


def parse_mix(text: str) -> dict[str, float]:
    """Read NAME=WEIGHT pairs."""
    weights: dict[str, float] = {}
    pair = ""
    for piece in text.split(","):
        pair += piece
        name, equals, weight = (part.strip() for part in pair.rpartition("="))
        if not equals:
            pair += ","  # a comma within a name, as in "Korea, South=1"
            continue
        if name in weights:
            raise InputError(f"mix names {name!r} twice; give it one weight")
        try:
            weights[name] = float(weight)
        except ValueError:
            break
        pair = ""
    if pair or "" in weights:
        raise InputError(f"mix {text!r}: write GROUP=WEIGHT, as in 'KR=0.7,US=0.3'")
    return weights
