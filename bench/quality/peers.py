"""The peers for rated items. Each gives `mean`, `std` and `disagreement`.

constant    The mean and variance of all training ratings.
two ridges  One on item means, one on item variances, with penalties cross-validated by
            prompt. A floor on the variance, and the head's own error that is added to
            it, are those with the best NLL on left-out prompts.
NGBoost     Normal, on 48 principal components of the standardised embedding. The number
            of trees, up to 120 at a rate of 0.06, is cross-validated by prompt.
reference   The plain recipe in PyTorch: hidden 1024, raw inputs and scores, Adam 1e-3,
            batches of 64, 30 epochs.

NGBoost and the reference have one variance, which also serves as their disagreement.
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from .metrics import gaussian_nll
from .ridge import Ridge
from .sets import Array, Columns, Items, Method

MOST_TREES = 120


def constant(train: Items, test: Items) -> Columns:
    ones = np.ones(len(test))
    return {
        "mean": ones * train.y.mean(),
        "std": ones * train.y.std(),
        "disagreement": ones * np.sqrt(np.nanmean(train.variance)),
    }


def two_ridges(train: Items, test: Items) -> Columns:
    usual = float(np.nanmean(train.variance))
    ridge = Ridge(train.x, train.prompt, test.x)
    mean = ridge.fit(train.mean)
    variance = ridge.fit(np.nan_to_num(train.variance, nan=usual))
    squared_error = train.spread + (train.mean - mean.held_out) ** 2

    def predictive(predicted: Array, floor_and_error: Array) -> Array:
        floor, error = floor_and_error * usual
        return np.asarray(np.maximum(predicted, floor) + error)

    def loss(floor_and_error: Array) -> float:
        v = predictive(variance.held_out, floor_and_error)
        return float(np.average(np.log(v) + squared_error / v, weights=train.count))

    best = minimize(loss, [0.5, 0.5], method="Nelder-Mead", bounds=[(0.05, 1), (0, None)]).x
    return {
        "mean": mean.test,
        "std": np.sqrt(predictive(variance.test, best)),
        "disagreement": np.sqrt(np.maximum(variance.test, 0)),
    }


def boosted(train: Items, test: Items, trees: int) -> list[tuple[Array, Array]]:
    """Return NGBoost's mean and standard deviation after each tree."""
    from ngboost import NGBRegressor

    reduce = make_pipeline(StandardScaler(), PCA(48, random_state=0))
    # Two weighted points with an item's mean and spread have its Gaussian likelihood.
    x, deviation = np.tile(reduce.fit_transform(train.x), (2, 1)), np.sqrt(train.spread)
    y = np.concatenate([train.mean - deviation, train.mean + deviation])
    # A seed on the tree is cloned with it, and every tree would try the same features.
    np.random.seed(0)
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20, max_features=0.25)
    booster = NGBRegressor(Base=tree, n_estimators=trees, learning_rate=0.06, verbose=False)
    booster.fit(x, y, sample_weight=np.tile(train.count / train.count.mean(), 2))
    stages = booster.staged_pred_dist(reduce.transform(test.x))
    return [(stage.params["loc"].copy(), stage.params["scale"].copy()) for stage in stages]


def ngboost(train: Items, test: Items) -> Columns:
    losses = np.zeros(MOST_TREES)
    for fitting, held_out in GroupKFold(3).split(train.x, groups=train.prompt):
        held = train.take(held_out)
        for tree, (mean, std) in enumerate(boosted(train.take(fitting), held, MOST_TREES)):
            losses[tree] += gaussian_nll(held.y, mean[held.item], std[held.item]).sum()
    mean, std = boosted(train, test, int(np.argmin(losses)) + 1)[-1]
    return {"mean": mean, "std": std, "disagreement": std}


def reference(train: Items, test: Items) -> Columns:
    import torch

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    x, count, mean, spread, x_test = (
        torch.tensor(a, dtype=torch.float32)
        for a in (train.x, train.count, train.mean, train.spread, test.x)
    )
    head = torch.nn.Sequential(
        torch.nn.Linear(x.shape[1], 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 2)
    )
    adam = torch.optim.Adam(head.parameters(), lr=1e-3, fused=True)
    for _ in range(30):
        for rows in torch.split(torch.randperm(len(x)), 64):
            mu, log_var = head(x[rows]).unbind(1)
            nll = 0.5 * (log_var + (spread[rows] + (mean[rows] - mu) ** 2) / log_var.exp())
            floor = torch.relu(0.1 - log_var.exp()).mean()
            loss = (nll * count[rows]).sum() / count[rows].sum() + 0.01 * floor
            adam.zero_grad()
            loss.backward()
            adam.step()
    torch.set_flush_denormal(False)
    outputs = head(x_test).detach().double().numpy()
    std = np.exp(outputs[:, 1] / 2)
    return {"mean": outputs[:, 0], "std": std, "disagreement": std}


PEERS: dict[str, Method] = {
    "constant": constant,
    "two ridges": two_ridges,
    "NGBoost": ngboost,
    "reference": reference,
}
