"""What operations cost among very many paused threads: `python -m benchmarks.scale`."""
