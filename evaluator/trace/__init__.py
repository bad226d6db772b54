"""What happened in a trial, in a form that names no framework.

This package is copied into the sandbox beside the worker, so that Python checks get these same
classes. It therefore uses the standard library of Python 3.10 and relative imports only.
"""

from .names import name_key
from .record import TRACE_FORMAT, Ending, Kind, Member, Raised, Span, Status, Trace, Usage

__all__ = [
    "TRACE_FORMAT",
    "Ending",
    "Kind",
    "Member",
    "Raised",
    "Span",
    "Status",
    "Trace",
    "Usage",
    "name_key",
]
