"""Other servers, each in its cheapest setup, run in the conformance suite's environments."""
