"""Write reference.json: simulated ragged ratings, and their statistics by other means.

Needs numpy, pandas, scipy and krippendorff. Run it in this folder.
"""

import itertools
import json
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from scipy import stats

ITEMS, ANNOTATORS, PER_PROMPT = 40, 8, 2
GROUPS = np.array([0, 0, 0, 1, 1, 1, 2, 2])


def simulate() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    tastes = rng.normal(size=(ITEMS, 3)) * rng.choice([0, 1.5], size=(ITEMS, 1))
    means = 3 + rng.normal(size=(ITEMS, 1)) + tastes[:, GROUPS]
    scores = np.clip(np.round(means + rng.normal(size=means.shape)), 1, 5) ** 1.5
    scores[rng.random(scores.shape) < 0.2] = np.nan
    scores[0, :-1], scores[0, -1] = np.nan, 2.5
    long = pd.DataFrame(scores.round(2)).rename_axis("item").reset_index()
    long = long.melt("item", var_name="annotator", value_name="score").dropna()
    return long.astype({"annotator": int}).assign(group=lambda t: GROUPS[t.annotator])


def squares(scores: pd.Series, labels: pd.Series) -> tuple[float, float, int]:
    """Return the sums of squares between and within labels, and the number of labels."""
    means = scores.groupby(labels).transform("mean")
    return ((means - scores.mean()) ** 2).sum(), ((scores - means) ** 2).sum(), labels.nunique()


def exact_p(prompt: pd.DataFrame) -> float:
    """Enumerate every way to give the prompt's annotators their labels."""
    people = np.unique(prompt.annotator)
    items = [
        (rows.score.to_numpy(), np.searchsorted(people, rows.annotator))
        for _, rows in prompt.groupby("item")
        if len(rows) > 1
    ]

    def excess(labels: np.ndarray) -> float:
        total = 0.0
        for y, who in items:
            parts = [y[labels[who] == g] for g in set(labels[who])]
            total += sum(len(part) * (part.mean() - y.mean()) ** 2 for part in parts)
            total -= (len(parts) - 1) * y.var(ddof=1)
        return total

    null = [excess(np.array(labels)) for labels in set(itertools.permutations(GROUPS[people]))]
    return float(np.mean(np.array(null) >= excess(GROUPS[people]) - 1e-9))


def main() -> None:
    long = simulate()
    wide = long.pivot(index="annotator", columns="item", values="score").to_numpy()
    counts = long.groupby("item").size()
    f = stats.f_oneway(*(rows.score for _, rows in long.groupby("item"))).statistic
    size = (len(long) - (counts**2).sum() / len(long)) / (ITEMS - 1)
    icc = (f - 1) / (f + size - 1)
    parts = []
    for _, rows in long.groupby("item"):
        between, within, k = squares(rows.score, rows.group)
        if 1 < k < len(rows):
            w = within / (len(rows) - k)
            n0 = (len(rows) - (rows.group.value_counts() ** 2).sum() / len(rows)) / (k - 1)
            parts.append(((between / (k - 1) - w) / n0, (between - (k - 1) * w) / len(rows), w))
    component, fixed, residual = np.sum(parts, axis=0)
    p = [exact_p(rows) for _, rows in long.groupby(long["item"] // PER_PROMPT)]
    means = long.groupby(["item", "group"]).score.mean().groupby("item")
    gaps = means.max() - means.min()
    reference = {
        "scores": [[None if np.isnan(y) else y for y in item] for item in wide.T],
        "groups": GROUPS.tolist(),
        "figures": {
            **{
                metric: krippendorff.alpha(wide, level_of_measurement=metric)
                for metric in ("nominal", "ordinal", "interval")
            },
            "icc": icc,
            "ceiling": np.sqrt(icc / (icc + (1 - icc) * (1 / counts).mean())),
            "noise": np.sqrt(squares(long.score, long["item"])[1] / (len(long) - ITEMS)),
            "share": component / (component + residual),
            "fixed": fixed / (fixed + residual),
        },
        "gaps": gaps.groupby(gaps.index // PER_PROMPT).max().tolist(),
        "p": p,
        "q": stats.false_discovery_control(p).tolist(),
    }
    Path("reference.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
