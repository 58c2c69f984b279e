"""`pluralrm embed` sends a server the very text that the local embedder reads."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pluralrm import exchanges, text


@pytest.fixture
def server():
    """Yield an embedding server's address, and the texts that it was sent."""
    texts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            texts.extend(given)
            data = [{"index": i, "embedding": [0.6, 0.8]} for i in range(len(given))]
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
    ]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps({"prompt": p, "response": r}) + "\n" for p, r in rows))
    endpoint, sent = server
    flags = ["--endpoint", endpoint, "--embedding-model=mock", "--max-chars=100"]
    binary.run("embed", path, "-o", tmp_path / "rows.arrow", *flags)
    ours = [text.render(text.DEFAULT_TEMPLATE, *text.split(*row), 100).text for row in rows]
    assert sorted(sent) == sorted(ours)


def test_both_embedders_cut_transcripts_alike(server, binary, tmp_path):
    talk = "\n\nHuman: Hi\n\nAssistant: Hello.\n\nHuman: Why?\n\nAssistant:"
    pair = {"chosen": talk + " So.", "rejected": talk + " No.\n\nAssistant: Yes."}
    path = tmp_path / "rows.jsonl"
    path.write_text(json.dumps(pair))
    endpoint, sent = server
    flags = ["--endpoint", endpoint, "--embedding-model=mock"]
    binary.run("embed", path, "-o", tmp_path / "rows.arrow", *flags)
    sides = next(exchanges.read(path, {})).sides.values()
    ours = [f"{side.prompts[0]}\n\n{side.responses[0]}" for side in sides]
    assert sorted(sent) == sorted(ours)
    assert ours[0] == talk.strip() + "\n\nSo."
