"""How often `read_table` skips, keeps or questions summary rows and runs, in simulated files.

Run it as ``python -m benchmarks.summary_rows [FILE_COUNT] [SEED]``.
"""

import itertools
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import tetherfit as tt

NAMES = ["Seine", "Loire", "Somme", "Total", "Park Ave", "average", "Oise", "Mean", "Aube", "Lot"]
STATISTICS = {
    "sum": np.sum,
    "mean": np.mean,
    "SD": partial(np.std, ddof=1),
    "median": np.median,
    "min": np.min,
    "max": np.max,
}


def simulate_values(rng, row_count):
    """Return a predictor and one to three responses that follow it."""
    x = rng.uniform(0, 20, row_count) if rng.random() < 0.5 else np.arange(1.0, row_count + 1)
    response_count = rng.integers(1, 4)
    noise = rng.normal(size=(row_count, response_count)) * rng.choice([0.3, 1, 5])
    slopes = rng.uniform(1, 3, response_count)
    return np.column_stack([x, rng.choice([0, 50]) + np.outer(x, slopes) + noise])


def make_labels(rng, row_count):
    """Return serial names, distinct names, levels or run numbers."""
    names = [" ".join(pair) for pair in itertools.product(NAMES, repeat=2)]
    choices = [
        [f"s{index + 1}" for index in range(row_count)],
        rng.permutation(names)[:row_count].tolist(),
        rng.choice(NAMES[3:6], row_count).tolist(),
        [str(index + 1) for index in range(row_count)],
    ]
    return choices[rng.integers(len(choices))]


def format_row(label, values, decimals):
    cells = [f"{value:.{decimals}f}" for value in values]
    return ",".join(cells if label is None else [label, *cells])


def simulate_footer(rng, statistics, label):
    """Return the lines of a table with `statistics` below it, and its number of runs."""
    row_count = int(rng.integers(6, 40))
    decimals = int(rng.integers(0, 3))
    values = simulate_values(rng, row_count)
    if rng.random() < 0.7:  # otherwise the statistics see digits that the file does not show
        values = values.round(decimals)
    labels = [None] * row_count if label is None else make_labels(rng, row_count)
    lines = [format_row(name, row, decimals) for name, row in zip(labels, values, strict=True)]
    summary_decimals = decimals + int(rng.choice([0, 2]))
    for name in statistics:
        summary = STATISTICS[name](values, axis=0)
        lines.append(format_row(label and name, summary, summary_decimals))
    return lines, row_count


def simulate_subtotals(rng, statistics, position="after"):
    """Return groups with `statistics` "before" or "after" each, or "last" in the table."""
    group_count = int(rng.integers(2, 6))
    group_size = int(rng.integers(3, 7))
    decimals = int(rng.integers(1, 3))
    values = simulate_values(rng, group_count * group_size).round(decimals)
    is_named = rng.random() < 0.5
    lines = []
    footer = []
    for name, group in zip(NAMES, np.split(values, group_count), strict=False):
        runs = [format_row(name, row, decimals) for row in group]
        summaries = []
        for statistic in statistics:
            label = f"{name} {statistic}" if is_named else statistic
            summaries.append(format_row(label, STATISTICS[statistic](group, axis=0), decimals))
        if position == "last":
            lines += runs
            footer += summaries
        else:
            lines += summaries + runs if position == "before" else runs + summaries
    return lines + footer, len(values)


def simulate_scores(rng):
    """Return levels with three replicates of small whole numbers, which often match by chance."""
    labels = np.repeat(NAMES[: rng.integers(3, 8)], 3)
    return [format_row(label, rng.integers(4, 9, 2), 0) for label in labels], len(labels)


def simulate_design(rng, is_labeled):
    """Return a two-level factorial design whose last rows are center runs."""
    factor_count = int(rng.integers(2, 5))
    center_count = int(rng.integers(1, 4))
    corners = list(itertools.product([-1, 1], repeat=factor_count))
    settings = np.vstack([corners, np.zeros((center_count, factor_count))])
    response = 60 + settings @ rng.normal(0, 4, factor_count) + rng.normal(size=len(settings))
    values = np.column_stack([85 + 5 * settings, response])
    labels = ["corner"] * len(corners) + ["center"] * center_count
    decimals = int(rng.integers(0, 3))
    rows = zip(labels, values, strict=True)
    lines = [format_row(label if is_labeled else None, row, decimals) for label, row in rows]
    return lines, len(lines)


SCENARIOS = {
    "runs only, labeled": partial(simulate_footer, statistics=[], label="named"),
    "runs only, unlabeled": partial(simulate_footer, statistics=[], label=None),
    "runs only, scores in triplicate": simulate_scores,
    "center runs last, labeled": partial(simulate_design, is_labeled=True),
    "center runs last, unlabeled": partial(simulate_design, is_labeled=False),
    "sum, labeled": partial(simulate_footer, statistics=["sum"], label="named"),
    "sum, unlabeled": partial(simulate_footer, statistics=["sum"], label=None),
    "mean, labeled": partial(simulate_footer, statistics=["mean"], label="named"),
    "mean, blank label": partial(simulate_footer, statistics=["mean"], label=""),
    "mean, unlabeled": partial(simulate_footer, statistics=["mean"], label=None),
    "mean and SD, labeled": partial(simulate_footer, statistics=["mean", "SD"], label="named"),
    "mean and SD, unlabeled": partial(simulate_footer, statistics=["mean", "SD"], label=None),
    "min, max, median, mean": partial(
        simulate_footer, statistics=["min", "max", "median", "mean"], label="named"
    ),
    "sums of groups": partial(simulate_subtotals, statistics=["sum"]),
    "means of groups": partial(simulate_subtotals, statistics=["mean"]),
    "means and SDs of groups": partial(simulate_subtotals, statistics=["mean", "SD"]),
    "sums above their groups": partial(simulate_subtotals, statistics=["sum"], position="before"),
    "means of groups, last": partial(simulate_subtotals, statistics=["mean"], position="last"),
}


def classify_reading(path, lines, run_count):
    header = ",".join(f"c{index}" for index in range(lines[0].count(",") + 1))
    path.write_text("\n".join([header, *lines]))
    try:
        row_count = len(tt.read_table(path))
    except tt.InputError:
        return "error"
    if row_count == run_count:
        return "right"
    return "run lost" if row_count < run_count else "summary kept"


def main(file_count=300, seed=2718):
    outcomes = ["right", "error", "run lost", "summary kept"]
    print(f"| Files | {' | '.join(outcomes)} |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "runs.csv")
        for name, simulate in SCENARIOS.items():
            rng = np.random.default_rng(seed)
            counts = Counter(classify_reading(path, *simulate(rng)) for _ in range(file_count))
            print(f"| {name} | {' | '.join(str(counts[outcome]) for outcome in outcomes)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
