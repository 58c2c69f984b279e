import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from helpers import TEXT_TOLERANCE

import pluralrm
from pluralrm import Embedder, InputError, Reward, verl

PROMPTS = ["why the tea", "why the tea"]
REPLIES = ["thanks please gladly", "no never fool"]


@pytest.fixture
def options(text_models, tiny):
    return {
        "models": str(text_models / "kind.safetensors"),
        "embedding_model": str(tiny / "encoder"),
    }


def test_text_earns_what_score_gives_its_embedding(options, text_models, binary):
    rated = text_models / "rated.arrow"
    rows = pa.ipc.open_file(rated).read_all().to_pydict()
    kind, rude = (text_models / f"{name}.safetensors" for name in ("kind", "rude"))
    means = [binary.table("score", model, rated)["mean"].to_numpy() for model in (kind, rude)]
    reward = Reward(
        [kind, rude], [1, 2.5], unfamiliar="keep", embedding_model=options["embedding_model"]
    )
    got = reward(rows["prompt"], rows["response"])
    np.testing.assert_allclose(got, means[0] - 2.5 * means[1], rtol=0, atol=TEXT_TOLERANCE)


def test_it_is_called_as_trl_calls_it(options):
    reward, logged = pickle.loads(pickle.dumps(Reward(**options, name="kind"))), {}
    plain = reward(prompts=PROMPTS, completions=REPLIES, completion_ids=[[1], [2]], topic=[1, 2])
    assert [type(value) for value in plain] == [float, float]
    assert plain[0] > plain[1] + 1
    chats = reward(
        prompts=[[{"role": "user", "content": prompt}] for prompt in PROMPTS],
        completions=[[{"role": "assistant", "content": reply}] for reply in REPLIES],
        log_metric=logged.__setitem__,
    )
    assert chats == plain
    assert list(logged) == ["kind/unfamiliar", "kind/floored"]
    assert reward([], []) == []


def test_any_attribute_that_finds_an_item_unfamiliar_sends_it_last(panels):
    usual, other = panels.get("gaussian"), panels.get("outlier-dimensions")
    models, x = [usual.model, other.model], usual.embeddings[30:60]
    floors = [Reward(model).floor for model in models]
    with pytest.warns(match="most of a batch is unfamiliar"):
        got = Reward(models, [1, 3], unfamiliar="last").of_embeddings(x)
    assert got.reward.tolist() == [floors[0] + 3 * floors[1]] * len(x)


def test_a_model_without_groups_gives_its_mean_as_the_worst(panels):
    plain, groups = panels.get("gaussian"), panels.get("groups")
    both = Reward([plain.model, groups.model], by="worst-group")
    parts = Reward(plain.model), Reward(groups.model, by="worst-group")
    want = sum(part.of_embeddings(plain.embeddings).reward for part in parts)
    np.testing.assert_allclose(both.of_embeddings(plain.embeddings).reward, want)


def test_another_embedding_is_refused(options, tiny, panels):
    model, encoder = options["models"], tiny / "encoder"
    Reward(model, embedder=Embedder(encoder, name="publisher/Encoder"))
    for embedder, message in [
        (Embedder(tiny / "decoder", pooling="mean"), "model 'encoder', but the embedder has"),
        (Embedder(encoder, pooling="last-token"), "pooling 'layers'"),
        (Embedder(encoder, template="{response}"), "template"),
    ]:
        with pytest.raises(InputError, match=message):
            Reward(model, embedder=embedder)
    with pytest.raises(InputError, match="embeddings of 'encoder', not of 'some/other'"):
        Reward(model, embedding_model="some/other")(PROMPTS, REPLIES)

    other = pluralrm.load(model)
    other.card["embedding"] |= {"pooling": "last-token", "probe": ",".join("1" * 32)}
    with pytest.raises(InputError, match=r"pooling 'layers', but .* has 'last-token'"):
        Reward([model, other])
    with pytest.raises(InputError, match=r"\d+ dimensions and .* of 24"):
        Reward([model, panels.get("gaussian").model])
    with pytest.raises(InputError, match="does not say how"):
        Reward(panels.get("gaussian").model)(PROMPTS, REPLIES)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"by": "median"}, "not a rule"),
        ({"by": "quantile=1"}, "between 0 and 1"),
        ({"by": "worst-group"}, "trained with groups"),
        ({"group": "KR"}, "no model has the group 'KR'"),
        ({"unfamiliar": "first"}, "not keep, last or a number"),
        ({"unfamiliar": float("nan")}, "not keep, last or a number"),
        ({"weights": [1, 2]}, "one for each"),
        ({"weights": [-1]}, "--lower-is-better"),
        ({"veto_threshold": 1}, "go together"),
    ],
)
def test_bad_options_are_refused(wrong, message, panels):
    with pytest.raises(InputError, match=message):
        Reward(panels.get("gaussian").model, **wrong)


def test_text_that_no_rater_saw_gets_a_warning(options):
    reward = Reward(**options)
    with pytest.warns(match="im_start.*special token"):
        reward(["<|im_start|>user why"], ["tea"])
    with pytest.warns(match="reasoning is scored"):
        reward(["why"], [[{"role": "assistant", "content": "<think>no</think>tea"}]])


@pytest.mark.parametrize("name", ["large-scores", "lower-is-better", "comparisons"])
def test_the_standardized_reward_is_that_of_serve(name, panels, binary):
    panel = panels.get(name)
    flags = ["--standardize", "--by=quantile=0.2", "--unfamiliar=last"]
    served = binary.served("/v1/score", panel.items, panel.model, *flags)["reward"].to_numpy()
    reward = Reward(panel.model, by="quantile=0.2", unfamiliar="last", standardize=True)
    got = reward.of_embeddings(panel.embeddings)
    assert got.reward.numpy() == pytest.approx(served, abs=1e-4)
    assert served.min() == pytest.approx(reward.floor)
    assert abs(np.median(served)) < 2
    twice = Reward(
        [panel.model] * 2, [1, 3], by="quantile=0.2", unfamiliar="last", standardize=True
    )
    assert twice.of_embeddings(panel.embeddings).reward.numpy() == pytest.approx(served, abs=1e-4)


def test_verls_waiting_calls_share_a_pass_and_keep_their_errors(options, monkeypatch):
    want = Reward(**options)(PROMPTS, REPLIES)
    scorer, sizes = verl._scorer(options), []
    score = scorer.score
    monkeypatch.setattr(scorer, "score", lambda batch: sizes.append(len(batch)) or score(batch))

    def together(*prompts):
        with ThreadPoolExecutor(len(prompts)) as pool, scorer._scoring:
            calls = [
                pool.submit(verl.compute_score, "", REPLIES[i % 2], None, info, **options)
                for i, info in enumerate({"raw_prompt": prompt} for prompt in prompts)
            ]
            while len(scorer._waiting) < len(prompts) and not any(c.done() for c in calls):
                time.sleep(0.001)
        return calls

    assert [c.result()["score"] for c in together(*PROMPTS * 2)] == pytest.approx(
        want * 2, abs=TEXT_TOLERANCE
    )
    assert sizes == [4]
    good, bad = together(PROMPTS[0], [7])
    assert good.result()["score"] == pytest.approx(want[0], abs=TEXT_TOLERANCE)
    assert isinstance(bad.exception(), InputError)


def test_it_is_called_as_verl_calls_it(options):
    want = Reward(**options, group="US")(PROMPTS, REPLIES)
    infos = [{"prompt": np.array([{"role": "user", "content": prompt}])} for prompt in PROMPTS]

    def one(i):
        given = {"solution_str": REPLIES[i], "ground_truth": None, "extra_info": infos[i]}
        return verl.compute_score(
            data_source="chat", **given, reward_router_address="", group="US", **options
        )["score"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(one, [0, 1] * 8)) == pytest.approx(want * 8, abs=TEXT_TOLERANCE)
    batch = verl.compute_score_batch(
        ["chat"] * 2, REPLIES, [None] * 2, infos, group="US", **options
    )
    assert [row["score"] for row in batch] == want

    with pytest.raises(InputError, match="extra_info has no 'question'"):
        verl.compute_score("chat", "tea", None, infos[0], prompt_key="question", **options)
    with pytest.raises(InputError, match=r"reward_kwargs: .*unfamilar"):
        verl.compute_score("chat", "tea", None, infos[0], unfamilar="last", **options)


def test_a_constant_head_is_refused():
    frame = pa.table({"embedding": [[1.0, 0.0]] * 20, "scores": [[1, i % 5] for i in range(20)]})
    with pytest.warns(Warning):
        model = pluralrm.fit(frame)
    with pytest.raises(InputError, match="cannot rank"):
        Reward(model)
