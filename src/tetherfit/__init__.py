"""Regression under constraints, with uncertainties that can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tetherfit import ad as ad
    from tetherfit.core.derived import Derived as Derived
    from tetherfit.core.errors import FitError as FitError
    from tetherfit.core.errors import FitWarning as FitWarning
    from tetherfit.core.errors import InfeasibleError as InfeasibleError
    from tetherfit.core.errors import InputError as InputError
    from tetherfit.core.inference import Test as Test
    from tetherfit.linear.comparison import LineComparison as LineComparison
    from tetherfit.linear.comparison import compare_lines as compare_lines
    from tetherfit.linear.direct import LinearFit as LinearFit
    from tetherfit.linear.estimator import ConstrainedRegressor as ConstrainedRegressor
    from tetherfit.linear.fit import fit_linear as fit_linear
    from tetherfit.linear.formula import fit_formula as fit_formula
    from tetherfit.linear.large import IterativeFit as IterativeFit
    from tetherfit.linear.line import LineFit as LineFit
    from tetherfit.linear.lines import fit_line as fit_line
    from tetherfit.linear.several import LinearFits as LinearFits
    from tetherfit.mixing.fit import unmix as unmix
    from tetherfit.mixing.result import Mixture as Mixture
    from tetherfit.nonlinear.curve import CurveFit as CurveFit
    from tetherfit.nonlinear.fit import fit_curve as fit_curve
    from tetherfit.nonlinear.fit import fit_likelihood as fit_likelihood
    from tetherfit.nonlinear.likelihood import LikelihoodFit as LikelihoodFit
    from tetherfit.report.plot import plot as plot
    from tetherfit.report.write import write_report as write_report
    from tetherfit.surfaces.acting import SurfaceFit as SurfaceFit
    from tetherfit.surfaces.best import BestSettings as BestSettings
    from tetherfit.surfaces.compare import Comparison as Comparison
    from tetherfit.surfaces.compare import compare_surfaces as compare_surfaces
    from tetherfit.surfaces.design import make_design as make_design
    from tetherfit.surfaces.fit import fit_surfaces as fit_surfaces
    from tetherfit.surfaces.goals import Maximize as Maximize
    from tetherfit.surfaces.goals import Minimize as Minimize
    from tetherfit.surfaces.goals import Target as Target
    from tetherfit.surfaces.region import StationaryRegion as StationaryRegion
    from tetherfit.surfaces.separate import SeparateFit as SeparateFit
    from tetherfit.surfaces.shared import SharedFit as SharedFit
    from tetherfit.surfaces.significance import SharingTest as SharingTest
    from tetherfit.tables.example import load_example as load_example
    from tetherfit.tables.read import read_table as read_table

__version__ = "0.1.0.dev0"

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "BestSettings": "surfaces.best",
    "Comparison": "surfaces.compare",
    "ConstrainedRegressor": "linear.estimator",
    "CurveFit": "nonlinear.curve",
    "Derived": "core.derived",
    "FitError": "core.errors",
    "FitWarning": "core.errors",
    "InfeasibleError": "core.errors",
    "InputError": "core.errors",
    "IterativeFit": "linear.large",
    "LikelihoodFit": "nonlinear.likelihood",
    "LineComparison": "linear.comparison",
    "LineFit": "linear.line",
    "LinearFit": "linear.direct",
    "LinearFits": "linear.several",
    "Maximize": "surfaces.goals",
    "Minimize": "surfaces.goals",
    "Mixture": "mixing.result",
    "SeparateFit": "surfaces.separate",
    "SharedFit": "surfaces.shared",
    "SharingTest": "surfaces.significance",
    "StationaryRegion": "surfaces.region",
    "SurfaceFit": "surfaces.acting",
    "Target": "surfaces.goals",
    "Test": "core.inference",
    "compare_lines": "linear.comparison",
    "compare_surfaces": "surfaces.compare",
    "fit_curve": "nonlinear.fit",
    "fit_formula": "linear.formula",
    "fit_likelihood": "nonlinear.fit",
    "fit_line": "linear.lines",
    "fit_linear": "linear.fit",
    "fit_surfaces": "surfaces.fit",
    "load_example": "tables.example",
    "make_design": "surfaces.design",
    "plot": "report.plot",
    "read_table": "tables.read",
    "unmix": "mixing.fit",
    "write_report": "report.write",
}
# `import *` must not need an extra.
__all__ = [name for name in (*_HOMES, "ad") if name != "ConstrainedRegressor"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "ad":
            return import_module(f"{__name__}.ad")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*_HOMES, "ad", "__version__"]
