from contextlib import closing

import pytest
from world import World


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    with closing(World(tmp_path_factory.mktemp("world"))) as world:
        yield world
