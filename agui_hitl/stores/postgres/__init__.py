"""The store in one schema of a PostgreSQL database, which any number of machines can share."""
