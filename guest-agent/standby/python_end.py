"""Decides whether Python's teardown can be left out. See python.c.

The teardown frees every object, which takes longer than a short task does. It shows only through
finalizers. All that was there before the task is frozen, so the collector lists just the rest.
"""

import _io
import _thread
import _weakref
import atexit
import gc
import sys

TYPE_CHECKING = False  # A fresh Python has not imported typing.
if TYPE_CHECKING:
    from typing import Any

del sys.modules["atexit"], sys.modules["gc"]

FILES = {_io.FileIO, _io.BufferedReader, _io.BufferedWriter, _io.BufferedRandom, _io.TextIOWrapper}
IN_MEMORY = {_io.StringIO, _io.BytesIO}
PROXIES = {_weakref.ProxyType, _weakref.CallableProxyType}

# Their callbacks only tidy tables of their own.
TIDY_MODULES = {"weakref", "_weakrefset", "logging", "_frozen_importlib", "importlib._bootstrap"}
TIDY_BUILTINS = {"_destroy", "_localdummy_destroyed"}

# Any other library may act when its objects are freed, as SQLite does.
INERT_LIBRARIES = {"numpy", "pandas", "_asyncio", "_bz2", "_contextvars", "_decimal", "_hashlib"}
INERT_LIBRARIES |= {"_json", "_lzma", "_opcode", "_queue", "_typing", "_uuid", "_zoneinfo"}

STREAMS = sys.stdout, sys.stderr
preloaded: set[str] = set()
is_frozen = False


def register(last: "Any") -> bool:
    atexit.register(last)
    return True


def freeze() -> bool:
    global is_frozen
    preloaded.update(sys.modules)
    gc.collect()
    gc.freeze()
    is_frozen = True
    return needs_no_teardown()


def thaw() -> None:
    global is_frozen
    if is_frozen:
        is_frozen = False
        gc.unfreeze()


def has_finalizer(kind: type) -> bool:
    return kind in PROXIES or any("__del__" in vars(base) for base in kind.__mro__)


def is_tidy(it: "Any") -> bool:
    callback = it.__callback__
    if type(callback) is type(len):
        return callback.__name__ in TIDY_BUILTINS
    return callback is None or type(callback) is type(thaw) and callback.__module__ in TIDY_MODULES


def is_at_rest(it: "Any") -> bool:
    return bool(it.closed or it.name == "<stdin>")


def is_inert_module(name: str) -> bool:
    path = object.__getattribute__(sys.modules[name], "__dict__").get("__file__") or ""
    return not path.endswith(".so") or name.partition(".")[0] in INERT_LIBRARIES


def are_inert(objects: list[object]) -> bool:
    kinds = set(map(type, objects))
    if any(map(has_finalizer, kinds - FILES - IN_MEMORY)):
        return False
    checks: dict[type, Any] = {kind: is_tidy for kind in kinds if issubclass(kind, _weakref.ref)}
    checks.update(dict.fromkeys(kinds & FILES, is_at_rest))
    return not checks or all(checks[type(it)](it) for it in objects if type(it) in checks)


def holds_nothing(stream: "Any") -> bool:
    return stream.write_through and not stream.closed and "flush" not in vars(stream)


def needs_no_teardown() -> bool:
    """An exception counts as False."""
    return (
        is_frozen
        and not _thread._count()
        and (sys.stdout, sys.stderr) == STREAMS
        and all(map(holds_nothing, STREAMS))
        and are_inert(gc.get_objects())
        and all(map(is_inert_module, sys.modules.keys() - preloaded))
    )
