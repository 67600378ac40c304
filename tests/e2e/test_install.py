"""What `make install` lays out, with its manual and completions. tests/packages/ runs it on VMs."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from host import BUILD
from mock_daemon import MockDaemon
from mock_installation import Window

TOP = Path(__file__).resolve().parents[2]
PREFIX = "/opt/my tools"


def make(target, destdir, *settings):
    words = ["make", "-C", TOP, target, f"BUILD={BUILD}", f"DESTDIR={destdir}", f"PREFIX={PREFIX}"]
    return subprocess.run([*words, *settings], capture_output=True, text=True, umask=0o077)


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    destdir = tmp_path_factory.mktemp("staged")
    done = make("install-built", destdir)
    assert (done.returncode, done.stderr) == (0, "")
    yield Path(f"{destdir}{PREFIX}")
    make("uninstall", destdir)


@pytest.fixture
def env(prefix, tmp_path):
    (tmp_path / "report.py").touch()
    path = f"{prefix}/bin:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "MAYFLY_HOME": str(tmp_path / "home")}


def test_the_programs_find_their_assets_and_everybody_can_read_them(prefix, env):
    doctor = subprocess.run(["mayfly", "doctor", "--accel=emulated"], env=env, capture_output=True)
    assert b"the programs, the kernel and the images are in place" in doctor.stdout
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o7777 in (0o644, 0o755), path


def test_the_licence_comes_along_with_the_note_on_the_guests_own(prefix):
    docs = prefix / "share/doc/mayfly"
    assert re.search(r"Apache License\s+Version 2.0", (docs / "LICENSE").read_text())
    assert all(word in (docs / "NOTICE").read_text() for word in ("kernel", "image", "GPL"))


def test_the_units_name_the_prefix_and_not_the_staging_folder(prefix):
    for unit in (prefix / "lib/systemd/system").iterdir():
        text = unit.read_text()
        assert f'"{PREFIX}/lib/mayfly/bin/mayfly-vmm"' in text and str(prefix) not in text
        assert not re.search("@[A-Z]+@", text)


def test_needrestart_is_told_to_spare_the_vms_and_only_them(prefix):
    spared = "do $ARGV[0]; for $re (keys %{$nrconf{override_rc}}) { print grep /$re/, @ARGV }"
    units = [unit.name for unit in (prefix / "lib/systemd/system").iterdir()]
    setting = prefix / "etc/needrestart/conf.d/mayfly.conf"
    assert output("perl", "-e", spared, setting, *units) == "mayfly-vms.service"


def test_a_second_install_and_an_uninstall_leave_the_config_alone(tmp_path):
    config = Path(f"{tmp_path}{PREFIX}/etc/mayfly/mayfly.conf")
    without_assets = ["ASSETS=", "EMULATED_HOST_ASSETS="]
    make("install-built", tmp_path, *without_assets).check_returncode()
    config.write_text("pool = 9\n")
    with open(f"{tmp_path}{PREFIX}/bin/mayflyd", "rb") as in_use:
        make("install-built", tmp_path, *without_assets).check_returncode()
        assert os.fstat(in_use.fileno()).st_nlink == 0
    make("uninstall", tmp_path).check_returncode()
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [config]
    assert config.read_text() == "pool = 9\n"


def test_a_relative_prefix_is_refused(tmp_path):
    done = make("install-built", tmp_path, "PREFIX=here")
    assert done.returncode != 0 and "must be an absolute path" in done.stderr


def every_help(*command):
    text = output(BUILD / "bin/mayfly", *command, "--help")
    yield " ".join(["mayfly", *command]), text
    members = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for member in members.splitlines():
        yield from every_help(*command, member.split()[0])


def test_the_manual_is_sound_and_has_all_that_the_help_has(prefix):
    page = prefix / "share/man/man1/mayfly.1"
    assert output("mandoc", "-Tlint", "-Wwarning", page) == ""
    shown = re.sub(".\b", "", output("mandoc", "-Tascii", "-Owidth=1000", page))
    sections = dict(re.findall(r"^   (mayfly.*)\n((?:(?: {7}.*)?\n)+)", shown, re.M))
    _, *commands = every_help()
    assert sections.keys() == dict(commands).keys()
    for title, text in commands:
        usage = re.sub(r"(?s)\nCommands:\n.*?\n\n", "", text.removeprefix("Usage:"))
        words = re.sub("Options:|  -h, --help.*", "", usage).split()
        assert set(words) <= set(sections[title].split()), title


def candidates(env, line):
    """The words that are offered, or "files"."""
    command = ["mayfly", "--complete", *line.split(" ")]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stderr == ""
    return "files" if done.returncode == 3 else re.findall(r"^(.*)\t", done.stdout, re.M)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sh", ["shell", "shutdown"]),
        ("workspace ve", ["versions"]),
        ("help workspace ve", ["versions"]),
        ("run --me", ["--memory"]),
        ("run --memory ", []),
        ("run --memory 1G --cp", ["--cpus"]),
        ("run -f ", "files"),
        ("run ", "files"),
        ("run a.py --me", "files"),
        ("run -- ls --me", "files"),
        ("workspace put a ", "files"),
        ("shutdown ", []),
        ("nonsense --", ["--help"]),
        ("kill ", []),
    ],
)
def test_completion_follows_the_parser_and_starts_no_daemon(env, line, expected):
    assert candidates(env, line) == expected
    assert not Path(env["MAYFLY_HOME"]).exists()


def test_completion_offers_a_daemons_ids_if_they_are_plain(env, tmp_path):
    daemon = MockDaemon(tmp_path / "api.sock")
    ids = ["abc1", "xyz2", "a$(reboot)", "a\x1b[2J"]
    daemon.pages["GET /v1/sandboxes"] = {"sandboxes": [{"id": id} for id in ids]}
    try:
        assert candidates(env | {"MAYFLY_SOCKET": str(tmp_path / "api.sock")}, "kill a") == ["abc1"]
    finally:
        daemon.stop()


SHELLS = {
    "bash": (["bash", "--norc"], ". '{}/share/bash-completion/completions/mayfly'"),
    "zsh": (
        ["zsh", "-f"],
        "fpath+=('{}/share/zsh/site-functions'); autoload compinit; compinit -u",
    ),
    "fish": (["fish", "-N"], "source '{}/share/fish/vendor_completions.d/mayfly.fish'"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_each_shell(prefix, env, tmp_path, shell):
    command, setup = SHELLS[shell]
    window = Window()
    options = {"env": env | {"TERM": "vt100"}, "cwd": tmp_path, **window.options}
    with subprocess.Popen([*window.THROUGH, *command], **options) as process:
        try:
            window.type(f"{setup.format(prefix)}; echo re''ady\n".encode())
            window.until(b"ready", patience=300)  # compinit reads a thousand files
            # Ctrl-A, to make of the line one that shows itself.
            window.type(b"mayfly ru\t--mem\t1G -f rep\t\x01printf '<%s>' \n")
            window.until(b"<mayfly><run><--memory><1G><-f><report.py>", patience=300)
        finally:
            process.kill()
