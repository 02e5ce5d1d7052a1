"""Measures a function's call rate, and a process's wall time and peak memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

# A small parent for each command, because a child's peak memory starts from its parent's size.
PARENT_PROGRAM = """import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure_call_rate(function: Callable[[], object], seconds: float, min_calls: int = 1) -> float:
    """Call `function` for at least `seconds` and `min_calls`, and return the calls per second."""
    start_time = time.perf_counter()
    call_count = 0
    while call_count < min_calls or time.perf_counter() - start_time < seconds:
        function()
        call_count += 1
    return call_count / (time.perf_counter() - start_time)


def measure_process(*command: str) -> list[str]:
    """Return the seconds (the median of five runs, if under 2 s) and the peak megabytes."""
    durations: list[float] = []
    while len(durations) < 5 and min(durations, default=0) < 2:
        stdout = subprocess.check_output([sys.executable, "-c", PARENT_PROGRAM, *command])
        seconds, peak_rss = map(float, stdout.split())
        durations.append(seconds)
    return [
        f"{median(durations):.2f}",
        f"{peak_rss / (2**20 if sys.platform == 'darwin' else 2**10):,.0f}",
    ]
