import warnings

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import tetherfit as tt
from tetherfit.cli.main import main

SOURCES = pd.DataFrame({"T": [0.0, 30], "S": [34.0, 36]}, pd.Index(["cold", "warm"], name="name"))
PACKING = {"scale_factor": np.float32(0.001), "add_offset": np.float32(15)}
UNSIGNED = {"_Unsigned": "true", "scale_factor": 0.0005}


def write_stored_values(path, dtype, stored, attrs):
    """Write T as it is stored, followed by one cell that is never written."""
    attrs = dict(attrs)
    with netCDF4.Dataset(path, "w") as file, warnings.catch_warnings(action="ignore"):
        file.createDimension("z", len(stored) + 1)
        file.createVariable("S", "f4", "z")[:] = 35
        variable = file.createVariable("T", dtype, "z", fill_value=attrs.pop("_FillValue", None))
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[: len(stored)] = np.array(stored, dtype)


def run_mix(directory, *options, sources=SOURCES):
    sources.to_csv(directory / "sources.csv")
    paths = [str(directory / name) for name in ("in.nc", "sources.csv", "out.nc")]
    result = CliRunner().invoke(main, ["mix", *paths[:2], "-o", paths[2], *options])
    assert result.exit_code == 0, (result.output, result.exception)
    return xr.load_dataset(paths[2])


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning", "ignore::xarray.SerializationWarning")
@pytest.mark.parametrize(
    ("dtype", "stored", "attrs"),
    [
        ("f4", [1, 2], {}),
        ("i4", [1, 2], {}),
        ("u2", [1, 65534], {"scale_factor": 0.001}),
        ("i1", [1, -126], {}),
        ("u1", [1, 254], {}),
        ("i2", [-32766, -32767, 5], PACKING),
        ("i2", [-32767, -32768], PACKING | {"_FillValue": -32768}),
        ("i2", [-9001, -9000, 9000, 9001], PACKING | {"valid_range": np.int16([-9000, 9000])}),
        ("i2", [-9001, -9000, 9000, 9001], PACKING | {"valid_range": [-9000.0, 9000.0]}),
        ("i2", [-9001, 9001], {"scale_factor": -0.001, "valid_max": np.int16(9000)}),
        ("i2", [7, -7, -6, -5], UNSIGNED | {"_FillValue": -1, "valid_range": np.int16([8, -6])}),
        ("i2", [7, -2, -3], UNSIGNED | {"missing_value": np.int16(-2)}),
        ("f4", [1, 2, 3], {"missing_value": np.float32([1, 3]), "_FillValue": -5}),
        ("f4", [-2.5, -2.6, 40.1, 40.2], {"valid_min": -2.5, "valid_max": np.float32(40.1)}),
        ("f4", [1, 50], {"valid_max": 40.1}),
        ("f4", [1, -5], {"valid_min": "-2"}),
        ("f4", [1, 35, 45], {"valid_range": [0.0, 40], "valid_max": 32.0}),
        ("f4", [1, 35, 45], {"valid_range": [0.0, 10, 20], "valid_max": 40.0}),
        ("f8", [10, 300, 301], {"scale_factor": 0.1, "valid_max": 300.5}),
    ],
)
def test_unmix_masks_as_netcdf4_does(tmp_path, dtype, stored, attrs):
    write_stored_values(tmp_path / "in.nc", dtype, stored, attrs)
    with netCDF4.Dataset(tmp_path / "in.nc") as file, warnings.catch_warnings(action="ignore"):
        expected = file["T"][:].astype(float).filled(np.nan)
    for options in ({}, {"mask_and_scale": False}, {"chunks": {"z": 2}}):
        with xr.open_dataset(tmp_path / "in.nc", **options) as grid:
            mix = tt.unmix(grid, SOURCES)
            assert_allclose(mix.resid["T"] + mix.fittedvalues["T"], expected, atol=1e-5)
    assert_array_equal(run_mix(tmp_path)["n_tracers"], 2 - np.isnan(expected))


def test_unmix_unpacked_valid_range_of_packed_variable_is_in_unpacked_units(tmp_path):
    attrs = PACKING | {"valid_range": np.float32([-2, 40])}
    write_stored_values(tmp_path / "in.nc", "i2", [-17001, -17000, 9000, 25001], attrs)
    mix = tt.unmix(xr.load_dataset(tmp_path / "in.nc"), SOURCES)
    assert_array_equal(mix.n_tracers, [1, 2, 2, 1, 1])
    assert 'Left out 2 values of "T" beyond its valid_range' in mix.summary()


@pytest.mark.parametrize("is_saved", [False, True])
def test_unmix_valid_range_in_other_units_is_ignored_with_warning(tmp_path, is_saved):
    grid = xr.Dataset({"T": ("z", [280.0, 290], {"valid_min": 270.0}), "S": ("z", [35, 35.0])})
    grid["T"] = grid["T"] - 273.15
    if is_saved:
        grid.to_netcdf(tmp_path / "in.nc")
        grid = xr.load_dataset(tmp_path / "in.nc")
    with pytest.warns(tt.FitWarning, match='valid range of "T".*other units'):
        assert_array_equal(tt.unmix(grid, SOURCES).n_tracers, 2)


def test_unmix_packed_valid_range_after_arithmetic_masks_nothing(tmp_path):
    attrs = PACKING | {"valid_range": np.int16([0, 30000]), "add_offset": -5.0, "_FillValue": -1}
    write_stored_values(tmp_path / "in.nc", "i2", [3500, 9000], attrs)
    grid = xr.load_dataset(tmp_path / "in.nc")
    with pytest.warns(tt.FitWarning, match="other units"):
        assert_array_equal(tt.unmix(grid.where(grid["S"] > 0), SOURCES).n_tracers, [2, 2, 1])


@pytest.mark.parametrize(
    ("dtype", "stored", "attrs", "marker"),
    [
        ("f4", [5, -7.7], {}, "-7.7"),
        ("i2", [5, 77], {}, "77"),
        ("i2", [5, -22700], PACKING, "-7.7"),
        ("i2", [5, -7777], PACKING, "-7777"),
    ],
)
def test_mix_missing_option_masks_netcdf_values(tmp_path, dtype, stored, attrs, marker):
    write_stored_values(tmp_path / "in.nc", dtype, stored, attrs)
    assert_array_equal(run_mix(tmp_path)["n_tracers"], [2, 2, 1])
    output = run_mix(tmp_path, "--missing", marker, "--missing", "lost")
    assert_array_equal(output["n_tracers"], [2, 1, 1])


def test_mix_argo_character_flags_are_applied(tmp_path):
    dims = ("N_PROF", "N_LEVELS")
    with netCDF4.Dataset(tmp_path / "in.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("N_PROF", 2)
        file.createDimension("N_LEVELS", 3)
        for name, value, flags in [
            ("PRES", 5, "11111 "),
            ("TEMP", 9, "11131 "),
            ("PSAL", 35, "14211 "),
        ]:
            variable = file.createVariable(name, "f4", dims, fill_value=99999)
            variable[:] = np.reshape([value] * 5 + [99999], (2, 3))
            variable = file.createVariable(f"{name}_QC", "S1", dims, fill_value=b" ")
            variable.conventions = "Argo reference table 2"
            variable[:] = np.array(list(flags), "S1").reshape(2, 3)
    sources = SOURCES.set_axis(["TEMP", "PSAL"], axis=1)
    output = run_mix(tmp_path, sources=sources)
    assert_array_equal(output["n_tracers"], [[2, 1, 2], [1, 2, 0]])
    assert_array_equal(output["PRES"], [[5, 5, 5], [5, 5, np.nan]])
    output = run_mix(tmp_path, "--good-flags", "1,3", sources=sources)
    assert_array_equal(output["n_tracers"], [[2, 1, 1], [2, 2, 0]])


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
def test_mix_cchdo_layout_keeps_text_coordinates_and_applies_flags(tmp_path):
    dims = ("N_PROF", "N_LEVELS")
    grid = xr.Dataset(
        {
            "bottle_number": (dims, [["11", "12", ""], ["1", "2", "3"]]),
            "T": (dims, [[20, 5, np.nan], [9, 8, 7]], {"ancillary_variables": "T_qc"}),
            "T_qc": (dims, [[2, 6, 9], [3, 2, 9]], {"conventions": "WOCECTD - WOCE Quality Codes"}),
            "S": (dims, [[35, 34.6, np.nan], [35, 35, 35]]),
        },
        {
            "expocode": ("N_PROF", ["SIMULATED1", "SIMULATED2"]),
            "sample": (dims, [["11", "12", ""], ["1", "2", "3"]]),
            "cast": ("N_PROF", np.int32([1, -9]), {"missing_value": np.int32([-9, -8])}),
            "latitude": ("N_PROF", [10.0, -999], {"missing_value": -999.0}),
        },
    )
    encoding = {
        name: {"dtype": "S1", "zlib": True} for name in ("bottle_number", "sample", "expocode")
    }
    grid.to_netcdf(
        tmp_path / "in.nc", encoding=encoding | {"T_qc": {"dtype": "i1", "_FillValue": 9}}
    )
    output = run_mix(tmp_path)
    assert_array_equal(output["n_tracers"], [[2, 1, 0], [1, 2, 1]])
    assert_array_equal(output["sample"], grid["sample"])
    assert_array_equal(output["expocode"], grid["expocode"])
    assert_array_equal(output["latitude"], [10, np.nan])
    assert_array_equal(output["cast"], [1, np.nan])

    tt.unmix(xr.load_dataset(tmp_path / "in.nc"), SOURCES).to_netcdf(tmp_path / "python.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "python.nc"), output)
