import pytest

from tests.support.postgres import serve_postgres


@pytest.fixture(scope="session")
def postgres():
    with serve_postgres() as server:
        yield server
