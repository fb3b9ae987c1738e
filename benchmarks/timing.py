"""Time rivals in turn, so that a drift in the machine's speed falls on all alike."""

import time

import numpy as np


def medians(*jobs, turns=11, seconds=0.05):
    def mean(job):
        count, start = 0, time.perf_counter()
        while (taken := time.perf_counter() - start) < seconds or not count:
            job()
            count += 1
        return taken / count

    return np.median([[mean(job) for job in jobs] for _ in range(turns)], axis=0)


def show(taken):
    return f"{taken * 1e6:.0f} µs" if taken < 1e-3 else f"{taken * 1e3:,.1f} ms"


def ratio(value):
    return f"{value:.1f}×" if value >= 1 else f"{value:.2g}×"
