"""This folder is put on a child's `PYTHONPATH`, so that Python imports its `sitecustomize`."""
