"""serve, given real chat templates and called by the real OpenRLHF."""

import asyncio
import contextlib
import http.server
import importlib.util
import json
import os
import re
import runpy
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jinja2
import pytest
import torch
import transformers
from transformers.utils.chat_template_utils import render_jinja_template

pytestmark = pytest.mark.slow

TURNS = ["Why is the sky blue?", "Air scatters blue light.", "And at dusk?", "The path is longer."]
# What `pluralrm embed` makes of the first two turns, and of all four.
RATED = {
    2: f"{TURNS[0]}¦{TURNS[1]}",
    4: f"user: {TURNS[0]}\n\nassistant: {TURNS[1]}\n\nuser: {TURNS[2]}¦{TURNS[3]}",
}


@pytest.fixture
def serve(binary, panels):
    """Start servers whose embedding server notes each text in `texts`."""
    panel, texts = panels.get("large-scores"), []

    class Embeddings(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            texts.extend(given)
            data = [{"embedding": panel.embeddings[30 + len(t) % 200].tolist()} for t in given]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        def log_message(self, *_):
            pass

    with contextlib.ExitStack() as stack:
        upstream = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Embeddings)
        threading.Thread(target=stack.enter_context(upstream).serve_forever, daemon=True).start()
        stack.callback(upstream.shutdown)

        def start(*flags):
            command = [binary.path, "serve", panel.model, "--listen=127.0.0.1:0", *flags]
            command += [f"--endpoint=http://127.0.0.1:{upstream.server_port}"]
            command += ["--embedding-model=m", "--template={prompt}¦{response}"]
            server = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(server.kill)
            ready = next(line for line in server.stderr if line.startswith("listening on"))
            return SimpleNamespace(url=ready.split()[-1] + "/get_reward", texts=texts)

        yield start


def folder_of(package):
    return Path(importlib.util.find_spec(package).origin).parent


def render(template, turns, generate):
    """Render messages whose content is text, or parts where a template reads only those."""
    for content in (lambda text: text, lambda text: [{"type": "text", "text": text}]):
        roles = ("user", "assistant")
        chat = [{"role": roles[i % 2], "content": content(text)} for i, text in enumerate(turns)]
        with contextlib.suppress(jinja2.TemplateError, TypeError):
            options = {"add_generation_prompt": generate, "bos_token": "<s>", "eos_token": "</s>"}
            [text], _ = render_jinja_template([chat], chat_template=template, **options)
            if turns[-1] in text:
                return text
    return None


def rollout(template, turns):
    """Return a prompt and what a policy writes after it, up to its first closing token."""
    prompt, whole = render(template, turns[:-1], True), render(template, turns, False)
    if prompt is None or whole is None:
        return None
    before, answer, rest = whole.rpartition(turns[-1])
    if opened := re.search(r"<(\w+:)?think>\s*$|<\|START_THINKING\|>$", prompt):
        token = opened[0].strip()
        lead = "Let me see." + (token.replace("START", "END") if "|" in token else "</" + token[1:])
    else:
        lead = before[len(prompt) :] if before.startswith(prompt) else ""
    return prompt, lead + answer + re.match(r"\s*(<[^<>]+>|\S*)", rest)[0]


def is_undone(server, template):
    """Say whether both chats are embedded as they were rated; None if there is no such chat."""
    verdicts = []
    for count, rated in RATED.items():
        if (made := rollout(template, TURNS[:count])) is None:
            return None
        body = json.dumps({"query": ["".join(made)], "prompts": [made[0]], "labels": [""]})
        server.texts.clear()
        with urllib.request.urlopen(server.url + "?on-bad-row=null", body.encode()) as reply:
            warnings = reply.headers.get_all("Pluralrm-Warning", [])
        warned = any("--chat-template" in warning for warning in warnings)
        verdicts.append(rated in server.texts)
        assert verdicts[-1] or warned, f"{made} became {server.texts}, in silence"
    return all(verdicts)


def test_real_templates_are_undone_or_warned_of(serve):
    """PLURALRM_TEMPLATES may name a further folder, such as llama.cpp's models/templates."""
    server, own = serve("--strip=system,reasoning"), folder_of("trl") / "chat_templates"
    for folder in filter(None, [own, os.environ.get("PLURALRM_TEMPLATES")]):
        paths = [p for p in sorted(Path(folder).glob("*.jinja")) if "_training" not in p.name]
        verdicts = {path.stem: is_undone(server, path.read_text()) for path in paths}
        right, warned = ([n for n, v in verdicts.items() if v is kind] for kind in (True, False))
        print(f"{folder}: {len(right)} undone, {len(warned)} warned of: {warned}")
        assert len(right) >= max(20, 9 * len(warned) if folder == own else 0)


def test_a_template_can_be_spelled_out_by_its_tokenizer(serve):
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    sample = render(tokenizer.chat_template, ["{prompt}", "{response}", "{prompt}"], True)
    server = serve(f"--chat-template={sample}{{response}}{tokenizer.eos_token}")
    assert is_undone(server, tokenizer.chat_template)  # with its own system message gone


def test_openrlhf_gets_rewards_that_its_clipping_leaves_apart(serve, monkeypatch):
    from openrlhf.utils.agent import SingleTurnAgentExecutor

    monkeypatch.setitem(sys.modules, "deepspeed", mock.Mock())  # compute_reward needs none of it
    compute_reward = runpy.run_path(f"{folder_of('openrlhf')}/models/utils.py")["compute_reward"]
    monkeypatch.undo()
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    prompt, server = render(tokenizer.chat_template, TURNS[:1], True), serve("--strip=system")

    def clipped(url, answer):
        async def generate(*_, **__):
            ids = tokenizer(answer + tokenizer.eos_token)["input_ids"]
            return SimpleNamespace(outputs=[SimpleNamespace(token_ids=ids, finish_reason="stop")])

        sampling, engine = SimpleNamespace(max_tokens=20, logprobs=None), SimpleNamespace()
        engine.generate = generate
        executor = SingleTurnAgentExecutor(url)
        output = asyncio.run(executor.execute(prompt, "", sampling, 200, tokenizer, engine))
        reward, mask = torch.tensor([output["reward"]]).reshape(1), torch.ones(1, 1)
        return compute_reward(reward, 0.0, 0 * mask, mask, reward_clip_range=(-10, 10)).item()

    raw = server.url + "?standardize=false"
    assert [clipped(raw, answer) for answer in TURNS[1::2]] == [10, 10]
    assert server.texts[-2] == RATED[2]
    first, second = (clipped(server.url, answer) for answer in TURNS[1::2])
    assert first != second
    assert max(abs(first), abs(second)) < 10
