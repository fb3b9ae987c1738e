"""Run sheets for central composite and Box-Behnken designs."""

from collections.abc import Mapping
from itertools import combinations, product
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import check_choice, limits_of
from tetherfit.core.names import Names, matching, names_of, place_among
from tetherfit.core.parallel import Seed, generator
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.runs import MAX_FACTORS

KINDS = ("composite", "box-behnken")
AXIAL = ("rotatable", "orthogonal", "face")
_BOX_BEHNKEN_BLOCKS = {3: 1, 4: 3, 5: 2, 6: 2, 7: 2}


def make_design(
    factors: Mapping[str, tuple[float, float]],
    responses: Names | None = None,
    *,
    kind: Literal["composite", "box-behnken"] = "composite",
    blocks: int = 1,
    centers: int | None = None,
    axial: Literal["rotatable", "orthogonal", "face"] | float | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """A sheet of runs that can carry a full quadratic, in natural units and in random order.

    Parameters
    ----------
    factors
        Each factor's low and high level, which are coded ∓1.
    responses
        Names for empty columns, to fill in.
    blocks
        A composite design puts its axial runs in one, and its cube in the rest: 2, 3, 5 or 9 in
        all. A Box-Behnken design has 3 with four factors, or 2 with five to seven.
    centers
        The centre runs in each block. By default there are about six in all.
    axial
        The axial runs' distance, in coded units. By default the design is rotatable or, if it has
        blocks, they are orthogonal to the surface.
    bounds
        What a factor cannot go past; its axial runs are drawn in to suit. By default a factor
        whose levels are not negative has the lower bound zero, which -inf lifts.
    rng
        The seed of the order within each block.

    Returns
    -------
    DataFrame
        The columns are "run", any "block", the factors and the responses. `attrs["notes"]` says
        if a bound changed the design.

    Examples
    --------
    >>> sheet = make_design({"time": (80, 90), "temp": (170, 180)}, "yield")
    >>> len(sheet), sorted(set(sheet["time"]))
    (13, [77.93, 80.0, 85.0, 90.0, 92.07])
    """
    check_choice(kind, "kind", KINDS)
    names, levels, room = _read_factors(factors, bounds)
    outputs = names_of(responses)
    every = ["run", "block", *names, *outputs]
    if twice := [
        name for name in every[2:] if len(matching(name.lower(), [x.lower() for x in every])) > 1
    ]:
        raise InputError(f"The sheet would have two columns {quoted(twice[0])}. Rename one.")
    if not all(
        isinstance(n, Integral) and 1 <= n <= 100
        for n in (blocks, 1 if centers is None else centers)
    ):
        raise InputError("blocks and centers are whole numbers from 1 to 100.")
    centers = centers or (5 if len(names) < 3 and blocks == 1 else max(2, 6 // blocks))

    center, step, notes = levels.mean(axis=0), np.diff(levels, axis=0)[0] / 2, []
    if kind == "composite":
        parts = _cubes(len(names), blocks)
        wanted = _distance(axial, parts, centers, blocks)
        reach = np.minimum(wanted, (np.abs(room - center) / step).min(axis=0))
        notes = [
            f"To keep {name} in its bounds, its axial runs are at ±{short:.3g}, not ±{wanted:.3g}."
            for name, short in zip(names, reach, strict=True)
            if short < wanted - 1e-9
        ]
        star = np.vstack([np.diag(-reach), np.diag(reach)])
        parts = [*parts, star] if blocks > 1 else [np.vstack([*parts, star])]
    elif axial is not None:
        raise InputError("A Box-Behnken design has no axial runs. Leave their distance out.")
    else:
        parts = _box_behnken(len(names), blocks)

    stream = generator(rng)
    parts = [stream.permutation(np.pad(part, ((0, centers), (0, 0)))) for part in parts]
    sheet: dict[str, Any] = {"run": 1 + np.arange(sum(map(len, parts)))}
    if blocks > 1:
        sheet["block"] = np.repeat(1 + np.arange(blocks), list(map(len, parts)))
    for i, (name, coded) in enumerate(zip(names, np.vstack(parts).T, strict=True)):
        sheet[name] = np.clip(_natural(coded, levels[:, i]), *room[:, i])
    table = pd.DataFrame(sheet | dict.fromkeys(outputs, np.nan))
    table.attrs["notes"] = notes
    return table


def _read_factors(factors: Any, bounds: Any) -> tuple[list[str], Floats, Floats]:
    if not isinstance(factors, Mapping) or not 1 <= len(factors) <= MAX_FACTORS:
        raise InputError(
            f'Give 1 to {MAX_FACTORS} factors with their levels, as in {{"time": (80, 90)}}.'
        )
    names = list(map(str, factors))
    levels = np.transpose([limits_of(pair, name) for name, pair in factors.items()])
    room = np.array([np.where(levels[0] >= 0, 0, -np.inf), np.full(len(names), np.inf)])
    if not isinstance(bounds, Mapping | None):
        raise InputError(f'Give bounds by factor, as in {{"{names[0]}": (0, 100)}}.')
    for name, pair in (bounds or {}).items():
        i, ends = place_among(name, names, "factor"), limits_of(pair, name)
        room[:, i] = np.where([end is None for end in pair], room[:, i], ends)
    for name, (low, high), (least, most) in zip(names, levels.T, room.T, strict=True):
        if not -np.inf < low < high < np.inf:
            raise InputError(f"{quoted(name)} needs two different levels, the low one first.")
        if max(-low, high) > 1e100:
            raise InputError(f"The levels of {quoted(name)} are beyond 1e100. Use larger units.")
        if low < least or high > most:
            raise InputError(f"The levels of {quoted(name)} are outside its bounds. Move them in.")
    return names, levels, room


def _natural(coded: Floats, levels: Floats) -> Floats:
    """Axial settings are rounded to three digits of the step, so that they can be set."""
    center, step = levels.mean(), (levels[1] - levels[0]) / 2
    moves = np.round(step * coded, 2 - int(np.floor(np.log10(step))))
    exact = center + np.where(np.isin(coded, (-1, 0, 1)), step * coded, moves)
    return np.round(exact, 11 - int(np.floor(np.log10(np.abs(levels).max()))))


def _cubes(count: int, blocks: int) -> list[Floats]:
    """The smallest fraction of the cube found that keeps all two-factor interactions apart from
    each other and from the blocks.

    A column is a product of some basic columns, written as bits. No product of up to four factors
    may be constant, and no block contrast may be a product of up to two.
    """
    splits = {1: 0, 2: 0, 3: 1, 5: 2, 9: 3}.get(blocks)
    for basic in range(1, min(count, 9) + 1) if splits is not None else ():
        products: list[set[int]] = [{0}, {0}, {0}, {0}]  # of up to 0, 1, 2 and 3 factors
        columns: list[int] = []
        for bits in [
            *(1 << i for i in range(basic)),
            *sorted(range(2**basic), key=lambda b: -b * (count - basic == 1)),
        ]:
            if len(columns) < count and bits not in products[3]:
                columns.append(bits)
                for n in (3, 2, 1):
                    products[n] |= {bits ^ other for other in products[n - 1]}
        contrasts = _contrasts(set(range(2**basic)) - products[2], splits or 0)
        if len(columns) == count and contrasts is not None:
            odd = np.bitwise_count(np.arange(2**basic)[:, None] & [*columns, *contrasts]) % 2
            labels = odd[:, count:] @ 2 ** np.arange(len(contrasts))
            return [2.0 * odd[labels == label, :count] - 1 for label in np.unique(labels)]
    most = [1, 2, 3, 5, 9][: 2 + (count >= 3) + (count >= 5) + (count >= 6)]
    raise InputError(f"A composite design in {count} factors can have {listed(most, 'or')} blocks.")


def _contrasts(free: set[int], count: int) -> list[int] | None:
    """So many columns, all of whose products are `free`."""
    if not count:
        return []
    for first in sorted(free):
        rest = _contrasts(
            {bits for bits in free if bits > first and bits ^ first in free}, count - 1
        )
        if rest is not None:
            return [first, *rest]
    return None


def _distance(axial: Any, cubes: list[Floats], centers: int, blocks: int) -> float:
    corners, count = np.vstack(cubes).shape
    if isinstance(axial, Real) and 0.1 <= float(axial) <= 10:
        return float(axial)
    check_choice(axial, "axial, if not a number from 0.1 to 10,", (None, *AXIAL))
    if count == 1 and axial is None:
        return 2.0  # five even levels
    if (axial or ("orthogonal" if blocks > 1 else "rotatable")) != "orthogonal":
        return 1.0 if axial == "face" else corners**0.25
    if blocks > 1:  # each square has the same mean in every block
        return (len(cubes[0]) * (2 * count + centers) / (2 * (len(cubes[0]) + centers))) ** 0.5
    return (((corners * (corners + 2 * count + centers)) ** 0.5 - corners) / 2) ** 0.5


def _box_behnken(count: int, blocks: int) -> list[Floats]:
    """Small cubes in two factors at a time or, from six factors, in three."""
    if count not in _BOX_BEHNKEN_BLOCKS:
        raise InputError("A Box-Behnken design has 3 to 7 factors. Use a composite design.")
    if blocks not in (choices := sorted({1, _BOX_BEHNKEN_BLOCKS[count]})):
        raise InputError(
            f"A Box-Behnken design in {count} factors can have {listed(choices, 'or')} "
            f"block{'s' * (len(choices) > 1)}. A composite design has other choices."
        )
    triples = [tuple((i + gap) % count for gap in (0, 1, 3)) for i in range(count)]
    parts: dict[Any, list[Floats]] = {}
    for varied in triples if count > 5 else combinations(range(count), 2):
        for signs in product((-1, 1), repeat=len(varied)):
            i, j = varied[:2]
            label = np.prod(signs) if count > 5 else i ^ j if count == 4 else j - i in (1, 4)
            parts.setdefault(blocks > 1 and label, []).append(signs @ np.eye(count)[list(varied)])
    return [np.array(part) for part in parts.values()]
