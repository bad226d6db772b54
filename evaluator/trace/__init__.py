"""The record of what happened in a trial, in a form that is the same for every framework.

The names here are public, because Python checks are given these classes. The package is copied into
the sandbox with the worker, so it uses only relative imports and the standard library of Python
3.10.
"""

from .blind_spots import Aspect, BlindSpot, BlindSpotCause
from .notices import Notice, NoticeKind
from .record import Ending, Kind, Member, Raised, Span, Status, Trace, Usage

__all__ = [
    "Aspect",
    "BlindSpot",
    "BlindSpotCause",
    "Ending",
    "Kind",
    "Member",
    "Notice",
    "NoticeKind",
    "Raised",
    "Span",
    "Status",
    "Trace",
    "Usage",
]
