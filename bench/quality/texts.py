"""Rated sets as text, and their embeddings as `pluralrm-embed` makes them."""

import subprocess
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .metrics import Bootstrap
from .sets import FIRST_UNTOUCHED_FOLD, Array, Items
from .study import Study

SETS = ("dices990", "simpeval", "webnlg", "csc", "crehate", "hs_brexit")
MOST_ITEMS = 2400
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Sample:
    """Whole prompts of a set, drawn at random until they hold so many items.

    Heads are trained on the known folds 0-2, and judged on folds 3 and 4.
    """

    def __init__(self, study: Study, name: str, most: int = MOST_ITEMS) -> None:
        self.study, self.name, self.key = study, name, f"{name}-{most}"
        if (file := study.source / f"{name}.arrow").exists():
            rows = Items.read(file).table
        else:
            folder = study.source / "people" / name
            ratings = pd.read_parquet(folder / "ratings.parquet").groupby("id")
            scores = ratings["datacoverage" if name == "webnlg" else "score"].agg(list)
            frame = pd.read_parquet(folder / "items.parquet")
            frame = frame.join(scores.rename("scores"), "id", "inner")
            rows = pa.Table.from_pandas(frame.rename(columns={"system": "writer"}))
        kept = ("id", "prompt_id", "prompt", "response", "writer", "fold", "scores")
        items = Items(rows.select([c for c in kept if c in rows.column_names]))
        place = np.random.default_rng(0).permutation(items.prompt.max() + 1)[items.prompt]
        self.items = items.take(np.flatnonzero(np.bincount(place).cumsum()[place] <= most))
        known = self.items.fold < FIRST_UNTOUCHED_FOLD
        self.known, self.test = (self.items.take(np.flatnonzero(side)) for side in (known, ~known))

    @cached_property
    def boot(self) -> Bootstrap:
        return Bootstrap(self.test.prompt)

    def embedded(self, side: str, model: str, *flags: str) -> Items:
        """Return the items of "known", "test" or "items" with their embeddings, made once."""
        name = "-".join([self.key, side, Path(model).name, *flags]).replace("--", "")
        path = self.study.cache / "texts" / f"{name}.arrow"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, "-m", "pluralrm.cli", "-o", str(path)]
            command += [
                f"--embedding-model={model}",
                *flags,
                *["--junk-copies=0"] * (side == "test"),
            ]
            command += [str(self.study.product.write(getattr(self, side)))]
            subprocess.run(command, env=self.study.product.environment, check=True)
        return Items.read(path)

    def r_squared(self, means: Array) -> Array:
        """Return, as a figure, the share of the squared error in item means that is saved."""
        y = self.test.mean
        return 1 - self.boot.ratio((y - means) ** 2, (y - self.known.mean.mean()) ** 2)

    def pairs(self, rewards: Array) -> Array | None:
        """Return the share of unequal pairs within a prompt that are ordered rightly, if any."""
        prompt, y = self.test.prompt, self.test.mean
        better = (prompt[:, None] == prompt) & (y[:, None] > y)
        right = better * (1 + np.sign(rewards[:, None] - rewards)) / 2
        return self.boot.ratio(right.sum(1), better.sum(1)) if better.sum() > len(y) else None
