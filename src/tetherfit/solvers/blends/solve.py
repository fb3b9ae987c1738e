"""Solve every sample by the way that suits it, in chunks that fit the processor's cache."""

from collections.abc import Iterator

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.descent import descend
from tetherfit.solvers.blends.pivoting import Maps, pivot
from tetherfit.solvers.blends.problem import Answer, Blends
from tetherfit.solvers.blends.ties import extremes

APART = 1e-8  # fractions that differ by less are the same
_CHUNK, _MOST_NUMBERS = 8192, 2**24


def solve(blends: Blends, penalties: Floats | None = None) -> tuple[Floats, Bools]:
    """Each sample's z, checked to be optimal, and whether other fractions fit it as well.

    `penalties`, samples × sources, add Σ(penalty·fraction)² to the cost. z is NaN for a sample
    that fails the optimality check.
    """
    answer, left = Answer.blank(len(blends), blends.width), np.arange(len(blends))
    if penalties is None and len(blends.columns) << blends.width < 2**63:
        left = _pivot_all(blends, answer)
    for samples in _batches(blends, left):
        found, failed = descend(blends[samples], None if penalties is None else penalties[samples])
        found.z[failed] = np.nan
        found.loose[failed] = False
        answer.put(samples, found)

    (z, used, tied), k = answer, blends.sources
    loose = np.flatnonzero(tied)
    unsure = loose[(z.take(loose, axis=0) > APART) @ np.ones(blends.width) < used[loose]]
    if len(unsure):
        held = None if penalties is None else penalties[unsure]
        # A sum with unrelated weights moves if any fraction does.
        weights = np.pad(
            np.random.default_rng(0).normal(size=(1, k)), ((0, 0), (0, blends.width - k))
        )
        low, high = ranges(blends, unsure, held, z[unsure], weights)
        widths = (high - low)[:, 0]
        tied[unsure] = (widths > APART) | np.isnan(widths)
    return z, tied


def ranges(
    blends: Blends, samples: Ints, penalties: Floats | None, z: Floats, sums: Floats
) -> Floats:
    """The least and greatest of each of the `sums` of z among the ties, as 2 × samples × sums.

    `penalties` and `z` have a row for each of the `samples`.
    """
    found = np.empty((2, len(samples), len(sums)))
    for some in _batches(blends, np.arange(len(samples))):
        part, held = blends[samples[some]], 0 * z[some]
        if penalties is not None:
            part, held = part.holding(z[some], penalties[some])
        found[:, some] = extremes(part, z[some] - held, sums) + held @ sums.T
    return found


def _pivot_all(blends: Blends, answer: Answer) -> Ints:
    """Fill in what the quick way can, and return the other samples."""
    maps, left = Maps(blends), [np.zeros(0, np.intp)]
    size = min(_CHUNK, _MOST_NUMBERS // (8 * blends.columns[0].size)) if len(blends) else 1
    for first in range(0, len(blends), size):
        if maps.matrices.size > _MOST_NUMBERS:
            maps = Maps(blends)
        found, failed = pivot(blends[first : first + size], maps)
        answer.put(slice(first, first + size), found)
        left.append(first + failed)
        if len(failed) > 0.9 * size:
            left.append(np.arange(first + size, len(blends)))
            break
    return np.concatenate(left)


def _batches(blends: Blends, samples: Ints) -> Iterator[Ints]:
    size = 1 + 400_000 // (blends.width * (blends.width + blends.targets.shape[1]))
    return (samples[first : first + size] for first in range(0, len(samples), size))
