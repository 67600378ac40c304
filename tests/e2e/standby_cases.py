"""Programs that must do the same on a standby as on a fresh interpreter."""

from dataclasses import dataclass, field

from client import task


@dataclass
class Case:
    kind: str
    argv: list
    files: dict = field(default_factory=dict)  # text, or bytes
    env: dict = field(default_factory=dict)
    stdin: str = ""
    is_piped: bool = False
    fits: bool = True  # the standby takes it
    shows: str = ""  # in the output or a file, so that the case is known to reach its point

    def __post_init__(self):
        self.files = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in self.files.items()
        }

    def check(self, outcome, fresh):
        """Each has the "status", and in bytes "stdout", "stderr" and the "files" that it made."""
        for stream in "stdout", "stderr":
            assert outcome[stream].splitlines(True) == fresh[stream].splitlines(True)
        assert outcome["status"] == fresh["status"]
        assert without_caches(outcome["files"]) == without_caches(fresh["files"])
        seen = b"".join([fresh["stdout"], fresh["stderr"], *fresh["files"].values()])
        assert self.shows.encode() in seen


def without_caches(files):
    """A cache has the time of its source in it."""
    return {name: name.endswith(".pyc") or content for name, content in files.items()}


def python(code, *args, kind="python", **more):
    return Case(kind, ["python3", "-c", code, *args], **more)


def script(code, *args, name="main.py", kind="python", files=None, **more):
    program = "node" if kind == "node" else "python3"
    return Case(
        kind, [program, name, *args], {name.removeprefix("./"): code} | (files or {}), **more
    )


def node(code, *args, **more):
    return Case("node", ["node", "-e", code, *args], **more)


def node_script(code, *args, name="main.js", **more):
    return script(code, *args, name=name, kind="node", **more)


def pandas(code, **more):
    return python(code, kind="pandas", **more)


OBSERVE_PY, OBSERVE_JS = task("standby/observe.py"), task("standby/observe.js")
SECRETS = {"LANGCHAIN_API_KEY": "é=1", "EMPTY": ""}
LOUD = "n = 1\nclass Loud:\n def __del__(self, print=print): print('freed', n)\n"
UNCLOSED = "f = open('out', 'w'); f.write('kept')\ndef cycle(): pass\n"
GROUP_BY = "print(pd.DataFrame({'k': [1, 2] * 500, 'v': range(1000)}).groupby('k').v.sum())\n"
NAMES_AT_EXIT = "import atexit; atexit.register(lambda: print(*globals(), vars(__loader__)))\n"
MAIN_ZIP = bytes.fromhex("504b0506" + "00" * 18)

# The standby itself decides these.
CASES = {
    "python-code": python(OBSERVE_PY, "é", "", "-x", env=SECRETS, stdin="a\r\nb", shows="é=1"),
    "python-file": script(OBSERVE_PY, "-c", name="./a/b.py", stdin="a", is_piped=True),
    "python-no-input": script(OBSERVE_PY, shows="__main__ /home/user/main.py"),
    "python-family": script(task("standby/family.py"), "fork", env=SECRETS, shows="thread\natexit"),
    "python-spawn": script(task("standby/family.py"), "spawn", "forkserver", shows="spawn [1, 2]"),
    "python-print": python("print(1)", shows="1"),
    "python-empty": python(""),
    "python-traceback": script("def f(): 1 / 0\nf()", shows="ZeroDivisionError"),
    "python-code-traceback": python("import json; json.loads('x')", shows="JSONDecodeError"),
    "python-syntax": script("print(1)\nx = (", shows="SyntaxError"),
    "python-code-syntax": python("if 1:", shows="IndentationError"),
    "python-bom": script(b"\xef\xbb\xbfprint('\xc3\xa9')", shows="é"),
    "python-latin-1": script(b"# coding: latin-1\nprint('\xe9')", shows="é"),
    "python-cookie-in-code": python("# coding: latin-1\nprint('é')", shows="é"),
    "python-not-utf-8": script(b"print('\xe9')", shows="SyntaxError"),
    "python-shadow": python(
        "import gc, json, os",
        files={f"{n}.py": f"print('my {n}')" for n in ("gc", "json", "os")},
        shows="my json",
    ),
    "python-exit-number": python("import sys; sys.exit(259)"),
    "python-exit-text": script("raise SystemExit('why')", shows="why"),
    "python-exit-negative": python("exit(-1)"),
    "python-exit-names": script(NAMES_AT_EXIT + "exit(3)", shows="__file__"),
    "python-end-names": script(NAMES_AT_EXIT + "1 / 0", shows="__loader__"),
    "python-exit-none": python("exit()"),
    "python-exit-hard": python(UNCLOSED + "import os; os._exit(4)"),
    "python-exit-in-hook": python("import sys; sys.excepthook = lambda *_: sys.exit(9); 1 / 0"),
    "python-interrupt": python("import os; os.kill(os.getpid(), 2)", shows="KeyboardInterrupt"),
    "python-killed": python("import os; os.kill(os.getpid(), 15)"),
    "python-exec": python("import os; os.execlp('sh', 'sh', '-c', 'env; exit 3')", shows="HOME"),
    "python-unclosed": python(UNCLOSED, shows="kept"),
    "python-unclosed-exit": script(UNCLOSED + "exit(2)", shows="kept"),
    "python-unclosed-no-atexit": python(UNCLOSED + "import atexit; atexit._clear()", shows="kept"),
    "python-del": python(LOUD + "it = Loud(); it.it = it; 1 / 0", shows="freed"),
    "python-del-on-exit": python(LOUD + "it = Loud(); exit()", shows="freed 1"),
    "python-del-on-script-exit": script(LOUD + "it = Loud(); exit()", shows="freed 1"),
    "python-del-in-module": python(LOUD + "import os; os.it = Loud()", shows="freed"),
    "python-generator": python("def g():\n try: yield\n finally: print('end')\nit = g(); next(it)"),
    "python-weakref": python(
        "import _weakref, os\nit = {1}; os.r = _weakref.ref(it, eval('lambda _: print(404)', {}))",
        shows="404",
    ),
    "python-finalize": python(
        "import tempfile; d = tempfile.TemporaryDirectory(dir='.')\n"
        "open(d.name + '/x', 'w').close()"
    ),
    "python-sqlite": python(
        "import sqlite3\nc = sqlite3.connect('db'); c.execute('pragma journal_mode=wal')\n"
        "c.execute('create table t(x)')"
    ),
    "python-c-stdio": python(
        "import ctypes; f = ctypes.CDLL(None); f.fopen.restype = ctypes.c_void_p\n"
        "f.fputs(b'kept', ctypes.c_void_p(f.fopen(b'out', b'w')))",
        shows="kept",
    ),
    "python-buffered": python(
        "import sys; sys.stdout.reconfigure(write_through=False); print('late')", shows="late"
    ),
    "python-flush-fails": python(
        "import os, sys; sys.stdout.reconfigure(write_through=False); print(1); os.close(1)",
        shows="Bad file",
    ),
    "python-own-stdout": script(
        "import sys, os\nclass S:\n def flush(self): os.write(1, b'flush')\nsys.stdout = S()",
        shows="flush",
    ),
    "python-gc": python(
        "import gc; it = []; print(gc.get_freeze_count(), globals() in gc.get_referrers(it))",
        shows="0 True",
    ),
    "python-profile": python(
        "import sys; sys.setprofile(lambda f, e, a, p=print: p(e, f.f_code.co_name))",
        shows="return",
    ),
    "python-orphan": python(
        "import subprocess; p = subprocess.Popen('cat', stdin=-1); p.stdin.write(b'late')",
        shows="late",
    ),
    "python-much-output": python("print('x' * 300000)"),
    "python-missing": Case("python", ["python3", "none.py"], fits=False, shows="can't open"),
    "python-folder": Case("python", ["python3", "a"], {"a/__main__.py": "print(1)"}, fits=False),
    "python-bytecode": script(b"\xa7\r\r\n", fits=False, shows="EOFError"),
    "python-archive": script(MAIN_ZIP, fits=False, shows="can't find '__main__'"),
    "node-code": node(OBSERVE_JS, "--", "-x", "é", env=SECRETS, stdin="in", shows="é=1"),
    "node-file": node_script(OBSERVE_JS, "--", "-e", name="a/b.js", stdin="in", is_piped=True),
    "node-print": node("console.log(1, process.argv)", "a", "-b", shows="-b"),
    "node-throw": node("null.x", shows="TypeError"),
    "node-file-throw": node_script("require('./none')", shows="MODULE_NOT_FOUND"),
    "node-syntax": node_script("let let", shows="SyntaxError"),
    "node-rejection": node("Promise.reject(new Error('no'))", shows="Error: no"),
    "node-exit": node("console.log('x'.repeat(1000)); process.exit(5)"),
    "node-exit-code": node(
        "process.exitCode = 6; fs.writeFile('out', 'kept', () => {})",
        shows="kept",
    ),
    "node-killed": node("process.kill(process.pid, 'SIGINT'); setInterval(() => {}, 1000)"),
    "node-module": node_script(
        "await 1; console.log(import.meta.url, new Error().stack)", name="m.mjs", shows="file:"
    ),
    "node-package-type": node_script(
        "import os from 'os'; console.log(os.EOL, import.meta.url)",
        files={"package.json": '{"type": "module"}'},
        shows="file:",
    ),
    "node-shadow": node(
        "require('net'); require('./net')", files={"net.js": "console.log('mine')"}, shows="mine"
    ),
    "node-missing": Case("node", ["node", "none.js"], shows="MODULE_NOT_FOUND"),
    "node-fork": node(
        "child_process.fork('c.js')",
        files={"c.js": "console.log(process.execArgv, process.env.LD_PRELOAD)"},
        shows="[] undefined",
    ),
    "node-worker": node_script(
        "new (require('worker_threads').Worker)("
        "'console.log(process.execArgv, process.env.EMPTY)', {eval: true})",
        env=SECRETS,
        shows="[]",
    ),
    "node-worker-in-code": node("console.log(require('worker_threads').threadId)", fits=False),
    "node-later-option": node("1", "-p", fits=False),
    "pandas-observed": script(
        "import pandas\n" + OBSERVE_PY, kind="pandas", env=SECRETS, stdin="a"
    ),
    "pandas-group-by": pandas(
        '"""Sums."""\n# Now:\nimport io, numpy as np\nfrom os import path\nimport pandas as pd; '
        + GROUP_BY,
        shows="250000",
    ),
    "pandas-traceback": pandas(
        "from pandas import Series\n" + UNCLOSED + "Series([1])[2]", shows="KeyError"
    ),
    "pandas-seeded": pandas(
        "import pandas, numpy; numpy.random.seed(1); print(numpy.random.rand())", shows="0.417"
    ),
    "pandas-shadowed": pandas(
        "import pandas",
        files={"pyarrow.py": "print('mine'); raise ImportError"},
        fits=False,
        shows="mine",
    ),
    "pandas-later": pandas(
        "import sys; print('pandas' in sys.modules); import pandas", fits=False, shows="False"
    ),
}

SITE = ".local/lib/python3.11/site-packages"
ZONE_PY, ZONE_JS = "import time; print(time.tzname)", "console.log(new Date(0).toString())"

# The agent decides these.
FRESH_CASES = {
    "python-tz": python(ZONE_PY, env={"TZ": "Asia/Tokyo"}, shows="JST"),
    "python-lang": python("import sys; print(sys.flags.utf8_mode)", env={"LANG": "C"}, shows="1"),
    "python-variable": python("assert False", env={"PYTHONOPTIMIZE": "1"}),
    "python-loader": python("1", env={"LD_PRELOAD": "none.so"}, shows="none.so"),
    "python-home": python("import site; print(site.USER_BASE)", env={"HOME": "/tmp"}, shows="/tmp"),
    "python-option": Case("python", ["python3", "-O", "-c", "assert False"]),
    "python-pth": python("1", files={f"{SITE}/a.pth": "import os; print('pth')"}, shows="pth"),
    "python-customize": python(
        "1", files={f"{SITE}/usercustomize.py": "print('own')"}, shows="own"
    ),
    "node-tz": node(ZONE_JS, env={"TZ": "Asia/Tokyo"}, shows="GMT+0900"),
    "node-options": node(
        "console.log(Error.stackTraceLimit)",
        env={"NODE_OPTIONS": "--stack-trace-limit=3"},
        shows="3",
    ),
    "pandas-threads": pandas("import pandas", env={"OPENBLAS_NUM_THREADS": "1"}),
}
for case in FRESH_CASES.values():
    case.fits = False

# Each prints values that no two runs may share.
DRAWS = {
    "python": python(
        "import os, random, tempfile, uuid\n"
        "print(random.random(), os.urandom(8).hex(), uuid.uuid4(), tempfile.mktemp())"
    ),
    "node": node(
        "console.log(Math.random(), vm.runInNewContext('Math.random()'), crypto.randomUUID(), "
        "crypto.randomInt(2 ** 47), crypto.randomBytes(8).toString('hex'), "
        "crypto.generateKeySync('hmac', {length: 64}).export().toString('hex'))"
    ),
    "pandas": pandas(
        "import pandas, random, tempfile, numpy.random as r\n"
        "print(random.random(), tempfile.mktemp(), r.rand(), r.default_rng().random(), "
        "r.get_bit_generator().spawn(1)[0].random_raw(), "
        "pandas.Series(range(99)).sample(9).to_json())"
    ),
}
