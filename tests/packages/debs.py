"""The package that `make test-packages` has built, and lighter ones made from it."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from host import BUILD

DEBS = BUILD / "test-debs"


def built_deb():
    return max(DEBS.glob("mayfly_*.deb"), key=os.path.getmtime)


def make_light_deb(name, time):
    """Makes DEBS/NAME.deb, for a machine that has DEBS at /mnt.

    Its version and all of its files have that time, so to a daemon every one of them is another.
    An emulated CPU takes minutes to unpack the image, so that is a link to DEBS/NAME.erofs. The
    warm-up, which is most of a snapshot's cost, and the emulated host are left out.
    """
    with TemporaryDirectory(dir=DEBS) as scratch:
        root = Path(scratch, "root")
        subprocess.run(["dpkg-deb", "--raw-extract", built_deb(), root], check=True)

        assets, image = root / "usr/lib/mayfly/share/mayfly", DEBS / f"{name}.erofs"
        (assets / "base.erofs").replace(image)
        (assets / "base.erofs").symlink_to(f"/mnt/{image.name}")
        (assets / "warm-up.sh").write_text(":\n")
        shutil.rmtree(assets / "emulated-host")
        shutil.rmtree(root / "usr/share/doc/mayfly/docs")

        control = root / "DEBIAN/control"
        control.write_text(re.sub("(?m)^Version: .*", rf"\g<0>+{time}", control.read_text()))
        for path in [image, *root.rglob("*")]:
            os.utime(path, (time, time), follow_symlinks=False)
        build = ["dpkg-deb", "--root-owner-group", "-Znone", "--build", root, DEBS / f"{name}.deb"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
