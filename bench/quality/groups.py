"""Heads for groups: the cause of a flag on simulated ratings, and NLL on real ones.

The simulated panel has 2,000 items with 16 ratings each from four groups. On a tenth of
them individuals differ, and on a tenth groups do, with the same total variance. The
control shuffles the raters' names and groups over all ratings.

On real sets each rating is scored under its rater's group, or under the pooled head if
it has none. "Pooled" is `train --no-groups`. The separate head of a group is a ridge on
that group's ratings alone, cross-validated by prompt, whose log variance is a quadratic
in its mean, fitted to its left-out errors. A group with fewer than five training prompts
gets the ridge of all ratings. All figures are out of fold.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import GammaRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from .metrics import Bootstrap, gaussian_nll, interval
from .ridge import Ridge
from .sets import Array, Columns, Items, out_of_fold
from .study import OURS, Study, heading, table, with_interval

SETS = ("crehate", "csc", "opinions")
CAUSES = ("individuals", "groups")
SEPARATE = "a ridge per group"


def causes(study: Study) -> None:
    items, _ = study.simulated("causes")
    kind = items.column("kind")
    scored = study.out_of_fold("causes", items)
    boot = Bootstrap(items.prompt, items.fold)
    disputed = np.isin(kind, CAUSES)
    area = boot.auroc(scored["between_groups"], kind == "groups", disputed)
    control = boot.auroc(scored["disagreement"], kind == "groups", disputed)
    print()
    study.verdict(
        area[0] >= 0.95,
        "`between_groups` tells split from noisy items with AUROC 0.95",
        f"{with_interval(area)}; `disagreement` gets {with_interval(control)}",
    )
    for cause in CAUSES:
        named = scored["contested_by"][(kind == cause) & (scored["contested"] == 1)]
        right = int(np.sum(named == cause))
        study.verdict(
            right >= 0.8 * len(named) > 0,
            f"80% of the flagged items on which {cause} differ get that cause",
            f"{right} of {len(named)}",
        )

    order = np.random.default_rng(0).permutation(len(items.y))
    raters = {name: items.flat(name)[order] for name in ("annotators", "groups")}
    scored = study.out_of_fold(
        "causes-shuffled", items.with_ratings(None, **raters), "--repeats=keep"
    )
    blamed = np.mean((scored["contested_by"] == "groups") | (scored["divides_groups"] == 1))
    study.verdict(
        blamed <= 0.02, "with shuffled groups, at most 2% of items blame them", f"{blamed:.1%}"
    )


def separate_heads(train: Items, test: Items) -> Columns:
    def head(own: Items, suffix: str) -> Columns:
        fit = Ridge(own.x, own.prompt, test.x).fit(own.mean)
        seen, asked = fit.held_out[own.item], np.clip(fit.test, *np.sort(fit.held_out)[[0, -1]])
        variance = make_pipeline(StandardScaler(), PolynomialFeatures(2), GammaRegressor(alpha=0.1))
        variance.fit(seen[:, None], (own.y - seen) ** 2 + 1e-12)
        return {
            f"mean{suffix}": fit.test,
            f"std{suffix}": np.sqrt(variance.predict(asked[:, None])),
        }

    columns = head(train, "")
    for group in set(train.group) - {""}:
        own = train.with_ratings(train.group == group)
        if len(set(own.prompt)) >= 5:
            columns |= head(own, f"__{group}")
    return columns


def nll_under_group(items: Items, predicted: Columns) -> Array:
    """Return each rating's NLL under its group's columns, where there are any."""
    moments = []
    for name in ("mean", "std"):
        values = predicted[name][items.item]
        for group in set(items.group):
            if f"{name}__{group}" in predicted:
                own = predicted[f"{name}__{group}"][items.item]
                values = np.where((items.group == group) & ~np.isnan(own), own, values)
        moments.append(values)
    return gaussian_nll(items.y, *moments)


def real_groups(study: Study) -> None:
    rows, verdicts = [], []
    for name, backbone in study.cases(SETS, ("words", "sentence")):
        items, key, case = study.load(name, backbone), f"{name}-{backbone}", f"{name}, {backbone}"
        boot = Bootstrap(items.prompt, items.fold)
        scored = study.out_of_fold(key, items)
        ours, pooled, separate = (
            boot.per_rating(items, nll_under_group(items, predicted))
            for predicted in (
                scored,
                study.out_of_fold(key, items, "--no-groups"),
                study.peer(f"{key}-separate", partial(out_of_fold, separate_heads, items)),
            )
        )
        gaps = [with_interval(ours - other, "+.4f") for other in (pooled, separate)]
        rows.append([case, *(f"{nll[0]:.4f}" for nll in (ours, pooled, separate)), *gaps])
        verdicts.append((ours[0] - pooled[0] <= 0.002, f"{case}: no worse than pooled", gaps[0]))
        if name == "opinions":
            named = sorted(set(scored["contested_by"].tolist()) - {""})
            verdicts.append((named == ["unknown"], f"{case}: the cause is unknown", str(named)))
        if (name, backbone) == ("opinions", "sentence"):
            better = all(interval(ours - other)[1] < 0 for other in (pooled, separate))
            verdicts.append((better, f"{case}: better than both", " and ".join(gaps)))
    header = ["Set, backbone", OURS, "pooled", SEPARATE, "minus pooled", "minus ridges"]
    table("NLL per rating under the rater's group, with 95% intervals:", header, rows)
    for verdict in verdicts:
        study.verdict(*verdict)


def run(study: Study) -> None:
    heading("Groups")
    causes(study)
    real_groups(study)
