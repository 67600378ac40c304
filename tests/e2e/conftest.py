import signal
from contextlib import closing, contextmanager

import pytest
from host import Host, wait_until
from sdk import Sdk
from world import World


def pytest_configure():
    """Children inherit what nohup or `&` has ignored, but not a handler that does nothing."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def lasting_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("world"))
    yield world
    world.close()


@pytest.fixture
def world(lasting_world):
    """The tests' internet, with its usual names and nothing seen yet."""
    lasting_world.reset()
    return lasting_world


@pytest.fixture(scope="session")
def host(tmp_path_factory, lasting_world):
    host = Host(tmp_path_factory.mktemp("host"), world=lasting_world)
    host.quicken()
    yield host
    host.close()


@pytest.fixture
def daemon(host):
    """A client of a daemon with the usual settings, on real VMs."""
    return host.daemon()


@pytest.fixture
def online(world, daemon):
    """The same client, for tests of the network: the daemon has the world's `policy`."""
    return daemon


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that use the daemon above, for the runs under sanitizers.

    Files without VMs go last. They are short, so the workers then finish together.
    """
    slow = {item.path for item in items if {"host", "lasting_world"} & set(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)
    for item in items:
        host_fixtures = item._fixtureinfo.name2fixturedefs.get("host", [])
        if host_fixtures and host_fixtures[-1].func.__module__ == __name__:
            item.add_marker("daemon")


@contextmanager
def passing_tenant(host, daemon):
    client = daemon.new_tenant(requests_per_s=None)
    yield client
    owner = daemon if host.pid and host.is_alive(host.pid) else host.daemon()
    owner.call("DELETE", f"/v1/tenants/{client.name}")
    wait_until(lambda: all(sandbox["tenant"] != client.name for sandbox in owner.sandboxes()))


@pytest.fixture
def tenant(host, daemon):
    """A client of a new tenant, which is deleted afterwards with all its sandboxes."""
    with passing_tenant(host, daemon) as client:
        yield client


@pytest.fixture(scope="module")
def sdk(host, tmp_path_factory):
    """E2B's clients, as such a tenant. A file's tests share it, and so may share a sandbox."""
    with (
        passing_tenant(host, host.daemon()) as client,
        closing(Sdk(client, tmp_path_factory.mktemp("sdk"))) as sdk,
    ):
        yield sdk
