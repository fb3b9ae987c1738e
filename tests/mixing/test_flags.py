import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import tetherfit as tt

VALUES = np.linspace(10, 20, 5)


def make_sources(name):
    return pd.DataFrame({name: [0.0, 40], "other": [0.0, 1]}, ["a", "b"])


def make_samples(name, flag_name, flags):
    return pd.DataFrame({name: VALUES, flag_name: flags, "other": 0.5})


def convert_samples(samples, container, directory):
    if container == "frame":
        return samples
    if container == "csv":
        samples.to_csv(directory / "samples.csv", index=False)
        return tt.read_table(directory / "samples.csv")
    if container == "netcdf":
        samples.to_xarray().to_netcdf(directory / "samples.nc")
        return xr.load_dataset(directory / "samples.nc")
    return samples.to_xarray().chunk(index=2) if container == "dask" else samples.to_xarray()


@pytest.mark.parametrize("container", ["frame", "csv", "grid", "dask", "netcdf"])
@pytest.mark.parametrize(
    ("name", "flag_name", "flags", "expected_used"),
    [
        ("OXYGEN", "OXYGEN_FLAG_W", [2, 3, 4, 6, 1], [1, 0, 0, 1, 0]),
        ("OXYGEN", "Oxygen Flag W", ["2 ok", "4: bad", "2", "6 W", "1 W"], [1, 0, 1, 1, 0]),
        ("CTDOXY", "CTDOXY_FLAG_W", [2.0, 3, np.nan, 6, 2], [1, 0, 1, 0, 1]),
        ("DOXY", "DOXY_QC", [b"1", b"2", b"3", b"4", b" "], [1, 1, 0, 0, 1]),
        ("TEMP_ADJUSTED", "TEMP_ADJUSTED_QC", list("15840"), [1, 1, 0, 0, 1]),
        ("PSAL", "PSAL_QC", np.int8([49, 52, 50, 51, 49]), [1, 0, 1, 0, 1]),
        ("PSAL", "PSAL_SEADATANET_QC", np.int8([49, 52, 50, 81, 48]), [1, 0, 1, 0, 1]),
        ("PSAL", "PSAL_quality_control", [1, 4, 2, 3, 1], [1, 0, 1, 0, 1]),
        ("salinity", "salinity_qc_agg", [1, 4, 2, 3, 1], [1, 0, 1, 0, 1]),
        ("Salinity (psu)", "Salinity flag", [2, 4, 2, 3, 6], [1, 0, 1, 0, 1]),
        ("salinity", "salinityFlag", [2, 4, 2, 3, 2], [1, 0, 1, 0, 1]),
        ("salinity", "salinity.flag", [2, 4, 2, 3, 2], [1, 0, 1, 0, 1]),
        ("salinity", "Flag_salinity", [2, 4, 2, 3, 2], [1, 0, 1, 0, 1]),
        ("G2nitrate", "G2nitratef", [2, 0, 9, 2, 3], [1, 0, 0, 1, 0]),
        ("silicate", "silicatef", [2, 0, 9, 2, 3], [1, 0, 0, 1, 0]),
        ("salt", "QV:SEADATANET:salt", list("124Q1"), [1, 1, 0, 0, 1]),
        ("salt", "QV:ODV:SAMPLE", [0, 1, 1, 0, 1], [1, 1, 1, 1, 1]),
        ("Oxygen", "Oxygen_WODflag", [0, 1, 2, 0, 0], [1, 0, 0, 1, 1]),
        ("oxygen", "oxygen_qc", [2, 3, 4, 6, 1], [1, 0, 0, 1, 1]),
        ("ctd_oxygen", "ctd_oxygen_qc", [2, 3, 4, 6, 2], [1, 0, 0, 0, 1]),
        ("salt", "salt_flag", ["good", "Bad", "doubtful", "good", "good"], [1, 0, 0, 1, 1]),
        ("temp", "tempf", [3, 4, 50, 9, 68], [1, 1, 1, 1, 1]),
    ],
)
def test_unmix_default_flags_mask_alike_in_every_container(
    tmp_path, container, name, flag_name, flags, expected_used
):
    samples = convert_samples(make_samples(name, flag_name, flags), container, tmp_path)
    mix = tt.unmix(samples, make_sources(name), sigma=1)
    assert_array_equal(mix.n_tracers, np.add(expected_used, 1))
    assert mix.totals["tracers"][name]["flagged"] == expected_used.count(0)
    assert_allclose(np.asarray(mix.fractions["b"])[np.equal(expected_used, 0)], 0.5)


@pytest.mark.parametrize("container", ["frame", "csv", "dask"])
@pytest.mark.parametrize("good_flags", [[1], ["1"], [b"1"], 1, "1"])
def test_unmix_stricter_good_flags_apply_in_every_container(tmp_path, container, good_flags):
    samples = make_samples("PSAL", "PSAL_QC", [b"1", b"2", b"4", b"1", b"5"])
    samples = convert_samples(samples, container, tmp_path)
    mix = tt.unmix(samples, make_sources("PSAL"), good_flags=good_flags)
    assert_array_equal(mix.n_tracers, [2, 1, 1, 2, 1])


def test_unmix_good_flags_that_the_reader_masked_raises(tmp_path):
    samples = convert_samples(make_samples("PSAL", "PSAL_QC", [1, 3, 1, 1, 1]), "csv", tmp_path)
    with pytest.raises(tt.InputError, match="Pass good_flags to read_table"):
        tt.unmix(samples, make_sources("PSAL"), good_flags=[1, 3])


@pytest.mark.parametrize("container", ["frame", "grid"])
def test_unmix_ambiguous_flags_warn(container):
    samples = convert_samples(make_samples("x", "x_flag", [0, 1, 0, 4, 0]), container, None)
    with pytest.warns(tt.FitWarning, match='flags in "x_flag" is not known.*good_flags'):
        assert_array_equal(tt.unmix(samples, make_sources("x")).n_tracers, [2, 2, 2, 1, 2])
    mix = tt.unmix(samples, make_sources("x"), good_flags=[0])
    assert_array_equal(mix.n_tracers, [2, 1, 2, 1, 2])


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"flag_values": [0, 1, 2], "flag_meanings": "good suspect bad"}, [2, 1, 1, 2, 2]),
        ({"conventions": "WOCEBOTTLE - WOCE Quality Codes"}, [1, 1, 2, 1, 1]),
        ({"flag_values": [0, 1, 2], "flag_meanings": "ship float glider"}, [2] * 5),
        ({"standard_name": "sea_water_salinity standard_error"}, [2] * 5),
    ],
)
def test_unmix_ancillary_variable_is_read_by_its_attributes(attrs, expected):
    grid = make_samples("salt", "status", [0, 1, 2, 0, 0]).to_xarray()
    grid["salt"].attrs["ancillary_variables"] = "absent status"
    grid["status"].attrs = attrs
    assert_array_equal(tt.unmix(grid, make_sources("salt")).n_tracers, expected)


def test_unmix_flags_by_profile_apply_to_every_level():
    grid = xr.Dataset(
        {
            "TEMP": (("level", "profile"), np.full((3, 2), 20.0)),
            "TEMP_QC": (("profile", "string1"), [[b"4"], [b"1"]]),
            "other": ("profile", [0.5, 0.5]),
        }
    )
    assert_array_equal(tt.unmix(grid, make_sources("TEMP")).n_tracers, [[1, 2]] * 3)


@pytest.mark.parametrize("container", ["frame", "dask"])
@pytest.mark.parametrize("code", [-99, 9999, np.float32(99999), np.float32(-99.99), -32767])
def test_unmix_undeclared_code_far_from_sources_is_missing(container, code):
    values = np.array([10, code, 250, 20], np.result_type(code, np.float32))
    samples = convert_samples(pd.DataFrame({"x": values, "other": 0.5}), container, None)
    mix = tt.unmix(samples, make_sources("x") / 2)
    assert_array_equal(mix.n_tracers, [2, 1, 2, 2])
    assert mix.totals["tracers"]["x"]["filled"] == 1
    assert_array_equal(tt.unmix(samples, make_sources("x"), fill_values=[]).n_tracers, 2)


def test_unmix_code_near_sources_is_a_measurement():
    sources = pd.DataFrame({"d2h": [-120.0, -40]}, ["snow", "rain"])
    assert tt.unmix({"d2h": [-99]}, sources).fractions["snow"][0] == pytest.approx(59 / 80)


def test_unmix_undeclared_code_in_sources_raises():
    sources = pd.DataFrame({"x": [1.0, 9999, 3], "y": [0.1, 0.2, 99.9]}, list("abc"))
    with pytest.raises(tt.InputError, match='Source "b" has "x" = 9999'):
        tt.unmix({"x": [2], "y": [1]}, sources)
    assert tt.unmix({"x": [2], "y": [1]}, sources.replace(9999, 2)).nobs == 1


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
@pytest.mark.parametrize("rows", [slice(None), slice(3000, 100, -3)])
def test_totals_of_bottle_file_subset_match_its_raw_rows(cruises, rows):
    raw = pd.read_csv(cruises / "p02_hy1.csv", comment="#", skiprows=1)[1:-1].iloc[rows]
    samples = tt.read_table(cruises / "p02_hy1.csv").iloc[rows].reset_index(drop=True)
    names = ["SALNTY", "OXYGEN", "SILCAT", "NITRAT", "TCARBN", "ALKALI"]
    mix = tt.unmix(samples, {name: samples[name].quantile([0.1, 0.9]).tolist() for name in names})
    for name in names:
        is_fill = raw[name].astype(float) == -999
        is_flagged = ~raw[f"{name}_FLAG_W"].isin([2, 6]) & ~is_fill
        counts = mix.totals["tracers"][name]
        assert (counts["filled"], counts["flagged"]) == (is_fill.sum(), is_flagged.sum())
        assert counts["empty"] == 0
    assert ("5,343" in mix.summary()) == (len(raw) == 5343)


def test_totals_after_row_subset_keep_each_cause(tmp_path):
    rows = ["1,2", ",2", "-999,4", "5,4", "6,9", "-77,2", ",4", "7,3"]
    text = "other,OXYGEN,OXYGEN_FLAG_W\n" + "".join(f"0.5,{row}\n" for row in rows)
    (tmp_path / "samples.csv").write_text(text)
    samples = tt.read_table(tmp_path / "samples.csv", missing=-77).iloc[6::-1]
    counts = tt.unmix(samples, make_sources("OXYGEN")).totals["tracers"]["OXYGEN"]
    assert (counts["empty"], counts["filled"], counts["flagged"]) == (2, 2, 2)


@pytest.mark.parametrize(
    ("good_flags", "expected_used"), [(None, [0, 0, 0, 1, 1]), ([1, 3], [0, 1, 0, 1, 1])]
)
def test_unmix_flag_edited_after_reading_is_applied(tmp_path, good_flags, expected_used):
    make_samples("PSAL", "PSAL_QC", [1, 3, 4, 1, 1]).to_csv(tmp_path / "argo.csv", index=False)
    samples = tt.read_table(tmp_path / "argo.csv", good_flags=good_flags)
    samples.loc[0, "PSAL_QC"] = 4
    assert_array_equal(tt.unmix(samples, make_sources("PSAL")).n_tracers - 1, expected_used)
