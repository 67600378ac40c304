"""Standbys against fresh interpreters: the image's own, on this machine and without the agent."""

import pickle
import shutil
import subprocess

import pytest
from host import BUILD, HERE
from standby_cases import CASES


def unpacked(image):
    """It is kept, since removing its 50,000 files takes longer than the tests."""
    folder = BUILD / "unpacked-image"
    root = folder / str(image.stat().st_mtime_ns)
    if not root.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run(["fsck.erofs", f"--extract={folder / 'draft'}", image], check=True)
        (folder / "draft").rename(root)
    return root


@pytest.fixture(scope="module")
def compare():
    root = unpacked(BUILD / "share/mayfly/data.erofs")
    command = ["bwrap", "--unshare-user", "--unshare-pid", "--die-with-parent"]
    command += ["--uid", "1000", "--gid", "1000"]
    command += ["--ro-bind", root, "/", "--dev", "/dev", "--proc", "/proc"]
    command += ["--tmpfs", "/tmp", "--tmpfs", "/home/user"]
    command += ["--ro-bind", BUILD / "obj/standby", "/mnt", "--ro-bind", HERE / "inside", "/opt"]
    command += ["/usr/bin/python3", "-IS", "/opt/standby_rig.py", "/mnt"]

    def compare(case):
        given = pickle.dumps(vars(case))
        return pickle.loads(subprocess.check_output(command, input=given, timeout=60))

    return compare


@pytest.mark.parametrize("name", CASES)
def test_a_standby_does_what_a_fresh_interpreter_does_or_declines(compare, name):
    on_standby, fresh = compare(CASES[name])
    CASES[name].check(on_standby or fresh, fresh)
    assert (on_standby is not None) == CASES[name].fits
