"""Ways to embed the same text: together or apart, the layer, the pooling, two backbones.

Every choice is made within folds 0-2, by ridge regression on item means with one prompt left
out at a time, and one choice holds for all sets. `train` with no flags then fits folds 0-2,
and is judged on folds 3 and 4 by R squared: the share of the squared error in item means that
it saves beside the training mean. Intervals are from a paired bootstrap over prompts.
A set without prompts has its response in every layout.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from . import states
from .metrics import Bootstrap
from .ridge import Ridge
from .sets import FIRST_UNTOUCHED_FOLD, Array, Columns, Items, cached
from .study import Study, heading, table, with_interval

SETS = ("dices990", "simpeval", "csc", "webnlg", "crehate")
# The decoder takes ten times as long, so it reads fewer sets, and only as one text.
DECODER_SETS = ("dices990",)
MOST_ITEMS = 1200
ENCODER, DECODER = "MiniLM", "SmolLM2"
PARTS = {"both": "{prompt}\n\n{response}", "prompt": "{prompt}", "response": "{response}"}
LAYOUTS = {
    "together": ("both",),
    "apart": ("prompt", "response"),
    "response alone": ("response",),
    "together and response": ("both", "response"),
}


@dataclass(frozen=True)
class Recipe:
    backbone: str
    layout: str
    pooling: str
    layer: int

    def __str__(self) -> str:
        return f"{self.backbone}, {self.layout}, {self.pooling}, layer {self.layer}"


class Sample:
    """Whole prompts of a set, drawn at random until they hold MOST_ITEMS items."""

    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name = study, name
        if (file := study.source / f"{name}.arrow").exists():
            rows = Items.read(file).table
        else:
            folder = study.source / "people" / name
            scores = pd.read_parquet(folder / "ratings.parquet").groupby("id")["datacoverage"]
            frame = pd.read_parquet(folder / "items.parquet")
            frame = frame.join(scores.agg(list).rename("scores"), "id", "inner")
            rows = pa.Table.from_pandas(frame, preserve_index=False)
        kept = ("id", "prompt_id", "prompt", "response", "fold", "scores")
        items = Items(rows.select([c for c in kept if c in rows.column_names]))
        place = np.random.default_rng(0).permutation(items.prompt.max() + 1)[items.prompt]
        self.items = items.take(np.flatnonzero(np.bincount(place).cumsum()[place] <= MOST_ITEMS))
        self.known = self.items.fold < FIRST_UNTOUCHED_FOLD
        self._parts: dict[tuple[str, str], Columns] = {}

    @cached_property
    def boot(self) -> Bootstrap:
        return Bootstrap(self.items.prompt[~self.known])

    def part(self, backbone: str, part: str) -> Columns:
        """Return the vectors of one part of the text, under every pooling and layer."""

        def compute() -> Columns:
            rows = self.items.table.to_pylist()
            if backbone == DECODER:
                prompts = [row["prompt"] for row in rows]
                return states.decoded(backbone, prompts, [row["response"] for row in rows])
            return states.encoded(backbone, [PARTS[part].format(**row) for row in rows])

        if (backbone, part) not in self._parts:
            path = self.study.cache / "states" / f"{self.name}-{backbone}-{part}.npz"
            self._parts[backbone, part] = cached(path, compute)
        return self._parts[backbone, part]

    def settled(self, recipes: tuple[Recipe, ...]) -> tuple[Recipe, ...]:
        prompted = "prompt" in self.items.table.column_names
        return tuple(r if prompted else replace(r, layout="response alone") for r in recipes)

    def x(self, recipes: tuple[Recipe, ...]) -> Array:
        parts = [(r, part) for r in self.settled(recipes) for part in LAYOUTS[r.layout]]
        return np.hstack([self.part(r.backbone, p)[f"{r.pooling} {r.layer}"] for r, p in parts])

    def key(self, recipes: tuple[Recipe, ...]) -> str:
        return f"recipe-{self.name}-" + "+".join(map(str, self.settled(recipes)))

    def merit(self, recipe: Recipe) -> float:
        """Return ridge's R squared within the folds on which choices are made."""

        def compute() -> Columns:
            x, y = self.x((recipe,))[self.known].astype(float), self.items.mean[self.known]
            fit = Ridge(x, self.items.prompt[self.known], x[:1]).fit(y)
            return {"r2": np.array(1 - np.mean((y - fit.held_out) ** 2) / y.var())}

        return float(self.study.peer(self.key((recipe,)), compute)["r2"])

    def judged(self, recipes: tuple[Recipe, ...]) -> Array:
        """Return the head's R squared on the other folds, as a figure."""

        def compute() -> Columns:
            items = self.items.replace("embedding", pa.array(list(self.x(recipes))))
            train, test = (items.take(np.flatnonzero(self.known == side)) for side in (True, False))
            return self.study.product.score(self.study.product.train(train), test)

        y, constant = self.items.mean[~self.known], self.items.mean[self.known].mean()
        missed = y - self.study.ours(self.key(recipes), compute)["mean"]
        return 1 - self.boot.ratio(missed**2, (y - constant) ** 2)


def best(samples: list[Sample], caption: str, recipes: list[Recipe]) -> Recipe:
    merits = np.array([[sample.merit(recipe) for sample in samples] for recipe in recipes])
    rows = [
        [str(recipe), *(f"{r2:.3f}" for r2 in (*each, each.mean()))]
        for recipe, each in zip(recipes, merits, strict=True)
    ]
    table(f"{caption}, by ridge within folds 0-2:", ["", *(s.name for s in samples), "mean"], rows)
    return recipes[int(merits.mean(1).argmax())]


def deepest(samples: list[Sample], default: Recipe, poolings: tuple[str, ...]) -> Recipe:
    """Return the recipe with its best layer and pooling."""
    layers = [round(share * default.layer) for share in states.DEPTHS]
    grid = [replace(default, pooling=pooling, layer=k) for pooling in poolings for k in layers]
    return best(samples, "Pooling and layer", grid)


def judge(samples: list[Sample], tried: list[tuple[Recipe, ...]]) -> Array:
    """Print how each way to embed does beside the first, and return its mean over the sets."""
    figures = np.array([[sample.judged(recipes) for sample in samples] for recipes in tried])
    means = figures.mean(1)
    rows = [
        [
            " + ".join(map(str, recipes)),
            *(f"{r2:.3f}" for r2 in (*each[:, 0], mean[0])),
            with_interval(mean - means[0], "+.3f"),
        ]
        for recipes, each, mean in zip(tried, figures, means, strict=True)
    ]
    header = ["", *(sample.name for sample in samples), "mean", "beside the first"]
    table("R squared of the head on folds 3 and 4:", header, rows)
    return np.asarray(means)


def encoder(samples: list[Sample]) -> Recipe:
    default = Recipe(ENCODER, "together", "mean", 6)
    deep = deepest(samples, default, ("mean", "cls"))
    chosen = best(samples, "Layout", [replace(deep, layout=layout) for layout in LAYOUTS])
    judge(samples, [(default,), (replace(default, layout=chosen.layout),), (deep,), (chosen,)])
    return chosen


def decoder(samples: list[Sample], other: Recipe) -> None:
    default = Recipe(DECODER, "together", "last-token", 30)
    chosen = deepest(samples, default, ("last-token", "mean", "response-mean"))
    means = judge(samples, [(default,), (chosen,), (other,), (chosen, other)])
    gain = means[3] - means[1 + means[1:3, 0].argmax()]
    print(f"Joined, beside the better of the two: {with_interval(gain, '+.3f')}")


def run(study: Study) -> None:
    heading("Recipes")
    samples = [Sample(study, name) for name, _ in study.cases(SETS, ["sentence"])]
    if not samples:
        return
    chosen = encoder(samples)
    if fewer := [sample for sample in samples if sample.name in DECODER_SETS]:
        decoder(fewer, chosen)
