"""Fixed normal draws, for simulations whose results must not depend on order or earlier calls."""

from functools import lru_cache

import numpy as np

from tetherfit.solvers.arrays import Floats


@lru_cache(maxsize=8)
def draw_antithetic_normals(draw_count: int, *shape: int) -> Floats:
    """Standard normal draws in pairs of opposite sign, so that any linear effect averages to 0."""
    half = np.random.default_rng(0).standard_normal((draw_count // 2, *shape))
    normals = np.concatenate([half, -half])
    normals.flags.writeable = False
    return normals


def compute_symmetric_factor(factor: Floats) -> Floats:
    """The symmetric square root of factor·factorᵀ, which is the same for every such factor."""
    vectors, singular_values, _ = np.linalg.svd(factor, full_matrices=False)
    return vectors * singular_values @ vectors.T
