"""Human approval in front of an agent's tools."""
