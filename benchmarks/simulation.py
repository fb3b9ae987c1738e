"""What the simulations of response surfaces share: running trials, and printing their tables."""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import tetherfit as tt


def is_covered(truth, lower, upper):
    return (np.asarray(lower) <= truth) & (truth <= np.asarray(upper))


def run_quietly(trial, *arguments):
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        return trial(*arguments)


def average_trials(pool, trial_count, trial, *case):
    """The mean outcome of a trial, in percent. A trial that returns None does not count."""
    outcomes = pool(delayed(run_quietly)(trial, *case, index) for index in range(trial_count))
    return 100 * np.mean([outcome for outcome in outcomes if outcome is not None], axis=0)


def print_header(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_row(*cells):
    texts = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def print_tables(description, tables):
    """Run the command line. Each table is a function of `average_trials`, with its pool bound."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sets", type=int, default=1000, help="data sets for each cell")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    options = parser.parse_args()
    with Parallel(options.jobs) as pool:
        for name in options.tables:
            tables[name](partial(average_trials, pool, options.sets))
