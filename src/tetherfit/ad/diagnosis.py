"""Word the reason why a function went wrong on a dual."""

import traceback

import numpy as np

from tetherfit.ad.arrays import Array, Function
from tetherfit.ad.dual import primal
from tetherfit.ad.errors import Conversion, DerivativeError
from tetherfit.ad.notes import NOTES, Note
from tetherfit.ad.primitives import operand

_OWN_RULE = "give it a rule with ad.elementwise_rule, ad.array_rule or ad.linear_rule."
# What to use in place of the library code that converts its input, by module.
_INSTEAD = {
    "scipy.stats": "Import the distribution from tetherfit.ad.stats.",
    "scipy.linalg": "Use np.linalg.",
    "scipy.sparse.linalg": "For a solve with a fixed matrix, use ad.linear_rule.",
    "scipy.sparse": "Multiply with ad.sparse_product(A, x).",
    "scipy.special._logsumexp": "Use ad.logsumexp, ad.softmax or ad.log_softmax.",
    "scipy": f"Write it with NumPy, or {_OWN_RULE}",
}
_CAUSES = {
    Note.REFUSAL: "It catches the error from a conversion such as float(x). Let that error out.",
    Note.FOREIGN: "A pandas column or np.matrix counts as a plain array here, without its own "
    "methods and defaults: it is not aligned by label, sums do not skip NaN, and std has ddof=0. "
    "Convert it first, with .to_numpy() or np.asarray.",
    Note.OBJECTS: "np.array and np.asarray turn derivatives into an array of objects, which few "
    "functions accept. Build the array with ad.array, or add like=x.",
    Note.EQUALITY: "A test for equality may lead to a cached result or a special case. Bypass the "
    "cache, or write one formula that covers the case.",
    Note.KINK: "It is built from parts such as abs or sqrt that have no slope at this very point. "
    "Write it without them, or move the point.",
}
_OTHER_CAUSES = (
    "Look for a test of type, such as np.isscalar(x) or isinstance (use np.ndim(x) == 0); a cached "
    "result; one found by rounding, or by comparisons alone as in bisection; a write through ravel "
    "or reshape; and a wrong rule of your own."
)


def plainly(function: Function, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return primal(operand(function(primal(x).copy("K")))).copy()


def _causes(notes: set[Note]) -> str:
    return " ".join(cause for note, cause in _CAUSES.items() if note in notes)


def mismatch(finding: str, notes: set[Note]) -> DerivativeError:
    return DerivativeError(
        f"The function {finding}, so the derivative would be wrong. "
        + (_causes(notes) or _OTHER_CAUSES)
    )


def explain(error: Exception, function: Function, x: Array) -> DerivativeError | None:
    """An error that names the operation and the remedy, or None if this one should stand."""
    # NumPy hides a refusal behind "setting an array element with a sequence".
    refusal = next((e for e in (error, error.__cause__) if isinstance(e, DerivativeError)), None)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    library = ("numpy.", "scipy.", "pandas.", "tetherfit.ad.")
    last = max((i for i, name in enumerate(modules) if not name.startswith(library)), default=0)
    called = modules[last + 1] if last + 1 < len(modules) else ""
    where = traceback.extract_tb(error.__traceback__)[last]
    line = f"`{where.line}`" if where.line else f"Line {where.lineno} of {where.filename}"
    line = line if last else "The function"

    name = frames[last + 1].f_code.co_qualname if called else ""
    name = name.removesuffix(".__init__").rpartition(".")[2]
    instead = next((hint for part, hint in _INSTEAD.items() if called.startswith(part)), None)
    if refusal is not None and instead is None:
        if isinstance(refusal, Conversion) and called.startswith("numpy."):
            return DerivativeError(
                f"{line} calls NumPy's {name}, which makes a plain array. {refusal}"
            )
        return None if refusal is error else refusal
    notes = (NOTES.get() or set()) & {Note.OBJECTS, Note.FOREIGN}
    if refusal is None:
        try:
            plainly(function, x)
        except Exception:  # the function fails by itself
            return None
    if instead is not None:
        package = ".".join(called.split(".")[:2])
        return DerivativeError(
            f"{line} calls {package}.{name}, which cannot carry derivatives. {instead}"
        )
    return DerivativeError(
        f"{line} works on plain numbers, but not on numbers that carry derivatives ({error}). "
        + (_causes(notes) or f"Write it with supported operations, or {_OWN_RULE}")
    )
