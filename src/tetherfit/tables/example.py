"""The data sets that ship with tetherfit."""

from importlib.resources import as_file, files

import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.source import SOURCE
from tetherfit.core.text import listed, quoted
from tetherfit.tables.read import read_table

SOURCES = {
    "tire_tread": (
        "Derringer, G. and Suich, R. (1980). Simultaneous optimization of several response "
        "variables. Journal of Quality Technology 12, 214-219."
    ),
    "blend": "Simulated, from a blend of 70% apple and 30% pear with normal errors.",
    "sensors": "Simulated, from sensor = 4 + 0.95 × bottle with normal errors in both.",
    "decay": "Simulated, from signal = 12 × exp(−0.22 × time) + 0.3 with normal errors.",
    "section": "Simulated, from four made-up water masses with remineralization and normal errors.",
    "water_masses": "Simulated: the four made-up sources of the example section.",
}


def load_example(name: str) -> pd.DataFrame:
    """An example table. Its citation is in `attrs["citation"]`.

    "tire_tread" is a central composite design of 20 runs in silica, silane and sulfur (coded),
    with the abrasion index, modulus, elongation and hardness of each compound.

    "blend" is simulated: the absorbance of three juices and of a blend of them, with its error, at
    12 wavelengths. "sensors" is simulated too: oxygen by titration and by a sensor, with the error
    of each, in 15 water samples. So is "decay": a fading signal and its error, at 14 times.
    "section" is a simulated ocean section of six tracers, mixed from the four "water_masses".

    Examples
    --------
    >>> load_example("tire_tread").shape
    (20, 7)
    """
    if name not in SOURCES:
        raise InputError(
            f"There is no example {quoted(name)}. Choose {listed(map(quoted, SOURCES), 'or')}."
        )
    with as_file(files("tetherfit") / "examples" / f"{name}.csv") as path:
        table = read_table(path)
    table.attrs["citation"] = SOURCES[name]
    if SOURCES[name].startswith("Simulated"):
        table.attrs[SOURCE]["notes"].append(SOURCES[name])
    return table
