"""Sleeps and reads the clock on every CPU at once, then tells of the memory above 4 GiB."""

import ctypes
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

latest = 0


def visit(cpu):
    global latest
    os.sched_setaffinity(0, {cpu})
    for _ in range(5):
        seen_elsewhere = latest
        latest = before = time.monotonic()
        assert before >= seen_elsewhere
        time.sleep(0.01)
        assert time.monotonic() >= before + 0.01
    return ctypes.CDLL(None).sched_getcpu()


with ThreadPoolExecutor(os.cpu_count()) as pool:
    print(*pool.map(visit, range(os.cpu_count())))

high_zone = Path("/proc/zoneinfo").read_text().split("Normal")[1]
free, managed = (
    int(re.search(rf"{key} +(\d+)", high_zone)[1]) for key in ("pages free", "managed")
)
print(managed, managed - free)
