"""Speed measurements. `python -m benchmarks [PART...]` runs them; see docs/performance.md."""
