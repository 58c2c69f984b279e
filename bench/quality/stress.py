"""The default head on awkward data: pure noise, no variation, an outlier, other units.

The noise is 200 items of 4,096 dimensions with five random ratings each, and 1,000 more
to test on. The rest alters dices990 under the sentence encoder, training on four folds
and scoring the fifth.
"""

import numpy as np
import pyarrow as pa

from .backbones import with_vectors
from .metrics import gaussian_nll
from .peers import constant
from .sets import Array, Columns, Items
from .study import Study, heading


def nll(items: Items, scored: Columns) -> float:
    return float(
        gaussian_nll(items.y, scored["mean"][items.item], scored["std"][items.item]).mean()
    )


def embedded_as(items: Items, x: Array) -> Items:
    return Items(with_vectors(items.table, x.astype(np.float32)))


def pure_noise(study: Study) -> None:
    rng = np.random.default_rng(0)
    x, scores = rng.normal(size=(1200, 4096)).astype(np.float32), rng.integers(1, 6, (1200, 5))
    items = Items(pa.table({"embedding": list(x), "scores": list(scores)}))
    train, test = items.take(np.arange(200)), items.take(np.arange(200, 1200))
    product = study.product
    model = product.path(".safetensors")
    said = product.call("train", train, "-o", model, *product.train_flags).stderr
    excess = nll(test, product.score(model, test)) - nll(test, constant(train, test))
    study.verdict(
        abs(excess) <= 0.02, "noise gets the constant's NLL within 0.02", f"{excess:+.4f}"
    )
    warnings = [line for line in said.splitlines() if "warning" in line and "constant" in line]
    study.verdict(bool(warnings), "noise gets a warning", "".join(warnings[:1]) or "none")


def altered_ratings(study: Study) -> None:
    items = study.load("dices990", "sentence")
    train, test = (items.take(rows) for rows in next(items.splits()))

    def scored_after(altered: Items) -> Columns:
        return study.product.score(study.product.train(altered), test)

    for name, flat in {
        "ratings unanimous on each item": train.with_ratings(scores=train.mean.round()[train.item]),
        "ratings all alike": train.with_ratings(scores=np.ones_like(train.y)),
        "identical embeddings": embedded_as(train, np.tile(train.x[0], (len(train), 1))),
    }.items():
        scored = scored_after(flat)
        bad = sum(np.sum(~np.isfinite(scored[c])) for c in ("mean", "std", "disagreement"))
        study.verdict(bad == 0, f"{name} give finite scores", f"{bad} are not")

    plain = scored_after(train)
    x = train.x.copy()
    x[0] *= 1e6
    moved = nll(test, scored_after(embedded_as(train, x))) - nll(test, plain)
    study.verdict(
        abs(moved) < 0.01, "one embedding times 1e6 moves NLL under 0.01", f"{moved:+.4f}"
    )

    rescaled = scored_after(train.with_ratings(scores=train.y * 1000 + 50000))
    flagged = plain["contested"] == 1
    changed = plain["disagreement"][flagged != (rescaled["contested"] == 1)]
    threshold = plain["disagreement"][flagged].min(initial=np.inf)
    study.verdict(
        flagged.any() and np.allclose(changed, threshold, rtol=0.005),
        "scores times 1000 plus 50000 keep their flags, except within 0.5% of the threshold",
        f"{len(changed)} changed, {flagged.sum()} flagged",
    )


def run(study: Study) -> None:
    heading("Awkward data")
    print()
    pure_noise(study)
    altered_ratings(study)
