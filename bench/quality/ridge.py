"""Ridge regression whose penalty is chosen by leaving out one prompt at a time.

Inputs are standardised. With the hat matrix H, the residuals of a prompt's rows under
a fit without them are (I - H_pp)^-1 r_p, so one decomposition serves every penalty,
prompt and target. Each target gets its own penalty.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from .sets import Array

PENALTIES = np.logspace(0, 8, 25)


@dataclass(frozen=True)
class Fit:
    """Predictions for new rows, and for training rows with their prompt left out."""

    test: Array
    held_out: Array


class Ridge:
    def __init__(self, x: Array, prompt: Array, x_test: Array) -> None:
        scaler = StandardScaler().fit(x)
        z = scaler.transform(x)
        if len(z) < z.shape[1]:
            power, u = np.linalg.eigh(z @ z.T)
        else:
            power, v = np.linalg.eigh(z.T @ z)
            u = z @ v / np.sqrt(np.maximum(power, 1e-12))
        rank = power > 1e-8 * max(power.max(), 1.0)
        self.power, self.u = power[rank], u[:, rank]
        self.kernel = scaler.transform(x_test) @ (z.T @ self.u)
        rows = [np.flatnonzero(prompt == p) for p in np.unique(prompt)]
        sizes = {len(r) for r in rows}
        self.blocks = [np.array([r for r in rows if len(r) == size]) for size in sizes]

    def fit(self, y: Array) -> Fit:
        """Fit one target."""
        centred = y - y.mean()
        projection = self.u.T @ centred
        residuals = [self._left_out(centred, projection, penalty) for penalty in PENALTIES]
        best = int(np.argmin([r @ r for r in residuals]))
        test = y.mean() + self.kernel @ (projection / (self.power + PENALTIES[best]))
        return Fit(test, y - residuals[best])

    def _left_out(self, centred: Array, projection: Array, penalty: float) -> Array:
        shrink = self.power / (self.power + penalty)
        residual = centred - self.u @ (shrink * projection)
        for rows in self.blocks:
            u = self.u[rows]
            hat = (u * shrink) @ u.transpose(0, 2, 1) + 1 / len(centred)
            solved = np.linalg.solve(np.eye(rows.shape[1]) - hat, residual[rows][..., None])
            residual[rows] = solved[..., 0]
        return np.asarray(residual)
