"""Prints all that a program can easily learn of how it was started."""

import sys

modules = sorted(sys.modules)
finders = sorted(sys.path_importer_cache)

import os  # noqa: E402
import signal  # noqa: E402
import threading  # noqa: E402
import time  # noqa: E402
import warnings  # noqa: E402


def depth(n=1):
    try:
        return depth(n + 1)
    except RecursionError:
        return n


def proc(name):
    with open(f"/proc/self/{name}") as file:
        return file.read()


def describe(stream):
    raw = getattr(stream.buffer, "raw", stream.buffer)
    settings = stream.errors, stream.line_buffering, stream.write_through
    return stream, raw, settings, stream.seekable(), stream.isatty(), os.get_blocking(raw.fileno())


STATUS = "Name Umask Uid Gid Groups Cap Sig Seccomp NoNewPrivs TracerPid Threads"
print(modules, finders, sys.builtin_module_names, sep="\n")
print({name: type(value) for name, value in globals().items() if name.startswith("__")})
print(__name__, globals().get("__file__"), __spec__, __package__, __loader__.__class__)
print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.executable, sys.prefix, sep="\n")
print(sys._getframe().f_back, sys._getframe().f_code.co_filename, depth(), sys.exc_info())
print(sorted(vars(sys)), len(sys.meta_path), sys.gettrace(), warnings.filters)
print(dict(os.environ), os.getcwd(), time.tzname, os.getresuid(), os.getresgid(), os.nice(0))
print(*map(describe, (sys.stdin, sys.stdout, sys.stderr)), sys.stdin.read(), sep="\n")
print(sorted(os.listdir("/proc/self/fd")), os.stat("/proc/self/environ").st_uid)
print([line for line in proc("status").splitlines() if line.startswith(tuple(STATUS.split()))])
print(proc("limits"), os.readlink("/proc/self/exe"), os.getsid(0) == os.getpid())
print([signal.getsignal(number) for number in signal.valid_signals()])
print([thread.name for thread in threading.enumerate()])
if os.getppid() == 1:  # It takes the agent to change these.
    print(repr(proc("cmdline")), repr(proc("environ")))
warnings.warn("from the top", stacklevel=2)
