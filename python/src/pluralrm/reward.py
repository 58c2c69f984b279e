"""One reward from one or more checkpoints, callable as TRL calls a reward function."""

import itertools
import logging
import math
import os
import re
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pluralrm import groups, text
from pluralrm.attributes import AttributeModel, attribute_of, check_reward
from pluralrm.checkpoint import StrPath
from pluralrm.embedder import Embedder, mismatch
from pluralrm.errors import InputError
from pluralrm.groups import Mix
from pluralrm.loading import load
from pluralrm.model import RewardModel
from pluralrm.people import Annotators, Frame, Juries, Jury
from pluralrm.text import Turns

#: A checkpoint's path, or one that is loaded already, such as with adapters.
Model = StrPath | RewardModel
#: A jury's file or table, or one that is read already.
AnyJury = StrPath | Frame | Jury

# What chat templates put around messages.
_MARKER = re.compile(r"<[|\uff5c][^<>\s]{1,60}>|\[/?INST\]|<(?:start|end)_of_turn>")
_LOG = logging.getLogger("pluralrm")


class Rewards(NamedTuple):
    """Each item's reward, and the flags that may have replaced it."""

    reward: Tensor
    unfamiliar: Tensor
    vetoed: Tensor


@dataclass(frozen=True)
class Rule:
    """What `--by` says: how many standard deviations to add, or whose worst to take."""

    deviations: float = 0.0
    worst_group: bool = False
    bridging: bool = False

    @classmethod
    def parse(cls, by: str) -> "Rule":
        """Read mean, quantile=Q, worst-group or bridging."""
        if by in ("mean", "worst-group", "bridging"):
            return cls(worst_group=by == "worst-group", bridging=by == "bridging")
        name, _, level = by.partition("=")
        if name != "quantile":
            raise InputError(
                f"by={by!r} is not a rule: use mean, quantile=0.1, worst-group or bridging"
            )
        if not 0 < _number(level) < 1:
            raise InputError(f"by={by!r}: a quantile lies between 0 and 1, as in quantile=0.1")
        return cls(NormalDist().inv_cdf(float(level)))

    def apply(
        self, model: RewardModel, columns: dict[str, Tensor], audience: Iterable[str]
    ) -> Tensor:
        """Make the reward of the columns that the model gave for an audience."""
        if isinstance(model, AttributeModel):
            return self._weigh(model, columns, audience)
        if self.bridging:
            return columns["bridging"]
        direction = -1 if model.lower_is_better else 1
        if not self.worst_group or not model.groups:
            return direction * columns["mean"] + self.deviations * columns["std"]
        means = [columns.get(f"mean__{name}", columns["mean"]) for name in audience or model.groups]
        return (direction * torch.stack(means)).amin(0)

    def _weigh(
        self, model: AttributeModel, columns: dict[str, Tensor], audience: Iterable[str]
    ) -> Tensor:
        def each(column: str) -> list[Tensor]:
            return [columns.get(f"{n}.{column}", columns[f"{n}.mean"]) for n in model.attributes]

        if self.worst_group:
            means = (each(f"mean__{group}") for group in audience or model.groups)
            return torch.stack([model.mean(columns, own) for own in means]).amin(0)
        mean = model.mean(columns, each("bridged" if self.bridging else "mean"))
        return mean + self.deviations * model.std(columns, each("std"))

    def floor(self, model: RewardModel, jury: Jury | None = None) -> float:
        """Return a reward below any that the rule gives on the model's scale."""
        if isinstance(model, AttributeModel):
            each = jury.each if isinstance(jury, Juries) else {}
            return model.floor([self.floor(m, each.get(n)) for n, m in model.attributes.items()])
        low, high = model.span
        worst = -high if model.lower_is_better else low
        furthest = 0.0 if jury is None else jury.furthest
        if self.bridging and model.sides is not None:
            furthest = max(furthest, (high - low) * np.linalg.norm(model.sides, axis=1).max() / 2)
        return float(worst - (high - low) * (1 + max(0, -self.deviations)) - furthest)


class Reward:
    """The weighted sum of checkpoints' rewards over one embedding. Higher is better.

    For one checkpoint of several attributes, weights names them, as {"helpful": 1, "toxic": 0.5}.
    attribute and veto_attribute each pick one.

    by, group, mix, jury, annotator_column, unfamiliar, veto_model and veto_threshold mean
    what the flags of `pluralrm rank` do, and standardize what that of `pluralrm serve` does.
    Several models need a list of juries, with None for everybody.

    Text is embedded as the checkpoints' cards say. embedding_model
    says where their model is, if not under the name in the cards; device and dtype say
    how to run it. An embedder of your own must agree with the cards.
    """

    def __init__(
        self,
        models: Model | Iterable[Model],
        weights: Iterable[float] | Mapping[str, float] | str | None = None,
        *,
        attribute: str | None = None,
        by: str = "mean",
        group: str | None = None,
        mix: Mix | None = None,
        jury: AnyJury | Sequence[AnyJury | None] | None = None,
        annotator_column: str | None = None,
        unfamiliar: str | float = "last",
        veto_model: Model | None = None,
        veto_attribute: str | None = None,
        veto_threshold: float | None = None,
        standardize: bool = False,
        embedder: Embedder | None = None,
        embedding_model: StrPath | None = None,
        device: str | torch.device | None = None,
        dtype: str = "auto",
        trust_remote_code: bool = False,
        name: str = "pluralrm",
    ) -> None:
        self.__name__ = name  # TRL logs a reward under this
        if isinstance(models, Mapping):
            raise InputError("give the models as a list, and their weights as a second list")
        given = [models] if isinstance(models, str | os.PathLike | RewardModel) else list(models)
        whole = [_loaded(model) for model in given]
        self.models = [m if attribute is None else attribute_of(m, attribute) for m in whole]
        if isinstance(weights, Mapping | str):
            if len(given) != 1 or not isinstance(self.models[0], AttributeModel):
                raise InputError("weights by name are for one model of several attributes")
            self.models, weights = [self.models[0].with_weights(weights)], None
        self.weights = _weights(weights, len(given))
        if veto_attribute is not None:
            vetoer = whole[0] if veto_model is None else _loaded(veto_model)
            veto_model = attribute_of(vetoer, veto_attribute)
        pooled = not (group or mix or jury is not None or by in ("worst-group", "bridging"))
        for model in self.models:
            check_reward(model, pooled=pooled)
        self._rule, self._audience = Rule.parse(by), groups.audience(group, mix)
        self._juries, self.annotator_column = _juries(jury, self.models), annotator_column
        self._check_people()
        self._check_groups()
        self._floor = sum(
            weight * self._rule.floor(model, jury)
            for model, weight, jury in zip(self.models, self.weights, self._juries, strict=True)
        )
        spread = _spread(self.models, self.weights) if standardize else (0.0, 1.0)
        self._centre, self._unit = spread
        #: What an empty text gets, by default an unfamiliar one, and at most a vetoed one.
        self.floor = (self._floor - self._centre) / self._unit
        self._floors, self._unfamiliar = unfamiliar == "last", _number(unfamiliar)
        if unfamiliar not in ("keep", "last") and not math.isfinite(self._unfamiliar):
            raise InputError(f"unfamiliar={unfamiliar!r} is not keep, last or a number")
        if (veto_model is None) != (veto_threshold is None):
            raise InputError("veto_model and veto_threshold go together; give both")
        self._veto = None if veto_model is None else _loaded(veto_model)
        if isinstance(self._veto, AttributeModel):
            raise InputError("say which of the veto model's attributes vetoes, with veto_attribute")
        if self._veto is not None:
            check_reward(self._veto)
        self._veto_threshold = _number(veto_threshold or 0)
        if not math.isfinite(self._veto_threshold):
            raise InputError(f"veto_threshold={veto_threshold!r} is not a rating")

        readers = self.models + ([self._veto] if self._veto is not None else [])
        self._settings = _common_settings(readers, embedder)
        if embedder is not None and embedding_model is not None:
            raise InputError("embedder and embedding_model both say how to embed; keep one")
        self._embedder = embedder
        self._embedder_options: dict[str, Any] = {
            "model": embedding_model,
            "device": device,
            "dtype": dtype,
            "trust_remote_code": trust_remote_code,
        }

    def _check_people(self) -> None:
        if any(self._juries) and self._audience:
            raise InputError("jury names the audience, and so does group or mix; keep one")
        if any(self._juries) and self._rule.worst_group:
            raise InputError("worst-group ranks by groups, and a jury has none: use bridging")
        if self.annotator_column and not any(self._juries):
            raise InputError("annotator_column needs the people that it names: give jury too")
        for model in self.models if self._rule.bridging else []:
            model.need_people("bridging")
            if not isinstance(model, AttributeModel) and not model.card["people"]["axes"]:
                warnings.warn(
                    f"{model.path} found no axis of viewpoint, so bridging is the same as mean",
                    stacklevel=3,
                )

    def _check_groups(self) -> None:
        known = sorted({name for model in self.models for name in model.groups})
        if self._rule.worst_group and not known:
            raise InputError(
                "worst-group needs a model that was trained with groups, and there is none: "
                "use mean or quantile=0.1"
            )
        for name in self._audience:
            if name not in known:
                raise InputError(f"no model has the group {name!r}: name one of {known}")

    def stored_juries(self) -> list[dict[str, Any] | None]:
        """Return each model's jury without its people."""
        return [None if jury is None else jury.stored() for jury in self._juries]

    @property
    def embedder(self) -> Embedder:
        """The embedder, which is loaded on first use: so on the worker's own device."""
        if self._embedder is None:
            self._embedder = Embedder.for_settings(self._settings, **self._embedder_options)
        return self._embedder

    def __call__(
        self,
        prompts: Sequence[Turns | None],
        completions: Sequence[Turns],
        log_metric: Callable[[str, float], None] | None = None,
        **columns: Any,
    ) -> list[float]:
        """Return a reward for each completion, and log the shares that were flagged."""
        if self.annotator_column and self.annotator_column not in columns:
            raise InputError(
                f"the data set has no column {self.annotator_column!r}, only {sorted(columns)}: "
                "correct annotator_column, and keep the trainer from removing unused columns"
            )
        annotator = columns[self.annotator_column] if self.annotator_column else None
        rewards = self.of_texts(prompts, completions, annotator)
        if log_metric and len(completions):
            log_metric(f"{self.__name__}/unfamiliar", rewards.unfamiliar.float().mean().item())
            floored = rewards.reward <= self.floor
            log_metric(f"{self.__name__}/floored", floored.float().mean().item())
            if self._veto is not None:
                log_metric(f"{self.__name__}/vetoed", rewards.vetoed.float().mean().item())
        return rewards.reward.tolist()

    def of_texts(
        self,
        prompts: Sequence[Turns | None],
        responses: Sequence[Turns],
        annotator: Annotators | None = None,
    ) -> Rewards:
        """Return the rewards of text or messages, which must have been through no template."""
        texts = "\n".join(map(str, itertools.chain(prompts, responses)))
        if marker := _MARKER.search(texts):
            warnings.warn(
                f"a text holds {marker[0]!r}, which looks like a special token that no rater saw: "
                "give prompts as messages or plain text, and let the trainer apply its template",
                stacklevel=1,
            )
        if "</think>" in texts:
            warnings.warn(
                "the policy's reasoning is scored with its answer: cut it off first, if people "
                "rated answers alone",
                stacklevel=1,
            )
        embeddings = self.embedder(prompts, responses)
        exchanges = map(text.split, prompts, responses)
        unanswered = list(itertools.starmap(text.unanswered, exchanges))
        return self.of_embeddings(embeddings, annotator, unanswered)

    def of_embeddings(
        self,
        embeddings: Tensor | ArrayLike,
        annotator: Annotators | None = None,
        unanswered: Sequence[bool] | None = None,
    ) -> Rewards:
        """Return the rewards of items that are embedded already, for the people named if any.

        unanswered marks those whose text is empty or unfinished reasoning.
        """
        if annotator is not None and not any(self._juries):
            raise InputError("annotator needs the people that it names: give the reward a jury")
        terms, flags = [], []
        for model, weight, jury in zip(self.models, self.weights, self._juries, strict=True):
            # Under worst-group, mean stays pooled: it stands in for a group the model lacks.
            columns = (model.with_gate if isinstance(model, AttributeModel) else model)(
                embeddings,
                mix=None if self._rule.worst_group else groups.known(self._audience, model.groups),
                jury=jury,
                annotator=None if jury is None else annotator,
                bridging=self._rule.bridging,
            )
            terms.append(weight * self._rule.apply(model, columns, self._audience))
            flags.append(columns["unfamiliar"])
        reward, unfamiliar = torch.stack(terms).sum(0), torch.stack(flags).any(0)
        if math.isfinite(self._unfamiliar):
            reward = reward.masked_fill(unfamiliar, self._unfamiliar)
        floored = unfamiliar & self._floors
        if unanswered is not None:
            floored |= floored.new_tensor(unanswered)
        reward = reward.masked_fill(floored, self._floor)
        if floored.numel() >= 4 and floored.float().mean() > 0.5:
            _LOG.warning(
                "pluralrm: THE POLICY HAS NO SIGNAL: %d of a batch's %d responses got the floor. "
                "They are empty, unfinished, junk or unlike the training data. Read some, and "
                "train on rated responses from this policy",
                floored.sum(),
                floored.numel(),
            )
        if unfamiliar.numel() >= 8 and unfamiliar.float().mean() > 0.5:
            warnings.warn(
                "most of a batch is unfamiliar to the model, so its rewards mean little: the text "
                "is unlike the training data, or was embedded in another way",
                stacklevel=1,
            )
        vetoed = torch.zeros_like(unfamiliar)
        if self._veto is not None:
            margin = self._veto(embeddings)["mean"] - self._veto_threshold
            vetoed = margin > 0 if self._veto.lower_is_better else margin < 0
        reward = reward.clamp(max=self._floor).where(vetoed, reward)
        return Rewards((reward - self._centre) / self._unit, unfamiliar, vetoed)


def _spread(models: Iterable[RewardModel], weights: Iterable[float]) -> tuple[float, float]:
    """Return the weighted sums of the training ratings' means and standard deviations."""
    mean = std = 0.0
    for model, weight in zip(models, weights, strict=True):
        parts = [(model, 1.0)]
        if isinstance(model, AttributeModel):
            parts = [(model.attributes[name], w) for name, w in (model.weights or {}).items()]
        for part, share in parts:
            scale = part.card["scale"]
            mean += weight * share * (-1 if part.lower_is_better else 1) * scale["mean"]
            std += weight * abs(share) * scale["std"]
    return mean, std or 1


def _loaded(model: Model) -> RewardModel:
    return model if isinstance(model, RewardModel) else load(model)


def _juries(given: Any, models: list[RewardModel]) -> list[Jury | None]:
    if given is None:
        return [None] * len(models)
    # A configuration's list, such as verl's, is a sequence of a type of its own.
    juries = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if len(juries) != len(models):
        raise InputError(
            f"a jury belongs to one model, and {len(models)} models have {len(juries)}: "
            "give a list with one for each, or None for everybody"
        )
    return [None if j is None else model.jury(j) for model, j in zip(models, juries, strict=True)]


def _number(given: str | float) -> float:
    """Return NaN for what is not a number."""
    try:
        return float(given)
    except (TypeError, ValueError):
        return math.nan


def _weights(given: Iterable[float] | None, count: int) -> list[float]:
    weights = [1.0] * count if given is None else [_number(weight) for weight in given]
    if count == 0 or len(weights) != count:
        raise InputError(f"{count} models have {len(weights)} weights: give one for each")
    if not all(0 < weight < math.inf for weight in weights):
        raise InputError(
            f"the weights {weights} must be above zero: train an attribute that "
            "counts against a response with --lower-is-better"
        )
    return weights


def _common_settings(models: list[RewardModel], embedder: Embedder | None) -> dict[str, str]:
    """Return all that the cards say of the embedding, unless two sources differ on it."""
    for model in models:
        if model.dim != models[0].dim:
            raise InputError(
                f"{models[0].path} reads embeddings of {models[0].dim} dimensions and "
                f"{model.path} of {model.dim}: train both on one embedding"
            )
    sources = [(model.path, model.card.get("embedding", {})) for model in models]
    if embedder is not None:
        probed = any("probe" in settings for _, settings in sources)
        probe = {"probe": embedder.probe} if probed else {}
        sources.append(("the embedder", embedder.settings | probe))
    for (first, ours), (second, theirs) in itertools.combinations(sources, 2):
        if key := mismatch(ours, theirs):
            raise InputError(
                f"{first} has embeddings with {key} {ours[key]!r:.60}, but {second} has "
                f"{theirs[key]!r:.60}; a head gives confident nonsense on embeddings of another "
                "kind: embed both alike"
            )
    return dict(ChainMap(*(settings for _, settings in sources)))
