"""The quick way: all samples change their sets of columns at once, through a cache of maps."""

import numpy as np

from tetherfit.solvers.arrays import Bools, Ints
from tetherfit.solvers.blends.faces import ZERO, solve_faces
from tetherfit.solvers.blends.problem import Answer, Blends, products

_SLOTS = 20  # the bits of a hash


class Maps:
    """The map from a target to its levels, for each pair of a matrix and a set that has been met.

    A set is the bits of an integer, and a key has the matrix's number above them.
    """

    def __init__(self, blends: Blends) -> None:
        self._blends, self._places = blends, dict[int, int]()
        self._slots = np.zeros(2**_SLOTS, np.intp)
        self.powers = 2.0 ** np.arange(blends.width)
        self.keys, self.swaps = np.full((2, 1), -1)
        self.slack, self.scales = np.zeros(1, bool), np.zeros((1, blends.width))
        self.matrices = np.zeros((1, blends.targets.shape[1], blends.width))

    def __len__(self) -> int:
        return len(self._places)

    def bits(self, marks: Bools) -> Ints:
        return (marks @ self.powers).astype(np.intp)

    def find(self, keys: Ints) -> Ints:
        """Where the maps are. A table of hashes knows nearly all, and a dict the rest."""
        slots = (keys * -0x61C8864680B583EB >> 64 - _SLOTS) & 2**_SLOTS - 1
        places = self._slots.take(slots)
        if (missed := np.flatnonzero(self.keys.take(places) != keys)).size:
            distinct, inverse = np.unique(keys[missed], return_inverse=True)
            before, known = len(self), self._places
            found = np.array([known.setdefault(key, len(known)) for key in distinct.tolist()])
            if len(self) > before:
                self._add(distinct[found >= before])
            places[missed] = self._slots[slots[missed]] = found[inverse]
        return places

    def _add(self, keys: Ints) -> None:
        width = self._blends.width
        faces = solve_faces(self._blends, keys >> width, keys[:, None] >> np.arange(width) & 1 == 1)
        new = {"keys": keys, "swaps": self.bits(faces.swaps), "slack": faces.slack}
        for name, part in (new | {"scales": faces.scales, "matrices": faces.levels.mT}).items():
            whole = getattr(self, name)
            if len(whole) < len(self):
                whole = np.resize(whole, (2 * len(self), *whole.shape[1:]))
                setattr(self, name, whole)
            whole[len(self) - len(keys) : len(self)] = part


def pivot(blends: Blends, maps: Maps) -> tuple[Answer, Ints]:
    """An answer, and the samples for which it is none.

    From the set of all columns, each turn brings in or takes out the one with the lowest level.
    That rarely goes round in circles. It stops early if the samples share too few of their sets.
    """
    n, targets, usable = blends.width, blends.targets, blends.allowed
    allowed = 2**n - 1 if usable is None else maps.bits(usable)
    keys, budget = blends.which << n | allowed, len(maps) + 2 * len(blends) + 200
    final, open_ = np.empty(len(blends), np.intp), np.arange(len(blends))
    for _ in range(8 + 2 * n):
        final[open_] = places = maps.find(keys)
        levels = products(targets, maps.matrices, places)
        if usable is not None:
            levels *= usable.take(open_, axis=0)
        worst = levels.argmin(axis=1)
        going = np.flatnonzero(levels.take(np.arange(0, levels.size, n) + worst) < -ZERO)
        keys, open_ = (keys ^ 1 << worst).take(going), open_.take(going)
        if not len(open_) or len(maps) > budget:
            break
        targets = targets.take(going, axis=0)

    z = products(blends.targets, maps.matrices, final) * maps.scales.take(final, axis=0)
    used = np.bitwise_count(maps.keys.take(final) & 2**n - 1).astype(np.intp)
    loose = maps.slack.take(final) | (maps.swaps.take(final) & allowed != 0)
    return Answer(blends.feasible(z), used, loose), np.union1d(open_, blends.failing(z))
