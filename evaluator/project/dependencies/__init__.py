"""Finds what a project needs installed, by reading its files and running none of its code."""

from evaluator.project.dependencies.find import find_dependencies
from evaluator.project.dependencies.model import Dependencies, LocalPackage
from evaluator.project.dependencies.python import PythonRequest

__all__ = ["Dependencies", "LocalPackage", "PythonRequest", "find_dependencies"]
