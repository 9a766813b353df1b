"""The one loop, and the worker that drives it."""
