"""Side-by-side benchmarks through the public API. Run `python -m benchmarks --help`."""
