"""Saved histories: reading them, finding their faults, and repairing them."""
