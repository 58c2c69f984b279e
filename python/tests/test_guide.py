"""The guide's examples run, and print what their pages show."""

import os
import re
import sys
from pathlib import Path

import guide
import pytest
from helpers import ROOT, save_tiny_model

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def env(binary, tmp_path_factory):
    """An environment whose path has this checkout's commands."""
    folder = tmp_path_factory.mktemp("path")
    (folder / "pluralrm").symlink_to(binary.path)
    path = [folder, Path(sys.executable).parent, os.environ["PATH"]]
    source = str(ROOT / "python" / "src")
    return os.environ | {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": source}


@pytest.mark.parametrize(
    "page", ["batch.md", "disagreement.md", pytest.param("reward.md", marks=pytest.mark.slow)]
)
def test_a_page_shows_what_it_prints(page, tmp_path, env):
    guide.check(page, tmp_path, env)


def test_the_reward_page_runs_offline_with_a_tiny_backbone(tmp_path, env):
    text = (ROOT / "testdata" / "guide" / "ratings.csv").read_text(encoding="utf-8")
    save_tiny_model(tmp_path / "tiny", "encoder", sorted(set(re.findall(r"\w+|[^\w\s]+", text))))

    def quicker(commands):
        return commands.replace(ENCODER, "tiny").replace("--searches 3", "--searches 0")

    outputs = guide.run("reward.md", tmp_path, env, quicker)
    assert "picks: yes" in outputs[0][1]


def test_the_readme_starts_with_the_guides_commands():
    readme, page = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/guide/reward.md")
    )
    commands = re.findall(r"(?m)^pluralrm.* -o .*$", readme)
    assert commands
    assert set(commands) <= set(page.splitlines())


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("note\nyes:  78% of 400,\n RMSE 0.526\nmore\nend", True),
        ("yes: 75% of 400, RMSE 0.531 end", True),
        ("no: 78% of 400, RMSE 0.526 end", False),
        ("yes: 55% of 400, RMSE 0.526 end", False),
        ("yes: 78% of 401, RMSE 0.526 end", False),
        ("yes: 78% of 400, RMSE 0.626 end", False),
        ("end yes: 78% of 400, RMSE 0.526", False),
    ],
)
def test_only_rounding_may_differ(printed, same):
    assert guide.shows("yes: 78% of 400, RMSE 0.526\n...\nend", printed) == same
