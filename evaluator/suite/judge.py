"""The suite's `judge` section."""

from evaluator.schema import Section


class JudgeSettings(Section):
    pass
