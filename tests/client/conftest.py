import pytest

from support.client import import_client

rankrun = import_client()


@pytest.fixture
def pool():
    with rankrun.local(ranks=4) as made:
        yield made


@pytest.fixture
def pair():
    with rankrun.local(ranks=2) as made:
        yield made
