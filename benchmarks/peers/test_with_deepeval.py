import pytest
from ask import CASES, ask
from deepeval import assert_test
from deepeval.metrics import PatternMatchMetric
from deepeval.test_case import LLMTestCase


@pytest.mark.parametrize(("order", "status"), CASES)
def test_status(order, status):
    answered = LLMTestCase(input=order, actual_output=ask(order))
    assert_test(answered, [PatternMatchMetric(pattern=f".*{status}.*")])
