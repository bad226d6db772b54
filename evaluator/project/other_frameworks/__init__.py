"""Reads LangGraph, OpenAI Agents and AutoGen projects, which start from a graph, agent or team."""

from evaluator.project.other_frameworks.constructs import is_langgraph_manifest, manifest_graphs
from evaluator.project.other_frameworks.discovery import definitions_used_by, discover
from evaluator.project.other_frameworks.outlines import members, modules_of, outline

__all__ = [
    "definitions_used_by",
    "discover",
    "is_langgraph_manifest",
    "manifest_graphs",
    "members",
    "modules_of",
    "outline",
]
