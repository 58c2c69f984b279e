"""Opening a checkpoint as the kind of model that it holds."""

from collections.abc import Iterable

from pluralrm import attributes, checkpoint, classes, groups
from pluralrm.checkpoint import StrPath
from pluralrm.groups import GroupFeatures
from pluralrm.model import RewardModel


def load(
    path: StrPath,
    *,
    adapters: Iterable[StrPath] | StrPath = (),
    group_features: GroupFeatures | None = None,
    attribute: str | None = None,
) -> RewardModel:
    """Load a checkpoint, with the groups that adapters and then features add to it.

    attribute picks one head of a checkpoint that has several.
    """
    file = checkpoint.read(path, checkpoint.MODEL)
    if attribute is not None:
        file = attributes.pick(file, attribute)
    if "attributes" in file.section("card"):
        return attributes.AttributeModel(file, checkpoint.paths(adapters), group_features)
    added = groups.added(file, checkpoint.paths(adapters), group_features)
    return (classes.LabelModel if "labels" in file.section("head") else RewardModel)(file, added)
