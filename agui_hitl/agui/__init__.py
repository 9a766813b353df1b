"""AG-UI in and out: requests, snapshots, the two pause dialects, and a client's stream."""
