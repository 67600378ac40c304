"""Brings what Python noted at its start into line with the task. See python.c.

It imports only what every Python has loaded by then.
"""

import io
import os
import sys


def adopt(
    argv: list[str], variables: list[str], path: bytes | None, folder: bytes, has_input: bool
) -> bool:
    sys.orig_argv = argv
    sys.argv = ["-c", *argv[3:]] if argv[1] == "-c" else argv[1:]
    sys.path.insert(0, os.fsdecode(folder))
    if path:
        name_script(os.fsdecode(path))
    for variable in variables:
        name, _, value = os.fsencode(variable).partition(b"=")
        os.environ._data[name] = value  # type: ignore[attr-defined]
    if has_input:
        reopen_input()
    return True


def name_script(path: str) -> None:
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", path)
    vars(sys.modules["__main__"]).update(__loader__=loader, __file__=path, __cached__=None)


def reopen_input() -> None:
    """The old stream remembers that /dev/null can seek."""
    raw = io.FileIO(0, closefd=False)
    raw.name = "<stdin>"
    old = sys.stdin
    new = io.TextIOWrapper(
        io.BufferedReader(raw, os.fstat(0).st_blksize),
        old.encoding,
        old.errors,
        "\n",
        write_through=True,
    )
    vars(new).update(vars(old))
    vars(sys).update(stdin=new, __stdin__=new)


def rehearse() -> bool:
    """Maps the pages that a short task needs, so that no clone has to."""
    adopt(["python3", "-c", ""], [], None, b"", True)
    del sys.path[0]
    with open(os.devnull, "w") as sink:
        exec("for n in range(2): print(n + 1, f'{n / 2}', [n], file=sink)", {"sink": sink})
    return True
