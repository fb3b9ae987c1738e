"""Linear functions of fitted surfaces, with their uncertainty: the one path to every interval."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from tetherfit.core.inputs import check_alpha
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.least_squares import chunks
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.terms import Terms


class Uncertain(NamedTuple):
    """Values with standard errors and the degrees of freedom of their t distributions."""

    value: Floats
    se: Floats
    df: Floats

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        check_alpha(alpha)
        distinct, place = np.unique(self.df, return_inverse=True)
        half = -special.stdtrit(distinct, alpha / 2)[place] * self.se
        return self.value - half, self.value + half

    def pvalues(self) -> Floats:
        return 2 * special.stdtr(self.df, -np.abs(self.value) / np.where(self.se, self.se, np.nan))


def unite_limits(
    limits: tuple[Floats, Floats], other_limits: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Intervals that cover both kinds. A value that the model fixes keeps its zero width."""
    lower, upper = limits
    is_fixed = lower == upper
    return (
        np.where(is_fixed, lower, np.minimum(lower, other_limits[0])),
        np.where(is_fixed, upper, np.maximum(upper, other_limits[1])),
    )


class BlockVariation(NamedTuple):
    """The covariance factorᵀ·factor between blocks, where `factor` is blocks × responses.

    Its diagonal is the `mean_square` of the block effects, on `df` degrees of freedom, minus their
    sampling variance.
    """

    factor: Floats
    mean_square: Floats
    df: int

    def add_to(self, prediction: Uncertain, is_new_block: Bools) -> Uncertain:
        """Widen the rows of a prediction that are for a new block.

        The reciprocal df are averaged by their shares of the variance. Satterthwaite's rule, which
        squares the shares, covers under 90% with two blocks.
        """
        variance = prediction.se**2 + np.outer(is_new_block, (self.factor**2).sum(axis=0))
        share = np.outer(is_new_block, self.mean_square) / np.where(variance > 0, variance, np.inf)
        share = np.minimum(share, 1)
        df = 1 / (share / self.df + (1 - share) / prediction.df)
        return Uncertain(prediction.value, np.sqrt(variance), np.where(share, df, prediction.df))


@dataclass(frozen=True)
class Surface:
    """One response. Its coefficients' covariance is root·rootᵀ, and the last columns of `root`,
    from `fixed` on, are due to what the responses share."""

    name: str
    regression: Regression
    coefficients: Floats
    root: Floats
    fixed: int

    @property
    def runs(self) -> Runs:
        return self.regression.runs

    @property
    def terms(self) -> Terms:
        return self.runs.terms

    @property
    def squared(self) -> bool:
        """Whether the model has any square."""
        return bool(self.runs.kept[-1] >= self.terms.count - self.terms.q)

    def errors(self, rows: Floats) -> tuple[Floats, Floats]:
        """The standard errors of linear functions of the coefficients, and their df."""
        squares = (rows @ self.root) ** 2
        fixed, moving = squares[:, : self.fixed].sum(axis=1), squares[:, self.fixed :].sum(axis=1)
        return np.sqrt(fixed + moving), _blended_df(self.regression, fixed, moving)

    def df(self, rows: Floats) -> float:
        """The degrees of freedom for testing several such functions at once."""
        return float(1 / np.mean(1 / self.errors(rows)[1]))


def _blended_df(regression: Regression, fixed: Floats, moving: Floats) -> Floats:
    """Satterthwaite's rule, except that the two parts share one estimate of Σ."""
    nu = regression.df_resid or np.nan
    if not moving.any():
        return np.full_like(fixed, nu)
    part = moving / np.where(moving, fixed + moving, 1)
    return 1 / ((1 - part) / nu + part / (nu - len(regression.runs.responses) + 1))


@dataclass(frozen=True)
class Estimates:
    """Coefficients (terms × responses) of responses that were measured on the same runs.

    Their covariance is Σ ⊗ root·rootᵀ plus the outer products of the rows of `drift`, each one
    terms × responses. The block means of the responses are independent of both.
    """

    regression: Regression
    coefficients: Floats
    root: Floats
    drift: Floats

    @classmethod
    def least_squares(cls, regression: Regression) -> Estimates:
        coefficients = regression.inverse @ regression.effects
        return cls(regression, coefficients, regression.inverse, np.empty((0, *coefficients.shape)))

    def combine(self, weights: Floats, which: Ints, terms: Floats, new_run: bool) -> Uncertain:
        """A row for each row of terms: their effect, plus the intercepts mixed by weights[which].

        A row that needs a block in which the responses were never measured is NaN.
        """
        regression = self.regression
        share = np.where(regression.sizes, 1 / np.maximum(regression.sizes, 1), 0)
        unknown = np.where(weights[:, regression.sizes == 0].any(axis=1), np.nan, 0)
        offset = terms - (weights @ regression.term_means + unknown[:, None])[which]
        value = (weights @ regression.response_means)[which] + offset @ self.coefficients

        leverage = (weights**2 @ share)[which] + ((offset @ self.root) ** 2).sum(axis=1)
        fixed = (leverage + new_run)[:, None] * regression.variance
        moving = sum(((offset @ drift) ** 2 for drift in self.drift), np.zeros_like(fixed))
        return Uncertain(value, np.sqrt(fixed + moving), _blended_df(regression, fixed, moving))

    def surfaces(self) -> list[Surface]:
        regression, found = self.regression, []
        for j, name in enumerate(regression.runs.responses):
            root = np.hstack([self.root * np.sqrt(regression.variance[j]), self.drift[..., j].T])
            found.append(
                Surface(name, regression, self.coefficients[:, j], root, self.root.shape[1])
            )
        return found

    def _block_weights(self) -> Floats:
        """A row for each block, and a last for their average."""
        present = self.regression.sizes > 0
        return np.vstack([np.eye(len(present)), present / present.sum()])

    @cached_property
    def block_variation(self) -> BlockVariation:
        """What the shift of a new block adds to the error of predicting it by the average block."""
        regression = self.regression
        is_present = regression.sizes > 0
        block_count = int(is_present.sum())
        factor = np.zeros_like(regression.response_means)
        if block_count < 2:
            return BlockVariation(factor, factor[0], 1)

        term_means = regression.term_means[is_present]
        term_means = term_means - term_means.mean(axis=0)
        deviations = regression.response_means[is_present] - term_means @ self.coefficients
        deviations -= deviations.mean(axis=0)
        df = block_count - 1
        observed = (deviations**2).sum(axis=0) / df
        leverage = np.mean(1 / regression.sizes[is_present])
        leverage += ((term_means @ self.root) ** 2).sum() / df
        sampling = leverage * regression.variance
        sampling += ((term_means @ self.drift) ** 2).sum(axis=(0, 1)) / df
        excess_fraction = np.maximum(observed - sampling, 0) / np.where(observed, observed, 1)
        # The average of the observed blocks is itself off the mean of all blocks.
        inflation = 1 + 1 / block_count
        factor[is_present] = deviations * np.sqrt(inflation * excess_fraction / df)
        return BlockVariation(factor, inflation * observed, df)

    def predict(self, settings: Floats, blocks: Ints, new_run: bool) -> Uncertain:
        """The responses at coded settings. Block -1 is the average of the blocks for the mean
        response, and a new block for a new run."""
        weights, terms, pieces = self._block_weights(), self.regression.runs.terms, []
        for rows in chunks(len(settings)):
            used, which = np.unique(blocks[rows], return_inverse=True)
            pieces.append(self.combine(weights[used], which, terms.at(settings[rows]), new_run))
        prediction = Uncertain(*map(np.concatenate, zip(*pieces, strict=True)))
        if new_run and len(self.regression.sizes) > 1:
            return self.block_variation.add_to(prediction, blocks < 0)
        return prediction

    def drifts(self, settings: Floats, blocks: Ints) -> Floats:
        """What each row of `drift` does to those predictions."""
        means = (self._block_weights() @ self.regression.term_means)[blocks]
        return (self.regression.runs.terms.at(settings) - means) @ self.drift

    def _parameter_rows(self) -> tuple[Floats, Floats]:
        """The weights and terms that give the parameters of `Runs.parameter_names`."""
        blocks = len(self.regression.sizes)
        unit = np.eye(blocks + len(self.coefficients))
        unit[1:blocks, 0] = -1
        return unit[:, :blocks], unit[:, blocks:]

    def parameters(self) -> Uncertain:
        weights, terms = self._parameter_rows()
        return self.combine(weights, np.arange(len(terms)), terms, new_run=False)

    def covariance(self, other: Estimates, sigma: Floats) -> Floats:
        """The covariance of these parameters with another's: response × name × response × name."""
        if other is self:
            weights, offset = self._parameter_offsets()
            unit = np.hstack([weights / np.sqrt(self._sizes()), offset @ self.root])
            drift = (offset @ self.drift).mT
            moving = np.tensordot(drift, drift, axes=(0, 0))
            return np.einsum("jk,ab->jakb", sigma, unit @ unit.T) + moving
        _, mine, theirs = np.intersect1d(
            self.regression.runs.rows, other.regression.runs.rows, return_indices=True
        )
        overlap = sum(
            self._influence(mine[rows]).T @ other._influence(theirs[rows])
            for rows in chunks(len(mine))
        )
        return np.einsum("jk,ab->jakb", sigma, overlap)

    def _sizes(self) -> Ints:
        return np.maximum(self.regression.sizes, 1)

    def _parameter_offsets(self) -> tuple[Floats, Floats]:
        weights, terms = self._parameter_rows()
        return weights, terms - weights @ self.regression.term_means

    def _influence(self, rows: Ints) -> Floats:
        """How much each of these runs' responses adds to each parameter."""
        weights, offset = self._parameter_offsets()
        through_means = (weights / self._sizes()).T[self.regression.runs.blocks[rows]]
        return through_means + self._centred(rows) @ self.root @ (offset @ self.root).T

    def _centred(self, rows: Ints | slice) -> Floats:
        runs = self.regression.runs
        return runs.terms.at(runs.settings[rows]) - self.regression.term_means[runs.blocks[rows]]

    def residuals(self) -> Floats:
        runs, means = self.regression.runs, self.regression.response_means
        explained = [self._centred(rows) @ self.coefficients for rows in chunks(len(runs))]
        return runs.values - means[runs.blocks] - np.concatenate(explained)

    def residualizer(self) -> Callable[[Floats], Floats]:
        """A function from any columns of values at the runs to their least-squares residuals."""
        blocks, basis = self.regression.runs.blocks, self._centred(slice(None)) @ self.root
        members = (blocks[:, None] == np.unique(blocks)) / np.sqrt(self._sizes()[blocks, None])
        basis = np.hstack([basis, members])
        return lambda values: values - basis @ (basis.T @ values)

    def leverage(self) -> Floats:
        runs = self.regression.runs
        own = [((self._centred(rows) @ self.root) ** 2).sum(axis=1) for rows in chunks(len(runs))]
        return 1 / self._sizes()[runs.blocks] + np.concatenate(own)

    def press(self) -> Floats:
        """The squared errors in predicting each run from the rest, by least squares, summed."""
        slack = 1 - self.leverage()
        deleted = self.residuals() / np.where(slack > 1e-10, slack, np.nan)[:, None]
        return (deleted**2).sum(axis=0)
