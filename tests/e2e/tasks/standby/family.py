"""Threads, processes and signals, and the order in which they end."""

import atexit
import multiprocessing
import os
import signal
import subprocess
import sys
import threading


def late():
    threading.main_thread().join()
    print("thread")


if __name__ == "__main__":
    for method in sys.argv[1:]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(abs, [-1, -2]))
    print(subprocess.check_output(["sh", "-c", "env; ls /proc/self/fd"], text=True))
    signal.signal(signal.SIGUSR1, lambda number, frame: print(number, frame.f_back))
    os.kill(os.getpid(), signal.SIGUSR1)
    if os.fork() == 0:
        sys.exit(7)
    print(os.wait()[1])
    atexit.register(print, "atexit")
    threading.Thread(target=late).start()
    threading.Thread(target=threading.Event().wait, daemon=True).start()
