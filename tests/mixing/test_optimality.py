import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, nnls

import tetherfit as tt

pytestmark = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
least_norm = runpy.run_path(str(Path(__file__).with_name("exact.py")))["least_norm"]


def unmix(values, sources, ratios=(), **options):
    """From arrays, with σ = 1."""
    tracers = [f"t{j}" for j in range(sources.shape[1])]
    processes = {f"p{i}": dict(zip(tracers, row, strict=True)) for i, row in enumerate(ratios)}
    table = pd.DataFrame(sources, [f"s{i}" for i in range(len(sources))], tracers)
    for name in ("allowed", "penalties"):
        if options.get(name) is not None:
            options[name] = pd.DataFrame(options[name], columns=table.index)
    return tt.unmix(
        pd.DataFrame(values, columns=tracers), table, sigma=1, processes=processes, **options
    )


def awkward(rng, count, tracers, samples):
    """Duplicate, collinear or nearly flat sources; samples on their faces, near and far off."""
    sources = rng.normal(size=(count, tracers)) * np.logspace(0, -rng.choice([0, 3]), tracers)
    sources = sources @ np.linalg.qr(rng.normal(size=(tracers, tracers)))[0]
    for _ in range(rng.integers(3) * (count > 3)):
        (i, j, k), share = rng.permutation(count)[:3], rng.choice([0, 0.5, 0.3, 2])
        sources[i] = share * sources[j] + (1 - share) * sources[k]
    shares = rng.random((samples, count)) * (rng.random((samples, count)) < 0.5)
    shares[np.arange(samples), rng.integers(count, size=samples)] += 0.1
    values = shares / shares.sum(axis=1, keepdims=True) @ sources
    values += rng.normal(size=values.shape) * rng.choice([0, 1e-9, 0.03, 1, 1e5], (samples, 1))
    values[:, 1:][rng.random((samples, tracers - 1)) < 0.15] = np.nan
    return values, sources


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_is_optimal_and_as_good_as_nnls(seed):
    rng = np.random.default_rng(seed)
    count, tracers = (rng.integers(2, 13), rng.integers(1, 8)) if seed else (40, 30)
    values, sources = awkward(rng, count, tracers, 80)
    ratios = rng.normal(size=(rng.choice([0, 0, 2]), tracers))
    allowed = rng.random((80, count)) < (0.7 if seed % 3 == 1 else 1)
    allowed[:, 0] = True
    penalties = rng.random((80, count)) * (rng.random((80, count)) < 0.4) * (seed % 4 == 2)
    mix = unmix(
        values, sources, ratios, allowed=allowed, penalties=penalties if seed % 4 == 2 else None
    )

    found, mass = np.hstack([mix.fractions, mix.amounts]), np.arange(count + len(ratios)) < count
    assert (found >= 0).all()
    assert not found[:, :count][~allowed].any()
    assert np.abs(found @ mass - 1).max() < 1e-15 * count
    for i, (z, sample) in enumerate(zip(found, values, strict=True)):
        has, usable = ~np.isnan(sample), np.append(allowed[i], np.ones(len(ratios), bool))
        center = sources.mean(axis=0)
        rows = np.vstack([sources - center, ratios]).T[has]
        matrix = np.vstack([rows, np.eye(count, len(z)) * penalties[i, :, None]])[:, usable]
        target, z, ones = (
            np.append((sample - center)[has], np.zeros(count)),
            z[usable],
            mass[usable],
        )
        size = np.linalg.norm(matrix)
        reach = size * z.sum() + np.linalg.norm(target)

        slopes = matrix.T @ (matrix @ z - target)
        slopes -= ones * (slopes @ (z * ones))
        assert np.where(z > 0, np.abs(slopes), -slopes).max() <= 1e-11 * size * reach
        u = nnls(
            np.vstack([(matrix - np.outer(target, ones)) / reach, ones]),
            np.eye(len(target) + 1)[-1],
            maxiter=2000,
        )[0]
        least = np.linalg.norm(matrix @ u / (u @ ones) - target)
        assert np.sqrt(mix.cost[i]) == pytest.approx(least, abs=1e-11 * reach)


@pytest.mark.parametrize("route", ["pivoting", "descent"])
@pytest.mark.parametrize("seed", range(25))
def test_ties_go_to_the_least_norm_as_in_exact_arithmetic(seed, route):
    rng = np.random.default_rng(seed)
    count, tracers, soft = int(rng.integers(3, 7)), rng.integers(1, 4), seed % 5 == 0
    sources = rng.integers(-3, 4, (count, tracers)) * 2.0 ** -rng.integers(0, 10, tracers)
    sources[-1] -= sources.sum(axis=0)
    ratios = rng.integers(1, 3, (seed % 2, tracers)) * 1.0
    values = rng.multinomial(8, rng.dirichlet(np.full(count, 0.4)), 5) / 8 @ sources
    values += (
        rng.integers(-4, 5, values.shape) * rng.choice([0, 0.25], (5, 1)) * sources.max(axis=0)
    )
    penalties = np.zeros((5, count)) if route == "descent" else None
    mix = unmix(values, sources, ratios, penalties=penalties, mass_weight=2 if soft else None)

    matrix = np.vstack(
        [np.vstack([sources, ratios]).T, 2 * soft * (np.arange(count + len(ratios)) < count)]
    )
    exact = [least_norm(matrix, np.append(row, 2 * soft), count, not soft) for row in values]
    assert_allclose(np.hstack([mix.fractions, mix.amounts]), exact, atol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_ranges_and_ties_are_those_of_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    sources = np.vstack([rng.integers(-3, 4, (6, 3)), [4, 4, 4]]) * 1.0
    ratios = np.array([[1.0, -2, 0]])[: seed % 2]
    values = rng.multinomial(3, np.full(7, 1 / 7), 6) / 3 @ sources + [
        [0],
        [0],
        [0],
        [0.1],
        [0.5],
        [9],
    ]
    mix = unmix(values, sources, ratios, groups={"pair": ["s0", "s1"]})
    found = mix.ranges(["s2", "pair", *mix.amounts]).to_numpy()

    unit = np.eye(7 + len(ratios))
    rows = np.vstack([np.vstack([sources, ratios]).T, unit[:7].sum(axis=0)])
    for i, z in enumerate(np.hstack([mix.fractions, mix.amounts])):
        sums = [unit[2], unit[0] + unit[1], *unit[7:]]
        limits = [s * linprog(s * c, A_eq=rows, b_eq=rows @ z).fun for c in sums for s in (1, -1)]
        assert_allclose(found[i], limits, atol=1e-8)
    widths = np.ptp(mix.ranges(list(mix.fractions)).to_numpy().reshape(6, 7, 2), axis=2)
    assert (mix.unique == (widths.max(axis=1) < 1e-8)).all()


def test_many_samples_get_what_each_gets_alone(rng):
    values, sources = awkward(rng, 8, 5, 20_000)
    whole, rows = unmix(values, sources), rng.permutation(20_000)[:300]
    order = rng.permutation(8)
    for part in np.split(rows, [1, 8, 100]):
        other = unmix(values[part], sources[order])
        assert_allclose(other.fractions, whole.fractions.to_numpy()[part][:, order], atol=1e-8)
