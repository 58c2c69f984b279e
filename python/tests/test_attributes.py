"""Models of several attributes and of labels agree in the binary, PyTorch and ONNX."""

import json
import subprocess
import urllib.request
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from helpers import Recipe, embed, vectors, write_arrow
from test_parity import as_flags, export, ranked_rewards, run

import pluralrm
from pluralrm.people import restored

GROUPS = ["KR", "US", "NZ"] * 2


@pytest.fixture(scope="module")
def trained(binary, tmp_path_factory):
    """Rate three attributes on their own scales. NZ skips one, and the overall rating is gated."""
    folder, rng = tmp_path_factory.mktemp("attributes"), np.random.default_rng(1)
    traits = rng.normal(size=(700, 4))
    x = embed(traits, Recipe(), rng)
    x[-10:] *= 6
    t, taste, mood = traits[:500], np.array([1, -1, 0] * 2), rng.normal(size=(500, 6))
    helpful = t[:, :1] + t[:, 2:3] * taste / 2 + 0.4 * mood
    toxic = t[:, 1:2] + 0.3 * mood + 0.3 * rng.normal(size=mood.shape)
    overall = helpful * (1 + 0.7 * np.tanh(t[:, 3:])) - toxic + 0.2 * rng.normal(size=mood.shape)
    kinds = np.array(["KR", "Mars", "US"])[np.digitize(t[:, 2:3] + mood / 2, [-0.5, 0.5])]
    columns = {
        "helpful": helpful + 3,
        "toxic": np.where(taste == 0, np.nan, 20 * toxic + 50),
        "a.b": np.round(t[:, 3:] + mood),
        "overall": overall,
        "kind": kinds,
        "groups": np.tile(GROUPS, (500, 1)),
        "annotators": np.tile(list("abcdef"), (500, 1)),
    }
    columns = {name: values.tolist() for name, values in columns.items()}
    rated = write_arrow(folder / "rated.arrow", {"embedding": vectors(x[:500]), **columns})
    several = ["--attributes=helpful,toxic,a.b", "--lower-is-better=toxic", "--overall=overall"]
    flags = {
        "gated": several,
        "ordinal": [*several[:2], "--likelihood=ordinal", "--bins=4", "--no-annotators"],
        "labels": ["--attribute=kind", "--likelihood=categorical"],
    }
    items, found = write_arrow(folder / "new.arrow", {"embedding": vectors(x[500:])}), {}
    for name, own in flags.items():
        model = folder / f"{name}.safetensors"
        binary.run("train", rated, "-o", model, "--epochs=12", *own)
        found[name] = SimpleNamespace(model=model, items=items, embeddings=x[500:], flags=[])
    assert pluralrm.load(found["gated"].model).card["weighing"]["gate"]["shown"]
    return found


def assert_scores(got, table, labels):
    want = {n: c for n, c in zip(table.column_names, table.columns, strict=True) if n[-2:] != "id"}
    assert set(got) == set(want)
    familiar = ~want["unfamiliar"].to_numpy()
    for name, column in want.items():
        if pa.types.is_string(column.type):
            column = pa.array([labels[name].index(text or "") for text in column.to_pylist()])
        values = column.to_numpy(zero_copy_only=False).astype(float)
        rows = slice(None) if name == "unfamiliar" else familiar
        tolerance = 2e-3 if name.startswith("toxic") else 1e-4
        np.testing.assert_allclose(np.asarray(got[name])[rows], values[rows], 0, tolerance, name)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gated", {}),
        ("gated", {"mix": "KR=1,NZ=2"}),
        ("gated", {"group": "NZ"}),
        ("gated", {"attribute": "a.b"}),
        ("ordinal", {"mix": "US=1,NZ=1"}),
        ("labels", {}),
    ],
)
def test_scores_agree(name, options, trained, binary, tmp_path):
    panel, audience = trained[name], {k: v for k, v in options.items() if k != "attribute"}
    want = binary.table("score", panel.model, panel.items, *as_flags(options))
    model = pluralrm.load(panel.model, attribute=options.get("attribute"))
    assert want.schema.metadata[b"pluralrm.model"].decode() == model.checksum
    assert_scores(model(panel.embeddings, **audience), want, model.labels)
    graph = run(export(binary, panel, tmp_path, *as_flags(options)), panel.embeddings)
    graph.pop("reward", None)
    assert_scores(graph, want, model.labels)


@pytest.mark.parametrize("audience", [{}, {"mix": "KR=1,NZ=2"}])
@pytest.mark.parametrize("by", ["mean", "quantile=0.1", "worst-group", "bridging"])
@pytest.mark.parametrize("weights", [None, "helpful=1,toxic=0.05,a.b=-0.5"])
def test_rewards_agree(weights, by, audience, trained, binary, tmp_path):
    panel = trained["gated"]
    options = {"by": by, "unfamiliar": "last", **audience}
    options |= {"weights": weights} if weights else {}
    want = ranked_rewards(binary, panel, tmp_path, options)
    assert (want == want.min()).sum() >= 10
    graph = run(export(binary, panel, tmp_path, *as_flags(options)), panel.embeddings)
    ours = pluralrm.Reward(panel.model, **options).of_embeddings(panel.embeddings)
    for got in graph["reward"], ours.reward:
        np.testing.assert_allclose(got, want, rtol=0, atol=2e-4)


@pytest.mark.parametrize("weights", [None, "helpful=1,toxic=0.05,a.b=-0.5"])
def test_standardized_rewards_agree(weights, trained, binary):
    panel, flags = trained["gated"], ["--standardize", "--unfamiliar=last"]
    flags += [f"--weights={weights}"] if weights else []
    served = binary.served("/v1/score", panel.items, panel.model, *flags)["reward"]
    ours = pluralrm.Reward(panel.model, weights, unfamiliar="last", standardize=True)
    np.testing.assert_allclose(ours.of_embeddings(panel.embeddings).reward, served, 0, 2e-4)
    assert abs(np.median(served)) < 0.3


def test_an_attribute_vetoes(trained, binary, tmp_path):
    panel = trained["gated"]
    flags = {"attribute": "helpful", "veto-attribute": "toxic", "veto-threshold": 55}
    reward = pluralrm.Reward(panel.model, **{k.replace("-", "_"): v for k, v in flags.items()})
    got = reward.of_embeddings(panel.embeddings)
    assert 0.1 < got.vetoed.float().mean() < 0.9
    np.testing.assert_allclose(got.reward, ranked_rewards(binary, panel, tmp_path, flags), 0, 1e-4)


@pytest.mark.parametrize(("name", "text"), [("labels", "no reward"), ("ordinal", "no weights")])
def test_a_reward_needs_an_order_and_weights(name, text, trained):
    with pytest.raises(pluralrm.InputError, match=text):
        pluralrm.Reward(trained[name].model)


@pytest.mark.parametrize("name", ["gated", "ordinal", "labels"])
def test_serve_gives_what_score_does(name, trained, binary):
    panel = trained[name]
    flags = [] if name == "labels" else ["--mix-model", str(trained["labels"].model)]
    command = [binary.path, "serve", panel.model, "--listen=127.0.0.1:0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "listening" in line).split()[-1]
            body = json.dumps({"items": [{"embedding": x} for x in panel.embeddings.tolist()]})
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{url}/v1/score", body.encode()) as answer:
                rows = json.load(answer)["items"]
        finally:
            server.terminate()
    assert ("reward" in rows[0]) == (name == "gated")
    lines = binary.run("score", panel.model, panel.items, *flags).splitlines()
    assert [{k: v for k, v in row.items() if k != "reward"} for row in rows] == [
        json.loads(line) for line in lines
    ]


@pytest.mark.parametrize("by", ["quantile=0.1", "bridging"])
def test_rewards_for_a_jury_agree(by, trained, binary, tmp_path):
    panel, jury = trained["gated"], tmp_path / "jury.arrow"
    people = binary.table("annotators", panel.model, panel.model.with_name("rated.arrow"))
    weights = [{"a": 3, "c": 1, "d": 1}.get(name, 0) for name in people["annotator"].to_pylist()]
    write_arrow(jury, people.append_column("weight", pa.array(weights)))
    options = {"by": by, "jury": jury}
    want = ranked_rewards(binary, panel, tmp_path, options)
    assert np.abs(want - ranked_rewards(binary, panel, tmp_path, {"by": by})).mean() > 0.02
    graph = run(export(binary, panel, tmp_path, *as_flags(options)), panel.embeddings)
    ours = pluralrm.Reward(panel.model, **options)
    stored = pluralrm.Reward(panel.model, by=by, jury=restored(*ours.stored_juries()))
    for got in graph["reward"], *(r.of_embeddings(panel.embeddings).reward for r in (ours, stored)):
        np.testing.assert_allclose(got, want, rtol=0, atol=2e-4)
