"""The Docker sandbox. Importing any of this package's modules imports the Docker SDK."""
