"""What reading can tell about a CrewAI project."""

from evaluator.project.crewai.discovery import discover
from evaluator.project.crewai.members import members
from evaluator.project.crewai.outlines import outline

__all__ = ["discover", "members", "outline"]
