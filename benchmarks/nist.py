"""NIST's 27 nonlinear problems: the digits that we and `curve_fit` reach from both starts."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import arctan, cos, exp, pi, sin

import tetherfit as tt

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "nist-nonlinear"


def saturation(x, a, b):
    return a * (1 - exp(-b * x))


def chwirut(x, a, b, c):
    return exp(-a * x) / (b + c * x)


def two_peaks(x, a, b, c, d, e, f, g, h):
    return a * exp(-b * x) + c * exp(-((x - d) ** 2) / e**2) + f * exp(-((x - g) ** 2) / h**2)


def three_decays(x, a, b, c, d, e, f):
    return a * exp(-b * x) + c * exp(-d * x) + e * exp(-f * x)


def cubics(x, a, b, c, d, e, f, g):
    return (a + b * x + c * x**2 + d * x**3) / (1 + e * x + f * x**2 + g * x**3)


def cycles(x, level, a, b, first, c, d, second, e, f):
    waves = ((12, a, b), (first, c, d), (second, e, f))
    return level + sum(u * cos(2 * pi * x / t) + v * sin(2 * pi * x / t) for t, u, v in waves)


MODELS = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": cycles,
    "Eckerle4": lambda x, a, b, c: a / b * exp(-0.5 * ((x - c) / b) ** 2),
    "Gauss1": two_peaks,
    "Gauss2": two_peaks,
    "Gauss3": two_peaks,
    "Hahn1": cubics,
    "Kirby2": lambda x, a, b, c, d, e: (a + b * x + c * x**2) / (1 + d * x + e * x**2),
    "Lanczos1": three_decays,
    "Lanczos2": three_decays,
    "Lanczos3": three_decays,
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + b * exp(-x * d) + c * exp(-x * e),
    "Misra1a": saturation,
    "Misra1b": lambda x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - arctan(c / (x - d)) / pi,
    "Thurber": cubics,
}


@dataclass(frozen=True)
class Problem:
    model: object
    x: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    params: np.ndarray
    bse: np.ndarray


def load(name):
    lines = (FOLDER / f"{name}.dat").read_text().splitlines()
    rows = [line.split("=")[1].split() for line in lines if re.match(r"\s+b\d =", line)]
    table, data = np.array(rows, float).T, np.loadtxt(lines[60:]).T
    y = np.log(data[0]) if name == "Nelson" else data[0]
    return Problem(MODELS[name], data[1:].squeeze(), y, table[:2], table[2], table[3])


def digits(found, certified):
    """The fewest correct digits in any entry, up to the 11 that NIST gives."""
    return float(np.clip(-np.log10(np.max(np.abs(found / certified - 1)) + 1e-11), 0, 11))


def peer_digits(problem, start):
    from scipy.optimize import curve_fit

    with warnings.catch_warnings(action="ignore"):
        try:
            return digits(curve_fit(problem.model, problem.x, problem.y, start)[0], problem.params)
        except RuntimeError:
            return 0.0


def main():
    print("| Problem | Start | Estimates | Standard errors | `curve_fit` |\n" + "|---" * 5 + "|")
    for name in MODELS:
        problem = load(name)
        for which, start in enumerate(problem.starts, 1):
            fit = tt.fit_curve(problem.model, problem.x, problem.y, start)
            found = digits(fit.params, problem.params), digits(fit.bse, problem.bse)
            cells = (f"{value:.1f}" for value in (*found, peer_digits(problem, start)))
            print(f"| {name} | {which} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
