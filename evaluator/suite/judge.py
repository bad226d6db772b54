"""The suite's `judge` section."""

from pydantic import Field, PositiveFloat

from evaluator.schema import NonBlankText, SuiteSection

DEFAULT_JUDGE_MODEL = "gpt-6-luna"
"""OpenAI's current small model, which is also the default model of CrewAI 1.15."""


class JudgeSettings(SuiteSection):
    """The model that grades judged checks, and how it is used. A bare name is short for `model`."""

    shorthand = "model"

    model: NonBlankText = DEFAULT_JUDGE_MODEL
    """`provider/name`, or the name of one of OpenAI's, Anthropic's or Google's models."""
    margin: float = Field(0.1, ge=0, le=1)
    """A score this near its minimum, as a share of the scale, is graded again. 0 is never."""
    grade_failed: bool = False
    """Also judge a trial that a rule has already failed."""
    max_characters: int = Field(60_000, ge=1_000)
    """Evidence for one question that is longer than this is cut, and the report says so."""
    timeout_seconds: PositiveFloat = 120
    """Seconds to wait for each reply."""
    concurrency: int = Field(20, ge=1, le=500)
    """The most calls to the judge at once."""
