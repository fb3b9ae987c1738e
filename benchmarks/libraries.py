"""Differentiate other libraries' model functions as they stand, beside autograd and JAX.

Whole families are taken, with no picking. A function counts if its derivatives in all the
parameters match finite differences. Any argument prints the reason for each miss.
"""

import inspect
import sys
import warnings
from collections import Counter
from functools import partial

import autograd
import jax
import lmfit.lineshapes
import numpy as np
import pvlib
import seawater.eos80
from astropy.modeling import Model, functional_models, powerlaws
from statsmodels.genmod.families import family, links
from statsmodels.robust import norms

from tetherfit import ad

jax.config.update("jax_enable_x64", True)

GRID = np.linspace(0.11, 0.93, 7)


def members(module, kind):
    return {
        name: member
        for name, member in vars(module).items()
        if kind(member) and member.__module__ == module.__name__ and not name.startswith("_")
    }


def by_keyword(function, fixed, start):
    def model(p):
        return function(**fixed, **dict(zip(start, p, strict=True)))

    return model, np.array(list(start.values()), float)


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if type(p.default) in (int, float)}


def off_default(start):
    """Defaults are often 0 or 1, where a wrong derivative could pass."""
    return {name: 1.07 * value + 0.03 * i + 0.05 for i, (name, value) in enumerate(start.items())}


def lineshapes():
    for name in lmfit.lineshapes.functions:
        function = getattr(lmfit.lineshapes, name)
        yield name, *by_keyword(function, {"x": GRID}, off_default(defaults(function)))


def astropy_models():
    for module in (functional_models, powerlaws):
        for name, model in members(module, inspect.isclass).items():
            if issubclass(model, Model):
                start = off_default({p: getattr(model, p).default or 0 for p in model.param_names})
                inputs = [GRID, GRID[::-1] / 2][: model.n_inputs]
                evaluate = partial(model().evaluate, *inputs)
                yield name, lambda p, f=evaluate: f(*p), np.array(list(start.values()))


def statsmodels_parts():
    for name, norm in members(norms, inspect.isclass).items():
        if name not in ("RobustNorm", "MQuantileNorm"):  # which cannot be made without arguments
            yield name, norm().rho, 9 * GRID - 4
    for name, link in members(links, inspect.isclass).items():
        if name != "Link" and not name.islower():  # a base class, and old spellings
            yield name, link().inverse, -GRID if name in ("LogC", "NegativeBinomial") else GRID
    for name, kind in members(family, inspect.isclass).items():
        if name != "Family":
            yield f"{name} likelihood", partial(kind().loglike_obs, GRID[::-1]), GRID


def seawater_properties():
    usual = {"s": 35, "t": 10, "pt": 9, "p": 1000, "lat": 40, "depth": 900, "r": 0.9}
    for name, function in members(seawater.eos80, inspect.isfunction).items():
        parameters = inspect.signature(function).parameters.values()
        start = {p.name: usual[p.name] for p in parameters if p.default is p.empty}
        yield name, *by_keyword(function, {}, start)


def pvlib_models():
    usual = {"poa_global": 800, "temp_air": 20, "wind_speed": 3, "a": -3.5, "b": -0.07, "deltaT": 3}
    usual |= {"module_temperature": 40, "noct": 45, "module_efficiency": 0.2, "surface_tilt": 30}
    usual |= {"u_const": 20, "du_wind": 4, "absorptance": 0.9, "aoi": 50, "zenith": 60}
    usual |= {"pressure": 9e4, "altitude": 500, "airmass_relative": 1.5, "airmass_absolute": 1.4}
    usual |= {"relative_humidity": 60, "temp_dew": 8, "aod380": 0.2, "aod500": 0.1, "aod_bb": 0.1}
    usual |= {"precipitable_water": 1.5, "aod0": 0.2, "aod1": 0.2, "aod2": 0.1, "lambda0": 500}
    usual |= {"lambda1": 700, "lambda2": 400}
    for module in (pvlib.temperature, pvlib.iam, pvlib.atmosphere):
        for name, function in members(module, inspect.isfunction).items():
            parameters = inspect.signature(function).parameters.values()
            needed = [p.name for p in parameters if p.default is p.empty]
            if set(needed) <= set(usual):  # the others take tables or names
                yield name, *by_keyword(function, {}, {key: usual[key] for key in needed})


def outcome(jacobian, function, x):
    try:
        result = np.asarray(jacobian(function)(x.copy()))
    except Exception as error:
        return "refused", error
    try:
        ad.check(function, x, derivative=lambda _: result)
        if jacobian is ad.jacobian:
            ad.check(function, x, order=2)
    except AssertionError as error:
        return "wrong", error
    except ad.DerivativeError as error:
        return "refused", error
    return "right", None


def main():
    warnings.simplefilter("ignore")
    tools = {"tetherfit": ad.jacobian, "autograd": autograd.jacobian, "JAX": jax.jacfwd}
    families = {
        "lmfit's line shapes": lineshapes,
        "Astropy's functional models and power laws": astropy_models,
        "statsmodels' norms, links and likelihoods": statsmodels_parts,
        "seawater's EOS-80": seawater_properties,
        "pvlib's temperature, incidence and atmosphere": pvlib_models,
    }
    print(f"| Family | Functions | {' | '.join(tools)} |\n" + "|---" * 5 + "|")
    for title, cases in families.items():
        counts, total = Counter(), 0
        for name, function, x in cases():
            try:
                usable = np.isfinite(ad.constant(function(x.copy()))).all()
            except TypeError, ValueError:
                usable = False
            if not usable:
                if sys.argv[1:]:
                    print(f"  {name}: left out, as it has no value on these plain numbers")
                continue
            total += 1
            for tool, jacobian in tools.items():
                verdict, reason = outcome(jacobian, function, x)
                counts[tool, verdict] += 1
                if sys.argv[1:] and reason and jacobian is ad.jacobian:
                    print(f"  {name}: {verdict}: {reason}")
        cells = [
            f"{counts[tool, 'right']}" + (f" ({n} wrong)" if (n := counts[tool, "wrong"]) else "")
            for tool in tools
        ]
        print(f"| {title} | {total} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
