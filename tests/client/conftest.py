import sys

import pytest

from support import BUILD

sys.path.append(str(BUILD / "lib/python"))

import rankrun


@pytest.fixture
def pool():
    with rankrun.local(ranks=4) as made:
        yield made


@pytest.fixture
def pair():
    with rankrun.local(ranks=2) as made:
        yield made
