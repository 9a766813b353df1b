"""The verbs of the service, as Python calls them and the routes do."""
