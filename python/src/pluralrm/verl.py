"""Reward functions for verl: set custom_reward_function.path to pkg://pluralrm.verl.

Their reward_kwargs are the arguments of `Reward`, and prompt_key.
"""

import contextlib
import inspect
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pluralrm.errors import InputError
from pluralrm.reward import Reward

# What verl adds to a call when it also serves a reward model of its own.
_VERL_ARGUMENTS = ("reward_router_address", "reward_model_tokenizer")


@dataclass(eq=False)
class _Rollout:
    prompt: Any
    response: str
    annotator: Any
    result: dict[str, float] | None = None


class _Scorer:
    """A reward that embeds together what verl's threads ask for one by one."""

    def __init__(self, reward: Reward) -> None:
        self.reward = reward
        self.needs_prompt = "{prompt}" in reward.embedder.template  # loads the embedder
        self._waiting: list[_Rollout] = []
        self._joining, self._scoring = threading.Lock(), threading.Lock()

    def rollout(self, response: str, info: Mapping[str, Any], prompt_key: str) -> _Rollout:
        # One of verl's two agent loops passes the messages on by itself.
        prompt = info.get(prompt_key, info.get("raw_prompt") if prompt_key == "prompt" else None)
        if prompt is None and self.needs_prompt:
            raise InputError(
                f"verl passes no prompt, and extra_info has no {prompt_key!r}: copy the prompt "
                "there in the data set, or name its key with prompt_key"
            )
        key = self.reward.annotator_column
        if key and key not in info:
            raise InputError(
                f"extra_info has no {key!r}: copy it there, or correct annotator_column"
            )
        return _Rollout(prompt, response, info[key] if key else None)

    def score(self, rollouts: list[_Rollout]) -> list[dict[str, float]]:
        rewards = self.reward.of_texts(
            [r.prompt for r in rollouts],
            [r.response for r in rollouts],
            [r.annotator for r in rollouts] if self.reward.annotator_column else None,
        )
        return [
            {"score": float(score), "unfamiliar": float(unfamiliar), "vetoed": float(vetoed)}
            for score, unfamiliar, vetoed in zip(*rewards, strict=True)
        ]

    def score_with_others(self, own: _Rollout) -> dict[str, float]:
        with self._joining:
            self._waiting.append(own)
        with self._scoring:
            with self._joining:
                batch = self._waiting if own in self._waiting else []
                self._waiting = [] if batch else self._waiting
            if len(batch) > 1:
                with contextlib.suppress(InputError):  # then each is scored, or blamed, alone
                    for rollout, result in zip(batch, self.score(batch), strict=True):
                        rollout.result = result
            return own.result or self.score([own])[0]


_lock = threading.Lock()
_scorers: dict[str, _Scorer] = {}


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: object = None,
    extra_info: Mapping[str, Any] | None = None,
    prompt_key: str = "prompt",
    **options: Any,
) -> dict[str, float]:
    """Score one response, whose prompt is in extra_info. verl logs every key beside score."""
    scorer = _scorer(options)
    return scorer.score_with_others(scorer.rollout(solution_str, extra_info or {}, prompt_key))


def compute_score_batch(
    data_sources: Sequence[object],
    solution_strs: Sequence[str],
    ground_truths: Sequence[object],
    extra_infos: Sequence[Mapping[str, Any] | None],
    prompt_key: str = "prompt",
    **options: Any,
) -> list[dict[str, float]]:
    """Score many responses, for BatchRewardManager. verl 0.9's trainers cannot select that."""
    scorer, each = _scorer(options), zip(solution_strs, extra_infos, strict=True)
    return scorer.score([scorer.rollout(text, info or {}, prompt_key) for text, info in each])


def _scorer(given: dict[str, Any]) -> _Scorer:
    """Return the scorer with these options, loading its models once for the process."""
    options = {key: value for key, value in given.items() if key not in _VERL_ARGUMENTS}
    key = repr(sorted(options.items()))
    with _lock:
        if key not in _scorers:
            try:
                inspect.signature(Reward).bind(**options)
            except TypeError as error:
                raise InputError(f"reward_kwargs: {error}; it takes Reward's arguments") from None
            _scorers[key] = _Scorer(Reward(**options))
        return _scorers[key]
