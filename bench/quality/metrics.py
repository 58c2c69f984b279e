"""Figures with intervals from a paired bootstrap over prompts.

A figure is an array: its value on the data, then its value on each of 1,000 resamples
of the prompts, drawn within folds. All methods share the resamples, so the difference
of two figures is a figure too. Intervals are 95% percentile intervals.

NLL, CRPS and coverage are per rating, under Normal(mean, std). Spearman compares
predicted and observed item means. Contested AUROC is how well `disagreement` finds the
top quarter of observed variance. Both are taken within folds and averaged, since each
fold has its own model. The variance ratio is mean predicted over mean observed variance
among annotators.
"""

import numpy as np
from scipy.stats import norm

from .sets import Array, Columns, Items

RESAMPLES = 1000
COVERAGES = (50, 80, 95)


class Bootstrap:
    """The weight of each row in the data and in each resample."""

    def __init__(self, prompt: Array, fold: Array | None = None) -> None:
        rng = np.random.default_rng(0)
        self.fold = np.zeros(len(prompt)) if fold is None else fold
        self.weights = np.ones((1 + RESAMPLES, len(prompt)))
        for name in np.unique(self.fold):
            rows = self.fold == name
            prompts, where = np.unique(prompt[rows], return_inverse=True)
            even = np.full(len(prompts), 1 / len(prompts))
            self.weights[1:, rows] = rng.multinomial(len(prompts), even, RESAMPLES)[:, where]

    def ratio(self, above: Array, below: Array) -> Array:
        """Return the sum of one value of the rows over the sum of another."""
        return np.asarray((self.weights @ above) / (self.weights @ below))

    def per_rating(self, items: Items, values: Array) -> Array:
        return self.ratio(items.total(values), items.count)

    def auroc(self, score: Array, positive: Array, among: Array | None = None) -> Array:
        areas = []
        for rows in self._folds(among):
            w = self.weights[:, rows]
            hits = w * positive[rows]
            found, rest = hits.sum(1), (w - hits).sum(1)
            with np.errstate(invalid="ignore", divide="ignore"):
                areas.append(((hits * midranks(score[rows], w)).sum(1) / found - found / 2) / rest)
        return np.asarray(np.mean(areas, axis=0))

    def spearman(self, a: Array, b: Array) -> Array:
        correlations = []
        for rows in self._folds(None):
            w = self.weights[:, rows]
            p, q = (midranks(v[rows], w) - w.sum(1, keepdims=True) / 2 for v in (a, b))
            spread = np.sqrt((w * p * p).sum(1) * (w * q * q).sum(1))
            correlations.append((w * p * q).sum(1) / np.maximum(spread, 1e-12))
        return np.asarray(np.mean(correlations, axis=0))

    def _folds(self, among: Array | None) -> list[Array]:
        usable = True if among is None else among
        return [(self.fold == name) & usable for name in np.unique(self.fold)]


def midranks(values: Array, weights: Array) -> Array:
    """Return the weight below each value plus half of that tied with it, for each resample."""
    order = np.argsort(values)
    running = np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    below = np.searchsorted(values[order], values, side="left")
    through = np.searchsorted(values[order], values, side="right")
    return np.asarray((running[:, below] + running[:, through]) / 2)


def interval(figure: Array) -> tuple[float, float]:
    low, high = np.nanpercentile(figure[1:], [2.5, 97.5])
    return float(low), float(high)


def gaussian_nll(y: Array, mean: Array, std: Array) -> Array:
    return np.asarray(-norm.logpdf(y, mean, std))


def gaussian_figures(items: Items, predicted: Columns, boot: Bootstrap) -> Columns:
    mean, std = predicted["mean"][items.item], predicted["std"][items.item]
    z = (items.y - mean) / std
    crps = std * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
    several = items.count > 1
    observed = np.nan_to_num(items.variance)
    contested = observed > np.quantile(observed[several], 0.75)
    figures = {
        "NLL": boot.per_rating(items, gaussian_nll(items.y, mean, std)),
        "CRPS": boot.per_rating(items, crps),
        "Spearman": boot.spearman(predicted["mean"], items.mean),
        "AUROC": boot.auroc(predicted["disagreement"], contested, several),
        "variance ratio": boot.ratio(predicted["disagreement"] ** 2 * several, observed),
    }
    for level in COVERAGES:
        figures[f"{level}%"] = boot.per_rating(items, np.abs(z) <= norm.ppf(0.5 + level / 200))
    return figures
