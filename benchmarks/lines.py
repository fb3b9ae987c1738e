"""The interval coverage of straight lines, from strong to almost no correlation, by simulation."""

import argparse
import itertools
import warnings

import numpy as np

import tetherfit as tt

METHODS = ("ols", "ma", "sma", "ranged", "deming", "york")
POINT_COUNTS = (6, 30)
ERROR_RATIOS = (0.3, 0.6, 1, 2, 5)  # x's error over the standard deviation of the true x
INTERCEPT = 1.0


def simulate(method, slope, point_count, error_ratio, draw_count):
    """The coverage of the intercept and the slope, for errors that meet the method's assumption."""
    rng = np.random.default_rng(2027)
    x_error = 0.0 if method == "ols" else error_ratio
    y_error = error_ratio if method == "ma" else abs(slope) * error_ratio
    options = {}
    if method == "deming":
        y_error = 3 * x_error
        options = {"ratio": 9}
    elif method == "york":
        x_error = error_ratio * np.geomspace(0.5, 2, point_count)
        y_error = error_ratio * np.geomspace(2, 0.5, point_count)
        options = {"sigma_x": x_error, "sigma_y": y_error}
    truth = np.array([INTERCEPT, slope])
    covered = []
    for _ in range(draw_count):
        true_x = rng.normal(0.5, 1, point_count)
        x = true_x + x_error * rng.normal(size=point_count)
        y = INTERCEPT + slope * true_x + y_error * rng.normal(size=point_count)
        lower, upper = tt.fit_line(x, y, method=method, **options).conf_int().T
        covered.append((lower <= truth) & (truth <= upper))
    return 100 * np.mean(covered, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--method", nargs="+", default=METHODS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tt.FitWarning)
    print("Each cell is the coverage of the intercept and of the slope.\n")
    print("| Line | Slope | Points |", *(f"Error ratio {ratio} |" for ratio in ERROR_RATIOS))
    print("|---" * (3 + len(ERROR_RATIOS)) + "|")
    for method, slope, count in itertools.product(arguments.method, (0.3, 2), POINT_COUNTS):
        results = (simulate(method, slope, count, ratio, arguments.draws) for ratio in ERROR_RATIOS)
        cells = (f"{intercept:.1f}, {slope:.1f} |" for intercept, slope in results)
        print(f"| `{method}` | {slope} | {count} |", *cells, flush=True)


if __name__ == "__main__":
    main()
