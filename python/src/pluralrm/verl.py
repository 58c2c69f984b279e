"""Reward functions for verl: set custom_reward_function.path to pkg://pluralrm.verl.

Their reward_kwargs are the arguments of `Reward`, and prompt_key.
"""

import inspect
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from pluralrm.errors import InputError
from pluralrm.reward import Reward

# What verl adds to a call when it also serves a reward model of its own.
_VERL_ARGUMENTS = ("reward_router_address", "reward_model_tokenizer")

_lock = threading.Lock()
_rewards: dict[str, Reward] = {}


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: object = None,
    extra_info: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, float]:
    """Score one response, whose prompt is in extra_info. verl logs every key beside score."""
    return compute_score_batch(
        [data_source], [solution_str], [ground_truth], [extra_info], **options
    )[0]


def compute_score_batch(
    data_sources: Sequence[object],
    solution_strs: Sequence[str],
    ground_truths: Sequence[object],
    extra_infos: Sequence[Mapping[str, Any] | None],
    prompt_key: str = "prompt",
    **options: Any,
) -> list[dict[str, float]]:
    """Score many responses at once, for verl's batch reward manager."""
    reward = _reward({key: value for key, value in options.items() if key not in _VERL_ARGUMENTS})
    prompts = [(info or {}).get(prompt_key) for info in extra_infos]
    if "{prompt}" in reward.embedder.template and any(prompt is None for prompt in prompts):
        raise InputError(
            f"verl passes no prompt, and extra_info has no {prompt_key!r}: copy the prompt "
            "there in the data set, or name its key with prompt_key"
        )
    annotators = None
    if key := reward.annotator_column:
        if any(key not in (info or {}) for info in extra_infos):
            raise InputError(
                f"extra_info has no {key!r}: copy it there, or correct annotator_column"
            )
        annotators = [(info or {})[key] for info in extra_infos]
    rewards = reward.of_embeddings(reward.embedder(prompts, solution_strs), annotators)
    return [
        {"score": float(score), "unfamiliar": float(unfamiliar), "vetoed": float(vetoed)}
        for score, unfamiliar, vetoed in zip(*rewards, strict=True)
    ]


def _reward(options: dict[str, Any]) -> Reward:
    """Return the reward with these options, loading its models once for the process."""
    key = repr(sorted(options.items()))
    with _lock:
        if key not in _rewards:
            try:
                inspect.signature(Reward).bind(**options)
            except TypeError as error:
                raise InputError(f"reward_kwargs: {error}; it takes Reward's arguments") from None
            reward = Reward(**options)
            reward.embedder  # noqa: B018 - loaded under the lock, not by every thread at once
            _rewards[key] = reward
        return _rewards[key]
