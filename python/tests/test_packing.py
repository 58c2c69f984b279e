"""Packs and bfloat16 make the default recipe faster, and must not change what it gives."""

import numpy as np
import pytest
import torch
import transformers
from helpers import KIND, PLAIN, RUDE, WORDS, text_panel
from test_backbones import DECODER, SIZE, save

import pluralrm
from pluralrm import Embedder, backbone, packing

# Heads that share their keys, and texts on both sides of each size at which attention changes.
LONG = {"max_position_embeddings": 400, "num_attention_heads": 4}
OWN = {"mistral": {"sliding_window": None}, "distilbert": {"hidden_dim": 16}}


def model_of(folder, family, **changes):
    causal = family not in (*packing.ENCODERS, "deberta-v2", "mpnet")
    size = (DECODER if causal else SIZE) | LONG | OWN.get(family, {}) | changes
    if family in ("gpt2", "gpt_neox"):
        del size["num_key_value_heads"], size["head_dim"]
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModel
    save(folder, auto.from_config, transformers.AutoConfig.for_model(family, **size))
    return folder


@pytest.mark.parametrize("family", packing.ENCODERS + packing.DECODERS)
def test_a_pack_gives_what_padded_batches_do(family, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    prompts = [" ".join(rng.choice(WORDS, n)) for n in (9, 0, 45, 280)] * 3
    lengths = (3, 7, 0, 1, 70, 0, 30, 9, 33, 1, 2, 450)
    responses = [" ".join(rng.choice(WORDS, n)) for n in lengths]
    packed = Embedder(model_of(tmp_path, family), batch_tokens=150)
    monkeypatch.setattr(packing, "enable", lambda *_: False)
    padded = Embedder(tmp_path)
    assert packed._backbone.packs and not padded._backbone.packs
    got, want = packed(prompts, responses), padded(prompts, responses)
    torch.testing.assert_close(got, want, atol=1e-3, rtol=1e-3)


def test_a_sliding_window_is_left_to_the_model(tmp_path):
    assert not Embedder(model_of(tmp_path, "mistral", sliding_window=4))._backbone.packs


@pytest.mark.parametrize(("kind", "frame"), [("encoder", 2), ("decoder", 0)])
def test_a_prompt_is_computed_once_for_its_responses(kind, frame, tiny):
    embedder, read = Embedder(tiny / kind), []
    embedder._backbone.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: read.append(ids[0].numel())
    )
    embedder(["why the a tea", "how the a tea"] * 3, [f"{word} tea" for word in KIND + RUDE])
    assert sum(read) == 2 * (4 + frame) + 6 * (2 + frame)


@pytest.mark.usefixtures("binary")
@pytest.mark.parametrize("family", ["bert", "llama"])
@pytest.mark.parametrize("trained_in_bfloat16", [False, True])
def test_another_precision_gives_the_same_ranking_and_no_more_floors(
    family, trained_in_bfloat16, tmp_path, monkeypatch
):
    """A CPU without bfloat16 emulates it, so this runs anywhere."""
    folder = model_of(tmp_path, family, hidden_size=128, initializer_range=0.05)
    monkeypatch.setattr(backbone, "_has_bfloat16", lambda _: trained_in_bfloat16)
    fitted = pluralrm.fit(text_panel(), embedding_model=folder, quiet=True)
    same = pluralrm.Reward(fitted, embedding_model=folder)
    assert same.embedder._backbone.mixed == trained_in_bfloat16
    monkeypatch.setattr(backbone, "_has_bfloat16", lambda _: not trained_in_bfloat16)
    other = pluralrm.Reward(fitted, embedding_model=folder)

    rng = np.random.default_rng(3)
    responses = [" ".join(rng.choice(KIND + RUDE + PLAIN, rng.integers(2, 9))) for _ in range(300)]
    a, b = (np.array(r(["why the a tea"] * 300, responses)) for r in (same, other))
    assert (a != b).any()
    assert (b == other.floor).sum() <= (a == same.floor).sum() + 1  # one may lie on the bar
    kept = (a > same.floor) & (b > other.floor)
    gaps, other_gaps = (r[kept, None] - r[kept] for r in (a, b))
    assert kept.sum() > 250
    assert (other_gaps[gaps > 0] > 0).mean() > 0.99
    assert (other_gaps[gaps > 0.05 * a[kept].std()] > 0).all()


@pytest.mark.parametrize("family", ["deberta-v2", "mpnet", "gemma2", "gpt_neox"])
def test_a_family_that_is_padded_runs_in_bfloat16_too(family, tmp_path, monkeypatch):
    monkeypatch.setattr(backbone, "_has_bfloat16", lambda _: True)
    folder = model_of(tmp_path, family, hidden_size=128, initializer_range=0.05)
    texts = ["why the tea", "how"], ["no", "thanks a tea gladly"]
    auto, exact = (Embedder(folder, dtype=dtype)(*texts) for dtype in ("auto", "float32"))
    assert 0 < (auto - exact).norm() < 0.02 * exact.norm()


def test_a_recipe_of_one_vector_stays_in_float32(tmp_path, monkeypatch):
    """Heads of earlier releases have such recipes, and must score as they did."""
    monkeypatch.setattr(backbone, "_has_bfloat16", lambda _: True)
    folder, texts = model_of(tmp_path, "bert", hidden_size=128), (["why"], ["no tea"])
    auto, exact = (Embedder(folder, pooling="mean", dtype=d)(*texts) for d in ("auto", "float32"))
    assert torch.equal(auto, exact)
