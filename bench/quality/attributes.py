"""Several attributes in one head, beside a head for each.

webnlg has five attributes, under the sentence encoder, in its own five folds. The recipes
have six, and no text: an item's embedding is its dish and its condition, one-hot, and each
of five folds holds out items at random. Accuracy is the NLL per rating, out of fold, averaged
over the attributes and over five seeds, with a paired bootstrap over prompts. It leaves the
annotator model out, which does not change the pooled head. Time is the mean over those seeds
for `train` with no other flags on all of a set: by the clock on all threads, and on one.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .annotators import Panel
from .metrics import Bootstrap, gaussian_nll, interval
from .product import Product
from .sets import Array, Columns, Items, out_of_fold
from .study import Study, heading, table, with_interval

Flags = tuple[str | Path, ...]

WEBNLG = ["correctness", "datacoverage", "fluency", "relevance", "textstructure"]
RECIPES = ["grammar", "fluency", "verbosity", "structure", "success", "overall"]
SEEDS = range(5)


def recipes(study: Study) -> tuple[Items, pd.DataFrame]:
    rows = pd.read_csv(study.source / "as-published/recipes.csv", sep="\t")
    rows = rows.assign(id=rows.recipeid + "/" + rows.condition, annotator=rows.participant)
    items = rows.drop_duplicates("id")
    hot = pd.get_dummies(items[["dish", "condition"]]).to_numpy(np.float32)
    fold = np.random.default_rng(0).permutation(len(items)) % 5
    columns = {"id": items.id, "prompt_id": items.id, "fold": fold, "embedding": list(hot)}
    return Items(pa.table(columns)), rows[["id", "annotator", *RECIPES]]


def heads(
    product: Product, flags: Flags, names: list[str], joint: bool, train: Items, test: Items
) -> Columns:
    if joint:
        return product.score(product.train(train, *flags, "--attributes", ",".join(names)), test)
    each = {n: product.score(product.train(train, *flags, "--attribute", n), test) for n in names}
    return {f"{n}.{column}": each[n][column] for n in names for column in ("mean", "std")}


def seconds(product: Product, items: Items, file: Path, names: list[str]) -> Columns:
    """Return the times of one head and of a head each, on all threads and then on one."""
    data, model = product.write(items), product.path(".safetensors")

    def timed(*flags: str) -> float:
        began = time.perf_counter()
        product.call("train", data, "--ratings", file, "-o", model, *product.train_flags, *flags)
        return time.perf_counter() - began

    def both(*flags: str) -> list[float]:
        apart = sum(timed("--attribute", name, *flags) for name in names)
        return [timed("--attributes", ",".join(names), *flags), apart]

    rounds = [both(f"--seed={s}") + both(f"--seed={s}", "--threads=1") for s in SEEDS]
    return {"seconds": np.mean(rounds, axis=0)}


def compare(study: Study, name: str, items: Items, ratings: pd.DataFrame) -> list[str]:
    names, file = list(ratings.columns[2:]), study.product.path(".parquet")
    ratings.to_parquet(file)
    row, boot = pd.Index(items.column("id")).get_indexer(ratings.id), Bootstrap(items.prompt)

    def loss(joint: bool, seed: int) -> Array:
        flags = ("--ratings", file, "--no-annotators", f"--seed={seed}")
        method = partial(heads, study.product, flags, names, joint)
        found = study.ours(f"{name}-attributes-{joint}-{seed}", partial(out_of_fold, method, items))
        each = [
            gaussian_nll(ratings[n].to_numpy(), found[f"{n}.mean"][row], found[f"{n}.std"][row])
            for n in names
        ]
        total = np.bincount(row, np.mean(each, axis=0), len(items))
        return boot.ratio(total, np.bincount(row, minlength=len(items)))

    one, each = (np.mean([loss(joint, seed) for seed in SEEDS], axis=0) for joint in (True, False))
    times = study.ours(f"{name}-seconds", partial(seconds, study.product, items, file, names))
    pairs, gap = times["seconds"].reshape(2, 2), with_interval(one - each, "+.4f")
    share = pairs[0, 0] / pairs[0, 1]
    study.verdict(interval(one - each)[0] <= 0, f"{name}: one head is no less accurate", gap)
    study.verdict(share <= 0.5, f"{name}: half the time", f"{share:.2f}")
    took = [f"{together:.2f} of {apart:.2f}" for together, apart in pairs]
    return [name, f"{one[0]:.4f}", f"{each[0]:.4f}", gap, *took]


def run(study: Study) -> None:
    heading("Attributes")
    webnlg = Items(Panel(study, "webnlg").items)
    ratings = pd.read_parquet(study.source / "people/webnlg/ratings.parquet")
    rows = [
        compare(study, "recipes", *recipes(study)),
        compare(study, "webnlg", webnlg, ratings[["id", "annotator", *WEBNLG]]),
    ]
    header = ["Set", "NLL, one head", "a head each", "difference", "seconds", "on one thread"]
    table("Out of fold:", header, rows)
