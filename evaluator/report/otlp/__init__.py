"""Exports a run's traces in OpenTelemetry's format, to a file or an endpoint."""

from evaluator.report.otlp.sending import export, trace_id

__all__ = ["export", "trace_id"]
