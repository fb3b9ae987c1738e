"""The coverage of the 95% intervals of response surfaces, in clear, weak and degenerate cases."""

import numpy as np
import pandas as pd
from scipy import special

import tetherfit as tt
from benchmarks.experiments import (
    MODELS,
    Design,
    blocked_composite,
    box_behnken,
    composite,
    quadratic_terms,
    simulate,
)
from benchmarks.simulation import is_covered, print_header, print_row, print_tables
from tetherfit.surfaces.terms import terms_of

# Eigenvalues in units of the noise. With three factors their standard error is about 0.27.
SPECTRA = (
    (-2, -4, -6),
    (-2, -2.5, -3),
    (-2, -2, -3),
    (-2, -2, -2),
    (0, -3, -6),
    (0, 0, -6),
    (0, 0, 0),
    (-2, -2),
    (-2, -2, -2, -2),
    (-2, -2, -2.7, -2.7),
    (0, 0, 0, 0, 0, 0),
)
STRUCTURES = (*MODELS, "rising", "stationary", "stationary+center", "rising+plane", "one axis")
STRUCTURE_DESIGNS = ((composite(2, 5), 2), (box_behnken(), 3), (blocked_composite(), 3))
# The eigenvalues are of size 1 to 3, so these run from a clear surface to a flat one.
STRUCTURE_NOISES = (0.1, 1.0, 3.0, 100.0)
TWO_BLOCKS = Design(
    "2 blocks, 14 runs", composite(2, 6).settings, np.repeat([0, 1, 0, 1], [4, 4, 3, 3])
)
THREE_BLOCKS = Design(
    "3 blocks, 45 runs", np.tile(box_behnken().settings, (3, 1)), np.arange(45) // 15
)
BLOCK_SDS = (0, 1, 2, 5, 20)
# The center and step of a factor whose settings are recorded as measured.
PLANNED_LEVELS = ((170, 10), (1.2, 0.5), (150, 12), (433.15, 10), (47.37, 6.283))


def check_shape_coverage(fit, coefficients):
    """For the first response: its axes, stationary region, three paths, and ranked eigenvalues."""
    factor_count = len(fit.factors)
    name = fit.responses[0]
    curvature = terms_of(factor_count).curvature(coefficients)
    eigenvalues, axes = (part[..., ::-1] for part in np.linalg.eigh(curvature))
    ranks = np.argsort(np.argsort(-fit.eigenvalues.iloc[0].to_numpy()))

    # An axis of a repeated eigenvalue is any direction in its eigenspace.
    is_tied = np.isclose(eigenvalues[:, None], eigenvalues[ranks])
    cosines = np.linalg.norm(axes.T @ fit.axes[name].to_numpy() * is_tied, axis=0)
    angles = np.degrees(np.arccos(np.minimum(cosines, 1)))
    cones = fit.axis_intervals().loc[name, "angle"].to_numpy()[::factor_count]
    paths = [fit.ridge_path(name, [1.5]), fit.steepest_path(name, [1.5])]
    region = True
    if not fit.stationary_point.iloc[0].isna().any():
        point = np.linalg.lstsq(-2 * curvature, coefficients[:factor_count], rcond=1e-9)[0]
        region = fit.stationary_region(name).contains(dict(zip(fit.factors, point, strict=True)))
        region = region.item()
        paths.append(fit.canonical_path(name, [1.0]))
    rows = np.vstack([paths[0], paths[1], paths[-1]])
    heights = quadratic_terms(rows[:, :factor_count]) @ coefficients

    intervals = fit.eigenvalue_intervals().loc[name]
    is_estimated = intervals["se"].to_numpy() > 0
    covered = is_covered(eigenvalues[ranks], intervals["lower"], intervals["upper"])
    return [
        (angles <= cones + 1e-4).mean(),
        region,
        *is_covered(heights, rows[:, -2], rows[:, -1]),
        *(covered | ~is_estimated)[np.argsort(ranks)],
    ]


def run_spectrum_trial(spectrum, index):
    """Whether the verdict is wrong, and then `check_shape_coverage`."""
    rng = np.random.default_rng([99, index])
    factor_count = len(spectrum)
    settings = composite(factor_count, 6, half=factor_count > 4).settings
    axes = np.linalg.qr(rng.normal(size=(factor_count, factor_count)))[0]
    curvature = axes * spectrum @ axes.T
    # With the stationary point at the center, noise alone decides the direction of a path.
    slopes = -2 * curvature @ rng.normal(0, 0.5 * (index % 2), factor_count)
    interactions = 2 * curvature[np.triu_indices(factor_count, 1)]
    truth = np.concatenate([slopes, interactions, curvature.diagonal()])
    runs = pd.DataFrame(settings).add_prefix("x")
    response = quadratic_terms(settings) @ truth + rng.normal(size=len(runs))
    fit = tt.fit_surfaces(runs.assign(y=response), runs.columns, "y")

    correct_verdicts = {"cannot tell"}
    if min(spectrum) < 0:
        correct_verdicts.add("maximum" if max(spectrum) < 0 else "ridge")
    return [fit.verdict().item() not in correct_verdicts, *check_shape_coverage(fit, truth)]


def run_structure_trial(case, model, noise, index):
    """Coverage of the mean and of a new run, then `check_shape_coverage`, then each term's."""
    design, response_count = STRUCTURE_DESIGNS[case]
    rng = np.random.default_rng([case, STRUCTURES.index(model), index])
    experiment = simulate(rng, design, response_count, model, noise)
    try:
        fit = experiment.fit(model)
    except tt.FitError:
        return None
    truth = experiment.coefficients
    limits = fit.conf_int().to_numpy().reshape(response_count, -1, 2)[:, -len(truth) :].T

    point = rng.uniform(-1, 1, size=(1, len(fit.factors)))
    settings = dict(zip(fit.factors, point[0], strict=True))
    mean = (quadratic_terms(point) @ truth)[0]
    new_run = mean + rng.normal(size=response_count) @ experiment.mixing
    if fit.block is not None:
        new_run += rng.normal(size=response_count)
    predictions = []
    for interval, value in (("confidence", mean), ("prediction", new_run)):
        table = fit.predict(settings, interval=interval).to_numpy().reshape(response_count, 4)
        predictions.append(is_covered(value, table[:, 2], table[:, 3]).mean())
    terms = is_covered(truth, *limits).mean(axis=1)
    return [*predictions, *check_shape_coverage(fit, truth[:, 0]), *terms]


def run_block_trial(design, block_sd, index):
    """The exact probability that the interval holds a run in a new block."""
    rng = np.random.default_rng([97, index])
    runs = pd.DataFrame(design.settings).add_prefix("x")
    shifts = rng.normal(0, block_sd, design.blocks.max() + 1)[design.blocks]
    table = runs.assign(y=shifts + rng.normal(size=len(runs)), day=design.blocks)
    fit = tt.fit_surfaces(table, runs.columns, "y", block="day")
    limits = fit.predict(dict.fromkeys(runs.columns, 0.5), interval="prediction").iloc[0, 2:]
    return np.diff(special.ndtr(limits.to_numpy() / np.hypot(1, block_sd))).item()


def run_coding_trial(levels, index):
    """Whether the coding is asked for, and whether a true shared-axes model is rejected."""
    rng = np.random.default_rng([96, index])
    planned = composite(3, 6)
    settings = planned.settings + rng.normal(0, 0.03, (len(planned.settings), 1)) * [1, 0, 0]
    experiment = simulate(rng, Design("measured", settings, planned.blocks), 2, "axes", 0.1)
    runs = experiment.runs.assign(x1=levels[0] + levels[1] * settings[:, 0])
    try:
        fit = tt.fit_surfaces(runs, **experiment.columns, share="axes")
    except tt.InputError:
        return [True, False]
    return [False, fit.test().rejected]


def print_spectra(average):
    print_header("True eigenvalues", "Each covered", "Axes", "Region", "Paths", "Wrong verdict")
    for spectrum in SPECTRA:
        wrong, axes, region, *rest = average(run_spectrum_trial, spectrum)
        paths = ", ".join(f"{value:.1f}" for value in rest[:3])
        eigenvalues = ", ".join(f"{value:.1f}" for value in rest[3:])
        print_row(", ".join(map(str, spectrum)), eigenvalues, axes, region, paths, wrong)


def print_structures(average):
    """Each cell is the lowest coverage over the designs, and over the terms, ranks or paths."""
    print_header(
        *("Model", "Noise", "Coefficients", "Mean", "New run"),
        *("Eigenvalues", "Axes", "Region", "Paths"),
    )
    for model in STRUCTURES:
        for noise in STRUCTURE_NOISES:
            rows = []
            for case, (design, _) in enumerate(STRUCTURE_DESIGNS):
                factor_count = design.settings.shape[1]
                if factor_count < 3 and model in ("rising+plane", "one axis"):
                    continue
                mean, new_run, axes, region, *rest = average(
                    run_structure_trial, case, model, noise
                )
                paths, eigenvalues, terms = map(min, np.split(rest, [3, 3 + factor_count]))
                rows.append([terms, mean, new_run, eigenvalues, axes, region, paths])
            print_row(model, f"{noise:g}", *np.min(rows, axis=0))


def print_blocks(average):
    print_header("Design", *(f"Block SD {block_sd}" for block_sd in BLOCK_SDS))
    for design in (TWO_BLOCKS, THREE_BLOCKS, blocked_composite()):
        print_row(design.name, *(average(run_block_trial, design, sd) for sd in BLOCK_SDS))


def print_codings(average):
    print_header("Planned center and step", "Coding asked for", "Rejected")
    for levels in PLANNED_LEVELS:
        print_row("{} ± {}".format(*levels), *average(run_coding_trial, levels))


if __name__ == "__main__":
    print_tables(
        __doc__,
        {
            "spectra": print_spectra,
            "structures": print_structures,
            "blocks": print_blocks,
            "codings": print_codings,
        },
    )
