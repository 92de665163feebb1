"""Speed, memory and quality against baselines measured in the same run. Start with `python -m benchmarks`."""
