"""The optimism of a prediction at settings that were chosen from the same fit.

The best of many settings is partly the one whose error is most favorable. To measure that, the
fitted surfaces are shrunk toward their means (James and Stein), since a fit overstates its own
relief. Fits are simulated from the shrunk surfaces, the choice is repeated on each, and their
errors at their own choices are averaged.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from tetherfit.core.inference import critical
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.ascent import Room
from tetherfit.surfaces.estimates import Estimates
from tetherfit.surfaces.goals import Goals
from tetherfit.surfaces.groups import Groups
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.sampling import compute_symmetric_factor, draw_antithetic_normals
from tetherfit.surfaces.terms import terms_of

DRAW_COUNT = 200
CLEAR_TERM_ALPHA = 0.002
# James and Stein's 1 − 1/F leaves enough noise in a flat surface to overstate the probability.
SHRINKAGE_ALPHA = 0.1
# A compass search refines each choice. Its first step is a fraction of each factor's range.
INITIAL_STEP = 0.25
MIN_ITERATIONS = 6
# If fewer simulated fits than this have acceptable settings, the nearest to acceptable count too.
MIN_ACCEPTABLE_DRAWS = 20
# Of equally good settings, the optimizer takes the nearest to the center.
CENTER_PREFERENCE = 1e-7

type Score = Callable[[Floats], Floats]


def extend_limits(lower: Floats, upper: Floats, biases: Floats) -> tuple[Floats, Floats]:
    """Limits that hold with each row of `biases` and also with none, since a bias is uncertain."""
    return lower - biases.max(axis=0, initial=0), upper - biases.min(axis=0, initial=0)


def _evaluate_surfaces(coefficients: Floats, points: Floats) -> Floats:
    terms = terms_of(points.shape[-1])
    columns = terms.at(points.reshape(-1, terms.q)).reshape(*points.shape[:-1], terms.count)
    return coefficients[:, :1] + columns @ coefficients[:, 1:]


def simulate_errors(groups: Groups, sigma: Floats, runs: Runs) -> Floats:
    """Errors of the coefficients, as draws × terms × responses. The first term is the constant.

    They are zero for a response whose residual variance is unknown.
    """
    # Draws are assigned by name, so that the order of factors and responses does not matter.
    term_ranks = np.argsort(runs.terms.reordered(np.argsort(runs.factors)))
    response_ranks = np.argsort(np.argsort(runs.responses))
    normals = draw_antithetic_normals(DRAW_COUNT, 2, 1 + runs.terms.count, len(runs.responses))
    normals = normals[:, :, np.append(0, 1 + term_ranks)][..., response_ranks]
    # Each is draws × terms × responses, with the constant first.
    residual_normals, structure_normals = normals.swapaxes(0, 1)

    sd = np.nan_to_num(np.sqrt(sigma.diagonal()))
    correlation = np.nan_to_num(sigma / np.outer(*[np.where(sd, sd, 1)] * 2))
    variances, axes = np.linalg.eigh(correlation)
    noise = residual_normals @ compute_symmetric_factor(axes * np.abs(variances) ** 0.5) * sd

    def simulate_group(group: Estimates) -> Floats:
        indices = [runs.responses.index(name) for name in group.regression.runs.responses]
        errors = compute_symmetric_factor(group.root) @ noise[:, 1:, indices]
        if group.drift.size:
            scaled = np.nan_to_num(group.drift / sd).reshape(len(group.drift), -1)
            _, lengths, directions = np.linalg.svd(scaled, full_matrices=False)
            weights = structure_normals[:, 1:].reshape(DRAW_COUNT, -1) @ directions.T * lengths
            errors += (weights @ directions).reshape(errors.shape) * sd

        term_mean = _compute_term_mean(group.regression)
        mean_errors = noise[:, 0, indices] / np.sqrt(len(group.regression.runs))
        return np.hstack([(mean_errors - term_mean @ errors)[:, None], errors])

    return groups.joined(simulate_group)


def estimate_path_bias(
    truth: Floats, errors: Floats, find_path: Callable[[Floats], Floats]
) -> Floats:
    """The mean error at each point of a path, for one response whose coefficients are `truth`.

    `errors` is draws × terms. `find_path` maps rows of coefficients to draws × points × factors.
    """
    points = find_path(truth + errors[:, 1:])
    return _evaluate_surfaces(errors[..., None], points)[..., 0].mean(axis=0)


def shrink_surfaces(group: Estimates, block: int) -> Floats:
    """Terms × responses, with a block's constant first. The mean over the runs is unchanged."""
    shrunk = _shrink_coefficients(group)
    origin = np.zeros((1, group.regression.runs.terms.q))
    constant = group.predict(origin, np.array([block]), new_run=False).value
    constant += _compute_term_mean(group.regression) @ (group.coefficients - shrunk)
    return np.vstack([constant, shrunk])


def _compute_term_mean(regression: Regression) -> Floats:
    return regression.sizes @ regression.term_means / len(regression.runs)


def _shrink_coefficients(group: Estimates) -> Floats:
    """Scale each part of the surfaces by 1 − c/F, if that is positive, where F is its F ratio and
    c the critical value at `SHRINKAGE_ALPHA`."""
    regression = group.regression
    if not regression.df_resid:
        return group.coefficients
    effects = regression.design @ group.coefficients[regression.runs.kept]
    se = np.outer(np.linalg.norm(regression.inverse, axis=1), np.sqrt(regression.variance))
    least_squares = regression.inverse @ regression.effects
    is_clear = np.abs(least_squares) > critical(CLEAR_TERM_ALPHA, regression.df_resid) * se
    shrunk = np.zeros_like(effects)
    for j, variance in enumerate(regression.variance):
        for basis in _split_effects(regression, is_clear[regression.runs.kept, j]):
            mean_square = np.mean((regression.effects[:, j] @ basis) ** 2)
            critical_ratio = special.fdtri(basis.shape[1], regression.df_resid, 1 - SHRINKAGE_ALPHA)
            threshold = critical_ratio * variance
            if mean_square > threshold:
                shrunk[:, j] += (1 - threshold / mean_square) * basis @ (effects[:, j] @ basis)
    return regression.inverse @ shrunk


def _split_effects(regression: Regression, is_clear: Bools) -> list[Floats]:
    """Orthonormal columns that span each part of a surface, since often only some are real.

    The parts are the terms that are clearly significant; and of the other terms, the slopes, the
    curvature that is equal in all directions, and the rest.
    """
    runs = regression.runs
    is_slope = (runs.kept < runs.terms.q) & ~is_clear
    is_square = (runs.kept >= runs.terms.q + runs.terms.pairs) & ~is_clear
    parts = [regression.design[:, is_clear], regression.design[:, is_slope]]
    if is_square.any():
        parts.append(regression.design @ is_square[:, None])
    basis = np.linalg.qr(np.hstack(parts), mode="complete").Q
    bases = np.split(basis, np.cumsum([part.shape[1] for part in parts]), axis=1)
    return [basis for basis in bases if basis.size]


def simulate_optima(
    truth: Floats,
    errors: Floats,
    goals: Goals,
    domain: Room,
    starts: Floats,
    compute_se: Callable[[Floats], Floats] | None,
) -> tuple[Floats, Floats]:
    """The optima of the fits that have acceptable settings, and the responses' errors there.

    `compute_se` gives a new run's standard errors at some settings if the objective is the
    probability of conformance. It is None for the desirability.
    """
    coefficients = truth + errors

    def compute_scores(points: Floats) -> Floats:
        """Positive where the points are acceptable; elsewhere their worst margin."""
        values = _evaluate_surfaces(coefficients, points)
        margins = goals.rows(values)
        if compute_se is None:
            scores = goals.desirability(margins)
        else:
            se = compute_se(points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], -1)
            scores = _score_conformance(values, se, goals.limits)
            margins = margins[..., goals.owners < 0]
        worst = margins.min(axis=-1, initial=np.inf)
        return np.where(worst > 0, scores, worst) - CENTER_PREFERENCE * np.vecdot(points, points)

    points, scores = _maximize_scores(compute_scores, domain, starts)
    count = max(int((scores > 0).sum()), MIN_ACCEPTABLE_DRAWS)
    acceptable = np.argsort(-scores)[:count]
    return points[acceptable], _evaluate_surfaces(errors, points[:, None])[acceptable, 0]


def _score_conformance(values: Floats, se: Floats, limits: Floats) -> Floats:
    """A score in (0, 1] that rises with the product of the responses' normal probabilities."""
    log_probability = np.zeros(values.shape[:-1])
    tiny = np.finfo(float).tiny
    for j in np.flatnonzero(np.isfinite(limits).any(axis=0)):
        scale = np.maximum(se[..., j], tiny**0.5)
        below = (limits[0, j] - values[..., j]) / scale
        above = (values[..., j] - limits[1, j]) / scale
        probability = special.ndtr(-np.maximum(below, above)) - special.ndtr(
            np.minimum(below, above)
        )
        log_probability += np.log(np.maximum(probability, tiny))
    return 1 / (1 - log_probability)


def _maximize_scores(score: Score, domain: Room, candidates: Floats) -> tuple[Floats, Floats]:
    """For every draw at once: the best candidate, refined by a compass search; and its score."""
    candidate_scores = score(candidates[None])
    points = candidates[candidate_scores.argmax(axis=1)]
    scores = candidate_scores.max(axis=1)
    ranges = domain.upper - domain.lower
    moves = np.diag(ranges)[ranges > 0]
    if not len(moves):
        return points, scores

    draws = np.arange(len(points))
    steps = np.full(len(points), INITIAL_STEP)
    for _ in range(MIN_ITERATIONS + len(moves)):
        offsets = steps[:, None, None] * np.vstack([moves, -moves])
        trials = domain.pulled_in(points[:, None] + offsets)
        trial_scores = score(trials)
        best = trial_scores.argmax(axis=1)
        improved = trial_scores[draws, best] > scores
        points[improved] = trials[draws, best][improved]
        scores[improved] = trial_scores[draws, best][improved]
        steps[~improved] /= 2
    return points, scores
