"""Simulated oceans. Run as a command, it writes the example section and its sources."""

from pathlib import Path

import numpy as np
import pandas as pd

import tetherfit as tt

SIGMA = {
    "theta": 0.1,
    "salinity": 0.01,
    "oxygen": 3,
    "nitrate": 0.4,
    "phosphate": 0.03,
    "silicate": 1.5,
}
REMINERALIZATION = {"oxygen": -170, "nitrate": 16, "phosphate": 1}
WATER_MASSES = pd.DataFrame(
    [
        [16.0, 35.6, 225, 5.0, 0.45, 3],
        [4.0, 34.15, 270, 27.0, 1.85, 18],
        [3.0, 34.95, 265, 18.5, 1.2, 20],
        [-0.2, 34.66, 230, 32.5, 2.25, 125],
    ],
    pd.Index(["central", "intermediate", "deep", "bottom"], name="name"),
    list(SIGMA),
)


def section(rng, latitude, pressure):
    """Tracers for four layered water masses, the true fractions, and the amount remineralized."""
    north = (latitude + 50) / 60
    shares = np.stack(
        np.broadcast_arrays(
            np.exp(-((pressure / (150 + 450 * north)) ** 2)) * 4,
            np.exp(-(((pressure - 400 - 500 * north) / 600) ** 2)) * (2 - north),
            np.exp(-(((pressure - 2500) / (700 + 700 * north)) ** 2)) * (0.5 + 2 * north),
            np.exp((pressure - 4000 - 600 * north) / 900),
        ),
        axis=-1,
    )
    shares /= shares.sum(axis=-1, keepdims=True)
    amount = 0.7 * north * np.exp(-(((pressure - 600) / 700) ** 2))
    exact = shares @ WATER_MASSES.to_numpy()
    tracers = {
        name: exact[..., i]
        + REMINERALIZATION.get(name, 0) * amount
        + rng.normal(0, error, amount.shape)
        for i, (name, error) in enumerate(SIGMA.items())
    }
    return tracers, shares, amount


def like_seawater(rng, count):
    """Sources whose tracers are strongly correlated, as the ocean's are: a hard problem."""
    corners = WATER_MASSES.to_numpy()
    values = rng.dirichlet(np.full(4, 0.5), count) @ corners
    values += np.outer(
        rng.uniform(0, 0.8, count), [REMINERALIZATION.get(name, 0) for name in SIGMA]
    )
    values += rng.normal(size=values.shape) * corners.std(axis=0) * 0.1
    return pd.DataFrame(values, [f"s{i}" for i in range(count)], list(SIGMA))


def unrelated(rng, count):
    """Sources whose tracers are independent, and 20 standard errors wide."""
    values = WATER_MASSES.mean().to_numpy() + 20 * rng.normal(size=(count, 6)) * list(
        SIGMA.values()
    )
    return pd.DataFrame(values, [f"s{i}" for i in range(count)], list(SIGMA))


def mixtures(rng, sources, count, missing=0.0):
    """Random mixtures with measurement errors, and their true fractions."""
    shares = rng.dirichlet(np.full(len(sources), 0.5), count)
    values = shares @ sources.to_numpy() + rng.normal(size=(count, 6)) * list(SIGMA.values())
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame(values, columns=sources.columns), shares


def main():
    rng, levels = np.random.default_rng(6), [50, 200, 400, 700, 1000, 1500, 2200, 3000, 3800, 4600]
    latitude, pressure = np.repeat(np.arange(-50, 11, 5), 10), np.tile(levels, 13)
    table = pd.DataFrame(section(rng, latitude, pressure)[0])
    table = table.round({name: 1 - int(np.floor(np.log10(error))) for name, error in SIGMA.items()})
    table.loc[[17, 64, 65], "oxygen"] = np.nan
    places = {"station": 1 + np.arange(130) // 10, "latitude": latitude, "pressure": pressure}
    folder = Path(tt.__file__).parent / "examples"
    pd.DataFrame(places).join(table).to_csv(folder / "section.csv", index=False)
    WATER_MASSES.to_csv(folder / "water_masses.csv")


if __name__ == "__main__":
    main()
