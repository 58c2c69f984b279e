"""How often `unfamiliar` is set on new prompts, and on the vectors of another backbone.

Each of folds 0-2 is scored by a model of the other four. The bounds depend on the embeddings
alone, so training is cut short. Another backbone of the same size and scale is simulated by
shuffling the dimensions, and one that normalises otherwise by scaling the vectors by three.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from .backbones import with_vectors
from .product import Product
from .sets import Columns, Items
from .study import Study, heading, table

SETS = ("dices990", "crehate", "simpeval", "csc", "opinions", "convarg")


def flags(product: Product, items: Items) -> Columns:
    random, found = np.random.default_rng(0), []
    items = Items(items.table.select(["id", "prompt_id", "fold", "embedding"]))
    items = items.replace("score", pa.array(random.normal(size=len(items))))
    for train, rows in list(items.splits())[:3]:
        model = product.train(items.take(train), "--epochs=1", "--val-share=0", "--hidden=2")
        test = items.take(rows)
        kinds = test.x, test.x[:, random.permutation(test.x.shape[1])], 3 * test.x
        tables = (with_vectors(test.table, x.astype(np.float32)) for x in kinds)
        found.append([product.score(model, Items(t))["unfamiliar"] for t in tables])
    return {"flags": np.concatenate(found, axis=1)}


def run(study: Study) -> None:
    heading("Unfamiliar items")
    rows = []
    for name, backbone in study.cases(SETS, ("words", "sentence")):
        compute = partial(flags, study.product, study.load(name, backbone))
        shares = study.ours(f"unfamiliar-{name}-{backbone}", compute)["flags"].mean(axis=1)
        rows.append([f"{name}, {backbone}", *(f"{share:.1%}" for share in shares)])
        study.verdict(shares[0] < 0.01, f"{rows[-1][0]}: under 1% of new items", rows[-1][1])
    table("Share flagged:", ["Set", "new prompts", "dimensions shuffled", "scaled by three"], rows)
