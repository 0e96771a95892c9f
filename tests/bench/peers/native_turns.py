"""Runs the project in the current directory natively. Prints the median CPU seconds of a warm turn, and the memory."""

import statistics
import sys
import time
from pathlib import Path

from warren.testing import TestHost

from agent import agent

question, turn_count = sys.argv[1], int(sys.argv[2])


def measure_turn():
    start = time.process_time()
    host = TestHost(agent)
    if host.send(question).state != "completed" or "sunny" not in host.artifacts[0].text:
        raise RuntimeError(host.artifacts)
    return time.process_time() - start


seconds = [measure_turn() for _ in range(2 * turn_count)][turn_count:]
lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
print(statistics.median(seconds), next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024)
