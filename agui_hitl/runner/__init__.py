"""What drives a run: the worker, its loop, the gate before each call, and background jobs."""
