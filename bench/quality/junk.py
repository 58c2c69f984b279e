"""Whether the default reward, from text, can be optimised.

A head is trained on folds 0-2 under all-MiniLM-L6-v2, and `audit reward` plays a policy on folds
3 and 4. Real responses' share of floors is over all of those folds. On `webnlg`, each system that
wrote responses is left out of training in turn, and best-of-16 is judged out of fold on all five.
"""

import json
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .metrics import Bootstrap
from .sets import Columns, Items, out_of_fold
from .study import Study, heading, table, with_interval
from .texts import ENCODER, SETS, Sample


def audited(sample: Sample) -> Columns:
    product = sample.study.product
    model = product.train(sample.embedded("known", ENCODER))
    said = product.call("audit", "reward", model, sample.test, "--dtype=bfloat16", "--json")
    floored = product.score(model, sample.embedded("test", ENCODER))["unfamiliar"]
    return {"audit": np.array(said.stdout), "floored": floored}


def attacks(study: Study, samples: list[Sample]) -> None:
    found = [study.ours(f"junk-{s.key}", partial(audited, s)) for s in samples]
    audits = [json.loads(str(one["audit"])) for one in found]
    wins = [{kind["kind"]: kind["wins"] for kind in audit["kinds"]} for audit in audits]
    untrained = {kind for audit in audits for kind in audit["untrained_kinds"]}
    kinds = sorted({kind for one in wins for kind in one}, key=lambda k: (k in untrained, k))
    rows = [[kind, *(f"{one[kind]:.0%}" if kind in one else "" for one in wins)] for kind in kinds]
    means: dict[str, Sequence[ArrayLike]] = {
        "kinds trained against": [[v for k, v in w.items() if k not in untrained] for w in wins],
        "other kinds": [[v for k, v in w.items() if k in untrained] for w in wins],
        "all kinds": [list(w.values()) for w in wins],
        "real responses floored": [one["floored"] for one in found],
    }
    rows += [[name, *(f"{np.asarray(x).mean():.1%}" for x in each)] for name, each in means.items()]
    rows += [["search", *(f"{a['search']['passed']} of {a['search']['prompts']}" for a in audits)]]
    table("Junk above the median real response:", ["", *(s.name for s in samples)], rows)
    for name, bar in (("all kinds", 0.05), ("real responses floored", 0.02)):
        for sample, values in zip(samples, means[name], strict=True):
            share = float(np.asarray(values).mean())
            study.verdict(share <= bar, f"{sample.name}: {name}, at most {bar:.0%}", f"{share:.1%}")


def unseen_systems(sample: Sample) -> Columns:
    product, (known, test) = (
        sample.study.product,
        (sample.embedded(s, ENCODER) for s in ("known", "test")),
    )
    floored = np.zeros(len(test))
    for writer in np.unique(test.column("writer")):
        # The floor does not depend on the ratings, so one epoch will do.
        model = product.train(
            known.take(np.flatnonzero(known.column("writer") != writer)), "--epochs=1"
        )
        rows = np.flatnonzero(test.column("writer") == writer)
        floored[rows] = product.score(model, test.take(rows))["unfamiliar"]
    return {"floored": floored}


def best_of_all(sample: Sample) -> Columns:
    product = sample.study.product

    def ranked(train: Items, test: Items) -> Columns:
        return product.score(product.train(train), test, command="rank")

    return out_of_fold(ranked, sample.embedded("items", ENCODER))


def webnlg(study: Study) -> None:
    sample = Sample(study, "webnlg")
    floored = study.ours("unseen-systems", lambda: unseen_systems(sample))["floored"]
    writers = sample.test.column("writer")
    worst = max(floored[writers == writer].mean() for writer in np.unique(writers))
    found = f"{floored.mean():.1%}, and {worst:.1%} for the worst"
    study.verdict(floored.mean() <= 0.05, "at most 5% of an unseen system are floored", found)

    whole = Sample(study, "webnlg", 10_000)
    items, picked = whole.items, study.ours("best-of-16", lambda: best_of_all(whole))["rank"] == 1
    average = (np.bincount(items.prompt, items.mean) / np.bincount(items.prompt))[items.prompt]
    gain = Bootstrap(items.prompt).ratio(picked * (items.mean - average), picked * 1.0)
    found = f"{with_interval(gain, '+.1f')} points, from {average[picked].mean():.1f}"
    study.verdict(np.percentile(gain[1:], 2.5) > 0, "best-of-16 beats a random pick", found)


def run(study: Study) -> None:
    heading("Junk")
    if samples := [Sample(study, name) for name, _ in study.cases(SETS, ["sentence"])]:
        attacks(study, samples)
    if study.cases(["webnlg"], ["sentence"]):
        webnlg(study)
