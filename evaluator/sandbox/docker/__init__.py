"""The worker in a container. Importing this package's modules imports the Docker SDK."""
