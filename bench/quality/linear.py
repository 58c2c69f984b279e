"""A linear head under any convex loss, with an L2 penalty cross-validated by prompt."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from .sets import Array, Items

# From the outputs of every training item, and a mask of those that count, to the
# summed loss and its gradient.
Loss = Callable[[Array, Array], tuple[float, Array]]

PENALTIES = np.logspace(7, 0, 22)
INNER_FOLDS = 5


def fit_linear(train: Items, test: Items, outputs: int, loss: Loss) -> Array:
    """Return the test items' outputs. Penalties fall until the held-out loss rises."""
    scaler = StandardScaler().fit(train.x)
    z = scaler.transform(train.x)
    power, axes = np.linalg.eigh(z.T @ z)
    x, x_test = (
        np.column_stack([v @ axes, np.ones(len(v))]) for v in (z, scaler.transform(test.x))
    )
    penalised = np.append(np.ones(len(power)), 0)[:, None]
    curvature = np.append(np.maximum(power, 0), len(z))[:, None] * 5

    def solve(mask: Array, penalty: float, start: Array) -> Array:
        # On principal axes, scaled by their curvature, L-BFGS needs few steps.
        scale = 1 / np.sqrt(curvature + penalty * penalised)

        def objective(flat: Array) -> tuple[float, Array]:
            w = flat.reshape(-1, outputs) * scale
            value, gradient = loss(x @ w, mask)
            pull = penalty * penalised * w
            return value + (pull * w).sum() / 2, ((x.T @ gradient + pull) * scale).ravel()

        found = minimize(objective, (start / scale).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
        return np.asarray(found.x.reshape(-1, outputs) * scale)

    splits = GroupKFold(INNER_FOLDS).split(x, groups=train.prompt)
    masks = [np.isin(np.arange(len(x)), rows) for rows, _ in splits]
    zero = np.zeros((x.shape[1], outputs))
    weights, losses = [zero] * INNER_FOLDS, []
    for penalty in PENALTIES:
        weights = [solve(mask, penalty, w) for mask, w in zip(masks, weights, strict=True)]
        losses.append(sum(loss(x @ w, ~mask)[0] for mask, w in zip(masks, weights, strict=True)))
        if len(losses) - np.argmin(losses) > 3:
            break
    best = PENALTIES[np.argmin(losses)]
    return np.asarray(x_test @ solve(np.ones(len(x), dtype=bool), best, zero))
