"""Finite differences that know how far they can be trusted."""

import numpy as np

from tetherfit.ad.arrays import Array, Function


def natural_sizes(x: Array) -> Array:
    """What a step in each entry is measured against."""
    return np.where(x == 0, 1.0, abs(x))


@np.errstate(all="ignore")
def differences(
    function: Function, x: Array, direction: Array, longest: float = 1 / 4
) -> tuple[Array, Array]:
    """Each output's slope and its uncertainty, at whichever of many steps leaves the least."""
    steps = 4.0 ** np.arange(np.floor(np.log2(longest) / 2), -18, -1)
    sides = np.array([[function(x + h * direction).ravel() for h in (s, -s)] for s in steps])
    central = (sides[:, 0] - sides[:, 1]) / (2 * steps[:, None])
    refined = (16 * central[1:] - central[:-1]) / 15  # Richardson's extrapolation
    estimates = refined[1:]
    rounded = abs(sides).max(axis=1)[2:] + abs(estimates)  # both the values and x + h are
    doubt = abs(np.diff(refined, axis=0)) + 2 * np.finfo(float).eps * rounded / steps[2:, None]
    # Long steps can agree with each other by jumping a narrow peak, and short ones by changing
    # nothing at all. So each step that shows a change has a veto over longer and blank ones.
    blank = (central[2:] == 0) | (central[1:-1] == 0) | (central[:-2] == 0)
    margin = np.where(blank, np.inf, 10 * np.fmax(doubt, np.roll(doubt, -1, axis=0)))
    for i in range(len(estimates)):
        excess = abs(estimates[i] - estimates) - margin
        excess[:i, ~blank[i]] = 0
        doubt[i] = np.maximum(doubt[i], np.fmax.reduce(excess, initial=0))
    best = np.nan_to_num(doubt, nan=np.inf).argmin(axis=0), np.arange(doubt.shape[1])
    return estimates[best], doubt[best]
