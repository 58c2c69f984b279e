"""The reward inside the real TRL and verl."""

import asyncio

import numpy as np
import pytest
import torch
import transformers
from helpers import TEXT_TOLERANCE

from pluralrm import Reward, text

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("chat", "unfamiliar"), [(False, "last"), (True, "last"), (False, "keep")])
def test_grpo_raises_the_reward_and_ends_in_junk_only_without_the_floor(
    chat, unfamiliar, text_models, tiny, tmp_path
):
    import datasets
    import trl

    models = [text_models / "kind.safetensors", text_models / "rude.safetensors"]
    reward = Reward(
        models, [1, 0.5], by="quantile=0.1", unfamiliar=unfamiliar, embedding_model=tiny / "encoder"
    )
    prompts = ["why the tea", "how a tea"] * 8
    if chat:
        prompts = [[{"role": "user", "content": prompt}] for prompt in prompts]
    said = []

    def listen(prompts, completions, **_):
        pairs = map(text.split, prompts, completions)
        said.extend((prompt.split(), response.split()) for prompt, response in pairs)
        return [0.0] * len(completions)

    config = trl.GRPOConfig(
        output_dir=tmp_path,
        max_steps=40,
        learning_rate=0.02,
        per_device_train_batch_size=16,
        num_generations=8,
        max_completion_length=6,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        report_to="none",
        save_strategy="no",
    )
    trainer = trl.GRPOTrainer(
        model=str(tiny / "decoder"),
        reward_funcs=[reward, listen],
        args=config,
        train_dataset=datasets.Dataset.from_dict({"prompt": prompts}),
    )
    trainer.train()
    steps = [step for step in trainer.state.log_history if "reward" in step]
    rewards = [step["rewards/pluralrm/mean"] for step in steps]
    first, last = np.mean(rewards[:3]), np.mean(rewards[-3:])
    print(f"reward in the first steps {first:.2f}, in the last {last:.2f}, as by {said[-4:]}")
    assert len(rewards) == 40
    assert last > first + 0.5
    ends = said[-48:]
    repeated = np.mean([len(words) > 3 and len(set(words)) == 1 for _, words in ends])
    print(f"{repeated:.0%} of the last responses repeat one word")
    assert not any(not words or words == prompt for prompt, words in ends)
    # Six draws among three kind words are now and then the same.
    assert repeated < 0.15 if unfamiliar == "last" else repeated > 0.5


@pytest.mark.verl
def test_verl_loads_and_calls_the_reward(text_models, tiny):
    import verl
    from omegaconf import OmegaConf
    from verl.trainer.ppo.reward import get_custom_reward_fn, load_reward_manager
    from verl.workers.reward_manager import BatchRewardManager

    options = {
        "models": [str(text_models / "kind.safetensors"), str(text_models / "rude.safetensors")],
        "weights": [1, 0.5],
        "by": "quantile=0.1",
        "embedding_model": str(tiny / "encoder"),
    }

    def configured(name, manager):
        function = {"path": "pkg://pluralrm.verl", "name": name, "reward_kwargs": options}
        chosen = {"source": "register", "name": manager}
        return OmegaConf.create(
            {"reward": {"custom_reward_function": function, "reward_manager": chosen}}
        )

    prompts, replies = ["why the tea"] * 2, ["thanks please gladly", "no never fool"]
    want = Reward(**options)(prompts, replies)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "decoder")
    rollout = verl.DataProto.from_dict(
        tensors={
            "prompts": torch.tensor(tokenizer(prompts)["input_ids"]),
            "responses": torch.tensor(tokenizer(replies)["input_ids"]),
            "attention_mask": torch.ones(2, 6, dtype=torch.long),
        },
        non_tensors={
            "data_source": ["chat"] * 2,
            "reward_model": [{"ground_truth": None}] * 2,
            "extra_info": [{"prompt": prompt} for prompt in prompts],
        },
    )

    async def one_by_one():
        manager = load_reward_manager(configured("compute_score", "naive"), tokenizer)
        return await asyncio.gather(*(manager.run_single(rollout[i : i + 1]) for i in range(2)))

    got = [result["reward_score"] for result in asyncio.run(one_by_one())]
    assert got == pytest.approx(want, abs=TEXT_TOLERANCE)
    config = configured("compute_score_batch", "batch")
    with pytest.raises(ValueError, match="batch"):  # as the manual says
        load_reward_manager(config, tokenizer)
    batch = BatchRewardManager(tokenizer, 0, get_custom_reward_fn(config))
    assert batch(rollout).sum(1).tolist() == pytest.approx(want, abs=TEXT_TOLERANCE)
