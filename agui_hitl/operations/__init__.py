"""What can be done with a service, shared by its routes and its Python API."""
