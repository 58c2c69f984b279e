"""The ordinal head: log loss on two short scales, and two camps against one hump.

Log loss is per rating and out of fold. Its peers are the training shares of the levels,
multinomial regression with a penalty cross-validated by prompt, and our Gaussian head
cut at the midpoints between levels.

The simulated panel has 2,000 items with 16 ratings each, all of mean 3 and variance 1:
on half, annotators say 2 or 4, and on half they form one hump over five points.
"""

from functools import partial

import numpy as np
from scipy.special import log_softmax, softmax
from scipy.stats import norm

from .backbones import BACKBONES
from .linear import fit_linear
from .metrics import Bootstrap
from .sets import Array, Columns, Items, out_of_fold
from .study import OURS, Study, heading, table, with_interval

SETS = ("dices990", "crehate")
FLAGS = ("--likelihood", "ordinal")
RIVALS = ("multinomial regression", "Gaussian, cut")


def level_counts(levels: Array, items: Items) -> Array:
    return np.column_stack([items.total(items.y == level) for level in levels])


def constant_shares(levels: Array, train: Items, test: Items) -> Columns:
    return {"p": np.tile(level_counts(levels, train).sum(0) / len(train.y), (len(test), 1))}


def multinomial(levels: Array, train: Items, test: Items) -> Columns:
    counts = level_counts(levels, train)

    def loss(logits: Array, mask: Array) -> tuple[float, Array]:
        seen, log_p = counts * mask[:, None], log_softmax(logits, axis=1)
        return -(seen * log_p).sum(), seen.sum(1, keepdims=True) * np.exp(log_p) - seen

    return {"p": softmax(fit_linear(train, test, len(levels), loss), axis=1)}


def cut_at_midpoints(levels: Array, scored: Columns) -> Array:
    edges = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    below: Array = norm.cdf(edges, scored["mean"][:, None], scored["std"][:, None])
    return np.diff(below, axis=1)


def log_losses(study: Study, name: str, backbone: str) -> Columns:
    items, key = study.load(name, backbone), f"{name}-{backbone}"
    levels = np.unique(items.y)
    regression = partial(out_of_fold, partial(multinomial, levels), items)
    regressed = study.peer(f"{key}-multinomial", regression)["p"]
    scored = study.out_of_fold(key, items, *FLAGS)
    by_level = {float(c.removeprefix("p__")): p for c, p in scored.items() if c.startswith("p__")}
    shares = {
        OURS: np.column_stack([by_level[level] for level in levels]),
        "constant": out_of_fold(partial(constant_shares, levels), items)["p"],
        RIVALS[0]: regressed,
        RIVALS[1]: cut_at_midpoints(levels, study.out_of_fold(key, items)),
    }
    boot, level = Bootstrap(items.prompt, items.fold), np.searchsorted(levels, items.y)
    return {m: boot.per_rating(items, -np.log(p[items.item, level])) for m, p in shares.items()}


def run(study: Study) -> None:
    heading("Short scales")
    results = {f"{n}, {b}": log_losses(study, n, b) for n, b in study.cases(SETS, BACKBONES)}
    table(
        "Log loss per rating, in nats:",
        ["Set, backbone", OURS, "constant", *RIVALS],
        ([case, *(f"{loss[0]:.4f}" for loss in by.values())] for case, by in results.items()),
    )
    for case, by in results.items():
        for rival in RIVALS:
            gap = by[OURS] - by[rival]
            target = f"{case}: within 0.003 of {rival}, or better"
            study.verdict(gap[0] <= 0.003, target, with_interval(gap, "+.4f"))

    items, _ = study.simulated("camps")
    scored = study.out_of_fold("camps", items, *FLAGS)
    boot, camps = Bootstrap(items.prompt, items.fold), items.column("kind") == "camps"
    area, control = (boot.auroc(scored[column], camps) for column in ("polarization", "std"))
    study.verdict(
        area[0] >= 0.9,
        "`polarization` tells two camps from one hump with AUROC 0.9",
        f"{with_interval(area)}; `std` gets {with_interval(control)}",
    )
