"""The store in Redis: one server, a master that Sentinel watches, or a cluster."""
