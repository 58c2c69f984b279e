"""Groups that the head has never seen, served by an adapter or by their features.

The groups are dealt into five parts. Each part is left out of training together with
one fold of prompts, and judged on its own ratings of those prompts: both the group and
the prompt are new. Intervals are from a bootstrap over the left-out groups.

pooled             The head trained on the other groups, with no audience.
adapter            `adapt` on 50 of the group's ratings, drawn from the training prompts.
50 alone           `train` on those 50 ratings only.
features           `--group-features`, with no rating from the group.
shuffled features  The same, with the rows of features dealt to the wrong groups.

The simulated panel has 24 groups, and three features explain three quarters of the
variance of their tastes. On opinions, under the sentence encoder, the features are
Hofstede's six dimensions, and the groups judged are the countries that have them and
enough ratings.
"""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .metrics import Bootstrap, gaussian_nll
from .product import Product
from .sets import Array, Columns, Items
from .study import Study, heading, table, with_interval

FEW = 50
METHODS = ("pooled", "adapter", "50 alone", "features", "shuffled features")

# Hofstede's spelling of the countries that the survey spells otherwise.
COUNTRIES = {
    "Bosnia": "Bosnia Herzegovina",
    "Czech Rep": "Czechia",
    "Hong Kong": "Hong Kong SAR",
    "Korea South": "South Korea",
    "Kyrgyz Rep": "Kyrgyzstan",
    "Macedonia Rep": "North Macedonia",
    "Slovak Rep": "Slovakia",
    "U.S.A.": "United States",
}


def hofstede(source: Path, items: Items) -> pd.DataFrame:
    scores = pd.read_csv(source / "audits/hofstede-dimensions.csv", sep=";", na_values="#NULL!")
    scores = scores.drop(columns="ctr").set_index("country").rename(index=COUNTRIES)
    return scores[scores.index.isin(items.group)].dropna(how="all").rename_axis("group")


def leave_groups_out(product: Product, items: Items, features: pd.DataFrame) -> Columns:
    """Return, for each group judged, its number of ratings and each method's summed NLL."""
    rng = np.random.default_rng(0)
    files = {"features": product.path(".csv"), "shuffled features": product.path(".csv")}
    features.to_csv(files["features"])
    features.set_axis(features.index[rng.permutation(len(features))]).to_csv(
        files["shuffled features"]
    )
    totals = defaultdict(list)
    scale = f"--scale={items.y.min()}:{items.y.max()}"  # in a few shares, the largest looks a slip
    groups = rng.permutation(features.index)
    for part, (train_rows, test_rows) in enumerate(items.splits()):
        train, test, left_out = items.take(train_rows), items.take(test_rows), groups[part::5]
        rest = train.with_ratings(~np.isin(train.group, left_out))
        base = product.train(rest)
        informed = {name: product.train(rest, "--group-features", f) for name, f in files.items()}
        for group in left_out:
            offered = np.flatnonzero(train.group == group)
            if len(offered) < FEW or group not in test.group:
                continue
            chosen = rng.choice(offered, FEW, replace=False)
            few = train.with_ratings(np.isin(np.arange(len(train.y)), chosen))
            own = test.with_ratings(test.group == group)
            adapter = product.adapt(base, few, group)
            scored = {
                "pooled": product.score(base, own),
                "adapter": product.score(base, own, "--adapter", adapter, "--group", group),
                "50 alone": product.score(product.train(few, "--no-groups", scale), own),
            }
            for name, model in informed.items():
                flags = ("--group", group, "--group-features", files[name])
                scored[name] = product.score(model, own, *flags)
            totals["ratings"].append(float(len(own.y)))
            for name, s in scored.items():
                totals[name].append(
                    gaussian_nll(own.y, s["mean"][own.item], s["std"][own.item]).sum()
                )
    return {name: np.array(values) for name, values in totals.items()}


def report(study: Study, name: str, items: Items, features: pd.DataFrame) -> dict[str, Array]:
    compute = partial(leave_groups_out, study.product, items, features)
    totals = study.ours(f"unseen-{name}", compute)
    count = totals["ratings"]
    boot = Bootstrap(np.arange(len(count)))
    nll = {method: boot.ratio(totals[method], count) for method in METHODS}
    table(
        f"{name.capitalize()}: {len(count)} groups left out, {count.sum():,.0f} test ratings.",
        ["Method", "NLL per rating", "minus pooled (95% interval)"],
        (
            [m, f"{v[0]:.3f}", "" if m == "pooled" else with_interval(v - nll["pooled"], "+.3f")]
            for m, v in nll.items()
        ),
    )
    return nll


def run(study: Study) -> None:
    heading("Groups never seen")
    items, features = study.simulated("cultures")
    nll = report(study, "simulated", items, pd.read_csv(features, index_col="group"))
    for method, rival in (("adapter", "pooled"), ("adapter", "50 alone"), ("features", "pooled")):
        gap = nll[method] - nll[rival]
        study.verdict(gap[0] < 0, f"simulated: {method} beats {rival}", with_interval(gap, "+.3f"))
    for name, backbone in study.cases(["opinions"], ["sentence"]):
        items = study.load(name, backbone)
        report(study, name, items, hofstede(study.source, items))
