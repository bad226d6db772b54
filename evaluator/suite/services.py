"""The suite's `services` section."""

from evaluator.schema import Section


class Services(Section):
    pass
