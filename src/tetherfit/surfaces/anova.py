"""Sequential analysis of variance, with lack of fit."""

import numpy as np
import pandas as pd
from scipy import special

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.surfaces.regression import Regression


def block_squares(regression: Regression) -> Floats:
    """Each response's sum of squares between blocks."""
    sizes, means = regression.sizes, regression.response_means
    return sizes @ (means - sizes @ means / sizes.sum()) ** 2


def total_squares(regression: Regression) -> Floats:
    """Each response's sum of squares about its mean; NaN if it is constant."""
    within = regression.triangle[:, len(regression.design) :]
    total = block_squares(regression) + (within**2).sum(axis=0)
    return np.where(total > regression.rounding**2, total, np.nan)


def anova_tables(regression: Regression) -> dict[str, pd.DataFrame]:
    """A table for each response. Each source is adjusted for the sources above it."""
    runs, nu = regression.runs, regression.df_resid
    cuts = np.searchsorted(runs.kept, [runs.terms.q, runs.terms.q + runs.terms.pairs])
    linear, crossed, squared = np.split(regression.effects**2, cuts)
    residual = np.where(regression.exact, 0, regression.resid_norms**2)
    pure_df, pure = pure_error(regression)
    pure = np.minimum(pure, residual)

    # source: degrees of freedom, sums of squares, and the source that it is tested against
    sources: dict[str, tuple[int, Floats, str | None]] = {
        "Blocks": (len(runs) - nu - len(runs.kept) - 1, block_squares(regression), "Residual"),
        "Linear": (len(linear), linear.sum(axis=0), "Residual"),
        "Interactions": (len(crossed), crossed.sum(axis=0), "Residual"),
        "Squares": (len(squared), squared.sum(axis=0), "Residual"),
        "Residual": (nu, residual, None),
    }
    if 0 < pure_df < nu:
        sources["Lack of fit"] = (nu - pure_df, residual - pure, "Pure error")
        sources["Pure error"] = (pure_df, pure, None)

    rows = {}
    for source, (df, squares, against) in sources.items():
        error_df, error, _ = sources[against] if against else (0, 0 * squares, None)
        if df:
            ratio = (
                squares / df * error_df / np.where(error > regression.rounding**2, error, np.nan)
            )
            rows[source] = (df, squares, squares / df, ratio, special.fdtrc(df, error_df, ratio))
    return {
        name: pd.DataFrame(
            [(df, *(column[j] for column in columns)) for df, *columns in rows.values()],
            index=pd.Index(list(rows), name="source"),
            columns=["df", "sum_sq", "mean_sq", "F", "pvalue"],
        )
        for j, name in enumerate(runs.responses)
    }


def pure_error(regression: Regression) -> tuple[int, Floats]:
    """What is left when each distinct setting has a mean of its own, and blocks still add."""
    runs = regression.runs
    setting = np.zeros(len(runs), dtype=np.intp)
    for column in runs.settings.T:
        codes, levels = pd.factorize(column.round(12) + 0.0)
        setting = pd.factorize(setting * len(levels) + codes)[0]
    sizes = np.bincount(setting)

    def centred(values: Floats) -> Floats:
        return values - (_sums(setting, values, len(sizes)) / sizes[:, None])[setting]

    resid = centred(runs.values - regression.response_means[runs.blocks])
    df, blocks = len(runs) - len(sizes), len(runs.levels)
    if blocks > 1:
        from scipy import sparse

        counts = sparse.csr_array(
            (np.ones(len(runs)), (runs.blocks, setting)), (blocks, len(sizes))
        )
        # The normal matrix of the block effects, once the settings' means are taken out.
        normal = np.diag(regression.sizes) - ((counts / sizes) @ counts.T).toarray()
        strength, contrasts = np.linalg.eigh(normal)
        seen = strength > 1e-10 * regression.sizes.max()
        contrasts = contrasts[:, seen] / np.sqrt(strength[seen])
        effects = contrasts @ contrasts.T @ _sums(runs.blocks, resid, blocks)
        resid, df = resid - centred(effects[runs.blocks]), df - int(seen.sum())
    return df, (resid**2).sum(axis=0)


def _sums(group: Ints, values: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(group, column, count) for column in values.T])
