"""How often Rao's F alone would reject a true model at the 5% level, with clear curvature.

This is the evidence for `rao_dimension`, whose cells are starred. Data sets are drawn as the
bootstrap draws them, about ten true models on a composite design, with the residual df set freely.
"""

import argparse
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import brentq

from benchmarks.experiments import composite, simulate
from tetherfit.surfaces import significance
from tetherfit.surfaces.bootstrap import Bootstrap

SPARE = (4, 8, 16, 32, 64)  # residual degrees of freedom, less the responses
TRUTHS = 10


def row(model, q, p, sets):
    rng = np.random.default_rng([q, p])
    fits = [simulate(rng, composite(q, 12), p, model, 0.1).fit(model)._fit for _ in range(TRUTHS)]
    cells = []
    for nu in p + np.array(SPARE):
        shape = (p - 1, fits[0].model.df // (p - 1), nu)
        critical = brentq(
            lambda value, *shape: significance._rao(value, *shape) - 0.05, 0, 60, shape
        )
        draws = (replace(Bootstrap.of(fit), nu=nu) for fit in fits)
        rejected = sum(each.count_extreme(critical, sets // TRUTHS, rng) for each in draws)
        star = "*" if significance.rao_dimension(fits[0], nu) else ""
        cells.append(f"{100 * rejected / sets:.1f}{star}")
    return f"| {model} | {q} | {p} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=10_000, help="data sets for each cell")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Model | Factors | Responses |", *(f"ν − p = {spare} |" for spare in SPARE))
    print("|---" * (3 + len(SPARE)) + "|")
    cases = [(model, q, p) for model in ("axes", "center") for q in (3, 4, 6, 8) for p in (2, 6)]
    pool = Parallel(options.jobs, return_as="generator")
    for line in pool(delayed(row)(*case, options.sets) for case in cases):
        print(line, flush=True)


if __name__ == "__main__":
    main()
