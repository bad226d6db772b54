"""The suite's `history` and `incident` sections."""

from evaluator.schema import Section


class HistorySettings(Section):
    pass


class IncidentSettings(Section):
    pass
