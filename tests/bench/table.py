"""Mayfly and its peers take turns at a piece of work, and each gets a row of a Markdown table."""

import math
import operator
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

COUNTS = ("vm_exits", "page_faults", "system_calls")
BOUNDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


@dataclass(frozen=True)
class Target:
    bound: str
    limit: float
    unit: str = "x"

    def cells(self, value):
        verdict = "met" if BOUNDS[self.bound](value, self.limit) else "**missed**"
        return [f"{self.bound} {self.limit:g}{self.unit}", verdict]


@dataclass(frozen=True)
class Unit:
    name: str
    of_seconds: Callable[[float], float]


MS = Unit("ms", lambda seconds: 1000 * seconds)


@dataclass
class Contender:
    """A peer's `target` is for Mayfly's median over its own; the first row's is for its median.

    `job` is for the stopwatch, or else a sentence that says why there is none.
    """

    name: str
    job: dict | str
    target: Target | None = None
    seconds: list = field(default_factory=list)
    counts: list = field(default_factory=list)

    def take_turn(self, bench, **more):
        result = bench.time(self.job | more)
        trials = self.job.get("trials", 1)
        if "counts" in result:
            self.counts.append({name: count / trials for name, count in result["counts"].items()})
        else:
            self.seconds.append(result["us"] / 1e6 / trials)

    def divide_by(self, items):
        self.seconds = [seconds / items for seconds in self.seconds]
        self.counts = [{name: n / items for name, n in counts.items()} for counts in self.counts]

    def median(self, unit):
        return unit.of_seconds(statistics.median(self.seconds))

    def p99(self, unit):
        """Of fewer than 100 samples it is the slowest."""
        return unit.of_seconds(sorted(self.seconds)[math.ceil(len(self.seconds) * 0.99) - 1])

    def count_cell(self, name):
        counts = [counts[name] for counts in self.counts if name in counts]
        if counts:
            return f"{statistics.median(counts):,.0f}"
        return "needs root" if self.counts else ""


def figure(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*columns):
    line(*columns)
    line(*["---"] * len(columns))


def race_heading(unit=MS):
    counts = ("VM exits", "page faults", "system calls")
    figures = (f"median, {unit.name}", "p99")
    heading("work", "by", "samples", *figures, *counts, "Mayfly's ratio", "target", "")


def print_rows(work, contenders, unit=MS):
    ours = contenders[0]
    for each in contenders:
        label = work if each is ours else ""
        if isinstance(each.job, str):
            line(label, f"{each.name}: {each.job}", *[""] * 9)
            continue
        median = each.median(unit)
        judged = median if each is ours else ours.median(unit) / median
        line(
            label,
            each.name,
            len(each.seconds),
            figure(median),
            figure(each.p99(unit)),
            *map(each.count_cell, COUNTS),
            "" if each is ours else f"{judged:.2f}",
            *(each.target.cells(judged) if each.target else ("", "")),
        )


def take_turns(bench, contenders, rounds, warms_up=True):
    """Counting slows the host, so it has rounds of its own. The order changes with each round."""
    present = [each for each in contenders if isinstance(each.job, dict)]
    for each in present:
        if warms_up:
            bench.time(each.job)
        for _ in range(math.ceil(rounds / 25)):
            each.take_turn(bench, counted=True)
    for n in range(rounds):
        first = n % len(present)
        for each in present[first:] + present[:first]:
            each.take_turn(bench)


def race(bench, work, contenders, rounds, unit=MS, warms_up=True):
    """The first of `contenders` is Mayfly."""
    take_turns(bench, contenders, rounds, warms_up)
    print_rows(work, contenders, unit)
