"""Other servers, each run in an environment of its own from the pins beside it."""
