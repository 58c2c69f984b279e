"""Several attributes in one head, beside a head for each.

webnlg has five attributes, under the sentence encoder, in its own five folds. The recipes
have six, and no text: an item's embedding is its dish and its condition, one-hot, and each
of five folds holds out items at random. Accuracy is the NLL per rating, out of fold, averaged
over the attributes, with a paired bootstrap over prompts. It leaves the annotator model out,
which does not change the pooled head. Time is that of the CPU, for `train` with no flags on
all of a set and one thread.
"""

import resource
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .annotators import Panel
from .metrics import Bootstrap, gaussian_nll, interval
from .product import Product
from .sets import Columns, Items, out_of_fold
from .study import Study, heading, table, with_interval

WEBNLG = ["correctness", "datacoverage", "fluency", "relevance", "textstructure"]
RECIPES = ["grammar", "fluency", "verbosity", "structure", "success", "overall"]


def recipes(study: Study) -> tuple[Items, pd.DataFrame]:
    rows = pd.read_csv(study.source / "as-published/recipes.csv", sep="\t")
    rows = rows.assign(id=rows.recipeid + "/" + rows.condition, annotator=rows.participant)
    items = rows.drop_duplicates("id")
    hot = pd.get_dummies(items[["dish", "condition"]]).to_numpy(np.float32)
    fold = np.random.default_rng(0).permutation(len(items)) % 5
    columns = {"id": items.id, "prompt_id": items.id, "fold": fold, "embedding": list(hot)}
    return Items(pa.table(columns)), rows[["id", "annotator", *RECIPES]]


def heads(
    product: Product, file: Path, names: list[str], joint: bool, train: Items, test: Items
) -> Columns:
    flags = ("--ratings", file, "--no-annotators")
    if joint:
        return product.score(product.train(train, *flags, "--attributes", ",".join(names)), test)
    each = {n: product.score(product.train(train, *flags, "--attribute", n), test) for n in names}
    return {f"{n}.{column}": each[n][column] for n in names for column in ("mean", "std")}


def seconds(product: Product, items: Items, file: Path, names: list[str]) -> Columns:
    def timed(*flags: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        product.train(items, "--ratings", file, "--threads=1", *flags)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    apart = sum(timed("--attribute", name) for name in names)
    return {"seconds": np.array([timed("--attributes", ",".join(names)), apart])}


def compare(study: Study, name: str, items: Items, ratings: pd.DataFrame) -> list[str]:
    names, file = list(ratings.columns[2:]), study.product.path(".parquet")
    ratings.to_parquet(file)
    row, boot = pd.Index(items.column("id")).get_indexer(ratings.id), Bootstrap(items.prompt)
    losses = []
    for joint in True, False:
        method = partial(heads, study.product, file, names, joint)
        found = study.ours(f"{name}-attributes-{joint}", partial(out_of_fold, method, items))
        each = [
            gaussian_nll(ratings[n].to_numpy(), found[f"{n}.mean"][row], found[f"{n}.std"][row])
            for n in names
        ]
        total = np.bincount(row, np.mean(each, axis=0), len(items))
        losses.append(boot.ratio(total, np.bincount(row, minlength=len(items))))
    gap = losses[0] - losses[1]
    time = study.ours(f"{name}-seconds", partial(seconds, study.product, items, file, names))
    together, apart = time["seconds"]
    found_gap = with_interval(gap, "+.4f")
    study.verdict(interval(gap)[0] <= 0, f"{name}: one head is no less accurate", found_gap)
    study.verdict(together <= apart / 2, f"{name}: half the time", f"{together / apart:.2f}")
    figures = [f"{losses[0][0]:.4f}", f"{losses[1][0]:.4f}", found_gap]
    return [name, *figures, f"{together:.1f}", f"{apart:.1f}"]


def run(study: Study) -> None:
    heading("Attributes")
    webnlg = Items(Panel(study, "webnlg").items)
    ratings = pd.read_parquet(study.source / "people/webnlg/ratings.parquet")
    rows = [
        compare(study, "recipes", *recipes(study)),
        compare(study, "webnlg", webnlg, ratings[["id", "annotator", *WEBNLG]]),
    ]
    header = ["Set", "NLL, one head", "a head each", "difference", "seconds, one head", "each"]
    table("Out of fold:", header, rows)
