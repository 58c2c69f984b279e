"""The folder for transformers: its logit is Reward's value, however the text reaches it."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from helpers import ROOT, TEXT_TOLERANCE, text_panel

import pluralrm
from pluralrm import InputError

pytestmark = [pytest.mark.usefixtures("binary"), pytest.mark.filterwarnings("ignore:Its |This ")]

PROMPTS = ["why tea", "how the tea " * 30, "", "why", " a {b} 한국어\n", "why"]
RESPONSES = ["thanks gladly", "no", "never fool", "please " * 70 + "no", "<|pluralrm pad|> NO ", ""]


def load(folder, **options):
    auto = transformers.AutoModelForSequenceClassification
    model = auto.from_pretrained(folder, num_labels=1, **options)
    return transformers.AutoTokenizer.from_pretrained(folder), model


def chats(prompts=PROMPTS, responses=RESPONSES):
    return [
        [{"role": "user", "content": prompt}, {"role": "assistant", "content": response}]
        for prompt, response in zip(prompts, responses, strict=True)
    ]


def logits(tokenizer, model, *texts, **options):
    tokens = tokenizer(*texts, padding=True, return_tensors="pt", **options)
    return model(**tokens).logits[:, 0].tolist()


@pytest.fixture(scope="module")
def saved(text_models, tiny, tmp_path_factory):
    """A folder of two heads, and the Reward that it stands for."""
    folder = tmp_path_factory.mktemp("folder")
    models = [text_models / "kind.safetensors", text_models / "rude.safetensors"]
    options = {"weights": [1, 0.5], "by": "quantile=0.1", "mix": {"KR": 1, "US": 3}}
    options |= {"embedding_model": tiny / "encoder"}
    pluralrm.save_pretrained(models, folder, **options)
    return folder, pluralrm.Reward(models, **options)


def test_pairs_and_chats_give_the_reward(saved):
    folder, reward = saved
    tokenizer, model = load(folder)
    expected = pytest.approx(reward(PROMPTS, RESPONSES), abs=TEXT_TOLERANCE)
    assert logits(tokenizer, model.train(), PROMPTS, RESPONSES) == expected
    assert logits(tokenizer, model, PROMPTS, RESPONSES, padding_side="left") == expected
    texts = tokenizer.apply_chat_template(chats(), tokenize=False)
    # As RewardBench and TRL's GRPO tokenize them.
    assert logits(tokenizer, model, texts, truncation=True, max_length=2048) == expected
    assert logits(tokenizer, model, texts, add_special_tokens=False) == expected
    with pytest.raises(InputError, match="apart from its prompt"):
        logits(tokenizer, model, ["why tea no"])

    long = [{"role": "system", "content": "the"}, *chats()[0], *chats()[2]]
    text = tokenizer.apply_chat_template([long], tokenize=False)
    assert logits(tokenizer, model, text) == pytest.approx(reward([long[:-1]], [long[-1:]]))
    classify = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer)
    assert classify(text)[0]["score"] == pytest.approx(logits(tokenizer, model, text)[0])


def test_lost_text_and_foreign_tokens_are_refused(saved, tiny):
    tokenizer, model = load(saved[0])
    texts = tokenizer.apply_chat_template(chats(), tokenize=False)
    with pytest.raises(InputError, match="cut at 100 tokens"):
        logits(tokenizer, model, texts, truncation=True, max_length=100)
    for kind in ("encoder", "decoder"):
        with pytest.raises(InputError, match="another tokenizer's"):
            logits(transformers.AutoTokenizer.from_pretrained(tiny / kind), model, ["why tea"])


def test_the_head_survives_a_cast(text_models, tiny, tmp_path):
    kind = text_models / "kind.safetensors"
    options = {"embedding_model": tiny / "encoder", "unfamiliar": "keep"}
    pluralrm.save_pretrained(kind, tmp_path, **options)
    tokenizer, model = load(tmp_path, dtype=torch.bfloat16, device_map={"": "cpu"})
    assert model.dtype == torch.bfloat16
    expected = pluralrm.Reward(kind, dtype="bfloat16", **options)(PROMPTS[:1], RESPONSES[:1])
    assert logits(tokenizer, model, PROMPTS[:1], RESPONSES[:1]) == pytest.approx(
        expected, abs=TEXT_TOLERANCE
    )


def test_a_recipe_of_one_text_takes_it_joined_and_needs_no_original_file(tiny, tmp_path):
    backbone = shutil.copytree(tiny / "decoder", tmp_path / "decoder")
    how = {"embedding_model": backbone, "embedding_options": {"pooling": "own"}}
    fitted = pluralrm.fit(text_panel(), epochs=5, quiet=True, **how)
    expected = fitted.score({"prompt": PROMPTS[:2], "response": RESPONSES[:2]})["mean"].tolist()
    for _ in range(2):  # as when a cell is run again
        fitted.save_pretrained(tmp_path / "folder", unfamiliar="keep")
    shutil.rmtree(backbone)
    load(tmp_path / "folder")[1].save_pretrained(tmp_path / "copy")
    shutil.rmtree(tmp_path / "folder")
    tokenizer, model = load(tmp_path / "copy")
    assert logits(tokenizer, model, PROMPTS[:2], RESPONSES[:2]) == pytest.approx(
        expected, abs=TEXT_TOLERANCE
    )
    joined = logits(tokenizer, model, ["why tea\n\nthanks gladly"])
    assert joined == pytest.approx(expected[:1], abs=TEXT_TOLERANCE)


def test_a_jury_leaves_no_ids_in_the_folder(tiny, tmp_path):
    people = [f"person-{i}" for i in range(4)]
    rated = text_panel().drop_columns("groups").to_pandas()
    rated["annotators"] = json.dumps(people)
    how = {"embedding_model": tiny / "encoder", "embedding_options": {"pooling": "own"}}
    fitted = pluralrm.fit(rated, epochs=5, quiet=True, **how)
    options = {"jury": fitted.annotators().iloc[:3:2], "embedding_model": tiny / "encoder"}
    pluralrm.save_pretrained(fitted, tmp_path, **options)
    assert not any(b"person-" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    expected = pluralrm.Reward(fitted, **options)(PROMPTS, RESPONSES)
    assert logits(*load(tmp_path), PROMPTS, RESPONSES) == pytest.approx(
        expected, abs=TEXT_TOLERANCE
    )
    assert expected != pluralrm.Reward(fitted, embedding_model=tiny / "encoder")(PROMPTS, RESPONSES)


def test_other_files_are_left_alone(text_models, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="holds something else"):
        pluralrm.save_pretrained(text_models / "kind.safetensors", tmp_path)


@pytest.mark.slow
def test_a_new_process_loads_it_as_remote_code(saved, tmp_path, monkeypatch):
    code = f"""
from transformers import AutoModelForSequenceClassification as Model, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({str(saved[0])!r}, trust_remote_code=True)
model = Model.from_pretrained({str(saved[0])!r}, trust_remote_code=True)
print(model(**tokenizer("why tea", "no", return_tensors="pt")).logits.item())
"""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python" / "src"))
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path))
    said = subprocess.check_output([sys.executable, "-c", code], stdin=subprocess.DEVNULL)
    assert [float(said)] == pytest.approx(saved[1](["why tea"], ["no"]), abs=TEXT_TOLERANCE)
