"""What happened in a trial, in a form that names no framework.

The names here are public: Python checks are given these classes. The package is copied into the
sandbox beside the worker, so it uses the standard library of Python 3.10 and relative imports only.
"""

from .record import Ending, Kind, Member, Raised, Span, Status, Trace, Usage

__all__ = ["Ending", "Kind", "Member", "Raised", "Span", "Status", "Trace", "Usage"]
