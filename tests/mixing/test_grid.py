import dask
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.oceans import REMINERALIZATION, SIGMA, WATER_MASSES, section
from tetherfit.cli.main import main
from tetherfit.mixing.block import Recipe

OPTIONS = {
    "sigma": SIGMA,
    "processes": {"remineralization": REMINERALIZATION},
    "allowed": {"central": "depth < 1500"},
    "groups": {"abyss": ["deep", "bottom"]},
}


@pytest.fixture
def ocean(rng):
    depth, lat = np.linspace(50, 4500, 9), np.linspace(-50, 10, 7)
    tracers = section(rng, lat[:, None] + np.zeros(5), depth[:, None, None])[0]
    variables = {name: (("depth", "lat", "lon"), values) for name, values in tracers.items()}
    grid = xr.Dataset(variables, {"depth": depth, "lat": ("lat", lat, {"units": "degrees_north"})})
    grid["oxygen"] = grid["oxygen"].where(grid["lat"] < 0).transpose().assign_attrs(units="umol/kg")
    return grid.where((grid["lat"] > -35) | (grid["depth"] < 2000))


def by_rows(grid):
    return grid.to_dataframe(dim_order=["depth", "lat", "lon"])


@pytest.mark.parametrize("chunks", [None, {"depth": 4, "lat": 2}, {"lon": 1}])
def test_a_grid_gives_what_its_cells_give_as_rows(ocean, chunks):
    with pytest.warns(tt.FitWarning, match="no usable tracer"):
        rows = tt.unmix(by_rows(ocean).reset_index(), WATER_MASSES, **OPTIONS)
    mix = tt.unmix(ocean.chunk(chunks) if chunks else ocean, WATER_MASSES, **OPTIONS)
    for name in ("fractions", "groups", "amounts", "resid", "cost", "unique", "outside"):
        found, expected = by_rows(getattr(mix, name)), getattr(rows, name)
        assert_allclose(found.squeeze(), expected.squeeze(), atol=1e-9)
    assert_allclose(by_rows(mix.uncertainty(39)), rows.uncertainty(39), atol=1e-9)
    assert mix.fractions["lat"].identical(ocean["lat"])
    assert mix.fractions["deep"].isnull().equals(ocean["theta"].isnull())
    assert mix.summary() == rows.summary()


def test_nothing_is_solved_until_it_is_needed_and_then_once(ocean, monkeypatch, tmp_path):
    calls, solve = [], Recipe.__call__
    monkeypatch.setattr(Recipe, "__call__", lambda *args: calls.append(1) or solve(*args))
    mix = tt.unmix(ocean.chunk(depth=3), WATER_MASSES, **OPTIONS)
    assert dask.is_dask_collection(mix.to_dataset(mix.ranges()))
    assert mix._repr_html_() and not calls  # noqa: PT018
    mix.to_netcdf(tmp_path / "out.nc")
    assert (mix.nobs, len(calls)) == (ocean["theta"].count(), 3)


def test_a_cluster_of_two_processes_gives_the_same(ocean):
    expected = tt.unmix(ocean, WATER_MASSES, **OPTIONS)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster):
        mix = tt.unmix(ocean.chunk(depth=2, lat=4), WATER_MASSES, **OPTIONS)
        xr.testing.assert_allclose(mix.to_dataset().compute(), expected.to_dataset(), atol=1e-10)
        assert mix.summary() == expected.summary()


def test_the_command_goes_from_netcdf_to_netcdf(ocean, tmp_path):
    encoding = {name: {"dtype": "float32", "_FillValue": 1e20, "zlib": True} for name in SIGMA}
    ocean.to_netcdf(tmp_path / "ocean.nc", encoding=encoding)
    words = ["mix", str(tmp_path / "ocean.nc"), "example:water_masses", "--ranges", "--jobs=2"]
    result = CliRunner().invoke(main, [*words, "-o", str(tmp_path / "out.nc")])
    assert "No answer for 50 samples" in result.stdout

    found = xr.load_dataset(tmp_path / "out.nc")
    expected = tt.unmix(ocean.astype("float32"), WATER_MASSES).fractions
    xr.testing.assert_allclose(found[list(expected)], expected, atol=1e-7)
    for name in ("deep_max", "unique", "outside", "cost"):
        assert found[name].isnull().equals(ocean["theta"].isnull())
    assert (found["deep"].dtype, found["resid_oxygen"].units) == (np.float32, "umol/kg")


def test_a_file_keeps_its_grid_and_its_valid_range_and_is_never_overwritten(ocean, tmp_path):
    ocean["lat"].attrs["climatology"] = "edges"
    ocean["edges"] = ("lat", "side"), np.zeros((7, 2))
    ocean["theta"] = ocean["theta"].fillna(-99).assign_attrs(valid_range=[-5.0, 40])
    ocean.to_netcdf(tmp_path / "ocean.nc")
    mix = tt.unmix(xr.load_dataset(tmp_path / "ocean.nc"), WATER_MASSES.rename({"deep": "(a)/b"}))
    with pytest.raises(tt.InputError, match="one of the inputs"):
        mix.to_netcdf(tmp_path / "ocean.nc")
    mix.to_netcdf(tmp_path / "out.nc")
    found = xr.load_dataset(tmp_path / "out.nc")
    assert (found["_a)_b"].long_name, found["edges"].shape) == ("fraction of (a)/b", (7, 2))
    assert found["cost"].isnull().sum() == 50


def test_variables_on_different_grids_are_refused(ocean):
    staggered = ocean.assign(theta=ocean["theta"].rename(lon="x"))
    with pytest.raises(tt.InputError, match="different grids"):
        tt.unmix(staggered, WATER_MASSES)
