"""Benchmarks: `python -m benchmarks NAME`. Each `bench_NAME.py` has a `run(settings)` that yields tables."""
