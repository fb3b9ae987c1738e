import numpy as np
import pytest

from tetherfit.solvers.subspace import VolumeRatio
from tetherfit.surfaces.frames import Frames
from tetherfit.surfaces.geometry import CommonAxes, CommonCenter
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.spectra import Misfit, Spectra
from tetherfit.surfaces.terms import terms_of

FIRST = np.zeros(1, dtype=int)


def model(*parts, **options):
    return Model(4, 3, frozenset(parts), **options)


def check(landscape, point, objective, rng):
    (value,), (gradient,), (hessian,) = landscape.expand(FIRST, point)
    for direction in rng.normal(size=(5, len(gradient))):
        steps = np.outer([-1e-4, 0, 1e-4], direction)
        behind, here, ahead = (objective(landscape.move(point, step[None])) for step in steps)
        assert value == pytest.approx(here)
        assert gradient @ direction == pytest.approx((ahead - behind) / 2e-4, rel=1e-4)
        assert direction @ hessian @ direction == pytest.approx(
            (ahead - 2 * here + behind) / 1e-8, rel=1e-4
        )


GEOMETRIES = {
    "axes": (CommonAxes(terms_of(4)), 10),
    "axes of two factors": (CommonAxes(terms_of(2)), 3),
    "center": (CommonCenter(terms_of(4)), 14),
    "axes and center": (Frames(model("axes", "center"), True), 14),
    "one axis": (Frames(model("axes", n_axes=1), False), 10),
    "one axis and center": (Frames(model("axes", "center", n_axes=1), True), 14),
    "a rising ridge": (Frames(model(ridge="rising", flat=2), False), 10),
    "a stationary ridge": (Frames(model(ridge="stationary", flat=1), True), 14),
    "a ridge and center": (Frames(model("center", ridge="stationary", flat=1), True), 14),
    "a fixed axis": (Frames(model("axes", "center", fixed_axes=((0.6, 0, 0.8, 0),)), True), 14),
}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_the_objective_and_its_derivatives_match_determinants_and_differences(rng, name):
    geometry, size = GEOMETRIES[name]
    roots = rng.normal(size=(1, 2, size, size)) + 3 * np.eye(size)

    def objective(point):
        basis = roots[0] @ geometry.columns(point)[0, :, : geometry.spread.shape[1]]
        return np.subtract(*np.linalg.slogdet(basis.mT @ basis)[1])

    point = geometry.point_of(rng.normal(size=(1, size)))
    check(VolumeRatio(geometry, roots, np.zeros(1), 0.0), point, objective, rng)


@pytest.mark.parametrize("center", [(), ("center",)])
@pytest.mark.parametrize("values", ["eigenvalues", "eigenvalue_ratios"])
def test_so_do_those_of_shared_eigenvalues(rng, values, center):
    spectra = Spectra(model(values, *center))
    shapes = (spectra.size, spectra.size), (1, spectra.size, 3), (1, 3, 3)
    design, effects, whiten = (rng.normal(size=shape) for shape in shapes)

    def objective(point):
        (misfit,) = effects - design @ spectra.surfaces(point)[0].mT @ whiten
        return np.linalg.slogdet(np.eye(3) + misfit.T @ misfit)[1]

    point = spectra.point_near(rng.normal(size=(1, 3, spectra.size)), *rng.random((2, 1, 3)))
    check(
        Misfit(spectra, design, effects, whiten, np.zeros(1), np.full((1, 1), 1e3), 0.0),
        point,
        objective,
        rng,
    )
