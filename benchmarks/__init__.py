"""Benchmarks and long checks. `docs/performance.md` explains the method."""
