"""Constrained least squares as a scikit-learn regressor."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from tetherfit.core.constraints import Constraints, read_constraints
from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, per_row
from tetherfit.core.labels import Labels
from tetherfit.core.noise import read_noise
from tetherfit.linear.fit import fit_checked
from tetherfit.linear.model import read_penalty
from tetherfit.solvers.arrays import Floats

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(
        'ConstrainedRegressor needs scikit-learn. In the clone, run: pip install ".[sklearn]"'
    ) from None


class ConstrainedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`fit_linear` for pipelines and searches. The intercept is neither constrained nor damped.

    Parameters
    ----------
    constraints, bounds, damping
        As in `fit_linear`. Features are named by a frame's columns, or else x0, x1 and so on.
    fit_intercept
        Whether the model has a constant.

    Attributes
    ----------
    coef_, intercept_
        The estimates.
    damping_
        The damping, as given or as chosen.

    Examples
    --------
    >>> model = ConstrainedRegressor("x0 + x1 = 1", fit_intercept=False)
    >>> model.fit([[1, 0], [0, 1]], [0.9, 0.3]).coef_.round(6)
    array([0.8, 0.2])
    """

    def __init__(
        self,
        constraints: Any = None,
        *,
        bounds: Any = None,
        damping: float | str = 0.0,
        fit_intercept: bool = True,
    ) -> None:
        self.constraints, self.bounds = constraints, bounds
        self.damping, self.fit_intercept = damping, fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row whose weight is zero is left out."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        weights = None
        if sample_weight is not None:
            weights = per_row(sample_weight, "sample_weight", len(y), zero=True)
            if not (used := weights > 0).any():
                raise InputError("Every sample_weight is zero. Give some rows a positive weight.")
            X, y, weights = X[used], y[used], weights[used]
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        (X, center), (y, level) = (
            _centred(part, shares) if self.fit_intercept else (part, 0 * part[0]) for part in (X, y)
        )
        feature_count = X.shape[1]
        names = list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(feature_count)]))
        constraints = read_constraints(self.constraints, self.bounds, names)
        labels = Labels(names)
        if self.fit_intercept and isinstance(self.damping, str):
            # Centering uses up a degree of freedom. A criterion that did not count it would take
            # the residual of zero in that direction for an exact fit.
            X = np.column_stack([X, np.ones(len(X))])
            constraints = _append_intercept(constraints)
            labels = Labels(constraints.names, intercept=feature_count)
        noise = read_noise(len(y), None, weights, None)
        penalty = read_penalty(self.damping, None, None, None, labels)
        values = as_numbers(y, "y")[:, None]
        fit = fit_checked(X, values, noise, constraints, penalty, labels, several=False)
        self.coef_ = fit.params[:feature_count]
        self.damping_ = fit.damping
        self.intercept_ = float(level - center @ self.coef_)
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False) @ self.coef_ + self.intercept_


def _append_intercept(constraints: Constraints) -> Constraints:
    """The same constraints, with one more parameter, which they leave free."""
    count = len(constraints.names)
    matrix = np.pad(constraints.polyhedron().matrix, [(0, 0), (0, 1)])
    return replace(
        constraints,
        names=[*constraints.names, "Intercept"],
        blocks=(matrix,) if len(matrix) else (),
        lower=np.insert(constraints.lower, count, -np.inf),
        upper=np.insert(constraints.upper, count, np.inf),
        stated=np.where(constraints.stated < count, constraints.stated, constraints.stated + 1),
    )


def _centred(values: Floats, shares: Floats) -> tuple[Floats, Any]:
    """And their mean. Taking away the first row first leaves a constant column exactly zero."""
    moved = np.subtract(values, values[0], dtype=float)
    moved -= (mean := shares @ moved)
    return moved, values[0] + mean
