"""Schemathesis against api/openapi.yaml.

It runs in a network namespace whose one port leads to the daemon's listener that wants keys, and
the daemon in another, which has no network at all. Nothing that it makes up can reach further.
"""

import os
import subprocess
import sys

import pytest
from client import ROOT
from host import BUILD, HERE, wait_until
from sandbox import Sandbox

PORT = 8080
SHORT = ["--phases", "fuzzing", "--max-examples", "4"]
FULL = ["--phases", "coverage,fuzzing,stateful", "--max-examples", "50"]
FORMS = [pytest.param(SHORT, id="short"), pytest.param(FULL, id="full", marks=pytest.mark.soak)]

OPERATORS = (
    "^/(v1/(tenants|keys|master-key|backup|restore|drain|usage|audit|status|history)|metrics)"
)
INSIDE = r"^/v1/sandboxes/\{id\}/(files|stat|entries|folders|move|watchers|commands/|contexts/)"

# What only the guest can refuse is 400: a user that it lacks, or a name too long for its disk.
IN_ONE_SANDBOX = """
[parameters]
"path.id" = "{id}"

[[operations]]
include-path-regex = "/(files|stat|entries)$"
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "404", "409"]
"""


@pytest.fixture(scope="module")
def owner(host):
    alone = "unshare --net" + " --map-root-user" * (host.sh("id -u") != "0\n")
    options = ["--home", host.dir / "inspected", "--listen", f"unix:{host.dir}/remote.sock"]
    host.sh(
        f"mkdir -p {options[1]} {host.home}/snapshots; ln -sf {host.home}/snapshots {options[1]}"
    )
    client = host.daemon(*options, "--pool", "0", wrapper=alone)
    wait_until(host.remote_socket.exists)
    yield client
    host.stop_daemon()


def inspect(host, folder, key, *options, settings=""):
    config = folder / "schemathesis.toml"
    config.write_text((HERE / config.name).read_text() + settings)
    alone = ["unshare", "--map-root-user", "--net", sys.executable, HERE / "loopback.py"]
    command = [BUILD / "inspectors/venv/bin/python", "-m", "schemathesis.cli"]
    command += ["--config-file", config, "run", ROOT / "api/openapi.yaml"]
    command += ["--url", f"http://127.0.0.1:{PORT}", "--header", f"Authorization: Bearer {key}"]
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "HOME": str(folder)}
    report = folder / "report.txt"
    with report.open("w") as out:
        done = subprocess.run(
            [*alone, host.remote_socket, str(PORT), *command, *options],
            cwd=folder,
            env=env | {"LANG": "C.UTF-8"},
            stdout=out,
            stderr=out,
        )
    assert done.returncode == 0 and "generated" in report.read_text(), report.read_text()


@pytest.mark.parametrize("form", FORMS)
def test_it_finds_nothing_with_a_tenants_key(host, owner, tmp_path, form):
    """Each size of VM would cost a snapshot, so a quota refuses even the valid ones."""
    inspect(host, tmp_path, owner.new_tenant(vms=0, requests_per_s=None).key, *form)


@pytest.mark.soak
def test_it_finds_nothing_inside_a_sandbox(host, owner, tmp_path):
    """Left out is what would end the sandbox, or runs for as long as it is told to."""
    tenant = owner.new_tenant(requests_per_s=None)
    sandbox = Sandbox(tenant, timeout_s=3600)
    settings = IN_ONE_SANDBOX.format(id=sandbox.id)
    options = ["--phases", "coverage,fuzzing", "--max-examples", "20"]
    options += ["--include-path-regex", INSIDE]
    try:
        inspect(host, tmp_path, tenant.key, *options, settings=settings)
        assert sandbox.about()["state"] == "running"
    finally:
        sandbox.kill()  # or every backup in the next test would have it


@pytest.mark.soak
def test_it_finds_nothing_with_an_operators_key(host, owner, tmp_path):
    try:
        key = owner.new_key(role="operator").key
        inspect(host, tmp_path, key, *FULL, "--include-path-regex", OPERATORS)
    finally:
        owner.call("DELETE", "/v1/drain")
