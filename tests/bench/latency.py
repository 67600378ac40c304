"""How long a result takes from a fresh VM, beside the same program on the same host without one."""

from dataclasses import dataclass
from pathlib import Path

from stopwatch import program, run
from table import Contender, Target, race, race_heading


@dataclass(frozen=True)
class Work:
    name: str
    argv: list
    stdout: str = ""
    language: str | None = None
    template: str = "base"

    def by_mayfly(self, **fields):
        """Code is sent as code, which an interpreter that is already there may take."""
        what = {"language": self.language, "code": self.argv[-1]} if self.language else {}
        return run(
            (what or {"argv": self.argv}) | {"template": self.template} | fields, self.stdout
        )

    def prestarted(self, daemon):
        """The first run makes the snapshot with that interpreter."""
        job = self.by_mayfly()
        daemon.run(**job["body"])
        job["expected"]["prestarted"] = True
        return job

    def step(self, **fields):
        return program([Path(self.argv[0]).name, *self.argv[1:]], self.stdout, **fields)

    def by_firecracker(self, peers, prestarted=False):
        """The name and the job. With Mayfly's pre-started interpreter, only the VMMs differ."""
        if not prestarted:
            return "Firecracker's restore", peers.firecracker_restore(self.step())
        step = self.step(expected={"standby": True})
        job = peers.firecracker_restore(step, standby=self.language)
        return "Firecracker's restore, with Mayfly's pre-started interpreter", job

    def without_vm(self, peers, target=None):
        """An emulated CPU translates code anew for each address, and a clone's do not change."""
        args = (self.template, self.argv, self.stdout)
        fixed = peers.plain(*args) | {"fixed_addresses": True}
        return [
            Contender("plain process", peers.plain(*args), target),
            *[Contender("plain process, at fixed addresses", fixed)] * peers.host.emulated,
            Contender("bubblewrap", peers.bubblewrap(*args)),
        ]


GROUP_BY_CODE = (Path(__file__).parent / "works/group_by.py").read_text()

TRUE = Work("`true`", ["/usr/bin/true"])
PRINT = Work("`print(1)`", ["/usr/bin/python3", "-c", "print(1)"], "1\n", "python")
LOG = Work("`console.log(1)`", ["/usr/bin/node", "-e", "console.log(1)"], "1\n", "node")
GROUP_BY = Work("pandas group-by", [*PRINT.argv[:2], GROUP_BY_CODE], "50400\n", "python", "data")


def measure_pooled(bench):
    daemon = bench.daemon()
    # The slower a peer is, the fewer rounds it gets.
    for work, limit, share in ((PRINT, 0.5, 1), (LOG, 0.7, 4), (GROUP_BY, 0.2, 10)):
        ours = Contender("Mayfly", work.prestarted(daemon))
        peers = work.without_vm(bench.peers, Target("at most", limit))
        race(bench, f"{work.name} from the pool", [ours, *peers], bench.rounds(share))
    for name, work, fields in (
        (f'{PRINT.name} from the pool, `"prestarted": false`', PRINT, {"prestarted": False}),
        (f"{TRUE.name} from the pool", TRUE, {}),
    ):
        ours = Contender("Mayfly", work.by_mayfly(**fields))
        race(bench, name, [ours, *work.without_vm(bench.peers)], bench.rounds(2))


def measure_unpooled(bench):
    daemon, peers = bench.daemon(pool=0), bench.peers
    half = Target("at most", 0.5)
    contenders = [
        Contender("Mayfly", PRINT.prestarted(daemon)),
        *PRINT.without_vm(peers, Target("at most", 1.5)),
        Contender(*PRINT.by_firecracker(peers), half),
        Contender(*PRINT.by_firecracker(peers, prestarted=True), half),
    ]
    race(bench, f"{PRINT.name} with no pool", contenders, bench.rounds())
    for name, work, fields in (
        (f'{PRINT.name} with no pool, `"prestarted": false`', PRINT, {"prestarted": False}),
        (f"{TRUE.name} with no pool", TRUE, {}),
    ):
        ours = Contender("Mayfly", work.by_mayfly(**fields))
        race(bench, name, [ours, Contender(*work.by_firecracker(peers))], bench.rounds(4))


def measure(bench):
    race_heading()
    measure_pooled(bench)
    measure_unpooled(bench)
