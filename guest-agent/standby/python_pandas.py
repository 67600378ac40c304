"""Imports pandas before the task does, and tells whether the task could notice. See python.c."""

import os
import sys

sought: set[str] = set()


class Witness:
    """Notes each name that a file beside the task would have answered to, found or not."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if path is None:
            sought.add(name)


sys.meta_path.insert(0, Witness)
import pandas  # noqa: E402

sys.meta_path.remove(Witness)

# pandas has loaded all of these.
import importlib.machinery  # noqa: E402
import logging  # noqa: E402
import random  # noqa: E402
import re  # noqa: E402
import time  # noqa: E402

import numpy.random  # noqa: E402

HEAD_BYTES = 16384

# What may come before the import, and does nothing. A name that `from` misses would raise.
NOTHING = rb'''\s+|;|\#[^\r\n]*|"""[^"\\]*"""(?=[ \t]*\r?\n)'''
ITEM = rb"[\w.]+(?:[ ]+as[ ]+\w+)?"
STATEMENT = re.compile(
    rb"(?:%s)*+(?:from[ ]+([\w.]+)[ ]+)?import[ ]+(%s(?:[ ]*,[ ]*%s)*)(?=[ \t]*(?:[;#\r\n]|\Z))"
    % (NOTHING, ITEM, ITEM)
)
DECLARED_ENCODING = re.compile(rb"#.*coding[:=][ \t]*(?![ \t]|utf-?8)", re.IGNORECASE)
re.purge()


def begins_with_import(source: bytes) -> bool:
    """Whether all that comes before the import of pandas is imports that pandas makes too."""
    at = 0
    while statement := STATEMENT.match(source, at):
        names = [item.split()[0].decode() for item in statement[2].split(b",")]
        package = statement[1] and statement[1].decode()
        for module in [package] if package else names:
            if module.partition(".")[0] == "pandas":
                return not DECLARED_ENCODING.search(source, 0, statement.end())
            if module not in sys.modules:
                return False
        if package and not vars(sys.modules[package]).keys() >= set(names):
            return False
        at = statement.end()
    return False


def read_head(path: bytes) -> bytes:
    with open(path, "rb") as script:
        return b"".join(script.readlines(HEAD_BYTES)).removeprefix(b"\xef\xbb\xbf")


def adopt(code: bytes | None, path: bytes, folder: bytes) -> bool:
    beside = {name.partition(".")[0] for name in os.listdir(os.fsdecode(folder) or ".")}
    if beside & sought or not begins_with_import(read_head(path) if code is None else code):
        return False
    importlib.machinery.PathFinder.find_spec("pandas", [os.fsdecode(folder)])
    logging._startTime = time.time()  # type: ignore[attr-defined]
    reseed()
    return True


def reseed() -> None:
    """numpy gets a new generator, since the old one would hand its first seed on to children."""
    random.seed()
    numpy.random.set_bit_generator(numpy.random.MT19937())


def rehearse() -> None:
    """Only work that imports nothing more."""
    table = pandas.DataFrame({"n": [1, 2] * 50, "s": ["a", "b"] * 50, "x": numpy.arange(100) / 2})
    for key in "ns":
        groups = table.groupby(key)["x"]
        groups.sum().to_dict(), groups.mean().sum(), groups.size()
    begins_with_import(b"import os\nimport pandas")
    reseed()


rehearse()
