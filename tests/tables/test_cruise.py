import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import tetherfit as tt

nan = np.nan
EXCHANGE = (
    "BOTTLE,20200101SIMULATED\n"
    + '# a comment, "with a quote, 1, 2, 3\n' * 400
    + """\
EXPOCODE,STNNBR,BTLNBR,BTLNBR_FLAG_W,CTDPRS,CTDSAL,CTDSAL_FLAG_W,OXYGEN,OXYGEN_FLAG_W
,,,,DBAR,PSS-78,,UMOL/KG,
X1 ,  1, 01,2,  10.0,34.100,2, 200.0,2
X1 ,  1, 02,3,  20.0,34.200,6, 190.0,6
X1 ,  1, 03,2,-999.0,34.300,2, 180.0,4
X1 ,  1, 04,2,  40.0,34.400,2,-999.0,9
END_DATA
Checked on, 1, 2, 2020
"""
)
ODV = """\
//<Version>simulated</Version>
Cruise|Station|Type|Lat|Depth [m]|QF|Salt|STANDARD_DEV|QV:SEADATANET|O2|QV:ARGO:O2|QV:ODV:SAMPLE
A|1|B|10.5|0|0|34.1|0.1|1|200|3|1
||||10|1|34.2||4|190|1|1
A|2|B|11.5|0|0|34.3||Q|-1e10|9|1
||||10|0|34.4||2|170|1|8
""".replace("|", "\t")


def read(tmp_path, text, **options):
    (tmp_path / "cruise.txt").write_text(text)
    return tt.read_table(tmp_path / "cruise.txt", **options)


def test_an_exchange_file_loses_its_comments_fills_and_flagged_values(tmp_path):
    table = read(tmp_path, EXCHANGE)
    assert_array_equal(table["OXYGEN"], [200, 190, nan, nan])
    assert_array_equal(table["CTDSAL"], [34.1, nan, 34.3, 34.4])
    assert_array_equal(table["CTDPRS"], [10, 20, nan, 40])
    assert table["BTLNBR"].tolist() == [1, 2, 3, 4]
    assert_array_equal(read(tmp_path, EXCHANGE, good_flags=[2, 4])["OXYGEN"], [200, nan, 180, nan])


def test_an_odv_export_has_each_flag_and_station_put_in_its_place(tmp_path):
    table = read(tmp_path, ODV)
    assert_array_equal(table["Salt"], [34.1, nan, nan, nan])
    assert_array_equal(table["O2"], [nan, 190, nan, nan])
    assert table["Lat"].tolist() == [10.5, 10.5, 11.5, 11.5]
    assert "QV:SEADATANET:Salt" in table
    strict = read(tmp_path, ODV.replace("ARGO", "NOVEL"), good_flags=[1])
    assert_array_equal(strict[["Depth [m]", "O2"]], [[0, nan], [10, 190], [0, nan], [10, nan]])


def test_a_flag_keeps_to_its_own_variable_and_a_samples_flag_reaches_all(tmp_path):
    head = "Cruise,Station,Type,Depth,O2 [ml/l],QF,O2 [umol/kg],QF,T,QV:ODV:SAMPLE\n"
    table = read(tmp_path, head + "A,1,B,10,5,8,220,0,3,1\nA,1,B,20,5,0,220,0,3,8\n")
    assert_array_equal(table.iloc[:, [3, 4, 6, 8]], [[10, nan, 220, 3], [20, nan, nan, nan]])


def test_two_cruises_in_one_file_are_refused(tmp_path):
    with pytest.raises(tt.InputError, match="Another cruise follows"):
        read(tmp_path, EXCHANGE * 2)


def test_a_real_bottle_file(cruises):
    raw = pd.read_csv(cruises / "p02_hy1.csv", comment="#", skiprows=1)[1:-1]
    table = tt.read_table(cruises / "p02_hy1.csv")
    assert table.shape == (5343, 30)
    for name in ("CTDSAL", "SALNTY", "OXYGEN", "SILCAT", "NITRAT", "PHSPHT", "TCARBN", "ALKALI"):
        values = raw[name].astype(float)
        assert_array_equal(
            table[name], values.where(raw[f"{name}_FLAG_W"].isin([2, 6]) & (values != -999))
        )


def test_a_real_odv_export(cruises):
    lines = (cruises / "gp02_odv.txt").read_text().splitlines()
    raw = pd.read_csv(io.StringIO("\n".join(x for x in lines if x[:2] != "//")), sep="\t")
    table = tt.read_table(cruises / "gp02_odv.txt")
    assert table.shape == raw.shape
    for i in range(15, 65, 2):
        assert_array_equal(table.iloc[:, i], raw.iloc[:, i].where(raw.iloc[:, i + 1] <= 1))


SAMPLES = "CTDPRS,CTDTMP,SALNTY\nDBAR,ITS-90,PSS-78\n1,20,35\n2,-999.00,35.1\n3,18,35.2\nEND_DATA\n"


@pytest.mark.parametrize(
    "stamp",
    [
        "BOTTLE\n",
        "BOTTLE,CCHSIO 2001-05-01, merged, v2\n# 1, 2, 3\n",
        "BOTTLE 20010501\n",
        "BOTTLEDATA\n",
        '"BOTTLE,v1",,\n',
        "CTD,ODF\nNUMBER_HEADERS = 2\nSTNNBR = 1\n",
        "",
    ],
)
def test_read_table_any_exchange_stamp_ends_at_end_data(tmp_path, stamp):
    table = read(tmp_path, stamp + SAMPLES + "revised,2001,5\nCTD\n")
    assert list(table.columns) == ["CTDPRS", "CTDTMP", "SALNTY"]
    assert_array_equal(table["CTDTMP"], [20, nan, 18])


def test_read_table_header_starting_with_bottle_is_no_stamp(tmp_path):
    table = read(tmp_path, "BOTTLE,depth\n1,10\n2,25\n")
    assert table.to_dict("list") == {"BOTTLE": [1, 2], "depth": [10, 25]}


@pytest.mark.parametrize("declared", ["99 -9.0 none", "99, -9, none", "none;99;-9"])
def test_read_table_odv_declared_markers_become_nan_in_variables_only(tmp_path, declared):
    text = (
        f"//<Version>4</Version>\n//<MissingValueIndicators>{declared}</MissingValueIndicators>\n"
    )
    text += (
        "Cruise;Station;Type;Depth;T\nA;99;B;0;99.00\nA;99;B;10;-9\nA;99;B;20;none\nA;99;B;30;4\n"
    )
    table = read(tmp_path, text)
    assert_array_equal(table["T"], [nan, nan, nan, 4])
    assert table["Station"].tolist() == [99] * 4


@pytest.mark.parametrize("comment", ["", "//comment\n"])
def test_read_table_odv_suffixes_are_removed_and_metadata_filled(tmp_path, comment):
    header = (
        "Cruise:METAVAR:TEXT:40;Site:METAVAR:TEXT:20;Station:METAVAR:INDEXED_TEXT;"
        "Lat [deg]:METAVAR:DOUBLE;Depth [m]:PRIMARYVAR:DOUBLE;T:FLOAT;QV:ARGO;Wind:METAVAR:FLOAT\n"
    )
    rows = "A;n;1;20.5;0;20;1;7\n;;;;10;19;4;\nA;s;2;;0;18;1;3\n;;;;10;;1;\n"
    table = read(tmp_path, comment + header + rows)
    expected = [
        [1, 20.5, 0, 20, 7],
        [1, 20.5, 10, nan, 7],
        [2, nan, 0, 18, 3],
        [2, nan, 10, nan, 3],
    ]
    assert_array_equal(table[["Station", "Lat [deg]", "Depth [m]", "T", "Wind"]], expected)
