import itertools

import numpy as np
import pytest
import torch
import transformers
from helpers import KIND, WORDS

from pluralrm import Embedder, InputError, text
from pluralrm.windows import windows


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize(
    ("prompt", "response", "want"),
    [
        ("Why?", "Tea.", ("Why?", "Tea.")),
        (None, "Tea.", ("", "Tea.")),
        (chat(("user", "Why?")), chat(("assistant", "Tea.")), ("Why?", "Tea.")),
        (
            chat(("system", "Be brief."), ("user", "Why?")),
            "Tea.",
            ("system: Be brief.\n\nuser: Why?", "Tea."),
        ),
        (
            "Why?",
            chat(("assistant", None), ("tool", "7"), ("assistant", "Seven.")),
            ("user: Why?\n\nassistant: \n\ntool: 7", "Seven."),
        ),
        ("Why?", chat(("user", "Why?"), ("assistant", "Tea."), ("user", "Oh.")), ("Why?", "Tea.")),
        (
            None,
            [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "Tea."}],
            ("Why?", "Tea."),
        ),
        (
            chat(("user", [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}])),
            "",
            ("A\nB", ""),
        ),
    ],
)
def test_a_chat_splits_into_prompt_and_response(prompt, response, want):
    assert text.split(prompt, response) == want


def test_the_template_is_filled_once():
    rendered = text.render("{prompt} {0} {response}", "a {response}", "b {prompt}")
    assert rendered.text == "a {response} {0} b {prompt}"
    assert text.render("{prompt}|{response}", "abcdef", "xyz", max_chars=6).text == "ef|xyz"


def test_windows_hold_the_whole_response_and_the_end_of_the_prompt():
    """Each character is a token here, between two special ones."""
    limit, start, end = 20, -1, -2
    for asked, answered in itertools.product(range(0, 45, 2), range(50)):
        rendered = text.render("Q{prompt}A{response}", "p" * asked, "r" * answered)
        places = range(len(rendered.text))
        offsets = [(0, 0), *((at, at + 1) for at in places), (0, 0)]
        ids = [start, *places, end]
        pieces = [[ids[at] for at in w] for w in windows(len(ids), offsets, rendered, limit)]
        response = [at for piece in pieces for at in piece if at in rendered.response[0]]
        assert response == list(rendered.response[0])
        assert len(pieces) == 1 or answered + min(asked, 4) > 16
        for piece in pieces:
            assert len(piece) <= limit
            assert {start, 0, asked + 1, end} <= set(piece)
            prompt = [at for at in piece if at in rendered.prompt[0]]
            assert len(prompt) >= min(asked, 4)
            assert prompt == list(rendered.prompt[0][asked - len(prompt) :])


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
@pytest.mark.parametrize("pooling", ["mean", "last-token"])
def test_a_padded_batch_equals_each_text_alone(kind, pooling, tiny):
    rng = np.random.default_rng(0)
    prompts, responses = ([" ".join(rng.choice(WORDS, n)) for n in (9, 1, 4, 1)] for _ in "pr")
    prompts, responses = prompts * 2, responses * 2
    got = Embedder(tiny / kind, pooling=pooling, batch_tokens=45).embed(prompts, responses)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / kind)
    network = transformers.AutoModel.from_pretrained(tiny / kind).requires_grad_(False)
    for i, (prompt, response) in enumerate(zip(prompts, responses, strict=True)):
        ids = torch.tensor([tokenizer(f"{prompt}\n\n{response}")["input_ids"]])
        states = network(ids).last_hidden_state[0]
        want = states.mean(0) if pooling == "mean" else states[-1]
        torch.testing.assert_close(got.embeddings[i], want)
        assert got.tokens[i] == len(states)


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
@pytest.mark.parametrize("pooling", ["own", "layers"])
def test_every_word_of_a_long_response_counts(kind, pooling, tiny):
    embedder = Embedder(tiny / kind, pooling=pooling)
    assert (embedder.name, embedder.max_tokens) == (kind, 32)
    words = KIND * 25
    responses = [words] + [[*words[:i], "fool", *words[i + 1 :]] for i in range(len(words))]
    got = embedder.embed(["why " * 100] * len(responses), [" ".join(r) for r in responses])
    assert (got.embeddings[1:] - got.embeddings[0]).norm(dim=1).min() > 1e-3
    assert got.tokens[0] >= 175

    early, late = embedder(["how " + "why " * 99, "why " * 99 + "how"], ["tea"] * 2)
    if pooling == "own":  # the default recipe also counts the words that the texts share
        torch.testing.assert_close(early, embedder(["why " * 100], ["tea"])[0])
    assert (early - late).norm() > 1e-3


def test_nothing_and_empty_text_can_be_embedded(tiny):
    embedder = Embedder(tiny / "decoder", normalized=True)
    assert embedder([], []).shape == (0, 32)
    torch.testing.assert_close(embedder([""], [""]).norm(), torch.tensor(1.0))


def test_bad_calls_are_refused(tiny):
    for options, message in [
        ({"pooling": "max"}, "not layers, own, mean"),
        ({"layer": 2}, "has the layers 1 to 1"),
        ({"template": "{response}{+}"}, "has neither"),
        ({"template": "{prompt}"}, "leaves the response out"),
        ({"max_tokens": 33}, "reads 1 to 32"),
        ({"device": "gpu"}, "device 'gpu'"),
    ]:
        with pytest.raises(InputError, match=message):
            Embedder(tiny / "encoder", **options)
    with pytest.raises(InputError, match="cannot load the embedding model"):
        Embedder(tiny)
    embedder = Embedder(tiny / "encoder")
    for response, message in [
        (chat(("user", "Why?")), "row 2: no message is the assistant's"),
        (chat(("assistant", [{"type": "image"}])), "row 2: .*other than text"),
        ([{"content": "Tea."}], "row 2: .*neither text nor"),
        (7, "row 2: 7 is neither"),
    ]:
        with pytest.raises(InputError, match=message):
            embedder(["a", "a"], ["a", response])
    with pytest.raises(InputError, match="a list of prompts"):
        embedder("why", "tea")


def test_parts_stand_side_by_side_and_a_blank_one_is_zeros(tiny):
    apart = Embedder(tiny / "encoder", template="apart", normalized=True)
    alone = Embedder(tiny / "encoder", template="{response}", normalized=True)
    got = apart.embed(["why tea", " "], ["gladly", "no"])
    why, gladly, no = alone([""] * 3, ["why tea", "gladly", "no"])
    want = torch.stack([torch.cat([why, gladly]), torch.cat([0 * no, no])])
    torch.testing.assert_close(got.embeddings, want)
    assert (got.tokens, apart([], []).shape) == ([7, 3], (0, 64))
    again = Embedder.for_settings(apart.settings, tiny / "encoder")
    torch.testing.assert_close(again(["why tea", None], ["gladly", "no"]), want)


def test_a_server_s_shortened_vectors_are_followed(tiny):
    settings = {"model": "encoder", "normalized": "true", "dimensions": "5"}
    start = Embedder(tiny / "encoder", pooling="own")(["why"], ["tea"])[:, :5]
    got = Embedder.for_settings(settings, tiny / "encoder")(["why"], ["tea"])
    torch.testing.assert_close(got, start / start.norm())


def test_a_response_s_mean_leaves_out_the_prompt_and_the_template(tiny):
    template = "user : {prompt} assistant : {response} :"
    embedder = Embedder(tiny / "decoder", pooling="response-mean", template=template)
    got = embedder(["why tea", "how " * 60, "why"], ["no fool", "thanks", ""])
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "decoder")
    network = transformers.AutoModel.from_pretrained(tiny / "decoder").requires_grad_(False)
    cases = [("why tea", "no fool", slice(-3, -1)), ("how " * 26, "thanks", slice(-2, -1))]
    for vector, (prompt, response, own) in zip(
        got, [*cases, ("why", "", slice(None))], strict=True
    ):
        ids = tokenizer(template.format(prompt=prompt, response=response))["input_ids"]
        torch.testing.assert_close(vector, network(torch.tensor([ids]))[0][0, own].mean(0))
