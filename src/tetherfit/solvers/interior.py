"""Maximize a weighted sum of the logarithms of some quadratics, keeping others from going negative.

It is a primal-dual interior method for many starts at once. Each row has a slack and a multiplier,
whose product is driven to the row's weight, or to zero if it has none. There is no line search, so
it is quick but not sure: the caller checks what it finds.
"""

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats

_TURNS, _DONE, _STRIDE = 40, 1e-10, 0.7


def maximize_logs(
    constants: Floats, slopes: Floats, bends: Floats, weights: Floats, starts: Floats
) -> tuple[Floats, Bools]:
    """Row k is constants[k] + slopes[k]·z + zᵀ·bends[k]·z. Starts need not be feasible.

    Returns where each start ended, and whether it converged there.
    """
    (rows, size), plain = slopes.shape, (weights == 0) / np.count_nonzero(weights == 0)
    by_point, by_row = bends.reshape(-1, size).T.copy(), 2 * bends.reshape(rows, -1)
    z, found, converged = starts.copy(), starts.copy(), np.zeros(len(starts), bool)
    open_, pair, pace = np.arange(len(z)), None, np.zeros((len(z), 1))
    for turn in range(_TURNS):
        bend = (z @ by_point).reshape(-1, rows, size)
        half = slopes + bend
        values, jacobian = constants + (half @ z[..., None])[..., 0], half + bend
        if pair is None:
            slack = np.maximum(values, 0.03)
            pair = np.array([slack, np.maximum(weights, 0.01) / slack])
        slack, multiplier = pair
        gap, level = values - slack, (slack * multiplier) @ plain[:, None]
        target = np.maximum(weights, level * (0.5 - 0.495 * pace) + _DONE / 10) / slack
        stiffness = multiplier / slack

        hessian = (jacobian.mT * stiffness[:, None]) @ jacobian
        curves, axes = np.linalg.eigh(hessian - (multiplier @ by_row).reshape(-1, size, size))
        pull = (target - stiffness * gap)[:, None] @ jacobian @ axes
        step = axes @ (pull.mT / (np.abs(curves[..., None]) + 1e-9))
        change = (jacobian @ step)[..., 0] + gap
        changes = np.array([change, target - multiplier - stiffness * change])

        # Slacks and multipliers stay positive, and no step is long.
        length = np.abs(step).max(axis=1)
        shares = 1 / np.maximum((changes / pair).min(axis=2, keepdims=True) / -0.995, 1)
        shares[0] = np.minimum(shares[0], _STRIDE / (length + 1e-300))
        z, pair, pace = z + shares[0] * step[..., 0], pair + shares * changes, shares.min(axis=0)

        done = (np.maximum(level, length**2 * 1e-2) < _DONE)[:, 0]
        if (over := done | (shares[0, :, 0] < 1e-3) | (turn == _TURNS - 1)).any():
            found[open_[over]], converged[open_[over]] = z[over], done[over]
            open_, z, pair, pace = open_[~over], z[~over], pair[:, ~over], pace[~over]
            if not len(open_):
                break
    return found, converged
