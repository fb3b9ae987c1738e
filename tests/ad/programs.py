"""Random programs that mix views, assignment and broadcasting."""

import numpy as np

MOVES = [".T", ".ravel()", ".reshape(-1)", ".copy()", "[...]", "[None]", ".squeeze()", ".flatten()"]
MOVES += [".real", ".T.reshape(-1, 1)", ".astype(float)"]
FUNCTIONS = ["np.sin({})", "np.flip({})", "np.cumsum({}) / 3", "np.roll({}, 1)", "np.tanh({}) ** 2"]
FUNCTIONS += ["np.zeros_like({})", "np.mean({}, -1)", "np.broadcast_to({0}, (2, *{0}.shape))"]
FUNCTIONS += ["np.diagonal({})", "np.swapaxes({}, 0, -1)", "np.atleast_2d({})", "{0} @ {0}.T / 4"]


def key(rng, shape):
    def one(n):
        kind = rng.integers(7)
        start, stop = sorted(rng.integers(0, n + 1, 2).tolist())
        if kind < 2:
            return str(rng.integers(-n, n))
        if kind < 5:
            return [f"{start}:{max(stop, start + 1)}", "::-1", "::2"][kind - 2]
        return str((rng.integers(0, n, 2) if kind == 5 else np.arange(n) % 2 == 0).tolist())

    return ", ".join(one(n) for n in shape[: rng.integers(len(shape)) + 1]) if shape else "..."


def statement(rng, arrays, objects):
    a, b = rng.choice(list(arrays), 2)
    new, part = f"v{len(arrays)}", f"{a}[{key(rng, np.shape(arrays[a]))}]"
    other = rng.choice([b, f"{b}[{key(rng, np.shape(arrays[b]))}]", f"np.sin({b})", "0.7", "work"])
    sign = rng.choice(["+", "-", "*"])
    choices = [
        f"{new} = {part}",
        f"{new} = {part}",
        f"{new} = {a}{rng.choice(MOVES)}",
        f"{new} = {rng.choice(FUNCTIONS).format(a)}",
        f"{new} = {a} {sign} {other}",
        f"{part} = {other}",
        f"{part} = {other}",
        f"{part} {sign}= {other}",
        f"{a} {sign}= {other}",
        f"np.multiply({a}, {other}, out={a})",
        f"work[:] = {rng.uniform(-1, 1, 3).round(2).tolist()}",
    ]
    if objects:
        choices.append(f"np.asarray({a})[{key(rng, np.shape(arrays[a]))}] {sign}= 0.3")
    return rng.choice(choices)


def run(lines, x):
    names = {"np": np, "work": np.ones(3), "x": x, "v1": x.reshape(2, 3), "v2": np.cos(x[:3])}
    exec("\n".join(lines), names)
    return {name: a for name, a in names.items() if name[0] in "xv"}


def program(rng, x, length, objects=False):
    """Lines that NumPy runs without an error, and that keep the numbers modest."""
    lines = []
    while len(lines) < length:
        line = statement(rng, run(lines, x.copy()), objects)
        try:
            arrays = run([*lines, line], x.copy()).values()
        except ValueError, IndexError, TypeError:
            continue
        if all(0 < np.size(a) < 40 and np.max(abs(a)) < 4 for a in arrays):
            lines.append(line)
    return lines
