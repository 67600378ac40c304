"""The daemon's config file, as `mayflyd --check` and `mayfly serve` read it. No VMs."""

import re
import subprocess
from pathlib import Path

import pytest
from mock_daemon import wait_until
from mock_installation import BUILD, cli_fixture  # noqa: F401

SHIPPED = (Path(__file__).parents[2] / "packaging/mayfly.conf").read_text()


@pytest.fixture
def check(tmp_path):
    """Returns what the daemon says of the text, with the file's name as FILE."""

    def check(text, *options):
        path = tmp_path / "mayfly.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        command = [BUILD / "bin/mayflyd", "--check", "--config", path, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == (125 if done.stderr else 0)
        return (done.stdout + done.stderr).replace(str(path), "FILE").removeprefix("mayflyd: ")

    return check


def test_the_shipped_file_has_every_option_and_their_defaults_pass(check):
    usage = subprocess.check_output([BUILD / "bin/mayfly", "serve", "--help"], text=True)
    options = dict(re.findall(r"^ {6}--([a-z-]+)(.*)", usage, re.M))
    entries = dict(re.findall(r"^#?([a-z-]+) = (.*)", SHIPPED, re.M))
    assert options.keys() - entries.keys() == {"config", "accel", "cgroup", "idle-exit"}
    for key, value in entries.items():
        if default := re.search(r"\(default (\w+)\)", options[key]):
            assert value == default[1], key

    needs_files = {
        "listen",
        "url",
        "tls-cert",
        "tls-key",
        "master-key",
        "old-master-key",
        "network",
    }
    entries["socket-group"] = "root"
    assert check("".join(f"{key} = {entries[key]}\n" for key in entries.keys() - needs_files)) == ""


@pytest.mark.parametrize(
    "form",
    [
        "network={}",
        "\ufeffnetwork = {}\r\npool = 1\r\n",
        "# a Mac's\rnetwork = {}\rpool = 1\r",
        "\n \t\n\tnetwork\t=\t{} \t\n",
        "network\xa0=\xa0{}\xa0\n",
        'network = "{}"\n',
        "network = '{}'   # quoted\n",
        "network = {} # bare\n; pool = many\n",
        "NETWORK = {}\nMax_VMs = 3\nrequire-jail = True\npause-on-exit = off\n",
    ],
)
def test_a_file_is_read_as_people_save_it(check, tmp_path, form):
    policy = tmp_path / "my policy#1=é.json"
    policy.write_text("{")
    assert str(policy) in check(form.format(policy))
    policy.write_text("{}")
    assert check(form.format(policy)) == ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max-vm = 3", 'unknown key "max-vm"'),
        ("--pool = 3", 'unknown key "--pool"'),
        ("pool = many", 'pool: "many" is not a whole number'),
        ("pool = 1,000", 'pool: "1,000" is not a whole number'),
        ("max-memory = 1M", "max-memory: must be at least"),
        ("queue-timeout = soon", 'queue-timeout: "soon" is not a duration'),
        ("require-jail = maybe", 'require-jail: "maybe" is not yes or no'),
        ("socket-group = no such", 'socket-group: there is no group "no such"'),
        ("network = ~/network.json", 'network: "~/network.json" is not an absolute path'),
        ("pool: 3", "expected KEY = VALUE"),
        ("[daemon]", "expected KEY = VALUE"),
        ("= 3", "expected KEY = VALUE"),
        ("pool = # later", "pool has no value"),
        ('pool = "3', 'a value that begins with " must end with it'),
        ("pool = '3' 4", "a value that begins with ' must end with it"),
        ("queue = 2", "queue is already set on line 2"),
        ("home = /srv", "home cannot be set here; set MAYFLY_HOME"),
        ("listen = nowhere", "--listen: "),
        ("listen = 0.0.0.0:80", "--listen 0.0.0.0:80 would let keys cross"),
        ("url = example", "--url is for --listen"),
        ("tls-key = /missing.pem", "--tls-cert and --tls-key go together"),
        ("master-key = /dev/null", "the master key /dev/null must be exactly"),
        ("network = /missing.json", "/missing.json"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(check, line, message):
    said = check(f"# first\r\nqueue = 1\r\n\r\n{line}\r\nmax-vms = 2\r\n")
    assert said.startswith("FILE:4: ") and message in said


def test_a_file_that_is_not_text_or_too_long_is_refused(check):
    assert check("pool = 1\n".encode("utf-16")) == "FILE is not UTF-8 text; save it as that\n"
    assert "FILE" in check("#" * (64 * 1024 + 1))
    assert check("") == ""


def test_an_option_wins_over_the_file_but_does_not_hide_its_mistakes(check):
    assert check("listen = 0.0.0.0:80\n", "--listen", "80") == ""
    assert check("listen = 80\n", "--listen", "0.0.0.0:80").startswith("--listen 0.0.0.0:80")
    assert check("pool = many\n", "--pool", "1").startswith("FILE:1: ")


def test_a_check_trusts_that_the_service_gets_its_new_key_as_a_credential(check, tmp_path):
    assert check("old-master-key = home\n") == ""
    command = [BUILD / "bin/mayflyd", "--config", tmp_path / "mayfly.conf"]
    command += ["--home", "/dev/null/home", "--socket", "/dev/null/socket"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "mayfly.conf:1: " in said and "needs the new key" in said


def test_what_the_file_names_is_brought_into_an_emulated_host(cli):
    config = cli.write("conf", b"listen = 8443\ntls-cert = /a.pem\ntls-key = /key.pem\n")
    cli.start("serve", "--accel", "emulated", "--config", config, "--tls-cert", "b.pem")
    wait_until((cli.home / "api.sock").exists)
    words = cli.daemons[0]["argv"]
    assert {
        f"{config}=/run/mayfly.conf",
        "tcp:8443=/run/remote.sock",
        "b.pem=/run/tls-cert.pem",
        "/key.pem=/run/tls-key.pem",
        "https://127.0.0.1:8443",
    } <= set(words)


def test_an_emulated_host_refuses_to_share_its_socket(cli):
    done = cli("serve", "--accel", "emulated", "--config", cli.write("c", b"socket-group = root"))
    assert done.returncode == 125 and b"--socket-group needs" in done.stderr and not cli.daemons
