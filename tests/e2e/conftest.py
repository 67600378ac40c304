import pytest
from host import Host


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"))
    yield host
    host.close()


@pytest.fixture
def daemon(host):
    """A client of a daemon with the usual settings, on real VMs."""
    return host.daemon()
