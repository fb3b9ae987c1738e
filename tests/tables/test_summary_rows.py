import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.cli.main import main

UNLABELED = "x,y\n1,2.1\n2,3.9\n3,6.2\n4,8.1\n5,9.7\n6,12.3\n"
LABELED = "id,x,y\na,1,2.1\nb,2,3.9\nc,3,6.2\nd,4,8.1\ne,5,9.7\nf,6,12.3\n"
NUMBERED = "run,x,y\n1,1,2.1\n2,2,3.9\n3,3,6.2\n4,4,8.1\n5,5,9.7\n6,6,12.3\n"
DESIGN = "time,temp,yield\n80,170,76.5\n80,180,77.0\n90,170,78.0\n90,180,79.3\n"
STANDARDS = "id,c,a\nStd 1,0,0.003\nStd 2,5,0.100\nStd 3,10,0.203\nStd 4,15,0.303\nStd 5,20,0.400\n"
NORTH = "North,1.2,6.51\nNorth,3.6,8.79\nNorth,9.1,21.36\n"
SOUTH = "South,19.5,45.94\nSouth,19.5,39.63\nSouth,14.2,29.10\n"
CALIBRATION = "conc,abs\n0,0.0\n1,0.1\n2,0.2\n3,0.3\n4,0.4\n10,1.0\n"


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
        return tt.read_table(tmp_path / "runs.csv", **options)

    return read_text


def count_rows(text):
    return len(text.split("\n")) - text.count("\n\n") - 2


@pytest.mark.parametrize(
    "footer",
    ["\n21,42.3\n", "\n3.5,7.05\n", ",7.05\n,3.76\n", "21,42.3\n3.5,7.05\n6,6\n"],
)
def test_read_table_unlabeled_summary_is_skipped_and_noted(read_text, footer):
    fit = tt.fit_formula("y ~ x", read_text(UNLABELED + footer))
    assert fit.nobs == 6
    assert "Skipped as units, notes or totals" in fit.summary()
    assert len(read_text(UNLABELED + footer, totals=False)) == 6 + len(footer.split())


@pytest.mark.parametrize("runs", [LABELED, NUMBERED], ids=["labeled", "numbered"])
@pytest.mark.parametrize(
    "footer",
    [
        "Итого,21,42.3\n",
        "Yhteensä,21,42\n",
        "Toplam,,42.3\n",
        "المجموع,3.5,42.3\n",
        "平均,3.5,7.05\n",
        "Mean,3.5,7.05\nS.D.,1.87,3.76\nCV (%),53,53\n95% CI,1.96,3.95\n",
        "Min,1,2.1\nMax,6,12.3\nMean,3.5,7.05\n%RSD,53.5,53.4\n",
        "Moyenne,3.5,7.05\nEcart-type,1.87,3.76\n",
        "count,6,6\nmean,3.5,7.05\nstd,1.87,3.76\nmin,1,2.1\n25%,2.25,4.475\n50%,3.5,7.15\n"
        "75%,4.75,9.3\nmax,6,12.3\n",
    ],
)
def test_read_table_labeled_summary_is_skipped_in_any_language(read_text, runs, footer):
    assert read_text(runs + footer)["x"].tolist() == [1, 2, 3, 4, 5, 6]


def test_read_table_total_beside_ratio_column_is_skipped(read_text):
    text = "id,mass,volume,density\n"
    text += "s1,10.31,4.02,2.56\ns2,22.78,7.95,2.87\ns3,15.02,6.61,2.27\ns4,31.40,9.13,3.44\n"
    assert len(read_text(text + "All,79.51,27.71,2.87\n")) == 4


@pytest.mark.parametrize(
    "text",
    [
        UNLABELED + "21,40.1\n",
        LABELED + "Total,7,14.2\n",
        LABELED + "Mean,1,20\nSD,2,3\n",
        "id,a,b,c,y\nA,1,0,0,3.1\nB,0,1,0,5.2\nC,0,0,1,4.0\ncentroid,0.33333,0.33333,0.33333,4.9\n",
        "a,b,c,y\n1,0,0,3.1\n0,1,0,5.2\n0,0,1,4.0\n.5,.5,0,4.4\n.5,0,.5,3.9\n0,.5,.5,4.6\n"
        "0.333,0.333,0.333,4.2\n",
        NUMBERED + "blank,0,0.1\n",
        NUMBERED + "7,3.5,7.05\n",
        DESIGN + "85,175,79.9\n",
        DESIGN + "85,175,77.7\n",
        DESIGN + "85,175,77.7\n85,175,77.9\n85,175,77.6\n",
        DESIGN + "85,175,\n85,175,\n",
        "a,b\n1,1\n-1,1\n1,-1\n-1,-1\n1,1\n1,1\n",
        "id,x,y\nStd,1,2\nStd,2,4\nStd,3,6\n101,1.5,3\n102,2,4\n103,2.5,5\n",
        "a,y,crust\n80,7,pale\n90,9,dark\n80,7.5,pale\n90,8,dark\n85,9.9,average\n",
        "id,t,y\nAlder,1,0.050\nBirch,2,0.099\nCedar,3,0.149\n",
        "g,a,b\nAsh,8,5\nAsh,7,7\nAsh,5,8\nElm,6,7\nElm,6,7\nElm,6,7\nFir,7,5\nFir,7,7\nFir,6,8\n",
        STANDARDS + "Blank,0,0.000\n",
        STANDARDS + "Recheck,20,0.397\n",
        "run,a,b,y\n1,75,20,54.6\n2,75,40,59.0\n3,85,20,61.1\n4,85,40,65.2\n\nCP1,80,30,62.3\n",
        "id,y\n#1A,4\n#1B,10\nsurface,8\ndeep,3\n",
        "part,y\nDissolved,1\nDissolved,2\nTotal,3\nDissolved,2\nTotal,4.5\n",
        "id,dose,y\n"
        + "".join(f"s{i},{2**i},{2**i * 1.01:.2f}\n" for i in range(8))
        + "top,256,258\n",
        "x,y\n" + "".join(f"{i}e-15,{3 * i}e-16\n" for i in range(1, 20)),
    ],
)
def test_read_table_runs_resembling_summaries_are_kept(read_text, text):
    assert len(read_text(text)) == count_rows(text)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CALIBRATION, [7]),
        ("id,c,a\ns0,0,0.002\ns1,1,0.101\ns2,2,0.199\ns3,3,0.305\ns4,4,0.398\ntop,10,1.004\n", [7]),
        (LABELED + "Max,6,12.3\n", [8]),
        (UNLABELED + "3.5,7.1\n", [8]),
        (UNLABELED + "21,42.3\n", [8]),
        (LABELED + "Total,21,44.1\n", [8]),
        (LABELED + "Weighted mean,4.2857,8.61429\n", [8]),
        (LABELED + "Mean,3.5,7.05\nTarget,4,9\n", [9]),
        (NUMBERED + "Mean of center runs,,7.4\nLower limit,0,70\n", [8, 9]),
        (LABELED.replace("y\n", "y\nAll,21,42.3\n", 1), [2]),
        (STANDARDS + "QC check,10,0.202\n", [7]),
        ("id,t,y\nAsh,5,0.250\nElm,10,0.503\nFir,15,0.747\nOak,30,1.500\n", [5]),
        (f"id,x,y\n{NORTH}{SOUTH}Total,52.9,122.23\n", [8]),
        (f"id,x,y\n{NORTH}{SOUTH}Mean North,4.63,12.22\nMean South,17.73,38.22\n", [8, 9]),
        (f"id,x,y\n{NORTH}{SOUTH}Mean,4.63,12.22\nMean,17.73,38.22\n", [8, 9]),
        (f"id,x,y\nSum,13.9,36.66\n{NORTH}Sum,53.2,114.67\n{SOUTH}", [2, 6]),
        (
            "id,x,y\nAsia,13.9,36.66\nLaos,1.2,6.51\nOman,3.6,8.79\nIran,9.1,21.36\n"
            "Africa,53.2,114.67\nChad,19.5,45.94\nMali,19.5,39.63\nTogo,14.2,29.10\n",
            [2, 6],
        ),
    ],
)
def test_read_table_ambiguous_row_raises_and_both_options_settle_it(read_text, text, rows):
    with pytest.raises(tt.InputError, match=re.escape(f"skip_rows={rows}") + ".*--all-rows"):
        read_text(text)
    assert len(read_text(text, totals=False)) == count_rows(text)
    assert len(read_text(text, totals=False, skip_rows=rows)) == count_rows(text) - len(rows)
    assert len(read_text(text, skip_rows=rows)) <= count_rows(text) - len(rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("g,x,y\nA,1,2\nA,2,4.1\nRazem,3,6.1\nN,1,3\nN,2,5\nRazem,3,8\n", [2, 4.1, 3, 5]),
        (
            "id,x,y\n101,1,2\n102,2,4.3\n103,4,6\nMean,2.33,4.1\nA1,4,8\nA2,5,10\n",
            [2, 4.3, 6, 8, 10],
        ),
        (
            "trt,x,y\nA,1,2.1\n,2,2.5\n,3,2.9\n,Mean,2.5\nLow,1,3.1\n,2,3.5\n,3,3.9\n,Mean,3.5\n",
            [2.1, 2.5, 2.9, 3.1, 3.5, 3.9],
        ),
        (
            "conc,rep,y\n1,1,2.1\n1,2,2.5\n1,3,2.9\n1,Mean,2.5\n1,SD,0.4\n"
            "2,1,4.1\n2,2,4.7\n2,3,5.3\n2,Mean,4.7\n2,SD,0.6\n",
            [2.1, 2.5, 2.9, 4.1, 4.7, 5.3],
        ),
        (
            "site,x,y\nNorth,1,2.3\nNorth,4,7.1\nNorth,2,5.2\nNorth Summe,7,14.6\n"
            "South,3,8.4\nSouth,5,9.9\nSouth,1,3.3\nSouth Summe,9,21.6\nGesamt,16,36.2\n",
            [2.3, 7.1, 5.2, 8.4, 9.9, 3.3],
        ),
        (
            f"id,x,y\nEast,4.6,12.45\nEast Total,4.6,12.45\n{NORTH}North Total,13.9,36.66\n"
            "All,18.5,49.11\n",
            [12.45, 6.51, 8.79, 21.36],
        ),
    ],
)
def test_read_table_subtotals_are_skipped(read_text, text, expected):
    assert read_text(text)["y"].tolist() == expected


def test_read_table_ambiguous_row_remedy_includes_rows_already_skipped(read_text):
    with pytest.raises(tt.InputError, match="To skip row 9, give --skip-rows 2,9 "):
        read_text(UNLABELED.replace("y\n", "y\n0,77\n", 1) + "21,42.3\n", skip_rows=[2])


def test_read_table_long_groups_lose_only_their_subtotals(read_text, rng):
    groups = [pd.DataFrame(rng.uniform(1, 9, (3000, 2)).round(3)).assign(lot=lot) for lot in "AB"]
    text = "x,y,lot\n"
    for group in groups:
        text += group.to_csv(header=False, index=False)
        text += f"{group[0].sum():.3f},{group[1].sum():.3f},Totaal\n"
    np.testing.assert_array_equal(read_text(text)["y"], pd.concat(groups)[1])


@pytest.mark.parametrize("skip_rows", [1, 99, "8", [2.5]])
def test_read_table_invalid_skip_rows_raises(read_text, skip_rows):
    with pytest.raises(tt.InputError, match="skip_rows"):
        read_text(UNLABELED, skip_rows=skip_rows)


def test_linear_command_skip_rows_option_skips_them(tmp_path):
    (tmp_path / "runs.csv").write_text(CALIBRATION)
    arguments = ["linear", str(tmp_path / "runs.csv"), "abs ~ conc", "--json", "--skip-rows"]
    assert '"nobs": 4' in CliRunner().invoke(main, [*arguments, "2,7"]).stdout
    assert CliRunner().invoke(main, [*arguments, "last"]).exit_code == 2
