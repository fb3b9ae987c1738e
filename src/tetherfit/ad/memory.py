"""NumPy's views and assignment, on top of values and derivatives that never change.

An array that is written to becomes a patchwork. Each write is kept as a piece, and an integer array
of cells says which entry of which piece is current at each place. A view of the array is the same
view of its cells, so NumPy itself settles what is shared. A write costs only its own size, and a
read puts together only the pieces under it. No store needs to know of any of this.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, reshaped
from tetherfit.ad.maps import positions

# A cell holds its piece's number above this many bits, and its place in the piece below.
_BITS = 36
_PLACE = (1 << _BITS) - 1


class Memory:
    """What an array and all its views have in common."""

    def __init__(self, first: Array, layout: Array) -> None:
        self.pieces = [first]
        self.layout = layout  # the array's first value, whose order in memory the cells copy
        self.cells: Array = None  # until the first write
        self.shared = False
        self.version: float = 0
        self._held = layout.size

    def open(self) -> None:
        """Make the cells."""
        if self.cells is None:
            self.cells = np.empty_like(self.layout, np.intp)
            self.cells[...] = positions(self.layout.shape)

    def share(self, split: Callable[[Array], Array]) -> None:
        """Turn the cells into the entries themselves, as objects that NumPy can be handed."""
        if not self.shared:
            entries = split(self.pieces[0] if self.cells is None else self.read(self.cells))
            self.cells = np.empty_like(self.layout, object)
            self.cells[...] = entries
            # NumPy can now write without telling us, so no window may take itself to be current.
            self.shared, self.pieces, self.version = True, [], np.nan

    def write(self, cells: Array, key: Any, piece: Array) -> None:
        self._place(cells, key, piece)
        self.version += 1

    def read(self, cells: Array) -> Array:
        """The current entries at some cells."""
        if not cells.ndim:
            cell = int(cells)
            piece = self.pieces[cell >> _BITS]
            if piece.ndim == 1:
                return piece[cell & _PLACE]
            return piece[np.unravel_index(cell & _PLACE, piece.shape)] if piece.ndim else piece
        if not cells.size:
            return np.take(self.pieces[0], cells)
        owners, places = cells >> _BITS, cells & _PLACE
        flat = owners.ravel()
        (changes,) = (flat[1:] != flat[:-1]).nonzero()
        if not changes.size:
            return _take(self.pieces[flat[0]], places)

        used = np.unique(np.append(flat[changes], flat[-1]))
        pieces = [self.pieces[owner] for owner in used.tolist()]
        sizes = np.array([piece.size for piece in pieces])
        for large in np.flatnonzero(sizes > 2 * cells.size):
            under = owners == used[large]
            pieces[large] = np.take(pieces[large], places[under])
            sizes[large] = pieces[large].size
            places[under] = np.arange(sizes[large])
        places += (np.cumsum(sizes) - sizes)[np.searchsorted(used, owners)]
        whole = _take(np.concatenate(pieces, axis=None), places)
        if cells.flags.writeable and (cells is self.cells or cells.base is self.cells):
            self._place(cells, ..., whole)  # so that the next read finds one piece
        return whole

    def _place(self, cells: Array, key: Any, piece: Array) -> None:
        if cells is self.cells and key is ... and piece.shape == cells.shape:
            self.pieces, self._held = [], 0
        label = len(self.pieces) << _BITS
        cells[key] = label + positions(piece.shape) if piece.shape else label
        self.pieces.append(piece)
        self._held += piece.size
        if self._held > 8 * self.cells.size + 256:  # let go of what has been overwritten
            self._held = 0
            self._place(self.cells, ..., self.read(self.cells))


class Window:
    """One array's view of a memory: how its cells derive from those of its parent."""

    __slots__ = ("_cells", "_objects", "_root", "memory", "move", "parent", "part", "seen")

    def __init__(
        self,
        memory: Memory,
        parent: Window | None = None,
        move: Callable[[Array], Array] | None = None,
    ) -> None:
        self.memory, self.parent, self.move = memory, parent, move
        self.seen: Any = memory.version  # the state of the memory that the array's value reflects
        # np.real or np.imag, if the array is that part of complex entries.
        self.part: Callable[[Array], Array] | None = parent.part if parent else None
        self._root: Array = None
        self._cells: Array = None
        self._objects: Array = None  # what a shared memory held when last read

    def catch_up(self, like: Array) -> Array | None:
        """This array's current entries, or None if they have not changed."""
        cells = self.cells()
        if self.memory.shared:
            # The bytes of an array of objects are their addresses.
            if self._objects is not None and self._objects.tobytes() == cells.tobytes():
                return None
            self._objects = cells.copy()
        entries = self.read(cells, like)
        self.seen = self.memory.version
        return entries

    def read(self, cells: Array, like: Array) -> Array:
        """The dual at some of this array's cells."""
        entries = np.asarray(cells, like=like) if self.memory.shared else self.memory.read(cells)
        if type(cells) is np.ndarray and not cells.ndim:
            entries = entries[...]
        return entries if self.part is None else self.part(entries)

    def cells(self) -> Array:
        """This array's cells. The memory must be open."""
        root = self.memory.cells
        if self.parent is None:
            return root
        window: Any = self
        behind = []
        while window.parent is not None and window._root is not root:
            behind.append(window)
            window = window.parent
        cells = root if window.parent is None else window._cells
        for window in reversed(behind):
            cells = window.move(cells)
            window._root, window._cells = root, cells
        return cells


def _take(piece: Array, places: Array) -> Array:
    if places.size == piece.size and (places.ravel() == np.arange(piece.size)).all():
        return reshaped(piece, places.shape)
    return np.take(piece, places)
