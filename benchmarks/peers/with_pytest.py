import pytest
from ask import CASES, ask


@pytest.mark.parametrize(("order", "status"), CASES)
def test_status(order, status):
    assert status in ask(order)
