"""The module and the exported graph give what `pluralrm score` and `rank` give."""

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
import safetensors.torch
import torch
from helpers import GROUPS, RECIPES, vectors, write_arrow

import pluralrm

TOLERANCE = 1e-4  # of the ratings' standard deviation
WITH_GROUPS = [name for name, recipe in RECIPES.items() if recipe.groups]
AUDIENCES = [{"group": GROUPS[2]}, {"mix": "KR=3,US=1"}]


def as_flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def numbers_and_flags(table):
    """Score's columns but for ids, text, and polarization where it is null throughout."""
    return {
        name: column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_boolean(column.type)
        or (pa.types.is_floating(column.type) and column.null_count == 0)
    }


def export(binary, panel, folder, *flags):
    path = folder / "model.onnx"
    binary.run("export", panel.model, "-o", path, *panel.flags, *flags)
    onnx.checker.check_model(path, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda x: dict(zip(names, session.run(None, {"embedding": x}), strict=True))


@pytest.fixture(params=["module", "onnx"])
def scorer(request, binary, tmp_path):
    """Return a function of a panel and an audience, which returns a function of embeddings."""

    def module(panel, **audience):
        model = pluralrm.load(panel.model, **panel.options)
        return lambda x: {name: column.numpy() for name, column in model(x, **audience).items()}

    def graph(panel, **audience):
        return export(binary, panel, tmp_path, *as_flags(audience))

    return module if request.param == "module" else graph


def assert_same(got, want, ratings_std):
    """Compare every column, and print the largest difference in standard deviations."""
    assert list(got) == list(want)
    # Far outside, a std can be a thousand times the ratings', and float32 has seven digits.
    scale = np.maximum(ratings_std, want["std"] * want.get("unfamiliar", 0))
    worst = 0
    for name, column in want.items():
        assert got[name].shape == column.shape, name
        if column.dtype == bool:
            np.testing.assert_array_equal(got[name], column, name, strict=True)
            continue
        unit = 1 if name.startswith("p__") or name == "polarization" else scale
        difference = (np.abs(got[name] - column) / unit).max()
        assert difference <= TOLERANCE, name
        worst = max(worst, difference)
    print(f"largest difference: {worst:.1e}")


@pytest.mark.parametrize("name", RECIPES)
def test_every_column_matches_score(name, scorer, panels, binary):
    panel = panels.get(name)
    want = numbers_and_flags(binary.table("score", panel.model, panel.items, *panel.flags))
    assert 10 <= want["unfamiliar"].sum() < 100
    assert_same(scorer(panel)(panel.embeddings), want, panel.ratings_std)


def test_the_panels_raise_every_flag(panels, binary):
    panel = panels.get("groups")
    scores = numbers_and_flags(binary.table("score", panel.model, panel.items))
    for flag in ("contested", "divides_groups"):
        assert 0 < scores[flag].mean() < 0.5, flag


@pytest.mark.parametrize("audience", AUDIENCES, ids=["group", "mix"])
@pytest.mark.parametrize("name", WITH_GROUPS)
def test_audiences_match_score(name, audience, scorer, panels, binary):
    panel = panels.get(name)
    want = binary.table("score", panel.model, panel.items, *panel.flags, *as_flags(audience))
    got = scorer(panel, **audience)(panel.embeddings)
    assert_same(got, numbers_and_flags(want), panel.ratings_std)


@pytest.mark.parametrize(
    ("name", "mix"),
    [("adapter-alone", "NZ=1"), ("ordinal-groups", "NZ=1,US=2"), ("features", "far=1,KR=1,US=0")],
)
def test_added_groups_can_be_the_audience(name, mix, scorer, panels, binary):
    panel = panels.get(name)
    want = binary.table("score", panel.model, panel.items, *panel.flags, "--mix", mix)
    got = scorer(panel, mix=mix)(panel.embeddings)
    assert_same(got, numbers_and_flags(want), panel.ratings_std)


@pytest.mark.parametrize("name", ["groups", "ordinal-groups"])
def test_the_pooled_head_stands_in_for_an_unknown_group(name, panels, binary):
    panel = panels.get(name)
    want = binary.table("score", panel.model, panel.items, "--mix", "KR=1,Mars, north=2")
    with pytest.warns(match="unknown group.*Mars, north"):
        got = pluralrm.load(panel.model)(panel.embeddings, mix="KR=1,Mars, north=2")
    assert_same({k: v.numpy() for k, v in got.items()}, numbers_and_flags(want), panel.ratings_std)


@pytest.mark.parametrize("name", ["groups", "ordinal-groups"])
def test_any_batch_size_and_an_overflow(name, scorer, panels, binary, tmp_path):
    panel = panels.get(name)
    score = scorer(panel)
    assert all(column.shape == (0,) for column in score(panel.embeddings[:0]).values())
    huge = np.full_like(panel.embeddings[:1], 3e38)
    items = write_arrow(tmp_path / "huge.arrow", {"embedding": vectors(huge)})
    want = numbers_and_flags(binary.table("score", panel.model, items, *panel.flags))
    assert want["unfamiliar"].all()
    assert_same(score(huge), want, panel.ratings_std)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian", {"by": "mean"}),
        ("comparisons", {"unfamiliar": "last"}),
        ("ordinal", {"by": "quantile=0.9", "unfamiliar": "last"}),
        ("groups", {"by": "worst-group", "unfamiliar": -2.5}),
        ("groups", {"by": "worst-group", "mix": "KR=1,NZ=1,US=0"}),
        ("large-scores", {"by": "quantile=0.1", "mix": "KR=1,US=2", "unfamiliar": "last"}),
        ("lower-is-better", {"by": "quantile=0.1", "group": "US", "unfamiliar": "last"}),
        ("lower-is-better", {"by": "worst-group", "unfamiliar": 0}),
    ],
)
def test_rewards_match_rank(name, options, panels, binary, tmp_path):
    panel = panels.get(name)
    want = ranked_rewards(binary, panel, tmp_path, options)
    reward = pluralrm.Reward(pluralrm.load(panel.model, **panel.options), **options)
    exported = export(binary, panel, tmp_path, *as_flags(options))
    for got in reward.of_embeddings(panel.embeddings).reward, exported(panel.embeddings)["reward"]:
        np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCE * panel.ratings_std)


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
    items = write_arrow(folder / "candidates.arrow", columns)
    ranked = binary.table("rank", panel.model, items, *panel.flags, *as_flags(options))
    return ranked.sort_by("id")["reward"].to_numpy()


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not recipe.levels])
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

    scores = numbers_and_flags(binary.table("score", panel.model, panel.items))
    familiar = ~scores["unfamiliar"]  # far outside, score clamps the log-variance
    got = {name: column.numpy()[familiar, 0] for name, column in got.items()}
    want = {name: scores[name][familiar] for name in got}
    assert_same(got, want, panel.ratings_std)
