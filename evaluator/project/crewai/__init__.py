"""Reads the source of a CrewAI project: its entry points, agents, tools and inputs."""

from evaluator.project.crewai.discovery import discover
from evaluator.project.crewai.launchers import review
from evaluator.project.crewai.members import has_unnamed_tools, members
from evaluator.project.crewai.outlines import outline

__all__ = ["discover", "has_unnamed_tools", "members", "outline", "review"]
