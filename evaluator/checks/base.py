"""What every check is: a record of parameters that grades a trial."""

from typing import Literal

Layer = Literal["output", "score", "spans", "delegation", "state"]
Outcome = Literal["pass", "fail", "error"]
