import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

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
    reward = Reward([kind, rude], [1, 2.5], embedding_model=options["embedding_model"])
    got = reward(rows["prompt"], rows["response"])
    np.testing.assert_allclose(got, means[0] - 2.5 * means[1], rtol=0, atol=1e-4)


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
    assert list(logged) == ["kind/unfamiliar"]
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
        (Embedder(encoder, pooling="last-token"), "pooling 'mean'"),
        (Embedder(encoder, template="{response}"), "template"),
        (Embedder(encoder, normalized=True), "normalized 'false'"),
    ]:
        with pytest.raises(InputError, match=message):
            Reward(model, embedder=embedder)
    with pytest.raises(InputError, match="embeddings of 'encoder', not of 'some/other'"):
        Reward(model, embedding_model="some/other")(PROMPTS, REPLIES)

    other = pluralrm.load(model)
    other.card["embedding"]["pooling"] = "last-token"
    with pytest.raises(InputError, match=r"pooling 'mean', but .* has 'last-token'"):
        Reward([model, other])
    with pytest.raises(InputError, match=r"32 dimensions and .* of 24"):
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


def test_it_is_called_as_verl_calls_it(options):
    want = Reward(**options, group="US")(PROMPTS, REPLIES)
    infos = [{"prompt": np.array([{"role": "user", "content": prompt}])} for prompt in PROMPTS]

    def one(i):
        given = {"solution_str": REPLIES[i], "ground_truth": None, "extra_info": infos[i]}
        return verl.compute_score(
            data_source="chat", **given, reward_router_address="", group="US", **options
        )["score"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(one, [0, 1] * 8)) == pytest.approx(want * 8, abs=1e-5)
    batch = verl.compute_score_batch(
        ["chat"] * 2, REPLIES, [None] * 2, infos, group="US", **options
    )
    assert [row["score"] for row in batch] == want

    with pytest.raises(InputError, match="extra_info has no 'question'"):
        verl.compute_score("chat", "tea", None, infos[0], prompt_key="question", **options)
    with pytest.raises(InputError, match=r"reward_kwargs: .*unfamilar"):
        verl.compute_score("chat", "tea", None, infos[0], unfamilar="last", **options)
