"""How often `unfamiliar` is set on new prompts, and on the vectors of another backbone.

Each of folds 0-2 is scored by a model of the other four. The bounds depend on the embeddings
alone, so training is cut short. Another backbone of the same size and scale is simulated by
shuffling the dimensions, and one that normalises otherwise by scaling the vectors by three.
Under the sentence encoder some of fold 0's items are
also embedded by a real rival, whose vectors have the same size and length. The sentence
encoder's few silent dimensions give a rival away, so it is also tried with those at zero.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from .backbones import sentence_vectors, with_vectors
from .product import Product
from .sets import Array, Columns, Items
from .study import Study, heading, table

SETS = ("dices990", "crehate", "simpeval", "csc", "opinions", "convarg")
RIVAL = "intfloat/e5-small-v2"
RIVAL_ITEMS = 150
ALLOW = "--allow-embedding-mismatch"


def rival(items: Items) -> Columns:
    test = items.take(np.flatnonzero(items.fold == 0))
    rows = np.random.default_rng(0).permutation(len(test))[:RIVAL_ITEMS]
    table = test.take(rows).table
    prompts = table["prompt"].to_pylist() if "prompt" in table.column_names else None
    return {"x": sentence_vectors(prompts, table["response"].to_pylist(), RIVAL)}


def flags(product: Product, items: Items, foreign: Array | None) -> Columns:
    random, found, caught = np.random.default_rng(0), [], np.array([])
    items = Items(items.table.select(["id", "prompt_id", "fold", "embedding"]))
    items = items.replace("score", pa.array(random.normal(size=len(items))))
    for train, rows in list(items.splits())[:3]:
        model = product.train(items.take(train), "--epochs=1", "--val-share=0", "--hidden=2")
        test = items.take(rows)
        kinds = test.x, test.x[:, random.permutation(test.x.shape[1])], 3 * test.x
        tables = (with_vectors(test.table, x.astype(np.float32)) for x in kinds)
        found.append([product.score(model, Items(t), ALLOW)["unfamiliar"] for t in tables])
        if foreign is not None and len(found) == 1:
            table = with_vectors(test.table.slice(0, len(foreign)), foreign)
            caught = product.score(model, Items(table), ALLOW)["unfamiliar"]
    return {"flags": np.concatenate(found, axis=1), "rival": caught}


def measure(study: Study, case: str, items: Items, foreign: Array | None = None) -> list[str]:
    found = study.ours(f"unfamiliar-{case}", partial(flags, study.product, items, foreign))
    shares = [f"{share:.1%}" for share in found["flags"].mean(axis=1)]
    study.verdict(found["flags"][0].mean() < 0.01, f"{case}: under 1% of new items", shares[0])
    return [case, *shares, "" if foreign is None else f"{found['rival'].mean():.1%}"]


def run(study: Study) -> None:
    heading("Unfamiliar items")
    rows = []
    for name, backbone in study.cases(SETS, ("words", "sentence")):
        items, case = study.load(name, backbone), f"{name}, {backbone}"
        if backbone == "words":
            rows.append(measure(study, case, items))
            continue
        foreign = study.peer(f"rival-{name}", partial(rival, items))["x"]
        spread = items.x.std(axis=0)
        zeroed = np.where(spread > 1e-4 * np.median(spread), items.x, 0).astype(np.float32)
        rows.append(measure(study, case, items, foreign))
        rows.append(
            measure(study, f"{case}, zeroed", Items(with_vectors(items.table, zeroed)), foreign)
        )
    header = ["Set", "new prompts", "dimensions shuffled", "scaled by three", RIVAL]
    table("Share flagged:", header, rows)
