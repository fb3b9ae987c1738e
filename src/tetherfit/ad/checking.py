"""Compare a derivative with finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tetherfit.ad import modes
from tetherfit.ad.arrays import Array, Function
from tetherfit.ad.differences import differences, natural_sizes
from tetherfit.ad.primitives import operand
from tetherfit.ad.tracing import variable

_MOST = 30  # beyond this many inputs or outputs, random mixtures of them stand in


def check(
    function: Callable[..., Any],
    x: Any,
    *,
    args: tuple[Any, ...] = (),
    derivative: Callable[..., Any] | None = None,
    order: int = 1,
    rtol: float = 1e-6,
) -> float:
    """Compare derivatives at `x` with finite differences, and raise AssertionError if they differ.

    Parameters
    ----------
    function : callable
        Called as ``function(x, *args)``. It must be smooth near `x`.
    derivative : callable, optional
        A gradient or Jacobian of your own to check, called in the same way. By default the
        automatic ones are checked, in forward and reverse mode.
    order : {1, 2}
        With 2, automatic second derivatives are checked too.
    rtol : float
        The error allowed, beyond the uncertainty of the differences themselves.

    Returns
    -------
    float
        The largest error, relative to the largest derivative in the same input.

    Examples
    --------
    >>> check(np.sin, [1.0, 2.0], order=2) < 1e-9
    True
    >>> check(np.sin, 1.0, derivative=np.sin)
    Traceback (most recent call last):
    AssertionError: The given derivative of output 0 in x[0] is 0.84147098, but finite differences
    give 0.54030231.
    """
    if order not in (1, 2) or (order == 2 and derivative is not None):
        raise ValueError("order is 1, or 2 for automatic derivatives.")
    x, rng = variable(x), np.random.default_rng(0)
    bound: Function = lambda x: operand(function(x, *args))  # noqa: E731
    sizes = natural_sizes(x).reshape(-1, 1)
    directions = sizes * (np.eye(x.size) if x.size <= _MOST else rng.normal(size=(x.size, _MOST)))

    def compare(what: str, f: Function, exact: Array) -> float:
        errors = [0.0]
        for i, direction in enumerate(directions.T):
            # An entry may be tiny by nature, or only by chance and in need of far longer steps.
            longest = min(1 / min(abs(direction).max(), 1), 1e40) / 4
            estimate, doubt = differences(f, x, direction.reshape(x.shape), longest)
            gap = abs(exact[:, i] - estimate)
            wrong = ~(gap <= rtol * abs(estimate) + 4 * doubt)
            if wrong.any():
                row, unit = wrong.argmax(), sizes[i, 0] if x.size <= _MOST else 1
                along = f"x[{i}]" if x.size <= _MOST else "a random direction"
                raise AssertionError(
                    f"The {what} of output {row} in {along} is {exact[row, i] / unit:.8g}, but "
                    f"finite differences give {estimate[row] / unit:.8g}."
                )
            errors.append(gap.max(initial=0) / (abs(estimate).max(initial=0) or 1))
        return float(max(errors))

    y = bound(x.copy())
    if derivative is not None:
        given = derivative(x.copy(), *args)
        given = given if hasattr(given, "tocsr") else operand(given).reshape(y.size, x.size)
        return compare("given derivative", bound, given @ directions)

    weights = rng.normal(size=y.shape) * (1 + 1j if y.dtype.kind == "c" else 1)
    mixed: Function = lambda x: np.sum(weights * bound(x)).real  # noqa: E731
    slopes: Function = lambda x: modes.reverse(mixed, x)[1]  # noqa: E731
    errors = [
        compare("derivative", bound, modes.directional(bound, x, directions)[1]),
        compare("reverse-mode derivative", mixed, slopes(x) @ directions),
    ]
    if order == 2:
        errors.append(
            compare("second derivative", slopes, modes.directional(slopes, x, directions)[1])
        )
    return max(errors)
