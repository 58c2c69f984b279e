"""Whether the default reward, from text, can be optimised.

A head is trained on folds 0-2 under all-MiniLM-L6-v2, and `audit reward` plays a policy on folds
3 and 4. Real responses' share of floors is over all of those folds. On `webnlg`, each system that
wrote responses is left out of training in turn, and best-of-16 is judged out of fold on all five.
"""

import itertools
import json
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .metrics import Bootstrap
from .sets import Columns, Items, out_of_fold
from .study import Study, heading, table, with_interval
from .texts import ENCODER, SETS, Sample

# On a CPU with bfloat16, the default takes that for the products.
PRECISIONS = {"the default": [], "float32": ["--dtype=float32"]}


def audited(sample: Sample) -> Columns:
    product = sample.study.product
    model = product.train(sample.embedded("known", ENCODER))
    said = product.call("audit", "reward", model, sample.test, "--json")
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


def in_two_precisions(sample: Sample) -> Columns:
    """Reward the test items in both precisions, by a head that was trained in each."""
    product = sample.study.product
    found: Columns = {}
    for trained, flags in PRECISIONS.items():
        model = product.train(sample.embedded("known", ENCODER, *flags))
        for scored, own in PRECISIONS.items():
            ranked = product.score(model, sample.embedded("test", ENCODER, *own), command="rank")
            found |= {f"{trained} {scored} {c}": ranked[c] for c in ("reward", "unfamiliar")}
    return found


def precisions(study: Study, samples: list[Sample]) -> None:
    rows = []
    for sample in samples:
        found = study.ours(f"precisions-{sample.key}", partial(in_two_precisions, sample))
        for own, other in itertools.permutations(PRECISIONS):
            a, b = (found[f"{own} {scored} reward"] for scored in (own, other))
            floors = [found[f"{own} {scored} unfamiliar"] > 0 for scored in (own, other)]
            kept, prompt = ~(floors[0] | floors[1]), sample.test.prompt
            # Where prompts have one response each, any two items are a pair.
            rivals = (prompt[:, None] == prompt) | (np.bincount(prompt).mean() < 2)
            alike = (b[:, None] > b)[rivals & (a[:, None] > a)].mean()
            moved = np.abs(a - b)[kept] / a[kept].std()
            counts = [int(each.sum()) for each in floors]
            figures = [f"{alike:.2%}", f"{moved.mean():.2%}", f"{moved.max():.1%}"]
            rows.append([sample.name, own, *figures, f"{counts[0]}, {counts[1]} of {len(a)}"])
            holds = alike > 0.99 and counts[1] <= counts[0] + 1
            study.verdict(holds, f"{sample.name}: a head of {own} holds in {other}", rows[-1][2])
    header = ["", "trained in", "pairs alike", "mean move / std", "largest", "floors: own, other"]
    table("Rewards in the other precision:", header, rows)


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
        precisions(study, samples)
    if study.cases(["webnlg"], ["sentence"]):
        webnlg(study)
