"""The types of arrays, and scaling that is exact."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def powers_of_two(sizes: Floats) -> Floats:
    """The next above each size, and 1 for a size of 0. Scaling by them rounds nothing."""
    return np.ldexp(1.0, np.frexp(sizes)[1])
