"""Each kind of installation does the main job for an ordinary user, with the checkout gone."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import readme
from debs import built_deb
from host import BUILD, PATIENCE
from world import IS_ROOT

NOBODY = 65534


@pytest.fixture
def folder():
    """Unlike pytest's own, it is one that another user can reach."""
    with TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def as_ordinary_user(home):
    if not IS_ROOT:
        return ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
    os.chown(home, NOBODY, NOBODY)
    kvm = Path("/dev/kvm")
    groups = f"--groups={kvm.stat().st_gid}" if kvm.exists() else "--clear-groups"
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", groups]


def check_main_job(world, folder, prefix, *mounts):
    home = folder / "home"
    home.mkdir()
    hidden = [f"mount -t tmpfs gone {shlex.quote(str(path))}" for path in (BUILD, readme.TOP)]
    prepare = "; ".join([*mounts, *hidden, "mount -t tmpfs run /run", 'exec "$@"'])
    job = f"""trap 'mayfly shutdown --force' EXIT
        sales={prefix}/share/doc/mayfly/examples/sales
        mayfly run -f $sales/sales.csv -o results $sales/report.py
        mayfly doctor"""
    command = [*world.root_on_host, "unshare", "--mount", "sh", "-ec", prepare, "-"]
    command += [*as_ordinary_user(home), "env", "-iC", home, f"HOME={home}"]
    command += [f"PATH={prefix}/bin:/usr/bin", "MAYFLY_EMULATED_MEMORY=2G", "sh", "-ec", job]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "North,2112.00" in (home / "results/summary.csv").read_text()
    assert (home / ".local/share/mayfly/daemon.log").stat().st_uid != 0


def test_the_deb_runs_the_example(world, folder):
    subprocess.run(["dpkg-deb", "--extract", built_deb(), folder / "deb"], check=True)
    overlay = f"mount -t overlay -o lowerdir={folder}/deb/usr:/usr usr /usr"
    check_main_job(world, folder, "/usr", overlay)


def test_the_deb_is_installable_and_passes_lintian():
    subprocess.run(["apt-get", "--simulate", "install", built_deb()], check=True)
    of_tests = "uses-no-compression-for-control-tarball,uses-no-compression-for-data-tarball"
    lintian = ["lintian", "--fail-on", "error,warning", "--suppress-tags", of_tests]
    subprocess.run([*lintian, built_deb()], check=True)


def test_systemd_finds_no_fault_in_the_units(folder):
    subprocess.run(["dpkg-deb", "--extract", built_deb(), folder], check=True)
    analyze = f"""mount -t overlay -o lowerdir={folder}/usr:/usr usr /usr; mount -t tmpfs run /run
        systemd-analyze verify mayfly.service mayfly-vms.service
        systemd-analyze security --offline=yes --threshold=45 mayfly.service >/dev/null"""
    unshare = ["unshare", "--mount", *["--map-root-user"] * (not IS_ROOT)]
    done = subprocess.run([*unshare, "sh", "-ec", analyze], capture_output=True, text=True)
    assert done.returncode == 0 and "mayfly" not in done.stderr, done.stderr


@pytest.fixture
def make_in_clone(folder):
    """The clone has the last commit, and shares only the cache of kernels and images."""
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", readme.TOP.as_uri(), clone], check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    env |= {"MAYFLY_HOME": str(folder / "builder"), "DEB_COMPRESSION": "none"}
    return lambda command: subprocess.run(["sh", "-ec", command], cwd=clone, env=env, check=True)


def test_make_install_from_a_clone_runs_the_example(world, folder, make_in_clone):
    make_in_clone(f"make install PREFIX={folder}/prefix")
    shutil.rmtree(folder / "clone")
    check_main_job(world, folder, folder / "prefix")


def test_the_readmes_make_commands_work_in_a_clone(folder, make_in_clone):
    """But for `make test`, which has its own hour."""
    commands = readme.lines("Mayfly", "make") + readme.lines("Install", "make")
    commands.remove("make test")
    make_in_clone("; ".join(["trap 'build/bin/mayfly shutdown --force' EXIT", *commands]))
    assert "North,2112.00" in (folder / "clone/build/example/summary.csv").read_text()
    assert list(folder.glob("clone/build/mayfly_*.deb"))
