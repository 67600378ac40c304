"""Brings what Python noted at its start into line with the task. See python.c.

It imports only what every Python has loaded by then.
"""

import os
import sys


def adopt(argv: list[str], variables: list[str], folder: str, has_input: bool) -> bool:
    sys.orig_argv = argv
    sys.argv = ["-c", *argv[3:]] if argv[1] == "-c" else argv[1:]
    sys.path.insert(0, folder)
    for variable in variables:
        name, _, value = os.fsencode(variable).partition(b"=")
        os.environ._data[name] = value  # type: ignore[attr-defined]
    if has_input:
        reopen_input()
    return True


def reopen_input() -> None:
    """Each layer remembers that /dev/null can seek."""
    text = sys.stdin
    raw = text.buffer.raw  # type: ignore[union-attr]
    settings = text.encoding, text.errors, "\n", text.line_buffering, text.write_through  # type: ignore[union-attr]
    raw.__init__(0, "rb", closefd=False)
    raw.name = "<stdin>"
    text.buffer.__init__(raw, raw._blksize)  # type: ignore[misc]
    text.__init__(text.buffer, *settings)  # type: ignore[misc]


def rehearse() -> bool:
    """Maps the pages that a short task needs, so that no clone has to."""
    adopt(["python3", "-c", ""], [], "", True)
    del sys.path[0]
    with open(os.devnull, "w") as sink:
        exec("for n in range(2): print(n + 1, f'{n / 2}', [n], file=sink)", {"sink": sink})
    return True
