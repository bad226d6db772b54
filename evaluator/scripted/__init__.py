"""A stand-in model that answers from a script, for demos and offline tests."""

from evaluator.scripted.script import Script, ScriptedReply, read_script
from evaluator.scripted.server import MODEL_NAME, ScriptedModel

__all__ = ["MODEL_NAME", "Script", "ScriptedModel", "ScriptedReply", "read_script"]
