"""`pluralrm embed` sends a server the very text that the local embedder reads."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TEXT_TOLERANCE, write_arrow

import pluralrm
from pluralrm import cli, probe, text

ARGUMENTS = {"z": [1, 2.0, 1e-7, 1e22, None, True], "é": {"b": 'a\n"', "a": None}, "empty": {}}
TOOL_CALLS = [
    {"content": None, "tool_calls": [{"function": {"name": "a", "arguments": ARGUMENTS}}]},
    {"tool_calls": [{"function": {"name": "b", "arguments": json.dumps(ARGUMENTS)}}]},
    {"content": "Wait.", "tool_calls": [{"name": "c"}, {"name": "d", "arguments": "{}"}]},
    {"content": "", "function_call": {"name": "e", "arguments": "{'cut': "}},
    {"tool_calls": json.dumps([{"name": "f", "arguments": [1, "x"]}])},
    {"tool_calls": [{"type": "custom", "custom": {"name": "g", "input": "ls"}}]},
    {"content": "None.", "tool_calls": []},
    {"content": [{"type": "tool_use", "name": "h", "input": {"n": 1}}, "and"]},
    {"content": [{"type": "tool_result", "content": [{"type": "text", "text": "7"}]}]},
]


@pytest.fixture
def server(tiny):
    """Yield the address of a server of tiny/encoder, and the texts that it was sent."""
    texts, encoder = [], pluralrm.Embedder(tiny / "encoder", pooling="own", template="{response}")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            texts.extend(given)
            vectors = encoder([None] * len(given), given).tolist()
            data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listener.server_port}/v1", texts
        listener.shutdown()


def test_both_embedders_make_the_same_text(server, binary, tmp_path):
    def chat(*roles):
        return [{"role": role, "content": f"{role} {i} "} for i, role in enumerate(roles)]

    rows = [
        (" Why {response}?\r\n", "Tea {prompt}. "),
        ("", "No prompt."),
        ("é" * 200, "A long prompt."),
        (chat("user"), chat("assistant")),
        (chat("system", "user"), "Plain."),
        ("Why?", chat("assistant", "tool", "assistant")),
        ("Not used.", chat("System", "human", "gpt", "human")),
        *(("Go.", [{"role": "assistant", **said}]) for said in TOOL_CALLS),
    ]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps({"prompt": p, "response": r}) + "\n" for p, r in rows))
    endpoint, sent = server
    flags = ["--endpoint", endpoint, "--embedding-model=mock", "--max-chars=100"]
    flags += [f"--template={text.DEFAULT_TEMPLATE}"]
    flags += ["--allow-truncation"]  # or else it would send texts of its own, to find the limit
    binary.run("embed", path, "-o", tmp_path / "rows.arrow", *flags)
    ours = [text.render(text.DEFAULT_TEMPLATE, *text.split(*row), 100).text for row in rows]
    assert sorted(sent) == sorted([*ours, f"{probe.PROMPT}\n\n{probe.RESPONSE}"])


def test_a_call_of_a_tool_is_the_same_text_in_parquet(binary, tmp_path):
    calls = [{"name": "a", "arguments": {"y": 1, "x": 2}}, {"name": "b", "arguments": {"w": 3}}]
    turns = [[{"role": "assistant", "tool_calls": [call]}] for call in calls]
    pq.write_table(pa.table({"response": turns}), tmp_path / "calls.parquet")
    found = binary.table("embed", tmp_path / "calls.parquet", "--text-only")
    assert found["embedded_response"].to_pylist() == ["a(x=2, y=1)", "b(w=3)"]
    assert [text.split(None, turn)[1] for turn in turns] == ["a(x=2, y=1)", "b(w=3)"]


@pytest.mark.parametrize("recipe", [[], ["--template=apart"]], ids=["default", "apart"])
def test_a_served_head_is_scored_alike_everywhere(recipe, server, binary, tiny, tmp_path):
    """Train on a server's vectors, and score through it, through pluralrm-embed and by Reward."""
    rng, words = np.random.default_rng(0), ["thanks", "no", "tea", "why", "fool"]
    rows = [
        {"prompt": " ".join(rng.choice(words, i % 3)), "response": " ".join(rng.choice(words, 4))}
        for i in range(40)
    ]
    data, model = tmp_path / "rows.jsonl", tmp_path / "model.safetensors"
    rated = [row | {"scores": [row["response"].count("no"), 1]} for row in rows]
    data.write_text("".join(json.dumps(row) + "\n" for row in rated))
    served, local = tmp_path / "served.arrow", tmp_path / "local.arrow"
    flags = ["--endpoint", server[0], "--embedding-model=encoder", "--normalize"]
    binary.run("embed", data, "-o", served, "--junk-copies=0", *recipe, *flags)
    texts = {t for row in rows for t in row.values() if t} | {probe.PROMPT, probe.RESPONSE}
    assert sorted(server[1]) == sorted(texts)
    binary.run("train", served, "-o", model, "--preset=reference", "--hidden=4")
    cli.run([str(data), f"-o{local}", f"--like={model}", f"--embedding-model={tiny}/encoder"])

    want = binary.table("score", model, served)["mean"].to_pylist()
    assert np.std(want) > 1e-3
    np.testing.assert_allclose(
        binary.table("score", model, local)["mean"], want, atol=TEXT_TOLERANCE
    )
    texts = write_arrow(tmp_path / "texts.arrow", pa.Table.from_pylist(rows))
    answer = binary.served("/v1/score", texts, model, "--endpoint", server[0])
    np.testing.assert_allclose(answer["mean"], want, atol=TEXT_TOLERANCE)
    reward = pluralrm.Reward(model, embedding_model=tiny / "encoder", unfamiliar="keep")
    got = reward([row["prompt"] for row in rows], [row["response"] for row in rows])
    np.testing.assert_allclose(got, want, atol=TEXT_TOLERANCE)


def test_no_server_passes_for_a_model_that_was_cut(server, binary, tmp_path):
    rows = pa.table(
        {"response": ["a", "b"], "embedding": [[0.0], [1.0]], "scores": [[1, 2], [4, 5]]}
    )
    recipe = {"pluralrm.embedding.model": "bert", "pluralrm.embedding.pooling": "mean@1"}
    data, model = tmp_path / "rows.parquet", tmp_path / "head"
    pq.write_table(rows.replace_schema_metadata(recipe), data)
    binary.run("train", data, "--preset=reference", "--hidden=4", "-o", model)
    call = [binary.path, "embed", data, "--like", model, "--endpoint", server[0]]
    refused = subprocess.run(call, capture_output=True, text=True, check=False)
    assert "trained on layer 1 of bert" in refused.stderr
    assert (refused.returncode, server[1]) == (2, [])
