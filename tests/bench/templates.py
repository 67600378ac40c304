"""Runs with cached packages and from a tenant's template, beside a plain one from the pool."""

from latency import PRINT, TRUE
from sandbox import Sandbox
from stopwatch import run
from table import Contender, print_rows, race, race_heading

PACKAGES = {"packages": ["pip:tiny"]}
STARTS = {
    "with cached packages": PACKAGES,
    "from a template": {"template": "disk"},
    "from a template with memory": {"template": "memory"},
}


def make_templates(daemon):
    sandbox = Sandbox(daemon, network=True)
    sandbox.sh("pip install --quiet tiny")
    for name in ("disk", "memory"):
        fields = {"name": name, "sandbox": sandbox.id, "memory": name == "memory"}
        daemon.call("POST", "/v1/templates", fields)
    sandbox.kill()


def measure(bench):
    make_templates(bench.daemon())
    race_heading()
    first = Contender("which installs its packages", run({"argv": ["tiny"]} | PACKAGES, "2.0\n"))
    first.take_turn(bench)
    print_rows("the first run", [first])
    for label, start in STARTS.items():
        for work in (TRUE, PRINT):
            ours = Contender(label, run({"argv": work.argv} | start, work.stdout))
            fresh = {"argv": work.argv, "prestarted": False}
            base = Contender("base, with a fresh interpreter", run(fresh, work.stdout))
            race(bench, work.name, [ours, base], bench.rounds(2))
