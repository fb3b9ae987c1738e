"""Designs, and simulated experiments on them whose true surfaces are known."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

import tetherfit as tt

MODELS = ("axes", "center", "axes+center", "axes+eigenvalue_ratios", "shape")
# The other models. `options` turns each name into arguments.
MORE_MODELS = (
    *("eigenvalues", "eigenvalue_ratios", "center+eigenvalues", "center+eigenvalue_ratios"),
    *("axes+eigenvalues", "axes+center+eigenvalues", "one axis", "one axis+center"),
    *("rising", "stationary", "rising+plane", "stationary+plane", "rising+axes"),
    *("stationary+center", "fixed axes", "fixed center", "fixed axis", "fixed axis+rising"),
    *("fixed axes+center", "fixed center+axes", "fixed axes+eigenvalue_ratios"),
    *("fixed center+eigenvalues", "fixed center+shape"),
)


def given_axes(q):
    return np.linalg.qr(np.random.default_rng(q).normal(size=(q, q)))[0]


def options(model, q):
    """The arguments of `fit_surfaces` for a model's name. A plane is a ridge of two dimensions."""
    parts = (model or "").split("+")
    special = {
        "one axis": {"n_axes": 1},
        "rising": {"ridge": "rising"},
        "stationary": {"ridge": "stationary"},
        "plane": {"ridge_dim": 2},
        "fixed axes": {"fixed_axes": list(given_axes(q).T)},
        "fixed axis": {"fixed_axes": list(given_axes(q).T[:1])},
        "fixed center": {"fixed_center": np.linspace(-0.3, 0.4, q)},
    }
    chosen = {key: value for part in parts for key, value in special.get(part, {}).items()}
    return chosen | {"share": [part for part in parts if part not in special]}


@dataclass(frozen=True)
class Design:
    name: str
    settings: np.ndarray
    blocks: np.ndarray


def _cube(q):
    return np.array(list(product([-1.0, 1.0], repeat=q)))


def composite(q, centers, half=False):
    """A rotatable central composite design; past six factors, on q² corners of the cube."""
    cube = _cube(q)
    if half:
        cube = cube[cube.prod(axis=1) > 0]
    if q > 6:
        cube = cube[np.random.default_rng(q).choice(len(cube), q * q, replace=False)]
    axial = len(cube) ** 0.25 * np.eye(q)
    settings = np.vstack([cube, axial, -axial, np.zeros((centers, q))])
    return Design(f"composite, {len(settings)} runs", settings, np.zeros(len(settings), dtype=int))


def box_behnken():
    unit = np.eye(3)
    edges = [a * unit[i] + b * unit[j] for i, j in combinations(range(3), 2) for a, b in _cube(2)]
    return Design("Box-Behnken, 15 runs", np.vstack([edges, np.zeros((3, 3))]), np.zeros(15, int))


def blocked_composite():
    """The size of the paper's example: two cubes, six faces and six centres, in blocks of four."""
    cube, unit = _cube(3), np.eye(3)
    halves = [cube[cube.prod(axis=1) == sign] for sign in (1, -1, 1, -1)]
    stars = [[axis, -axis, 0 * axis, 0 * axis] for axis in unit]
    return Design("7 blocks, 28 runs", np.vstack([*halves, *stars]), np.arange(28) // 4)


@dataclass(frozen=True)
class Experiment:
    """Simulated runs, and the true coefficients (terms × responses, without the constant)."""

    design: Design
    runs: pd.DataFrame
    columns: dict
    coefficients: np.ndarray
    mixing: np.ndarray  # errors are standard normal rows times this

    def fit(self, model=None, **more):
        chosen = options(model, self.design.settings.shape[1])
        return tt.fit_surfaces(self.runs, **self.columns, **chosen, **more)


def quadratic_terms(x):
    i, j = np.triu_indices(x.shape[1], 1)
    return np.hstack([x, x[:, i] * x[:, j], x**2])


def true_coefficients(rng, q, p, share):
    """Surfaces that meet the model named by `share`, and nothing more.

    Eigenvalues are about 1 to 2 apart and at least 0.75 from zero, so a noise of 0.1 leaves the
    curvature well determined. Stationary points scatter about the centre with an SD of 0.5.
    """
    parts = (share or "").replace("shape", "axes+center+eigenvalue_ratios").split("+")
    chosen = options(share, q)
    levels = np.array([(1 + h // 2) * (-1) ** h for h in range(q)], dtype=float)

    def draw(part, make):
        return [make()] * p if part in parts else [make() for _ in range(p)]

    axes = draw("axes", lambda: np.linalg.qr(rng.normal(size=(q, q)))[0])
    centers = draw("center", lambda: rng.normal(scale=0.5, size=q))
    shared_values = "eigenvalues" if "eigenvalues" in parts else "eigenvalue_ratios"
    ratios = draw(shared_values, lambda: rng.permutation(levels) + rng.uniform(-0.25, 0.25, q))

    flat = chosen.get("ridge_dim", int("ridge" in chosen))
    given = np.reshape(chosen.get("fixed_axes", []), (-1, q)).T
    if lead := max(flat + chosen.get("n_axes", 0), given.shape[1]):
        common = np.hstack([given, axes[0]])[:, :lead]
        axes = [np.linalg.qr(np.hstack([common, own[:, ::-1]]))[0] for own in axes]
    signed = shared_values not in parts or "axes" in parts or "fixed axes" in parts
    columns = []
    for rotation, center, eigenvalues in zip(axes, centers, ratios, strict=True):
        scale = rng.choice([-1, 1]) * rng.uniform(1, 1.5)
        scale = 1 if "eigenvalues" in parts else scale if signed else abs(scale)
        curvature = scale * (rotation * eigenvalues * (np.arange(q) >= flat)) @ rotation.T
        slopes = -2 * curvature @ chosen.get("fixed_center", center)
        if "rising" in parts:
            slopes += rotation[:, :flat] @ rng.normal(size=flat)
        crossed = 2 * curvature[np.triu_indices(q, 1)]
        columns.append([*slopes, *crossed, *curvature.diagonal()])
    return np.array(columns).T


def simulate(rng, design, p, share, noise):
    """An experiment with normal errors of SD `noise`, correlated 0.5 between responses."""
    n, q = design.settings.shape
    coefficients = true_coefficients(rng, q, p, share)
    mixing = noise * np.linalg.cholesky(0.5 + 0.5 * np.eye(p)).T
    values = quadratic_terms(design.settings) @ coefficients + rng.normal(size=(n, p)) @ mixing
    factors, responses = [f"x{i + 1}" for i in range(q)], [f"y{j + 1}" for j in range(p)]
    columns = {"factors": factors, "responses": responses}
    if design.blocks.any():
        shifts = rng.normal(size=(design.blocks.max() + 1, p))
        values += (shifts - shifts.mean(axis=0))[design.blocks]
        columns["block"] = "day"
    table = dict(zip(factors + responses, np.hstack([design.settings, values]).T, strict=True))
    runs = pd.DataFrame(table | {"day": design.blocks + 1})
    return Experiment(design, runs, columns, coefficients, mixing)
