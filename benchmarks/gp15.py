"""The GEOTRACES cruise GP15 as Lawrence et al. analysed it, from the reference data."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "mixing"


def load(full):
    """The samples, the sources, and the other arguments of `unmix`."""
    sources = pd.read_csv(FOLDER / "gp15_endmembers.csv", index_col=0)
    weights = pd.read_csv(FOLDER / "gp15_weights.csv", index_col=0)
    options = {"sigma": 1 / weights.pop("weight"), "groups": lambda name: name.split("_")[0]}
    options["good_flags"] = [2, 3]  # the reference results include questionable values
    if full:
        options["processes"] = {"remineralization": [dict(weights[name]) for name in weights]}
        options |= {"signs": "either", "penalties": pd.read_csv(FOLDER / "gp15_penalty_matrix.csv")}
    return pd.read_csv(FOLDER / "gp15_obs.csv"), sources, options
