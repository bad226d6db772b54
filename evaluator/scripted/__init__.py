"""A stand-in model that answers from a script, for rehearsals, demos and offline tests."""

from evaluator.scripted.reply import MODEL_NAME
from evaluator.scripted.script import RehearsalScript, Script, read_script
from evaluator.scripted.server import ScriptedModel

__all__ = ["MODEL_NAME", "RehearsalScript", "Script", "ScriptedModel", "read_script"]
