"""What a judge said of a trial."""

from pydantic import BaseModel


class Judgement(BaseModel):
    unstable: bool = False
    """Graded again, the judge disagreed with itself."""
