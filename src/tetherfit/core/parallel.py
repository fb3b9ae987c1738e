"""One map over batches of work, such as seeded random draws, on one core or many."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from numbers import Integral
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError

Seed = int | np.random.Generator | None


def seeded_map[T](
    task: Callable[[int, np.random.Generator], T],
    sizes: Sequence[int],
    rng: Seed,
    n_jobs: int = 1,
    progress: str | None = None,
) -> Generator[T]:
    """Yield task(size, generator) for each size, in order, under a progress bar if one is named.

    Each batch has a stream of its own, so the results do not depend on `n_jobs`. Batches run only
    as they are needed, so a caller may close the generator early.
    """
    entropy = int(generator(rng).integers(2**63))
    jobs = [(size, np.random.default_rng([entropy, i])) for i, size in enumerate(sizes)]
    return parallel_map(task, jobs, sizes, n_jobs, progress)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise InputError(
            f"The seed is {rng!r}. Give a whole number from 0 up, or a NumPy Generator."
        ) from None


def parallel_map[T](
    task: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    sizes: Sequence[int],
    n_jobs: int = 1,
    progress: str | None = None,
) -> Generator[T]:
    """Yield task(*job) for each job, in order. `sizes` are their shares of the progress bar."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all of them.")
    results = (task(*job) for job in jobs) if n_jobs == 1 else _in_waves(task, jobs, n_jobs)

    with ExitStack() as stack:
        if progress:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            row = bar.add_task(progress, total=sum(sizes))
        for size, result in zip(sizes, results, strict=True):
            if progress:
                bar.advance(row, size)
            yield result


def _in_waves[T](
    task: Callable[..., T], jobs: Sequence[tuple[Any, ...]], n_jobs: int
) -> Iterator[T]:
    from joblib import Parallel, delayed, effective_n_jobs

    workers = effective_n_jobs(n_jobs)
    with Parallel(workers) as pool:
        for first in range(0, len(jobs), workers):
            yield from pool(delayed(task)(*job) for job in jobs[first : first + workers])
