"""Speed and memory, beside the peers: `python -m benchmarks.run` and `benchmarks.features`."""
