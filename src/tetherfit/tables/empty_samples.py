"""The rows of a table of samples that hold no number, but need a row in the output."""

import numpy as np

from tetherfit.solvers.arrays import Bools
from tetherfit.tables.body import Body


def find_empty_samples(body: Body, is_measured: Bools, is_skipped: Bools) -> Bools:
    """Return which rows are samples with no measurement, and not units, notes or spacing.

    Such a row has a name or, if the samples have no names, a separator for every column. Before
    the first measured row and after the last, it must have all its cells and adjoin the others.
    """
    has_words = body.words.any(axis=0)
    is_candidate = ~is_skipped & ~body.numbers.any(axis=0)
    is_candidate &= ~body.words[body.stray(is_measured)].any(axis=0)
    if has_words[is_measured].all():
        is_candidate &= has_words
    candidates = np.flatnonzero(is_candidate)
    is_complete = np.zeros_like(is_candidate)
    last_measured_column = max(body.measured(is_measured), default=0)
    is_complete[candidates] = body.lengths(candidates) > last_measured_column

    first_row, last_row = np.flatnonzero(is_measured)[[0, -1]]
    is_sample = is_complete | (is_candidate & has_words)
    is_sample[:first_row] = np.logical_and.accumulate(is_complete[:first_row][::-1])[::-1]
    is_sample[last_row + 1 :] = np.logical_and.accumulate(is_complete[last_row + 1 :])
    return is_sample
