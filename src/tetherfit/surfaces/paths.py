"""Paths from the centre of a design towards better settings, in coded units."""

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.surfaces.canonical import orient_axes

MAX_ITERATIONS = 100
# Relative to the surface's coefficients, a slope that is zero; and to the radius, a point that is
# on the sphere, and one that is clearly inside it.
ZERO_SLOPE_RTOL = 1e-13
ON_SPHERE_RTOL = 1e-14
INSIDE_SPHERE_RTOL = 1e-9


def compute_ridge_points(slopes: Floats, curvature: Floats, radii: Floats) -> tuple[Floats, Bools]:
    """The highest point of bᵀx + xᵀBx on each sphere, and whether its mirror image is as high.

    `slopes` (b) and `curvature` (B) have a leading axis of surfaces, and so have the results.
    Along B's axes the point is zₕ = bₕ/2(δ + gapₕ), where a gap is from the top eigenvalue, for the
    δ ≥ 0 that gives the radius. If there is no slope along the top axis, the path stops short of
    large spheres even at δ = 0, and makes up the rest along that axis.
    """
    eigenvalues, axes = np.linalg.eigh(curvature)
    half_slopes = slopes[:, None] @ axes / 2
    gaps = (eigenvalues[:, -1:] - eigenvalues)[:, None]
    scale = np.linalg.norm(half_slopes, axis=2) + np.abs(eigenvalues).max(axis=1, keepdims=True)
    half_slopes[np.abs(half_slopes) <= ZERO_SLOPE_RTOL * scale[..., None]] = 0
    radii = radii[:, None]

    # From below the root, Newton's method on 1/‖z‖ rises to it without overshooting.
    with np.errstate(all="ignore"):
        shift = np.fmax.reduce(np.abs(half_slopes) / radii - gaps, axis=2, keepdims=True, initial=0)
        for _ in range(MAX_ITERATIONS):
            z = np.where(half_slopes, half_slopes / (shift + gaps), 0)
            length = np.linalg.norm(z, axis=2, keepdims=True)
            is_outside = length > radii * (1 + ON_SPHERE_RTOL)
            if not is_outside.any():
                break
            rate = np.where(half_slopes, z**2 / (shift + gaps), 0).sum(axis=2, keepdims=True)
            shift += np.where(is_outside, (length / radii - 1) * length**2 / rate, 0)
    is_inside = length < radii * (1 - INSIDE_SPHERE_RTOL)
    remainder = np.where(is_inside, np.sqrt(np.maximum(radii**2 - length**2, 0)), 0)
    return z @ axes.mT + remainder * orient_axes(axes)[:, None, :, -1], is_inside[..., 0]


def compute_steepest_points(slopes: Floats, distances: Floats) -> Floats:
    """Surfaces × distances × factors: the points along each row of `slopes`."""
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
    return distances[:, None] * (slopes / np.where(lengths, lengths, 1))[:, None]
