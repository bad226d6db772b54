"""What reading can tell about projects whose entry point is one object: a graph, agent or team."""

from evaluator.project.objects.discovery import discover, reached
from evaluator.project.objects.outlines import members, modules_of, outline
from evaluator.project.objects.rules import listed, takes_a_name

__all__ = ["discover", "listed", "members", "modules_of", "outline", "reached", "takes_a_name"]
