"""RewardRegressor within scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pluralrm
from pluralrm import InputError, RewardRegressor

pytestmark = [pytest.mark.usefixtures("binary"), pytest.mark.filterwarnings("ignore:Its |This ")]


@pytest.fixture(scope="module")
def rated():
    """Embeddings, ratings with gaps, and the true deviation of a rating."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 5))
    spread = np.exp(0.5 * x[:, 1] - 1)
    y = x[:, :1] + spread[:, None] * rng.normal(size=(400, 8))
    y[rng.random(y.shape) < 0.3], y[7] = np.nan, np.nan
    return x, y, spread


def test_it_learns_the_mean_and_the_spread(rated):
    x, y, spread = rated
    mean, std = RewardRegressor(n_jobs=1).fit(x[:300], y[:300]).predict(x[300:], return_std=True)
    assert np.corrcoef(mean, x[300:, 0])[0, 1] > 0.97
    assert np.corrcoef(std, spread[300:])[0, 1] > 0.8


def test_it_is_fit_with_columns_for_annotators(rated):
    x, y, _ = rated
    named = pd.DataFrame(y).add_prefix("w")
    estimator = RewardRegressor(epochs=3).fit(x, named, groups=np.arange(400) // 4)
    table = {"embedding": x, "scores": y, "annotators": [list(named)] * 400}
    fitted = pluralrm.fit(table | {"prompt_id": np.arange(400) // 4}, epochs=3)
    assert np.array_equal(estimator.predict(x), fitted.score()["mean"])
    assert set(estimator.model_.annotators().annotator) == set(named)


@pytest.mark.parametrize("matrix", [True, False])
def test_it_works_in_a_cross_validated_pipeline(rated, matrix):
    x, y, _ = rated
    pipeline = make_pipeline(StandardScaler(), RewardRegressor(epochs=15, n_jobs=1))
    scores = cross_val_score(pipeline, x, y if matrix else x[:, 0], cv=2, error_score="raise")
    assert scores.min() > 0.8


def test_bad_input_is_an_input_error(rated):
    x, y, _ = rated
    for arguments, message in [((x, y[1:]), "inconsistent"), ((x, y[:, 0]), "y contains NaN")]:
        with pytest.raises(InputError, match=message):
            RewardRegressor().fit(*arguments)


@pytest.mark.slow
@parametrize_with_checks([RewardRegressor(epochs=10, n_jobs=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
