"""The part of their box that the runs support, and settings that are far outside it.

A standard design supports its whole box, even where it has no run. A constrained one, as a
mixture's is, shows its constraints in two ways. Along some directions its runs vary less than
uncorrelated factors would; or they stop short on one side and not on the other. Only along such
directions is the box cut, at the last run.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.surfaces.coding import has_repeated_levels
from tetherfit.surfaces.components import compute_variance_ratios, list_subsets
from tetherfit.surfaces.runs import Runs

# A composite design that has lost a run has variance ratios of 0.82 or more. A simplex has 0.5 or
# less, and scattered runs can reach 0.6 by chance.
MAX_VARIANCE_RATIO = 0.8
MAX_SCATTERED_VARIANCE_RATIO = 0.6
MAX_MIXTURE_VARIANCE_RATIO = 0.7
# As fractions of the runs' range along a direction: how far short they must stop on one side, and
# how near the last run another is on the same face.
MIN_ASYMMETRY = 0.04
FACE_RTOL = 0.02
# The facets of a convex hull become too many beyond this dimension.
MAX_HULL_DIMENSION = 4
CENTER_RUN_TOL = 0.05  # in coded units
CUT_TOL = 1e-9

# Settings are far outside beyond these multiples of the runs' own greatest distance: from the
# middle of one factor's range, and from the mean by Mahalanobis distance.
MAX_RANGE_RATIO = 1.5
MAX_MAHALANOBIS_RATIO = 1.75
MAX_BLEND_EXCESS = 0.03  # in coded units


class Cuts(NamedTuple):
    """Half-spaces normals·x ≤ offsets in coded units, with unit normals."""

    normals: Floats
    offsets: Floats

    def compute_excess(self, points: Floats) -> Floats:
        """How far each point is beyond the cut that it violates most; 0 if it violates none."""
        return (points @ self.normals.T - self.offsets).max(axis=-1, initial=0)


def find_mixture_cuts(runs: Runs) -> Cuts:
    """That no blend exceeds its total, for factors that are some of a mixture's components.

    Those are nonnegative, were constrained along their sum, and reach its greatest value in more
    different blends than chance would put on one plane.
    """
    normals = _list_sum_normals(runs)
    points = np.unique(runs.settings, axis=0) if len(normals) else runs.settings
    if not len(normals) or _is_unconstrained_design(runs, points):
        return Cuts(normals[:0], np.empty(0))
    ratios = compute_variance_ratios(normals, _compute_covariance(runs.settings))
    is_constrained = (ratios <= MAX_MIXTURE_VARIANCE_RATIO) | _find_one_sided_faces(points, normals)
    # The sum of the most components implies the limit on the sums of fewer.
    for normal in sorted(normals[is_constrained], key=np.count_nonzero, reverse=True):
        heights = _find_face_heights(points, normal)
        if len(heights) > np.count_nonzero(normal):
            return Cuts(normal[None], np.median(heights, keepdims=True))
    return Cuts(normals[:0], np.empty(0))


def find_design_cuts(runs: Runs) -> Cuts:
    """The half-spaces that hold the runs, along the directions in which they were constrained."""
    points = np.unique(runs.settings, axis=0)
    if _is_unconstrained_design(runs, points):
        return Cuts(points[:0], np.empty(0))

    covariance = _compute_covariance(runs.settings)
    sd = np.sqrt(covariance.diagonal())
    principal_axes = np.linalg.eigh(covariance / np.outer(sd, sd))[1].T / sd
    principal_axes /= np.linalg.norm(principal_axes, axis=1, keepdims=True)
    sums = _list_sum_normals(runs)
    sums = np.vstack([sums, -sums])
    pair_facets = _find_facet_normals(points, 2)
    others = np.vstack([pair_facets, principal_axes, -principal_axes])
    if len(sd) <= MAX_HULL_DIMENSION:
        others = np.vstack([others, _find_facet_normals(points, len(sd))])

    if all(map(has_repeated_levels, runs.settings.T)):
        max_ratio = max_sum_ratio = MAX_VARIANCE_RATIO
        faces = np.vstack([pair_facets, sums])
        normals = [faces[_find_one_sided_faces(points, faces)]]
    else:
        max_sum_ratio = MAX_SCATTERED_VARIANCE_RATIO
        # The factor is the least ratio that independent factors give (Marchenko and Pastur).
        max_ratio = max_sum_ratio * (1 - np.sqrt(len(sd) / len(points))) ** 2
        normals = []
    normals.append(sums[compute_variance_ratios(sums, covariance) <= max_sum_ratio])
    normals.append(others[compute_variance_ratios(others, covariance) <= max_ratio])
    stacked = np.vstack(normals)
    return _drop_redundant_cuts(Cuts(stacked, _compute_extents(points, stacked)), points)


def _list_sum_normals(runs: Runs) -> Floats:
    """The unit direction, in coded units, of each sum of nonnegative factors in natural units."""
    subsets = list_subsets(len(runs.factors))
    is_signed = runs.coding.natural(runs.settings.min(axis=0)) < -CUT_TOL * runs.coding.step
    normals = subsets[subsets @ is_signed == 0] * runs.coding.step
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _find_face_heights(points: Floats, normal: Floats) -> Floats:
    """How far along `normal` the last runs are: one for each distinct setting of its factors."""
    heights = points @ normal
    face = points[heights >= heights.max() - FACE_RTOL * np.ptp(heights)]
    is_involved = np.abs(normal) > CUT_TOL
    return np.unique(face[:, is_involved], axis=0) @ normal[is_involved]


def _find_one_sided_faces(points: Floats, normals: Floats) -> Bools:
    """Along which normals the last runs span a face, nearer the center than the opposite side.

    A lost axial run moves the box's center, so the face must also be short of any center run.
    """
    upper = _compute_extents(points, normals)
    lower = -_compute_extents(points, -normals)
    box_center = (points.min(axis=0) + points.max(axis=0)) / 2
    center_heights = normals @ box_center
    if (np.abs(points).max(axis=1) < CENTER_RUN_TOL).any():
        center_heights = np.minimum(center_heights, 0)
    is_short = center_heights - (upper + lower) / 2 > MIN_ASYMMETRY * (upper - lower) / 2
    for index in np.flatnonzero(is_short):
        factor_count = (np.abs(normals[index]) > CUT_TOL).sum()
        is_short[index] = len(_find_face_heights(points, normals[index])) >= factor_count
    return is_short


def _is_unconstrained_design(runs: Runs, points: Floats) -> bool:
    """Whether the runs, whose distinct settings in sorted order are `points`, are uncorrelated and
    symmetric or scattered; or are a two-level fraction in which each pair has all four corners."""
    is_low = points == points.min(axis=0)
    is_high = points == points.max(axis=0)
    if (~(is_low | is_high).all(axis=1)).sum() <= 1:
        levels = np.hstack([is_low, is_high]).astype(float)
        is_same_factor = np.tile(np.eye(points.shape[1], dtype=bool), (2, 2))
        return bool((levels.T @ levels)[~is_same_factor].all())
    covariance = _compute_covariance(points)
    sd = np.sqrt(covariance.diagonal())
    if np.linalg.eigvalsh(covariance / np.outer(sd, sd))[0] <= MAX_VARIANCE_RATIO:
        return False
    is_symmetric = np.allclose(points, points.min(axis=0) + points.max(axis=0) - points[::-1])
    return is_symmetric or not all(map(has_repeated_levels, runs.settings.T))


def _compute_covariance(points: Floats) -> Floats:
    """A factor that never changes gets a variance of 1, and no correlation."""
    deviations = points - points.mean(axis=0)
    covariance = deviations.T @ deviations / len(points)
    return covariance + np.diag(np.ptp(points, axis=0) == 0)


def _compute_extents(points: Floats, directions: Floats) -> Floats:
    return np.array([(points @ direction).max() for direction in directions])


def _find_facet_normals(points: Floats, dimension: int) -> Floats:
    """The outward unit normals of the convex hull of each set of `dimension` factors."""
    from scipy.spatial import ConvexHull, QhullError

    factor_count = points.shape[1]
    normals = [np.empty((0, factor_count))]
    for indices in map(list, combinations(range(factor_count), max(dimension, 2))):
        try:
            equations = ConvexHull(points[:, indices]).equations
        except QhullError:  # The runs lie in a plane, whose normal is a principal axis.
            continue
        normals.append(equations[:, :-1] @ np.eye(factor_count)[indices])
    return np.vstack(normals)


def _drop_redundant_cuts(cuts: Cuts, points: Floats) -> Cuts:
    """Keep the cuts that some ray from the mean of the runs meets first, within their box.

    The rays follow each cut's normal, and point to the corner of the box that lies beyond it.
    """
    mean = points.mean(axis=0)
    lower = points.min(axis=0)
    upper = points.max(axis=0)
    corners = np.where(cuts.normals > 0, upper, lower)
    corners = np.where(np.abs(cuts.normals) > CUT_TOL, corners, mean)
    rays = np.unique(np.vstack([cuts.normals, corners - mean]), axis=0)
    clearances = np.maximum(cuts.offsets - cuts.normals @ mean, CUT_TOL)
    box_rates = np.maximum(rays / (upper - mean + CUT_TOL), rays / (lower - mean - CUT_TOL))
    kept = set()
    for ray, box_rate in zip(rays, box_rates.max(axis=1), strict=True):
        rates = cuts.normals @ ray / clearances
        if rates.max() > box_rate:
            kept.add(int(rates.argmax()))
    indices = sorted(kept)
    return Cuts(cuts.normals[indices], cuts.offsets[indices])


class Support:
    """The extent of the runs, against which new settings are checked."""

    def __init__(self, runs: Runs) -> None:
        self.mixture_cuts = find_mixture_cuts(runs)
        self._lower = runs.settings.min(axis=0)
        self._upper = runs.settings.max(axis=0)
        self._mean = runs.settings.mean(axis=0)
        self._precision = np.linalg.pinv(_compute_covariance(runs.settings), hermitian=True)
        self._max_distance = self._compute_distances(runs.settings).max()

    def _compute_distances(self, points: Floats) -> Floats:
        deviations = points - self._mean
        return np.sqrt(np.abs(np.vecdot(deviations @ self._precision, deviations)))

    def find_far_settings(self, coded: Floats) -> Bools:
        """For each row of coded settings, whether a prediction there is a distant extrapolation."""
        offsets = np.abs(2 * coded - self._lower - self._upper)
        is_far = (offsets > MAX_RANGE_RATIO * (self._upper - self._lower) + CUT_TOL).any(axis=1)
        is_far |= self._compute_distances(coded) > MAX_MAHALANOBIS_RATIO * self._max_distance
        return is_far | (self.mixture_cuts.compute_excess(coded) > MAX_BLEND_EXCESS)
