import os
import shutil
import subprocess

import pyarrow.csv
import pytest
from helpers import ROOT, Binary, Panels, save_tiny_model, text_panel


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """The program that PLURALRM_BIN names, or else one built from this checkout."""
    if not (path := os.environ.get("PLURALRM_BIN")):
        path = str(tmp_path_factory.mktemp("bin") / "pluralrm")
        subprocess.run(["go", "build", "-o", path, "./cmd/pluralrm"], cwd=ROOT, check=True)
    os.environ["PLURALRM_BIN"] = path = os.path.abspath(shutil.which(path) or path)
    return Binary(path)


@pytest.fixture(scope="session")
def panels(binary, tmp_path_factory):
    return Panels(binary, tmp_path_factory.mktemp("panels"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of two random models that read 32 tokens: tiny/encoder and tiny/decoder."""
    folder = tmp_path_factory.mktemp("tiny")
    for kind in ("encoder", "decoder"):
        save_tiny_model(folder / kind, kind)
    return folder


@pytest.fixture(scope="session")
def text_models(binary, tiny, tmp_path_factory):
    """A folder with kind.safetensors and rude.safetensors, trained from text by tiny/encoder."""
    from pluralrm import cli

    folder = tmp_path_factory.mktemp("text")
    pyarrow.csv.write_csv(text_panel(), folder / "rated.csv")
    rated, model = str(folder / "rated.arrow"), str(tiny / "encoder")
    assert cli.main([str(folder / "rated.csv"), "--embedding-model", model, "-o", rated]) == 0
    binary.run("train", rated, "-o", folder / "kind.safetensors")
    rude = ["--column", "scores=rudeness", "--lower-is-better", "--no-groups"]
    binary.run("train", rated, "-o", folder / "rude.safetensors", *rude)
    return folder
