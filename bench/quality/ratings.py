"""The default head beside its peers, on four rated sets under three backbones.

Every figure is out of fold: five folds, split by prompt, from each file's `fold`
column. pluralrm runs as `train` and `score` with no flags. See `peers` for the other
methods and `metrics` for the figures.
"""

from functools import partial

import numpy as np

from .backbones import BACKBONES
from .metrics import COVERAGES, Bootstrap, gaussian_figures, gaussian_nll, interval
from .peers import PEERS
from .sets import FIRST_UNTOUCHED_FOLD, Array, Columns, Items, out_of_fold
from .study import OURS, Study, heading, table, with_interval

SETS = ("dices990", "crehate", "simpeval", "csc")
UNTOUCHED = "NLL on untouched folds"

# Figures by case, then by method.
Results = dict[str, dict[str, Columns]]


def untouched_nll(items: Items, predicted: Columns) -> Array:
    nll = gaussian_nll(items.y, predicted["mean"][items.item], predicted["std"][items.item])
    return np.atleast_1d(nll[items.fold[items.item] >= FIRST_UNTOUCHED_FOLD].mean())


def measure(study: Study, ours: bool) -> Results:
    results = {}
    for name, backbone in study.cases(SETS, BACKBONES):
        items, key = study.load(name, backbone), f"{name}-{backbone}"
        predictions = {}
        if ours:
            predictions[OURS] = study.out_of_fold(key, items)
        for peer, method in PEERS.items():
            predictions[peer] = study.peer(f"{key}-{peer}", partial(out_of_fold, method, items))
        boot = Bootstrap(items.prompt, items.fold)
        results[f"{name}, {backbone}"] = {
            method: gaussian_figures(items, predicted, boot)
            | {UNTOUCHED: untouched_nll(items, predicted)}
            for method, predicted in predictions.items()
        }
    return results


def average(results: Results, method: str, figure: str) -> float:
    return float(np.mean([case[method][figure][0] for case in results.values()]))


def print_tables(results: Results) -> None:
    methods = list(next(iter(results.values())))

    def show(caption: str, figures: list[str], form: str) -> None:
        rows = [
            [case, *(" / ".join(f"{by[m][f][0]:{form}}" for f in figures) for m in methods)]
            for case, by in results.items()
        ]
        means = [" / ".join(f"{average(results, m, f):{form}}" for f in figures) for m in methods]
        table(caption, ["Set, backbone", *methods], [*rows, ["mean", *means]])

    show("NLL per rating, in nats (lower is better):", ["NLL"], ".3f")
    show("The same on folds 3 and 4 alone, on which no recipe was compared:", [UNTOUCHED], ".3f")
    show("Contested AUROC:", ["AUROC"], ".3f")
    show("Predicted over observed variance among annotators:", ["variance ratio"], ".2f")
    show("CRPS per rating, in the set's units (lower is better):", ["CRPS"], ".3f")
    show("Spearman correlation with item means:", ["Spearman"], ".2f")
    show("Ratings inside the 50 / 80 / 95% intervals:", [f"{c}%" for c in COVERAGES], ".2f")


def print_differences(results: Results) -> None:
    for figure, better in (("NLL", "negative"), ("AUROC", "positive")):
        rows = [
            [case, *(with_interval(by[OURS][figure] - by[p][figure], "+.3f") for p in PEERS)]
            for case, by in results.items()
        ]
        caption = f"Our {figure} minus each peer's, with 95% intervals ({better} favours us):"
        table(caption, ["Set, backbone", *PEERS], rows)


def judge(study: Study, results: Results) -> None:
    losses = []
    for case, by in results.items():
        for peer in PEERS:
            excess = by[OURS]["NLL"] - by[peer]["NLL"]
            if not (excess[0] <= 0.003 or interval(excess)[0] <= 0):
                losses.append(f"{case} against {peer}, {with_interval(excess, '+.3f')}")
    study.verdict(
        not losses,
        "NLL is nowhere worse than a peer's by more than 0.003 or the paired interval",
        "; ".join(losses) or f"{len(results) * len(PEERS)} comparisons",
    )
    for peer in PEERS:
        gain = average(results, peer, "NLL") - average(results, OURS, "NLL")
        study.verdict(gain >= 0.01, f"mean NLL beats {peer} by 0.01", f"by {gain:.4f}")
    for peer in PEERS:
        gain = average(results, OURS, "AUROC") - average(results, peer, "AUROC")
        study.verdict(gain >= -0.01, f"mean AUROC is within 0.01 of {peer}", f"{gain:+.4f}")
    ratios = np.array([by[OURS]["variance ratio"][0] for by in results.values()])
    study.verdict(
        bool(np.all(np.abs(ratios - 1) <= 0.15)),
        "every variance ratio is within 0.85-1.15",
        f"{ratios.min():.2f} to {ratios.max():.2f}",
    )


def run(study: Study) -> None:
    heading("Rated items")
    if results := measure(study, ours=True):
        print_tables(results)
        print_differences(results)
        judge(study, results)


def run_peers(study: Study) -> None:
    heading("Rated items: the peers alone")
    if results := measure(study, ours=False):
        print_tables(results)
