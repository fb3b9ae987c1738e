"""The estimates of all responses, which missing values may have split into groups."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.surfaces.anova import total_squares
from tetherfit.surfaces.estimates import Estimates, Surface, Uncertain


class Groups:
    """A group is the responses with the same runs and terms. Answers come by response."""

    def __init__(self, responses: tuple[str, ...], members: list[Estimates]) -> None:
        self.members = members
        self._places: list[Ints] = [
            np.array([responses.index(name) for name in group.regression.runs.responses])
            for group in members
        ]
        self.order = np.argsort(np.concatenate(self._places))

    def each[T](self, value: Callable[[Estimates], T]) -> list[T]:
        """For each response, one value that holds for its whole group."""
        values = [value(group) for group in self.members]
        by_group = [item for item, place in zip(values, self._places, strict=True) for _ in place]
        return [by_group[i] for i in self.order]

    def joined(self, values: Callable[[Estimates], Floats]) -> Floats:
        """The groups' arrays, whose last axis is by response, as one."""
        return np.concatenate([values(group) for group in self.members], axis=-1)[..., self.order]

    def uncertain(self, values: Callable[[Estimates], Uncertain]) -> Uncertain:
        return Uncertain(*self.joined(lambda group: np.stack(values(group))))

    def predict(self, coded: Floats, blocks: Ints, new_run: bool = False) -> Uncertain:
        return self.uncertain(lambda group: group.predict(coded, blocks, new_run))

    @cached_property
    def parameters(self) -> Uncertain:
        return self.uncertain(Estimates.parameters)

    @property
    def total_squares(self) -> Floats:
        return self.joined(lambda group: total_squares(group.regression))

    @cached_property
    def surfaces(self) -> list[Surface]:
        by_group = [surface for group in self.members for surface in group.surfaces()]
        return [by_group[i] for i in self.order]

    def by_run(self, values: Callable[[Estimates], Floats], rows: int) -> Floats:
        """Arrays that end in runs × responses, for a table of so many rows; NaN where unused."""

        def spread(group: Estimates) -> Floats:
            own = values(group)
            whole = np.full((*own.shape[:-2], rows, own.shape[-1]), np.nan)
            whole[..., group.regression.runs.rows, :] = own
            return whole

        return self.joined(spread)

    def covariance(self, sigma: Floats) -> Floats:
        """The covariance of all parameters, response by response, for an error covariance Σ."""
        unknown = np.isnan(self.parameters.se.T)
        terms = np.arange(unknown.shape[1])
        covariance = np.empty(2 * unknown.shape)
        for one, rows in zip(self.members, self._places, strict=True):
            for other, columns in zip(self.members, self._places, strict=True):
                part = one.covariance(other, sigma[np.ix_(rows, columns)])
                covariance[np.ix_(rows, terms, columns, terms)] = part
        covariance[unknown], covariance[:, :, unknown] = np.nan, np.nan
        return covariance.reshape(unknown.size, unknown.size)
