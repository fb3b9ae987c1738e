import numpy as np
from numpy.testing import assert_allclose

from tetherfit.solvers.newton import descend, polish, search


class Wells:
    """(x² − 1)² + tilt·x + y²: two minima, with a saddle between them."""

    noise, batch = 1e-15, 3

    def __init__(self, *tilts):
        self.tilts = np.array(tilts)

    def expand(self, problem, point):
        (x, y), tilt = point.T, self.tilts[problem]
        hessian = np.stack([12 * x**2 - 4, 2 + 0 * y], axis=1)[:, None] * np.eye(2)
        gradient = np.stack([4 * x**3 - 4 * x + tilt, 2 * y], axis=1)
        return (x**2 - 1) ** 2 + tilt * x + y**2, gradient, hessian

    def move(self, point, step):
        return point + step


def test_a_start_on_a_saddle_leaves_it():
    ends = descend(Wells(0.0), np.zeros(1, dtype=int), np.zeros((1, 2)), 1e-12)
    assert_allclose(np.abs(ends.point), [[1, 0]], atol=1e-10)


def test_a_search_finds_each_problems_lower_well_and_stops_when_settled():
    wells, asked = Wells(0.3, -0.3), []

    def starts_at(x):
        def propose(problems, best):
            asked.append(problems.tolist())
            return np.tile([x, 1.0], (len(problems), 2, 1))

        return propose

    rounds = map(starts_at, [2.0, -2.0, 2.0, -2.0, 2.0])
    best = polish(wells, search([wells], 2, rounds, lambda tried, agreed, value: agreed >= 4))
    lowest = np.roots([4, 0, -4, 0.3]).min()
    assert_allclose(best.point, [[lowest, 0], [-lowest, 0]], atol=1e-10)
    assert asked == [[0, 1], [0, 1], [0, 1], [0]]
