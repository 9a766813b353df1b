"""The same agent on each server. The benchmark starts these in processes of their own."""
