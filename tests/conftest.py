import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tetherfit as tt

SURFACES = Path(__file__).parents[2] / "shared" / "data" / "surfaces"
MIXING = SURFACES.with_name("mixing")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def tire():
    return tt.load_example("tire_tread")


@pytest.fixture
def columns():
    """The tire data's columns, as `fit_surfaces` takes them."""
    return {
        "factors": ["silica", "silane", "sulfur"],
        "responses": ["abrasion", "modulus", "elongation", "hardness"],
    }


@pytest.fixture
def cruises():
    """The folder of oceanographers' files and results."""
    if not MIXING.exists():
        pytest.skip("the reference data are not beside this checkout")
    return MIXING


@pytest.fixture
def published():
    """Load a reference data set: its runs, its columns, and other software's results."""
    if not SURFACES.exists():
        pytest.skip("the reference data are not beside this checkout")

    def load(name):
        reference = json.loads((SURFACES / "reference.json").read_text())[name]
        named = {key: reference[key] for key in ("factors", "responses", "block")}
        return pd.read_csv(SURFACES / f"{name}.csv"), named, reference

    return load
