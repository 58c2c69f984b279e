"""The module, the exported graph and the server give what `pluralrm score` and `rank` give."""

import functools
import json

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
import safetensors.torch
import torch
from helpers import GROUPS, RECIPES, vectors, write_arrow

import pluralrm
from pluralrm.outputs import OUTPUTS

TOLERANCE = 1e-4  # of the ratings' standard deviation
LATE = [output["name"] for output in OUTPUTS if "late" in output]
LABELS = {output["name"]: output["labels"] for output in OUTPUTS if "labels" in output}

# The table of cases: each recipe, under each audience and rule that it has the parts for.
AUDIENCES = {
    "everybody": (lambda r: True, {}),
    "group": (lambda r: r.groups, {"group": GROUPS[2]}),
    "mix": (lambda r: r.groups, {"mix": "KR=3,US=1"}),
    "adapter": (lambda r: r.adapter and not r.groups, {"group": "NZ"}),
    "adapter-mix": (lambda r: r.adapter and r.groups, {"mix": "NZ=1,US=2,KR=0"}),
    "features": (lambda r: r.features, {"mix": "far=1,KR=1,US=0"}),
    "jury": (lambda r: r.people, {"jury": "the panel's"}),
    "persons": (lambda r: r.people, {"jury": "the panel's", "annotator-column": "who"}),
}
RULES = {
    "mean": (lambda r: not r.groups, {"by": "mean"}),
    "low": (lambda r: True, {"by": "quantile=0.1", "unfamiliar": "last"}),
    "high": (lambda r: r.levels and not r.groups, {"by": "quantile=0.9", "unfamiliar": "last"}),
    "worst": (lambda r: r.groups, {"by": "worst-group", "unfamiliar": 0}),
    "worst-fixed": (lambda r: r.adapter, {"by": "worst-group", "unfamiliar": -2.5}),
    "bridging": (lambda r: r.people, {"by": "bridging", "unfamiliar": "last"}),
}
CASES = [
    pytest.param(name, audience, rule, id=f"{name}-{who}-{how}")
    for name, recipe in RECIPES.items()
    if not recipe.noise  # a constant head has no reward
    for who, (serves, audience) in AUDIENCES.items()
    for how, (applies, rule) in RULES.items()
    if serves(recipe) and applies(recipe) and not ("jury" in audience and "worst" in how)
]


def as_flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


@functools.cache
def scored(binary, *args):
    return as_arrays(binary.table("score", *args))


def as_arrays(table):
    """Return score's columns as ONNX and Python give them: no ids, no nulls, labels as indices."""
    table = table.drop_columns(["id", "prompt_id"])
    columns = {}
    for name in sorted(table.column_names, key=LATE.__contains__):
        column = table[name]
        if pa.types.is_string(column.type):
            columns[name] = np.array([LABELS[name].index(t or "") for t in column.to_pylist()])
        elif column.null_count < len(column):
            columns[name] = column.to_numpy()
    return columns


def export(binary, panel, folder, *flags):
    path = folder / "model.onnx"
    binary.run("export", panel.model, "-o", path, *panel.flags, *flags)
    onnx.checker.check_model(path, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])


def run(session, x):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"embedding": x}), strict=True))


def assert_same(got, want, ratings_std):
    """Compare every column, and print the largest difference in standard deviations."""
    assert list(got) == list(want)
    # Far outside, a std can be a thousand times the ratings', and float32 has seven digits.
    scale = np.maximum(ratings_std, want["std"] * want.get("unfamiliar", 0))
    worst = 0
    for name, column in want.items():
        ours = np.asarray(got[name])
        assert ours.shape == column.shape, name
        if column.dtype.kind != "f":
            np.testing.assert_array_equal(ours, column, name, strict=True)
            continue
        unit = 1 if name.startswith("p__") or name == "polarization" else scale
        difference = (np.abs(ours - column) / unit).max()
        assert difference <= TOLERANCE, name
        worst = max(worst, difference)
    print(f"largest difference: {worst:.1e}")


def test_a_constant_head_scores_alike_and_flags_nothing(panels, binary, tmp_path):
    panel = panels.get("constant")
    want = scored(binary, panel.model, panel.items)
    assert not want["contested"].any()
    assert_same(pluralrm.load(panel.model)(panel.embeddings), want, panel.ratings_std)
    assert_same(run(export(binary, panel, tmp_path), panel.embeddings), want, panel.ratings_std)


@pytest.mark.filterwarnings("ignore:unknown annotator", "ignore:.*found no axis")
@pytest.mark.parametrize(("name", "audience", "rule"), CASES)
def test_all_four_agree(name, audience, rule, panels, binary, tmp_path):
    panel = panels.get(name)
    audience = audience | ({"jury": panel.jury} if "jury" in audience else {})
    options = audience | rule
    want = scored(binary, panel.model, panel.items, *panel.flags, *as_flags(audience))
    assert 10 <= want["unfamiliar"].sum() < 100
    ranked = ranked_rewards(binary, panel, tmp_path, options)

    served = binary.served("/v1/score", panel.items, panel.model, *panel.flags, *as_flags(options))
    assert_same(as_arrays(served.drop_columns("reward")), want, panel.ratings_std)
    rewards = [served["reward"].to_numpy()]

    who = panel.who if audience.pop("annotator-column", None) else None
    model = pluralrm.load(panel.model, **panel.options)
    assert_same(model(panel.embeddings, **audience, annotator=who), want, panel.ratings_std)
    reward = pluralrm.Reward(model, **audience, **rule)
    rewards.append(reward.of_embeddings(panel.embeddings, who).reward)

    if who is None:  # a graph has one audience
        graph = run(export(binary, panel, tmp_path, *as_flags(options)), panel.embeddings)
        assert list(graph).index("reward") == len(set(want) - set(LATE))
        rewards.append(graph.pop("reward"))
        assert_same(graph, want, panel.ratings_std)
    for got in rewards:
        np.testing.assert_allclose(got, ranked, rtol=0, atol=TOLERANCE * panel.ratings_std)
    # The floor is for means near the scale, and the reference preset never reaches large ratings.
    if rule.get("unfamiliar") == "last" and name != "large-reference":
        assert ranked[~want["unfamiliar"]].min() > ranked[want["unfamiliar"]].max()


def test_the_cases_reach_every_shape_of_a_crowd(panels):
    models = [pluralrm.load(panels.get(name).model) for name, r in RECIPES.items() if r.people]
    shapes = {(m.card["people"]["axes"] > 0, bool(m.card["people"]["camps"])) for m in models}
    assert shapes == {(False, False), (True, False), (True, True)}


def test_the_cases_reach_every_output_flag_and_label(panels, binary):
    seen = {}
    for panel in map(panels.get, RECIPES):
        for name, column in scored(binary, panel.model, panel.items, *panel.flags).items():
            seen.setdefault("".join(name.partition("__")[:2]), set()).update(column.tolist())
    for output in (o for o in OUTPUTS if o["name"] != "label"):  # test_attributes has that
        assert len(seen[output["name"]]) >= len(output.get("labels", [False, True])), output


def test_metadata_names_the_model_its_embedding_audience_and_labels(panels, binary, tmp_path):
    panel = panels.get("bent")
    model, causes = pluralrm.load(panel.model), ("", "groups", "individuals", "unknown")
    assert model.labels["contested_by"] == causes
    assert export(binary, panel, tmp_path, "--group=KR").get_modelmeta().custom_metadata_map == {
        "pluralrm.model": model.checksum,
        "pluralrm.lower_is_better": "false",
        "pluralrm.embedding.pooling": "mean",
        "pluralrm.audience": '{"KR":1}',
        "pluralrm.labels.contested_by": json.dumps(causes, separators=(",", ":")),
    }


@pytest.mark.parametrize("mix", ["KR=1,Mars, north=2", "Mars, north=1"])
def test_an_unknown_group_is_refused(mix, panels):
    panel = panels.get("bent")
    with pytest.raises(pluralrm.InputError, match="no group 'Mars, north'"):
        pluralrm.load(panel.model)(panel.embeddings, mix=mix)


@pytest.mark.parametrize("name", ["groups", "ordinal-groups"])
def test_any_batch_size_and_an_overflow(name, panels, binary, tmp_path):
    panel = panels.get(name)
    huge = np.full_like(panel.embeddings[:1], 3e38)
    items = write_arrow(tmp_path / "huge.arrow", {"embedding": vectors(huge)})
    want = scored(binary, panel.model, items, *panel.flags)
    assert want["unfamiliar"].all()
    graph = functools.partial(run, export(binary, panel, tmp_path))
    for score in pluralrm.load(panel.model, **panel.options), graph:
        assert all(column.shape == (0,) for column in score(panel.embeddings[:0]).values())
        got = {name: column for name, column in score(huge).items() if name != "reward"}
        assert_same(got, want, panel.ratings_std)


@pytest.mark.parametrize("veto", ["gaussian", "lower-is-better"])
def test_vetoes_match_rank(veto, panels, binary, tmp_path):
    panel, veto = panels.get("groups"), panels.get(veto).model
    want = ranked_rewards(binary, panel, tmp_path, {"veto-model": veto, "veto-threshold": 0.3})
    got = pluralrm.Reward(panel.model, veto_model=veto, veto_threshold=0.3).of_embeddings(
        panel.embeddings
    )
    assert 0.1 < got.vetoed.float().mean() < 0.9
    np.testing.assert_allclose(got.reward, want, rtol=0, atol=TOLERANCE * panel.ratings_std)


def ranked_rewards(binary, panel, folder, options):
    columns = {"prompt_id": ["p"] * len(panel.embeddings), "embedding": vectors(panel.embeddings)}
    if "annotator-column" in options:
        columns["who"] = panel.who
    items = write_arrow(folder / "candidates.arrow", columns)
    ranked = binary.table("rank", panel.model, items, *panel.flags, *as_flags(options))
    return ranked.sort_by("id")["reward"].to_numpy()


@pytest.mark.parametrize("name", [name for name, r in RECIPES.items() if not (r.levels or r.bent)])
def test_three_plain_layers_give_mean_and_std(name, panels, binary):
    panel = panels.get(name)
    tensors = safetensors.torch.load_file(panel.model)
    layers = torch.nn.ModuleDict()
    for layer in ("shared", "mean_head", "log_var_head"):
        layers[layer] = torch.nn.Linear(*reversed(tensors[layer + ".weight"].shape))
    assert not layers.load_state_dict(tensors, strict=False).missing_keys
    with torch.no_grad():
        h = layers["shared"](torch.tensor(panel.embeddings)).relu()
        got = {"mean": layers["mean_head"](h), "std": (layers["log_var_head"](h) / 2).exp()}

    scores = scored(binary, panel.model, panel.items)
    familiar = ~scores["unfamiliar"]  # far outside, score clamps the log-variance
    got = {name: column.numpy()[familiar, 0] for name, column in got.items()}
    want = {name: scores[name][familiar] for name in got}
    assert_same(got, want, panel.ratings_std)
