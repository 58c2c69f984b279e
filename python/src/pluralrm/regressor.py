"""The reward head as a scikit-learn estimator."""

import numbers
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from pluralrm import commands, fitted, frames
from pluralrm.errors import InputError

Vector = NDArray[np.float64]


class RewardRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts an item's mean rating, and how far one new rating would fall from it.

    The arguments are flags of `pluralrm train`; None leaves one to the recipe. random_state is
    its seed, n_jobs its threads, and options any further ones. After fit, model_ is the Fit.
    """

    def __init__(
        self,
        *,
        likelihood: str = "gaussian",
        hidden: int | None = None,
        epochs: int | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.likelihood = likelihood
        self.hidden = hidden
        self.epochs = epochs
        self.lr = lr
        self.weight_decay = weight_decay
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.options = options

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> "RewardRegressor":
        """Train on a rating for each item, or on items by annotators with NaN for missing.

        Items of one of the groups, such as the responses to a prompt, are held out together.
        """
        if self.likelihood not in ("gaussian", "ordinal"):
            raise InputError(f"likelihood={self.likelihood!r} is neither gaussian nor ordinal")
        if y is None:
            raise InputError("RewardRegressor requires y to be passed, but the target y is None")
        table = {"embedding": self._vectors(X, reset=True), "scores": _ratings(y)}
        if np.asarray(y).shape[1:] == (1,):
            column_or_1d(y, warn=True)
        if groups is not None:
            table["prompt_id"] = np.unique(np.asarray(groups), return_inverse=True)[1]
        _checked(check_consistent_length, *table.values())
        table |= _present(table["scores"], getattr(y, "columns", None))
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        names = ("likelihood", "hidden", "epochs", "lr", "weight_decay")
        options = {name: getattr(self, name) for name in names} | {"seed": seed}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "With one rating an item")  # std is not affected
            self.model_ = fitted.fit(table, **options | self._running() | (self.options or {}))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Vector | tuple[Vector, Vector]:
        """Return each item's mean rating, and with return_std a new rating's deviation too."""
        check_is_fitted(self)
        rows = frames.read({"embedding": self._vectors(X, reset=False)}, "X")
        scores = commands.table("score", [self.model_.__fspath__()], rows, self._running())
        mean, std = (np.array(scores[name], np.float64) for name in ("mean", "std"))
        return (mean, std) if return_std else mean

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² against each item's mean rating. Items without a rating do not count."""
        ratings, predicted = _ratings(y), np.asarray(self.predict(X))
        _checked(check_consistent_length, ratings, predicted, sample_weight)
        rated = ~np.isnan(ratings).all(1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rated]
        means = np.nanmean(ratings[rated], 1)
        return float(r2_score(means, predicted[rated], sample_weight=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _vectors(self, X: ArrayLike, reset: bool) -> Any:
        options = {"dtype": np.float32, "order": "C", "ensure_min_samples": 2 if reset else 1}
        return _checked(validate_data, self, frames.as_numpy(X), reset=reset, **options)

    def _running(self) -> dict[str, Any]:
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        return {"threads": threads, "quiet": not self.verbose}


def _checked(check: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return check(*arguments, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def _ratings(y: ArrayLike) -> Vector:
    """Return y as items by annotators. Only there does NaN stand for a missing rating."""
    options = {"dtype": np.float64, "ensure_2d": False, "input_name": "y"}
    ratings: Vector = _checked(check_array, y, ensure_all_finite="allow-nan", **options)
    return ratings if ratings.ndim == 2 else _checked(check_array, ratings, **options)[:, None]


def _present(ratings: Vector, names: Any) -> dict[str, Any]:
    """Return the columns scores and annotators, with only the ratings that were given."""
    given = ~np.isnan(ratings)
    offsets = np.concatenate([[0], given.sum(1).cumsum()])
    columns = {"scores": pa.LargeListArray.from_arrays(offsets, ratings[given])}
    if ratings.shape[1] > 1:
        people = pa.array(map(str, range(ratings.shape[1]) if names is None else names))
        columns["annotators"] = pa.LargeListArray.from_arrays(
            offsets, people.take(given.nonzero()[1])
        )
    return columns
