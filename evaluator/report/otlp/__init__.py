"""A run's traces as OpenTelemetry's, in a file or at an endpoint."""

from evaluator.report.otlp.sending import export, trace_id

__all__ = ["export", "trace_id"]
