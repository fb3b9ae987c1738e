import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import tetherfit as tt


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
@parametrize_with_checks(
    [tt.ConstrainedRegressor(), tt.ConstrainedRegressor(bounds=(-999, 999), damping=1e-3)]
)
def test_it_keeps_to_scikit_learns_rules(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "peer"),
    [({"bounds": (0, None)}, LinearRegression(positive=True)), ({"damping": 3}, Ridge(3))],
)
def test_it_matches_scikit_learns_own(rng, ours, peer):
    x, weights = rng.normal(5, 1, (30, 4)), rng.integers(4, size=30)
    y = x @ [1, -1, 2, 0] + rng.normal(size=30)
    model = tt.ConstrainedRegressor(**ours).fit(x, y, weights)
    assert_allclose(model.predict(x), peer.fit(x, y, weights).predict(x))


def test_constraints_use_a_frames_names(rng):
    x = pd.DataFrame(rng.normal(size=(20, 2)), columns=["clay", "sand"])
    model = tt.ConstrainedRegressor("clay = 2 * sand").fit(x, rng.normal(size=20))
    assert np.divide(*model.coef_) == pytest.approx(2)


@pytest.mark.parametrize("constant", [1, 0.1, 1 / 3])
def test_a_constant_feature_gets_no_coefficient(rng, constant):
    X = np.column_stack([rng.random(30), np.full(30, constant)])
    y = 2 * X[:, 0] + rng.normal(size=30)
    with pytest.warns(tt.FitWarning, match='cannot determine "x1"'):
        ours = tt.ConstrainedRegressor().fit(X, y)
    theirs = LinearRegression().fit(X[:, :1], y)
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, 0, theirs.intercept_])
