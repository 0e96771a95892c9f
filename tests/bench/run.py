"""Prints the benchmarks as rows of a Markdown table.

Usage: run.py [CASE...]; by default all but `noisy-neighbor` and `soak`.
"""

import os
import sys

import baselines
import chart
import features
import frameworks_js
import frameworks_python
import noisy_neighbor
import scale
import soak
from servers import CLIENT_CORE, TARGET

DEFAULT_CASES = baselines.CASES | scale.CASES | features.CASES | frameworks_js.CASES | frameworks_python.CASES
CASES = DEFAULT_CASES | noisy_neighbor.CASES | soak.CASES

case_names = sys.argv[1:] or list(DEFAULT_CASES)
if not set(case_names) <= set(CASES):
    sys.exit(f"unknown case in {case_names}; expected one of: {' '.join(CASES)}")

os.sched_setaffinity(0, {int(CLIENT_CORE)})
print("| Work | Result | Figures |\n|---|---|---|")
for name in case_names:
    for row in CASES[name]():
        print("|", " | ".join(row), "|", flush=True)
if len(baselines.RATIOS) == len(baselines.CASES):
    (TARGET / "speed.svg").write_text(chart.render_svg(baselines.RATIOS))
