"""The long soak: `make soak`, or `PYTHONPATH=tests python -m soak --seconds 600`."""

import argparse
import sys

from soak.rounds import soak

ROUNDS = 10
HEALTHY_P99_MS = 50

parser = argparse.ArgumentParser("soak", description="Mixed load and trouble on a real sidecar.")
parser.add_argument("--seconds", type=float, default=600)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

report = soak(ROUNDS, options.seconds / ROUNDS, options.seed)
for title, counts in ("Answers", report.endings), ("Trouble", report.troubles):
    print(f"{title}:", ", ".join(f"{count:,} {name}" for name, count in counts.most_common()))
for name, values in zip(
    report.footprints[0]._fields, zip(*report.footprints, strict=True), strict=True
):
    print(f"After each round, {name}:", *values)
median, p99 = report.healthy_ms(0.5), report.healthy_ms(0.99)
print(f"The healthy tool: median {median:.1f} ms, 99th percentile {p99:.1f} ms")
if p99 >= HEALTHY_P99_MS:
    report.faults.append(f"the healthy tool's 99th percentile is not under {HEALTHY_P99_MS} ms")
print(*report.faults[:20] or ["Steady."], sep="\n")
sys.exit(bool(report.faults))
