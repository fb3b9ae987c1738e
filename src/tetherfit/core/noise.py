"""What is known of the errors: `sigma`, `weights`, a full `cov`, or nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, per_row
from tetherfit.core.text import listed
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.reduction import Rows

_WORDS = {
    None: "noise estimated from the residuals",
    "weights": "weighted, with the noise's size from the residuals",
    "sigma": "stated errors",
    "cov": "a stated error covariance",
}


@dataclass(frozen=True)
class Noise:
    kind: str | None  # the argument that gave it
    factors: Floats | None = None  # what each row is multiplied by
    root: Floats | None = None  # the lower Cholesky factor of a full covariance

    @property
    def stated(self) -> bool:
        """Whether its size is known, or must come from the residuals."""
        return self.kind in ("sigma", "cov")

    @property
    def words(self) -> str:
        return _WORDS[self.kind]

    def scale(self, misfit: float, df: float) -> float:
        """The variance of an error of weight one, from a weighted sum of squares if need be."""
        return 1.0 if self.stated else misfit / df if df > 1e-6 else np.nan

    def llf(self, count: int, misfit: float) -> float:
        """The normal log-likelihood of so many rows with this weighted sum of squares."""
        spread = 0.0 if self.factors is None else -2 * np.log(self.factors).sum()
        if self.root is not None:
            spread = 2 * np.log(self.root.diagonal()).sum()
        with np.errstate(divide="ignore"):
            fit = misfit if self.stated else count * (np.log(misfit / count) + 1)
        return float(-(count * np.log(2 * np.pi) + spread + fit) / 2)

    def of_new_rows(self, given: Noise, scale: float, same_rows: bool) -> Any:
        """The standard deviations of new observations, after a fit with this noise and scale."""
        if given.factors is not None and (given.stated or not self.stated):
            return (1 if given.stated else np.sqrt(scale)) / given.factors
        if given.kind is None and self.root is None:
            factors = np.ones(1) if self.factors is None else self.factors
            if same_rows or np.ptp(factors) == 0:
                return np.sqrt(scale) / (factors if same_rows else factors[0])
        raise InputError(
            f"The fit used {self.kind}, so a prediction interval needs the error of each new row. "
            f"Give {'sigma' if self.stated else 'weights or sigma'}."
        )

    def same_as(self, other: Noise) -> bool:
        pairs: Any = ((self.factors, other.factors), (self.root, other.root))
        return self.kind == other.kind and all(np.array_equal(*pair) for pair in pairs)

    def whitening(self) -> Floats | None:
        """For a full covariance, the matrix that makes the errors independent and equal."""
        return None if self.root is None else lapack.dtrtri(self.root, lower=1)[0]

    def whitened(self, design: Any, values: Floats) -> Rows:
        """Rows whose errors are independent and equal."""
        if self.root is None:
            return Rows(design, values, self.factors)
        design = design.toarray() if hasattr(design, "tocsr") else design
        return Rows(
            *(
                solve_triangular(self.root, a, lower=True, check_finite=False)
                for a in (design, values)
            )
        )

    def singly(self, whitened: Rows) -> Rows:
        """Each row less what the other rows' errors predict of it, in its own standard deviations.

        Leverage and leave-one-out errors come from these, so they do not depend on the order.
        """
        if (inverse := self.whitening()) is None:
            return whitened
        inverse = inverse.T / np.linalg.norm(inverse, axis=0)[:, None]
        return Rows(inverse @ whitened.design, inverse @ whitened.values)


def read_noise(count: int, sigma: Any, weights: Any, cov: Any) -> Noise:
    given = [
        name for name, a in (("sigma", sigma), ("weights", weights), ("cov", cov)) if a is not None
    ]
    if len(given) > 1:
        raise InputError(
            f"{listed(given)} were given together. Give sigma or cov if you know the size of the "
            "errors, or weights if you know only their relative variances."
        )
    if sigma is not None:
        return Noise("sigma", 1 / per_row(sigma, "sigma", count))
    if weights is not None:
        return Noise("weights", np.sqrt(per_row(weights, "weights", count)))
    return Noise(None) if cov is None else Noise("cov", root=_root(as_numbers(cov, "cov"), count))


def _root(cov: Floats, count: int) -> Floats:
    if cov.shape != (count, count):
        raise InputError(
            f"cov has the shape {cov.shape}, but there are {count:,} rows. Give a square matrix of "
            "that size, or give standard deviations as sigma."
        )
    sizes = np.sqrt(np.abs(cov.diagonal()))
    if (uneven := np.abs(cov - cov.T) > 1e-8 * np.outer(sizes, sizes)).any():
        i, j = np.argwhere(uneven)[0]
        raise InputError(
            f"cov[{i}, {j}] is {cov[i, j]:g}, but cov[{j}, {i}] is {cov[j, i]:g}. Make it "
            "symmetric."
        )
    root, failed = lapack.dpotrf((cov + cov.T) / 2, lower=1)
    flat = np.flatnonzero(root.diagonal() <= 1e-7 * sizes)
    if failed or flat.size:
        row = failed - 1 if failed else flat[0]
        raise InputError(
            f"cov is not positive definite: row {row} has no variance left once the rows before "
            "it are known. Check that row, leave it out, or add a little to the diagonal."
        )
    return root
