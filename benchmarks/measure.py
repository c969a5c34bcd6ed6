"""Time and peak memory of a call or a command."""

import gc
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    mib: float
    """For a call, the peak above the memory in use before it; for a command, the whole process's peak."""
    output: object = None


def _watched(process: psutil.Process, work: Callable[[], object], before: int) -> Cost:
    peak, done = before, threading.Event()

    def watch() -> None:
        nonlocal peak
        with suppress(psutil.Error):
            while not done.wait(0.01):
                peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        output = work()
        seconds = time.perf_counter() - start
    finally:
        done.set()
        watcher.join()
    return Cost(seconds, (peak - before) / 2**20, output)


def call(work: Callable[[], object], repeats: int = 1) -> Cost:
    """The median time and the largest peak of some calls."""
    costs = []
    for _ in range(repeats):
        gc.collect()
        costs.append(_watched(psutil.Process(), work, psutil.Process().memory_info().rss))
    return sorted(costs, key=lambda cost: cost.seconds)[repeats // 2]._replace(mib=max(c.mib for c in costs))


def command(*words: object, cwd: object = None) -> Cost:
    """A new process, from start to end, and what it printed."""
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        cost = _watched(psutil.Process(process.pid), lambda: process.communicate()[0], 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return cost
