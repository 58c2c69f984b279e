"""The default recipe, and the floor that junk gets on every path."""

import contextlib
import http.client
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from helpers import ROOT, WORDS, text_panel
from pyarrow import feather

import pluralrm
from pluralrm import Embedder, Reward, cli, features, text


def named(embedder, prompts, responses):
    vectors = embedder(prompts, responses).split(list(embedder.blocks.values()), dim=1)
    return dict(zip(embedder.blocks, vectors, strict=True))


def test_an_encoder_s_blocks_are_what_their_names_say(tiny):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "encoder")
    network = transformers.AutoModel.from_pretrained(tiny / "encoder").requires_grad_(False)
    p, r = (network(**tokenizer(t, return_tensors="pt"))[0][0] for t in ("why the tea", "no tea"))
    got = named(Embedder(tiny / "encoder"), ["why the tea", ""], ["no tea", "no tea"])
    pm, rm = p.mean(0), r.mean(0)
    want = {"prompt.last": pm, "response.last": rm, "summary.last": r[0], "max.last": r.amax(0)}
    want["difference.last"] = (pm / pm.norm() - rm / rm.norm()).abs()
    for name, vector in want.items():
        torch.testing.assert_close(got[name][0], vector, msg=name)
    # Of single tokens, half of the response's are the prompt's, and a third the other way round.
    torch.testing.assert_close(got["overlap"][0, -12:-10], torch.tensor([1 / 2, 1 / 3]))
    assert not got["overlap"][1].any()
    torch.testing.assert_close(got["response.last"][1], rm)


def test_a_decoder_reads_both_in_one_pass(tiny):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "decoder")
    network = transformers.AutoModel.from_pretrained(tiny / "decoder").requires_grad_(False)
    states = network(**tokenizer("why the tea\n\nno tea", return_tensors="pt"))[0][0]
    got = named(Embedder(tiny / "decoder"), ["why the tea"], ["no tea"])
    want = {"prompt.last": states[:3].mean(0), "response.last": states[3:].mean(0)}
    for name, vector in (want | {"summary.last": states[-1]}).items():
        torch.testing.assert_close(got[name][0], vector, msg=name)


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
def test_a_row_does_not_depend_on_its_batch(kind, tiny):
    rng = np.random.default_rng(0)
    prompts = [" ".join(rng.choice(WORDS, n)) for n in (9, 0, 50, 1)] * 2
    responses = [" ".join(rng.choice(WORDS, n)) for n in (3, 7, 0, 1, 70, 0, 2, 9)]
    embedder = Embedder(tiny / kind, batch_tokens=45)
    alone = [embedder([p], [r]) for p, r in zip(prompts, responses, strict=True)]
    torch.testing.assert_close(embedder(prompts, responses), torch.cat(alone), atol=1e-4, rtol=0)


def test_a_wide_backbone_keeps_its_own_vector_and_a_bounded_width(tiny, tmp_path):
    size = {"hidden_size": 4096, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 8}
    config = transformers.LlamaConfig(vocab_size=32, num_attention_heads=1, **size)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny / "decoder").save_pretrained(tmp_path)
    blocks = Embedder(tmp_path).blocks
    assert (blocks["summary.last"], blocks["response.last"]) == (4096, features.WIDTH)
    assert sum(blocks.values()) < 14_000


def test_the_spelling_hash_never_changes():
    """Stored heads depend on it. " ab " has two runs of three characters, and one of four."""
    assert features._spelling("aB").nonzero()[0].tolist() == [235, 881, 926]


def test_the_binary_agrees_on_what_is_no_answer():
    for case in json.loads((ROOT / "testdata/input/unanswered.json").read_text()):
        assert text.unanswered(case["prompt"], case["response"]) == case["want"], case


def test_copies_are_no_rows_and_follow_their_own(binary, text_models, tmp_path):
    rated = feather.read_table(text_models / "rated.arrow")
    card = pluralrm.load(text_models / "kind.safetensors").card
    assert len(rated) == card["data"]["items"] == len(text_panel())
    assert card["data"]["ratings"] == 4 * len(rated)
    copies = sum(len((cell or "").split()) for cell in rated["junk_embeddings"].to_pylist())
    assert card["held_out"]["junk"]["copies"] == copies > 2 * len(rated)
    rated.to_pandas().iloc[:200].to_parquet(tmp_path / "part.parquet")
    binary.run("train", tmp_path / "part.parquet", "-o", tmp_path / "m", "--epochs=1")
    assert 0 < pluralrm.load(tmp_path / "m").card["held_out"]["junk"]["copies"] < copies


@contextlib.contextmanager
def serving(binary, *flags):
    """Yield a function that posts JSON to a new server, or without a body gets a page."""
    command = [binary.path, "serve", "--listen=127.0.0.1:0", *map(str, flags)]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = os.environ | {"PATH": path}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as server:
        try:
            ready = next(line for line in server.stderr if line.startswith("listening on"))

            def ask(route, body=None):
                address = ready.strip().rpartition("/")[2]
                with contextlib.closing(http.client.HTTPConnection(address)) as connection:
                    connection.request("POST" if body else "GET", route, body and json.dumps(body))
                    reply = connection.getresponse()
                    assert reply.status == 200, reply.read()
                    return json.load(reply) if body else reply.read().decode()

            yield ask
        finally:
            server.terminate()


def test_junk_gets_the_floor_on_every_path(binary, text_models, tiny, tmp_path, caplog):
    model, encoder, prompt = text_models / "kind.safetensors", tiny / "encoder", "why the a tea"
    real = ["thanks please tea gladly", "no fool the never"]
    junk = ["", "<think>thanks please", prompt, "thanks " * 20, "qzx vbnk wrtp lkjh"]
    responses = real + junk
    prompts = [prompt] * len(responses)

    reward, logged = Reward(model, embedding_model=encoder), {}
    want = reward(prompts, responses, log_metric=logged.__setitem__)
    assert want[0] > want[1] > reward.floor
    assert want[2:] == [reward.floor] * len(junk)
    assert logged["pluralrm/floored"] == pytest.approx(5 / 7)
    assert "NO SIGNAL: 5 of a batch's 7" in caplog.text
    kept = Reward(model, embedding_model=encoder, unfamiliar="keep")(prompts, responses)
    assert [value == reward.floor for value in kept] == [False, False, True, True] + [False] * 3
    thinking = [{"role": "assistant", "content": "", "reasoning_content": "thanks"}]
    assert reward([[{"role": "user", "content": prompt}]], [thinking]) == [reward.floor]

    got, rows = {}, pa.table({"prompt": prompts, "response": responses})
    pq.write_table(rows, texts := tmp_path / "texts.parquet")
    new = tmp_path / "new.arrow"
    cli.run([str(texts), f"--like={model}", f"--embedding-model={encoder}", f"-o{new}"])
    got["rank"] = binary.table("rank", model, new).sort_by("id")["reward"]

    binary.run("export", model, "-o", tmp_path / "m.onnx")
    embeddings = np.stack(feather.read_table(new)["embedding"].to_pylist()).astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    got["onnx"] = session.run(["reward"], {"embedding": embeddings})[0]

    with serving(binary, model, "--embedding-model", encoder) as ask:
        items = ask("/v1/score", {"items": rows.to_pylist()})["items"]
        got["serve"] = [item["reward"] for item in items]
        queries = {"query": [prompt + response for response in responses], "prompts": prompts}
        got["get_reward"] = ask("/get_reward?standardize=false", queries)["rewards"]
        assert "\npluralrm_floored_batches_total 2\n" in ask("/metrics")

    pluralrm.save_pretrained(model, tmp_path / "folder", embedding_model=encoder)
    options = {"trust_remote_code": True}
    auto = transformers.AutoModelForSequenceClassification
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "folder", **options)
    tokens = tokenizer(prompts, responses, padding=True, return_tensors="pt")
    got["folder"] = auto.from_pretrained(tmp_path / "folder", **options)(**tokens).logits[:, 0]

    for path, rewards in got.items():
        np.testing.assert_allclose(rewards, want, atol=1e-3, err_msg=path)


def test_other_weights_under_the_model_s_name_are_refused(text_models, tiny, tmp_path):
    network = transformers.AutoModel.from_pretrained(tiny / "encoder")
    torch.manual_seed(1)
    type(network)(network.config).save_pretrained(tmp_path / "encoder")
    transformers.AutoTokenizer.from_pretrained(tiny / "encoder").save_pretrained(
        tmp_path / "encoder"
    )
    reward = Reward(text_models / "kind.safetensors", embedding_model=tmp_path / "encoder")
    with pytest.raises(pluralrm.InputError, match="test text"):
        reward(["why tea"], ["thanks"])


def test_a_model_s_own_code_runs_only_on_request(tiny, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny / "encoder", tmp_path / "custom")
    (folder / "own.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        "class Config(BertConfig):\n    model_type = 'own'\n"
        "class Model(BertModel):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("builtins.input", lambda _: pytest.fail("it asked on standard input"))
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    with pytest.raises(pluralrm.InputError, match="--trust-remote-code"):
        Embedder(folder)
    trusted = Embedder(folder, trust_remote_code=True)(["why tea"], ["no"])
    torch.testing.assert_close(trusted, Embedder(tiny / "encoder")(["why tea"], ["no"]))
