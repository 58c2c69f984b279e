import copy
import re
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch
from helpers import DIM, FEATURES

import pluralrm


def refused(message):
    return pytest.raises(pluralrm.InputError, match=message)


def resave(source, path, change):
    tensors = safetensors.numpy.load_file(source)
    with safetensors.safe_open(source, "numpy") as file:
        metadata = file.metadata()
    change(tensors, metadata)
    safetensors.numpy.save_file(tensors, path, metadata)
    return path


def test_a_copy_by_another_library_keeps_its_checksum(panels, tmp_path):
    source = panels.get("groups").model
    copied = resave(source, tmp_path / "copy.safetensors", lambda *_: None)
    assert copied.read_bytes() != source.read_bytes()
    assert pluralrm.load(copied).checksum == pluralrm.load(source).checksum


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, m: t.update({"mean_head.bias": t["mean_head.bias"] + 1}), "checksum"),
        (lambda t, m: t.update({"shared.bias": t["shared.bias"].view(np.int32)}), "checksum"),
        (lambda t, m: m.update(card=m["card"].replace("false", "true", 1)), "checksum"),
        (lambda t, m: m.update(format_version="4"), "version is 4, newer"),
        (lambda t, m: m.update(format_version="one"), "'one' is not one"),
        (lambda t, m: m.update(format="pt"), "not a pluralrm model"),
        (lambda t, m: m.update(format="pluralrm-resume"), "this is a pluralrm resume file"),
    ],
)
def test_an_altered_checkpoint_is_refused_by_name(change, message, panels, tmp_path):
    path = resave(panels.get("groups").model, tmp_path / "altered.safetensors", change)
    with refused(f"^{re.escape(str(path))}: .*{message}"):
        pluralrm.load(path)


def test_other_files_are_refused(panels, tmp_path):
    panel = panels.get("groups")
    adapter, cut = panel.options["adapters"][0], tmp_path / "cut.safetensors"
    cut.write_bytes(panel.model.read_bytes()[:-5])
    for path, message in [
        (cut, "not a whole pluralrm model"),
        (panel.items, "not a whole pluralrm model"),
        (adapter, "a pluralrm adapter file, where a pluralrm model"),
        (tmp_path, "a folder"),
        (tmp_path / "absent", "no such file"),
    ]:
        with refused(message):
            pluralrm.load(path)


def test_added_groups_must_fit_the_model(panels):
    groups, features = panels.get("groups"), panels.get("features")
    adapter = groups.options["adapters"][0]
    with refused("fitted to another model"):
        pluralrm.load(features.model, adapters=adapter)
    with refused("a group 'NZ' already"):
        pluralrm.load(groups.model, adapters=[adapter, adapter])
    with refused("without group features"):
        pluralrm.load(groups.model, group_features=FEATURES)
    with refused("lacks the feature 'east'"):
        pluralrm.load(features.model, group_features={"new": {"north": 1}})


def test_bad_calls_are_refused(panels):
    panel = panels.get("groups")
    model, x = pluralrm.load(panel.model), panel.embeddings[:3].copy()
    for audience, message in [
        ({"group": "KR", "mix": "US=1"}, "keep one"),
        ({"mix": "KR"}, "GROUP=WEIGHT"),
        ({"mix": "KR=much"}, "GROUP=WEIGHT"),
        ({"mix": "KR=1,KR=2"}, "twice"),
        ({"mix": {"KR": -1, "US": 2}}, "weight -1"),
        ({"mix": {"KR": 0}}, "sum to 0"),
    ]:
        with refused(message):
            model(x, **audience)
    with refused(f"trained on {DIM} dimensions"):
        model(x[:, 1:])
    with refused("cast to torch.bfloat16"):
        copy.deepcopy(model).bfloat16()(x)
    x[1, 5] = np.nan
    with refused("embedding 2 holds a NaN"):
        model(x)


def test_it_behaves_as_a_module(panels):
    panel = panels.get("ordinal-groups")
    random_state = torch.get_rng_state()
    model = pluralrm.load(panel.model)
    assert torch.equal(torch.get_rng_state(), random_state)
    x = torch.tensor(panel.embeddings[30:36])
    want = model(x)["mean"]

    torch.testing.assert_close(model(x.reshape(2, 3, DIM))["mean"], want.reshape(2, 3))
    torch.testing.assert_close(model(x[0].tolist())["mean"], want[0], rtol=0, atol=1e-5)
    torch.testing.assert_close(model(x.bfloat16())["mean"], want, rtol=0, atol=0.02)
    with torch.autocast("cpu"):
        assert torch.equal(model(x)["mean"], want)

    def outputs(x):
        columns = model.double()(x, mix="KR=1,US=2")
        return columns["mean"], columns["std"], columns["disagreement"]

    assert torch.autograd.gradcheck(outputs, x[:2].double().requires_grad_())


def test_the_package_imports_without_torch():
    check = "import sys, pluralrm.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=pluralrm.__path__[0] + "/..", check=True)
